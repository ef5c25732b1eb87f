"""Take up a stored run again, if it would still be measuring the same things."""

import json
import os
from collections.abc import Iterator
from dataclasses import asdict, replace
from operator import attrgetter
from typing import Any

from harness.errors import HarnessError
from harness.results.records.run import Run
from harness.results.writer import RunWriter

# How long to wait is no part of what is measured, and a change to the models is told more exactly below.
_FREE_TO_CHANGE = ("patience", "out", "models", "exclusions", "pipelines", "against")


def _as_written(value: Any, folder: str) -> Any:
    """A resumed run finds its files from `folder`, so its paths are whole where the stored ones may be relative."""
    if isinstance(value, str):
        return value.replace(folder.rstrip(os.sep) + os.sep, "").replace(folder, os.curdir)
    if isinstance(value, dict):
        return {key: _as_written(item, folder) for key, item in value.items()}
    return [_as_written(item, folder) for item in value] if isinstance(value, list | tuple) else value


def _describe(key: str, before: Any, now: Any) -> str:
    if isinstance(before, dict) and isinstance(now, dict):
        key = next((name for name in before if before[name] != now.get(name)), key)
        before, now = before.get(key), now.get(key)
    return f"{key} was {json.dumps(before)} and is now {json.dumps(now)}"


def _changes(old: Run, new: Run) -> Iterator[str]:
    if old.harness_version != new.harness_version:
        yield f"tflite-harness has changed from {old.harness_version} to {new.harness_version}"
    stored, planned = (_as_written(run.settings, old.working_directory) for run in (old, new))
    for key in stored:
        if key not in _FREE_TO_CHANGE and stored[key] != planned.get(key):
            yield f"its suite has been edited ({_describe(key, stored[key], planned.get(key))})"
    if len(old.models) != len(new.models):
        yield "the list of models has changed"
    for before, now in zip(old.models, new.models, strict=False):
        if before.sha256 != now.sha256:
            yield f"the model {before.label} has changed"
    if old.judging != new.judging:
        yield "its suite has been edited (a model's limits have changed)"
    devices = {device.name: device for device in new.devices}
    for device in old.devices:
        current = devices.get(device.name)
        if current is None or (current.identity, current.soc) != (device.identity, device.soc):
            yield f"{device.name} is not the same device"
        elif (current.os_build, current.os_version) != (device.os_build, device.os_version):
            yield f"the OS build of {device.name} has changed"
        elif current.fixed_clocks != device.fixed_clocks:
            yield f"{device.name} now gives another answer to --fixed-clocks"
    identity = attrgetter("device", "runner", "label", "sha256", "gpu_sha256")
    runtimes = set(map(identity, new.runtimes))
    for runtime in old.runtimes:
        if identity(runtime) not in runtimes:
            yield f"the runtime {runtime.label} on {runtime.device} has changed, or no longer loads"
    if len(old.cells) != len(new.cells):
        yield "the devices no longer offer the same configurations"
    for was, cell in zip(old.cells, new.cells, strict=False):
        if (was.inputs_sha256, was.samples_sha256) != (cell.inputs_sha256, cell.samples_sha256):
            yield f"the inputs of {old.models[was.model].label} have changed"
        elif was.labels and cell.labels and not was.labels.is_same_as(cell.labels):
            yield f"the labels of {old.models[was.model].label} have changed"
        elif was.libraries != cell.libraries:
            yield f"a library of {was.configuration.delegate} has changed"
        elif _as_written(asdict(was), old.working_directory) != _as_written(asdict(cell), old.working_directory):
            yield f"{was.configuration.delegate} on {was.device} is no longer set up as it was"


def take_up(writer: RunWriter, planned: Run) -> None:
    """The device's lock is held by now."""
    writer.reopen()
    if change := next(_changes(writer.run, planned), None):
        raise HarnessError(
            f"Cannot resume {writer.directory}: {change}, so old and new rounds must not mix. "
            "Undo that, or start a new run."
        )
    writer.fold()
    writer.run.complete = False
    for outcome in writer.run.outcomes:
        if outcome.unfinished:
            wrong = outcome.output_check is not None and outcome.output_check.result == "mismatch"
            # A mismatch is found again, with its message, by checking again.
            check = None if wrong else outcome.output_check
            writer.set_outcome(replace(outcome, status="ok", message=None, unfinished=False, output_check=check))
