"""What became of a cell: its status, where its nodes ran, and its output check."""

from dataclasses import field
from typing import Literal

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
CheckResult = Literal["match", "mismatch", "inconclusive"]


class Placement(Record):
    nodes: int
    delegated: int
    partitions: int | None
    left_on_cpu: dict[str, int] | None  # all that the delegate left, by op; None where the runtime does not say
    left_to_xnnpack: int | None = None  # how many of those XNNPACK then took
    reason: str | None = None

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
        return f"against {self.against}, {self.message}"

    @property
    def next_step(self) -> str:
        """It follows the complaint."""
        return f" {'For a remedy' if self.wrong_nodes else 'To find the node'}: {self.locate}" if self.locate else ""

    @property
    def references(self) -> list[str]:
        return self.against.split(REFERENCE_JOINER) if self.against else []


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
