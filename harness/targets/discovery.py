"""Turn --device into targets."""

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

from harness.errors import HarnessError, suggest
from harness.progress import Progress
from harness.record import Record
from harness.results.records.devices import Condition
from harness.targets.addresses import ADB, SSH, AdbAddress, parse_adb, parse_ssh
from harness.targets.base import DeviceLostError, Target
from harness.targets.local import LOCAL, LocalTarget
from harness.targets.parallel import on_each
from harness.targets.shell.target import ShellTarget

if TYPE_CHECKING:
    from harness.targets.adb.link import Server

ALL = "all"
NO_DEVICE = "adb sees no device. Connect one and turn on USB debugging in its developer options."
# Every device waits for the last to be found, so one that nobody named gets little time.
_RECONNECT_S_IF_UNNAMED = 5


class _Candidate(Record):
    name: str
    is_named: bool  # or else it came with all the devices of a server
    open: Callable[[int, str | None], ShellTarget]  # given the number of tries that have failed, and --device-folder
    problem: str | None = None
    waits_for_a_drop: bool = True


class Sighting(Record):
    name: str
    is_named: bool
    target: ShellTarget | None = None
    problem: str | None = None
    same_as: str | None = None  # the name under which this device is used
    condition: Condition | None = None

    @property
    def why_unused(self) -> str:
        return self.problem or f"the same device as {self.same_as}."


def _adb_candidates(address: AdbAddress | None, serials: Sequence[str], progress: Progress) -> list[_Candidate]:
    # Other runs have no use for these modules.
    from harness.targets.adb.link import Server

    server, named = Server(address), [serial.strip() for serial in serials if serial != ALL]
    listed = {row.serial.strip(): row for row in server.devices()}
    if absent := [serial for serial in named if serial not in listed or listed[serial].problem]:
        for serial in absent:
            server.connect(serial)
        listed = {row.serial.strip(): row for row in server.devices()}
    for serial in named:
        if serial not in listed:
            advice = suggest(serial, listed if address else [*listed, LOCAL, ALL])
            if "@" in serial:
                advice = f"For a board, write {SSH}{serial}"
            raise HarnessError(f"--device: {address or 'adb'} sees no device '{serial}'. {advice}")
    if not listed and address:
        raise HarnessError(f"--device: {address} sees no device. Connect one to that machine.")
    rows = listed.values() if ALL in serials else [listed[serial] for serial in dict.fromkeys(named)]
    # Of one phone's two connections, the cable is the steadier.
    return [
        _Candidate(
            server.name_of(row.serial),
            row.serial.strip() in named,
            partial(_open_adb, server, row.serial, progress),
            row.problem,
        )
        for row in sorted(rows, key=lambda row: row.wireless)
    ]


def _open_adb(server: "Server", serial: str, progress: Progress, failures: int, folder: str | None) -> ShellTarget:
    from harness.targets.adb.device import AdbTarget

    if failures:
        server.connect(serial)
    return AdbTarget(server, serial, progress, folder)


def _board(name: str, progress: Progress) -> _Candidate:
    from harness.targets.ssh.board import SshTarget

    parse_ssh(name)
    # Nothing has said that it is there, so a mistyped name would only be waited for.
    return _Candidate(name, True, lambda _, folder: SshTarget(name, progress, folder), waits_for_a_drop=False)


def _candidates(names: Sequence[str], progress: Progress) -> list[_Candidate]:
    boards = [_board(name, progress) for name in dict.fromkeys(names) if name.startswith(SSH)]
    serials: dict[AdbAddress | None, list[str]] = {}
    for name in names:
        if not name.startswith(SSH):
            address, serial = parse_adb(name) if name.startswith(ADB) else (None, name)
            serials.setdefault(address, []).append(serial or ALL)
    servers = on_each(list(serials), lambda address: _adb_candidates(address, serials[address], progress), progress)
    return [*(candidate for server in servers for candidate in server), *boards]


def _reach(candidate: _Candidate, progress: Progress, reconnect_s: float, folder: str | None) -> ShellTarget:
    limit_s = reconnect_s if candidate.is_named else min(reconnect_s, _RECONNECT_S_IF_UNNAMED)
    limit_s = limit_s if candidate.waits_for_a_drop else 0
    for attempt in progress.attempts(limit_s, every_s=0.5):
        try:
            return candidate.open(attempt, folder)
        except DeviceLostError as error:
            cause = error
            if limit_s and not attempt:
                progress.say(f"{candidate.name}: lost ({error}); waiting up to {limit_s:g} s for it")
    raise cause


def survey(
    names: Sequence[str],
    progress: Progress,
    stack: ExitStack,
    with_condition: bool = False,
    reconnect_s: float = 0,
    device_folder: str | None = None,
) -> list[Sighting]:
    """Look at remote devices, which stay open until `stack` closes. One that drops gets `reconnect_s` to return."""

    def look(candidate: _Candidate) -> Sighting:
        seen = partial(Sighting, candidate.name, candidate.is_named)
        if candidate.problem:
            return seen(problem=candidate.problem)
        try:
            target = _reach(candidate, progress, reconnect_s, device_folder)
            stack.callback(target.close)
            return seen(target, condition=target.condition() if with_condition else None)
        except HarnessError as error:
            return seen(problem=f"not usable: {str(error).rstrip('.')}.")

    return _mark_twins(on_each(_candidates(names, progress), look, progress))


def _mark_twins(sightings: list[Sighting]) -> list[Sighting]:
    marked: list[Sighting] = []
    for sighting in sightings:
        target = sighting.target
        twins = (other.name for other in marked if target and other.target and target.is_also(other.target))
        twin = next(twins, None)
        marked.append(Sighting(sighting.name, sighting.is_named, same_as=twin) if twin else sighting)
    return marked


def open_targets(
    names: Sequence[str],
    progress: Progress,
    stack: ExitStack,
    reconnect_s: float = 0,
    working_folder: str | None = None,
    device_folder: str | None = None,
) -> list[Target]:
    """They stay open until `stack` closes. `working_folder` is where this machine's runners start."""
    # It is the default, and narrows `all`: a device farm sets it to keep jobs off each other's phones.
    serial = os.environ.get("ANDROID_SERIAL")
    if serial and (not names or ALL in names):
        progress.say(f"ANDROID_SERIAL chooses the device {serial}")
        names = [serial if name == ALL else name for name in names or [ALL]]
    targets: list[Target] = []
    if not names or LOCAL in names:
        targets.append(LocalTarget(progress, working_folder))
        stack.callback(targets[0].close)
    if not (remote := [name for name in names if name != LOCAL]):
        return targets
    sightings = survey(remote, progress, stack, reconnect_s=reconnect_s, device_folder=device_folder)
    usable = [sighting.target for sighting in sightings if sighting.target]
    for sighting in sightings:
        if sighting.problem and (sighting.is_named or not usable):
            raise HarnessError(f"{sighting.name} is {sighting.problem}")
        if not sighting.target:
            progress.say(f"Leaving out {sighting.name}: it is {sighting.why_unused}")
    if not usable:
        raise HarnessError(NO_DEVICE)
    if ALL in names and all(sighting.name.startswith((SSH, ADB)) for sighting in sightings):
        progress.say("--device all adds nothing: adb sees no device on this machine")
    return [*targets, *usable]
