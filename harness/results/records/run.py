"""A whole run, as run.json holds it."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from harness.record import Record
from harness.results.records.cells import CellRecord, ModelRecord, Pacing, RuntimeRecord
from harness.results.records.devices import DeviceFacts
from harness.results.records.judging import Judging
from harness.results.records.outcomes import Outcome
from harness.results.records.rounds import RoundRecord

FORMAT = 1


class Request(Record):
    """What `run` was given, from which it can be resumed."""

    models: tuple[str, ...]
    options: dict[str, list[str]]


def _seconds(time: str) -> float:
    """Since 1970, so that times of different zones compare. It is 0 for text that is no time."""
    try:
        return datetime.fromisoformat(time).timestamp()
    except (ValueError, OverflowError, OSError):
        return 0


@dataclass
class Run:
    format: int
    harness_version: str
    started: str
    command: list[str]  # the arguments of tflite-harness
    working_directory: str
    settings: dict[str, Any]
    models: list[ModelRecord]
    devices: list[DeviceFacts]
    runtimes: list[RuntimeRecord]
    cells: list[CellRecord]
    outcomes: list[Outcome]  # in the order of the cells
    rounds: list[RoundRecord] = field(default_factory=list)
    complete: bool = False
    request: Request | None = None  # None if it cannot be given again
    judging: Judging = field(default_factory=Judging)
    pacing: Pacing | None = None
    may_stop_early: bool = False
    stopped_at_look: dict[str, int] = field(default_factory=dict)  # by schedule; it sets the intervals' level
    replaces_disturbed: bool = False  # it takes more rounds in the place of those
    sample_names: dict[str, list[str]] = field(default_factory=dict)  # by folder: each sample's file in it
    label: str | None = None  # names it in a history
    commit: str | None = None  # of the working folder
    against: str | None = None  # the git ref or the stored run that the old versions came from

    @property
    def new_models(self) -> list[ModelRecord]:
        """Those that were named for the run, without the old versions that --against brought."""
        return [model for model in self.models if model.old_version_of is None]

    @property
    def measured_at(self) -> tuple[float, float]:
        """For putting runs in order. Two can start within a second, and then their first rounds tell."""
        return _seconds(self.started), _seconds(self.rounds[0].started if self.rounds else "")

    @property
    def has_several_samples(self) -> bool:
        return any((cell.samples or 1) > 1 for cell in self.cells)

    @property
    def part_columns(self) -> list[str]:
        return list(dict.fromkeys(column for cell in self.cells for column in cell.part_columns))

    def schedule_of(self, cell: CellRecord) -> str:
        """Cells with one schedule take turns. A pipeline's stages have their own, since they must be measured first."""
        return f"{cell.device}, stages" if self.models[cell.model].is_stage else cell.device

    def identity_of(self, device: DeviceFacts) -> str:
        """Its name stands in where it has none, or shares it with another device, as cheap ones and copies do."""
        is_shared = sum(other.identity == device.identity for other in self.devices) > 1
        return device.identity if device.identity and not is_shared else device.name

    def device_of(self, cell: CellRecord) -> DeviceFacts:
        return next(device for device in self.devices if device.name == cell.device)
