"""A run's checked settings."""

from dataclasses import dataclass, field
from pathlib import Path

from harness.inputs.request import InputRequest, Named
from harness.outputs.comparison import Tolerance
from harness.runtimes.delegates import AUTO, Delegate
from harness.runtimes.specs import RuntimeSpec
from harness.targets.base import Patience


@dataclass(frozen=True)
class Effort:
    """How much to measure. None is chosen by measuring."""

    rounds: int | None = None
    runs: int | None = None
    warmup: int | None = None
    budget_s: float | None = None
    timeout_s: float = 60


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
    custom_ops: str | None = None
    require_full_delegation: bool = False
    check: bool = True
    tolerance: Tolerance | None = None
    expected: tuple[Named[Path], ...] = ()
    save_outputs: bool = False
    profile: bool = False
    out: Path | None = None
