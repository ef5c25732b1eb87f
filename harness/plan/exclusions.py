"""Cells that a suite leaves out."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePath

from harness.errors import HarnessError, suggest
from harness.record import Record
from harness.results.records.cells import CellRecord, ModelRecord
from harness.results.records.devices import DeviceFacts
from harness.runtimes.delegate_kinds import KINDS

AXES = ("model", "signature", "device", "runtime", "delegate", "threads", "cores")


def _names(cell: CellRecord, model: ModelRecord, device: DeviceFacts) -> dict[str, Sequence[str | None]]:
    """What the cell may be called, on each axis."""
    setting = cell.configuration
    options = [f"{key}={value}" for key, value in setting.options.items()]
    options += [key for key, value in setting.options.items() if value == "true"]
    whole = ":".join([setting.delegate, *options[: len(setting.options)]])
    return {
        "model": [model.label, model.old_version_of, PurePath(model.path).name, PurePath(model.path).stem],
        "signature": [cell.signature],
        "device": [device.name, device.model],
        "runtime": [setting.runtime, setting.runtime.split(" ")[0]],
        "delegate": [setting.delegate, whole, *(f"{setting.delegate}:{option}" for option in options)],
        "threads": [str(setting.threads)],
        "cores": [setting.cores],
    }


def _matches(names: Sequence[str | None], patterns: Sequence[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for name in names if name for pattern in patterns)


class Exclusion(Record):
    """It covers a cell that matches one pattern on every axis that it names."""

    patterns: Mapping[str, tuple[str, ...]]
    place: str

    @classmethod
    def checked(cls, patterns: Mapping[str, tuple[str, ...]], place: str) -> "Exclusion":
        if not patterns:
            raise HarnessError(f"an empty exclusion would leave out everything. Give it one of: {', '.join(AXES)}.")
        for name in (pattern.partition(":")[0] for pattern in patterns.get("delegate", ())):
            if not any(fnmatchcase(known, name) for known in KINDS):
                raise HarnessError(f"there is no delegate '{name}'. {suggest(name, KINDS)}")
        return cls(patterns, place)

    def covers(self, cell: CellRecord, model: ModelRecord, device: DeviceFacts) -> bool:
        names = _names(cell, model, device)
        return all(_matches(names[axis], patterns) for axis, patterns in self.patterns.items())
