"""A run's checked settings."""

import re
from dataclasses import field, replace
from pathlib import Path

from harness.inputs.request import Given, InputRequest, LabelSource, Named
from harness.model.saved_model import Conversion
from harness.model.sources import ModelSource
from harness.outputs.rules import Tolerance
from harness.plan.exclusions import Exclusion
from harness.record import Record
from harness.results.records.cells import Pacing
from harness.results.records.judging import Judging, Limit
from harness.runtimes.delegates import AUTO, Delegate
from harness.runtimes.specs import RuntimeSpec
from harness.targets.base import Patience


class Preset(Record):
    """What to aim for where the flags do not say."""

    precision: float
    seconds_per_cell: float
    most_rounds: int
    warmup_cap_s: float


QUICK = Preset(precision=0.05, seconds_per_cell=0.25, most_rounds=20, warmup_cap_s=0.3)
DEFAULT = Preset(precision=0.01, seconds_per_cell=1, most_rounds=100, warmup_cap_s=2)
RIGOROUS = Preset(precision=0.003, seconds_per_cell=10, most_rounds=1000, warmup_cap_s=30)


# With the cap on runs, this bounds what a microsecond model stores, however long the budget.
_MOST_ROUNDS_ON_A_BUDGET = 1_000


class Phase(Record):
    runs: int  # at least
    least_s: float
    most_s: float


class Effort(Record):
    """How much to measure. None is chosen by measuring."""

    rounds: int | None = None
    runs: int | None = None
    warmup: int | None = None
    budget_s: float | None = None
    precision: float | None = None
    sustain_s: float | None = None
    preset: Preset = DEFAULT
    timeout_s: float | None = None  # None follows the model
    phases: tuple[Phase, Phase] | None = None  # the warm-up and the timed runs, in place of counts
    start_only: bool = False  # load, delegate and allocate each cell once, and time no inference

    def round_range(self, least: int) -> tuple[int, int]:
        """The fewest and the most rounds for a cell. `least` is what the run's verdicts need."""
        if self.sustain_s or (self.rounds and self.budget_s is None):
            return self.rounds or 1, self.rounds or 1
        if self.budget_s is None:
            return least, max(self.preset.most_rounds, least)
        return 1, self.rounds or _MOST_ROUNDS_ON_A_BUDGET

    def budget_for(self, cells: int) -> float:
        # The first cells get more, because comparing two takes nearly as many rounds as comparing many.
        return self.budget_s or self.preset.seconds_per_cell * (cells + 5.5)

    @property
    def stops_at_answers(self) -> bool:
        """Who names a precision, a budget or --rigorous wants the figures that exact, and not only the verdicts."""
        return self.precision is None and self.budget_s is None and self.preset != RIGOROUS

    @property
    def may_stop_early(self) -> bool:
        if self.precision is not None:
            # No interval is ever that narrow, so --precision 0% spends the whole budget.
            return self.precision > 0
        return self.rounds is None and self.sustain_s is None


class Against(Record):
    """Where the old versions are: in a stored run, or else at the git ref of this name."""

    name: str
    directory: Path | None = None

    def label_for(self, new_label: str) -> str:
        # A commit's whole hash would be most of every line.
        return f"{new_label}@{self.name[:7] if re.fullmatch(r'[0-9a-f]{40,}', self.name) else self.name}"


class ModelRequest(Record):
    source: ModelSource
    label: str | None = None
    signatures: tuple[str, ...] = ()
    inputs: InputRequest = field(default_factory=InputRequest)
    expected: tuple[Given, ...] = ()
    labels: LabelSource | None = None
    tasks: tuple[Named[str], ...] = ()
    conversion: Conversion = field(default_factory=Conversion)
    limits: tuple[Limit, ...] = ()  # its own, beside the run's
    prefill_tokens: tuple[int, ...] = ()  # this and the rest are for a language model
    decode_tokens: int | None = None
    prompt: str | None = None
    old_source: ModelSource | None = None  # with --against REF; a path is then taken from that ref
    no_template: bool = False


class StageRequest(Record):
    model: str  # a name in the run
    name: str | None = None
    signature: str | None = None
    times: int = 1
    delegate: Delegate | None = None  # None is the run's
    threads: int | None = None


class PipelineRequest(Record):
    name: str
    stages: tuple[StageRequest, ...]
    place: str  # in its suite
    limits: tuple[Limit, ...] = ()
    old_version_of: str | None = None  # the name of another


class Settings(Record):
    models: tuple[ModelRequest, ...]
    seed: int = 0
    devices: tuple[str, ...] = ()
    delegates: tuple[Delegate, ...] = (Delegate(AUTO),)
    threads: tuple[int, ...] = (1,)
    cores: tuple[str | None, ...] = (None,)
    runtimes: tuple[RuntimeSpec, ...] = ()
    exclusions: tuple[Exclusion, ...] = ()
    effort: Effort = field(default_factory=Effort)
    patience: Patience = field(default_factory=Patience)
    judging: Judging = field(default_factory=Judging)
    pacing: Pacing | None = None
    custom_ops: str | None = None
    require_full_delegation: bool = False
    check: bool = True
    tolerance: Tolerance | None = None
    save_outputs: bool = False
    profile: bool = False
    no_pictures: bool = False
    single_cell: bool = False  # refuse a plan that has more
    is_dry_run: bool = False
    out: Path | None = None
    label: str | None = None
    pipelines: tuple[PipelineRequest, ...] = ()
    against: Against | None = None
    fixed_clocks: bool = False
    score_text: str | None = None
    has_own_threads: bool = False  # the user named their counts
    device_folder: str | None = None

    def for_stage(self, stage: StageRequest) -> "Settings":
        delegates = (stage.delegate,) if stage.delegate else self.delegates
        return replace(self, delegates=delegates, threads=(stage.threads,) if stage.threads else self.threads)

    @property
    def stages(self) -> list[StageRequest]:
        return [stage for pipeline in self.pipelines for stage in pipeline.stages]

    @property
    def lets_cells_alternate(self) -> bool:
        """Fixed counts and paced runs are taken as they are given, and a slice gives no other figure than a median."""
        effort = self.effort
        as_given = effort.runs or effort.warmup is not None or effort.sustain_s or self.pacing
        return not as_given and self.judging.metric == "median"

    @property
    def scores_text(self) -> bool:
        """Whether language models do. --no-check leaves that out, unless something else asks for it."""
        return self.check or self.score_text is not None or self.judging.max_perplexity_rise is not None

    @property
    def streams_samples(self) -> bool:
        """Only some samples of a large set are then timed. Outputs in files need them all in one piece."""
        in_files = self.save_outputs or any(request.expected for request in self.models)
        has_labels = any(request.labels is not None for request in self.models)
        return (has_labels or self.judging.min_agreement is not None) and not in_files
