"""What became of a cell: its status, where its nodes ran, and its output check."""

import math
from dataclasses import field
from typing import Literal

from harness.limits import MAX_TOKEN_LOSS
from harness.notices import Notice
from harness.record import Record
from harness.results.records.answers import Agreement, Deviation, Predictions, StoredAnswers, TaskShare
from harness.results.records.profiles import Profile
from harness.results.records.rounds import MemoryUse, Startup

Status = Literal["ok", "fallback", "mismatch", "unavailable", "failed", "crashed", "timeout"]
# The delegate is not there for this model. That is a fact about it, where the other statuses are faults.
ABSENT = ("unavailable", "fallback")
# An output check stores the names of its references as one text.
REFERENCE_JOINER = " and "
# In their place, where there was none.
NO_REFERENCE = "nothing"
GOLDEN_REFERENCE = "--expect"
CheckResult = Literal["match", "mismatch", "inconclusive"]


def describe_kernels(name: str) -> str:
    """A reference of an output check, as in: it differs from the builtin kernels."""
    if name.startswith("builtin"):
        return name.replace("builtin", "the builtin kernels", 1)
    return {"reference": "the runtime's unoptimised kernels", "xnnpack": "XNNPACK"}.get(name, name)


class GraphPlacement(Record):
    signature: str
    nodes: int
    delegated: int


class Placement(Record):
    nodes: int
    delegated: int
    partitions: int | None
    left_on_cpu: dict[str, int] | None  # all that the delegate left, by op; None where the runtime does not say
    left_to_xnnpack: int | None = None  # how many of those XNNPACK then took
    reason: str | None = None
    graphs: tuple[GraphPlacement, ...] = ()  # of a language model, whose other counts are the sums of these

    @property
    def counts(self) -> str:
        """It can be followed by "nodes". Of a language model's prefill graphs, the least delegated speaks."""
        worst_last = sorted(self.graphs, key=lambda graph: -graph.delegated / max(graph.nodes, 1))
        worst = {"decode" if graph.signature == "decode" else "prefill": graph for graph in worst_last}
        by_part = (f"{worst[part].delegated} of {worst[part].nodes} {part}" for part in sorted(worst))
        return " and ".join(by_part) or f"{self.delegated} of {self.nodes}"

    @property
    def is_partial(self) -> bool:
        return 0 < self.delegated < self.nodes


class OutputDifference(Record):
    name: str
    result: CheckResult
    max_abs_error: float | None = None
    max_rel_error: float | None = None
    cosine_similarity: float | None = None
    top1_agreement: float | None = None
    tolerance: float | None = None
    nan: bool = False
    infinity: bool = False
    all_zeros: bool = False
    message: str | None = None


class OutputCheck(Record):
    result: CheckResult
    max_abs_error: float | None = None
    against: str | None = None
    message: str | None = None
    outputs: tuple[OutputDifference, ...] = ()
    samples: int | None = None  # that were compared; None in a run stored by version 0.1
    own_samples: int | None = None  # how many of those the cell times too; the rest were made up for the check
    real_inputs: bool = False  # the cell's own samples are the user's
    agreement: TaskShare | None = None  # on those, with a reference other than itself; of the worst output
    wrong_nodes: tuple[int, ...] = ()  # that are wrong when they run alone, and account for a mismatch
    nodes_alone: int | None = None  # how many nodes ran alone; None where the outputs left no doubt, or none could
    samples_alone: int | None = None  # on how many samples
    locate: str | None = None  # the command that looks into a mismatch

    @property
    def complaint(self) -> str:
        return f"against {self.described_references}, {self.message}"

    @property
    def described_references(self) -> str:
        return REFERENCE_JOINER.join(map(describe_kernels, self.references))

    @property
    def next_step(self) -> str:
        """It follows the complaint."""
        return f" {'For a remedy' if self.wrong_nodes else 'To find the node'}: {self.locate}" if self.locate else ""

    @property
    def references(self) -> list[str]:
        return self.against.split(REFERENCE_JOINER) if self.against else []


# A language model's cell on the CPU has this, because the other back ends are checked against that one.
OWN_REFERENCE = OutputCheck(
    "inconclusive",
    against=NO_REFERENCE,
    message="The CPU is the reference for a language model, so nothing independent was compared with it.",
)


class ScoredText(Record):
    """How well a language model predicted a text. Every model's figures are for the same stretches of that text."""

    sha256: str
    size_bytes: int
    tokens: tuple[int, ...]  # in each stretch
    losses: tuple[float, ...]  # for each stretch: minus the sum of the natural logarithms of its tokens' probabilities
    passage_ends: tuple[int, ...]  # in characters, of the parts into which it was cut to fit the context
    is_read_whole: bool  # or else the tokenizer has no token for some of its characters

    def perplexity(self, units: int | None = None) -> float:
        """For each token, unless the text is to count as another number of units."""
        return math.exp(min(sum(self.losses) / (units or sum(self.tokens)), MAX_TOKEN_LOSS))


class Outcome(Record):
    """What became of a cell."""

    cell: int
    status: Status = "ok"
    message: str | None = None
    unfinished: bool = False  # the status is the device's fault, so --resume tries again
    placement: Placement | None = None
    effective: dict[str, str] = field(default_factory=dict)  # settings that the runtime reports
    output_check: OutputCheck | None = None
    profile: Profile | None = None
    cold_startup: Startup | None = None  # with the delegate's cache empty
    evidence: str | None = None
    notices: tuple[Notice, ...] = ()
    deviation: Deviation | None = None
    start_memory: MemoryUse | None = None  # of a cell that was started and not run
    agreements: tuple[tuple[int, Agreement], ...] = ()  # each with the id of the other model's cell
    predictions: Predictions | None = None
    stage_cells: tuple[int, ...] = ()  # of a pipeline: the candidate whose configuration each stage has
    answers: StoredAnswers | None = None
    scored_text: ScoredText | None = None
    reply_start: str | None = None  # of a language model, to its prompt; empty where it stopped at once
