"""Turn --device into targets."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness.errors import HarnessError, suggest
from harness.progress import Progress
from harness.results.records import Condition
from harness.targets.adb.listing import Listed
from harness.targets.base import DeviceLostError, Target
from harness.targets.local import LOCAL, LocalTarget
from harness.targets.parallel import on_each

if TYPE_CHECKING:
    from harness.targets.adb.device import AdbTarget

ALL = "all"
NO_DEVICE = "adb sees no device. Connect one and turn on USB debugging in its developer options."


@dataclass(frozen=True)
class Sighting:
    """One row of adb's list."""

    serial: str
    target: "AdbTarget | None" = None
    problem: str | None = None
    same_as: str | None = None  # the serial under which this device is used
    condition: Condition | None = None

    @property
    def why_unused(self) -> str:
        return self.problem or f"the same device as {self.same_as}."


def survey(
    names: Sequence[str], progress: Progress, with_condition: bool = False, reconnect_s: float = 0
) -> list[Sighting]:
    """Look at the adb devices with these serials, or at all of them. One that drops gets `reconnect_s` to return."""
    # adbutils takes a while to import, and a local run has no use for it.
    from harness.targets.adb.device import ADDRESS, AdbTarget
    from harness.targets.adb.link import Server

    server = Server()
    listed = server.devices()
    if unknown := [name for name in names if ADDRESS.fullmatch(name) and Listed(name, "device") not in listed]:
        for address in unknown:
            server.connect(address)
        listed = server.devices()
    by_name = {row.serial.strip(): row for row in listed}
    for name in names:
        if name != ALL and name.strip() not in by_name:
            raise HarnessError(f"--device: adb sees no device '{name}'. {suggest(name, [*by_name, LOCAL, ALL])}")
    rows = listed if ALL in names else list(dict.fromkeys(by_name[name.strip()] for name in names))

    def reach(serial: str) -> AdbTarget:
        for attempt in progress.attempts(reconnect_s, every_s=0.5):
            if attempt and ADDRESS.fullmatch(serial):
                server.connect(serial)
            try:
                return AdbTarget(server, serial, progress)
            except DeviceLostError as error:
                cause = error
                if reconnect_s and not attempt:
                    progress.say(f"{serial}: lost ({error}); waiting up to {reconnect_s:g} s for it")
        raise cause

    def look(row: Listed) -> Sighting:
        if row.problem:
            return Sighting(row.serial, problem=row.problem)
        try:
            target = reach(row.serial)
            return Sighting(row.serial, target, condition=target.condition() if with_condition else None)
        except HarnessError as error:
            return Sighting(row.serial, problem=f"not usable: {error}")

    # Of one phone's two connections, the cable is the steadier.
    rows.sort(key=lambda row: row.wireless)
    return _mark_twins(on_each(rows, look, progress))


def _mark_twins(sightings: list[Sighting]) -> list[Sighting]:
    first: dict[str, str] = {}
    marked = []
    for sighting in sightings:
        serial = first.setdefault(sighting.target.key, sighting.serial) if sighting.target else sighting.serial
        marked.append(sighting if serial == sighting.serial else Sighting(sighting.serial, same_as=serial))
    return marked


def open_targets(
    names: Sequence[str], progress: Progress, reconnect_s: float = 0, working_folder: str | None = None
) -> list[Target]:
    """`working_folder` is where this machine's runners start."""
    # It is the default, and narrows `all`: a device farm sets it to keep jobs off each other's phones.
    if (serial := os.environ.get("ANDROID_SERIAL")) and (not names or ALL in names):
        progress.say(f"ANDROID_SERIAL chooses the device {serial}")
        names = [serial if name == ALL else name for name in names or [ALL]]
    targets: list[Target] = [LocalTarget(progress, working_folder)] if not names or LOCAL in names else []
    if not (remote := [name for name in names if name != LOCAL]):
        return targets
    sightings = survey(remote, progress, reconnect_s=reconnect_s)
    usable = [sighting.target for sighting in sightings if sighting.target]
    for sighting in sightings:
        if sighting.problem and (not usable or sighting.serial.strip() in map(str.strip, remote)):
            raise HarnessError(f"{sighting.serial} is {sighting.problem}")
        if not sighting.target:
            progress.say(f"Leaving out {sighting.serial}: it is {sighting.why_unused}")
    if not usable:
        raise HarnessError(NO_DEVICE)
    return [*targets, *usable]
