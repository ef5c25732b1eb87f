"""A run's checked settings."""

from dataclasses import dataclass, field
from pathlib import Path

from harness.inputs.request import InputRequest, Named
from harness.outputs.comparison import Tolerance
from harness.results.records import Judging, Pacing
from harness.runtimes.delegates import AUTO, Delegate
from harness.runtimes.specs import RuntimeSpec
from harness.targets.base import Patience


@dataclass(frozen=True)
class Preset:
    """What to aim for where the flags do not say."""

    precision: float
    seconds_per_cell: float
    most_rounds: int
    warmup_cap_s: float

    def budget_s(self, cells: int) -> float:
        # The first cells get more, because comparing two takes nearly as many rounds as comparing many.
        return self.seconds_per_cell * (cells + 5.5)


QUICK = Preset(precision=0.05, seconds_per_cell=0.25, most_rounds=20, warmup_cap_s=0.3)
DEFAULT = Preset(precision=0.01, seconds_per_cell=1, most_rounds=100, warmup_cap_s=2)
RIGOROUS = Preset(precision=0.003, seconds_per_cell=10, most_rounds=1000, warmup_cap_s=30)


@dataclass(frozen=True)
class Effort:
    """How much to measure. None is chosen by measuring."""

    rounds: int | None = None
    runs: int | None = None
    warmup: int | None = None
    budget_s: float | None = None
    precision: float | None = None
    sustain_s: float | None = None
    preset: Preset = DEFAULT
    timeout_s: float = 60

    @property
    def may_stop_early(self) -> bool:
        return self.precision is not None or (self.rounds is None and self.sustain_s is None)


@dataclass(frozen=True)
class Settings:
    models: tuple[Path, ...]
    devices: tuple[str, ...] = ()
    delegates: tuple[Delegate, ...] = (Delegate(AUTO),)
    threads: tuple[int, ...] = (1,)
    cores: tuple[str | None, ...] = (None,)
    runtimes: tuple[RuntimeSpec, ...] = ()
    signatures: tuple[str, ...] = ()
    inputs: InputRequest = field(default_factory=InputRequest)
    effort: Effort = field(default_factory=Effort)
    patience: Patience = field(default_factory=Patience)
    judging: Judging = field(default_factory=Judging)
    pacing: Pacing | None = None
    custom_ops: str | None = None
    require_full_delegation: bool = False
    check: bool = True
    tolerance: Tolerance | None = None
    expected: tuple[Named[Path], ...] = ()
    save_outputs: bool = False
    profile: bool = False
    out: Path | None = None
