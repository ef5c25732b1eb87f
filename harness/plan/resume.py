"""Take up a stored run again, if it would still be measuring the same things."""

import json
from collections.abc import Iterator
from dataclasses import replace

from harness.errors import HarnessError
from harness.results.records import Run
from harness.results.writer import RunWriter

# How long to wait is no part of what is measured, and a change to the models is told more exactly below.
_FREE_TO_CHANGE = ("patience", "out", "models", "exclusions")


def _describe(key: str, old: Run, new: Run) -> str:
    before, now = old.settings[key], new.settings.get(key)
    if isinstance(before, dict) and isinstance(now, dict):
        key = next((name for name in before if before[name] != now.get(name)), key)
        before, now = before.get(key), now.get(key)
    return f"{key} was {json.dumps(before)} and is now {json.dumps(now)}"


def _changes(old: Run, new: Run) -> Iterator[str]:
    if old.harness_version != new.harness_version:
        yield f"tflite-harness has changed from {old.harness_version} to {new.harness_version}"
    if changed := [
        key for key in old.settings if key not in _FREE_TO_CHANGE and old.settings[key] != new.settings.get(key)
    ]:
        yield f"its suite has been edited ({_describe(changed[0], old, new)})"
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
    runtimes = {(entry.device, entry.runner, entry.label, entry.sha256, entry.gpu_sha256) for entry in new.runtimes}
    for entry in old.runtimes:
        if (entry.device, entry.runner, entry.label, entry.sha256, entry.gpu_sha256) not in runtimes:
            yield f"the runtime {entry.label} on {entry.device} has changed, or no longer loads"
    if len(old.cells) != len(new.cells):
        yield "the devices no longer offer the same configurations"
    for was, cell in zip(old.cells, new.cells, strict=False):
        if was.inputs_sha256 != cell.inputs_sha256:
            yield f"the inputs of {old.models[was.model].label} have changed"
        elif was.libraries != cell.libraries:
            yield f"a library of {was.configuration.delegate} has changed"
        elif was != cell:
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
