"""Get each device ready for cells: find it, lock it, and learn which runtimes and delegates it has."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import TypeVar

from harness.errors import HarnessError
from harness.plan.cells import ResolvedConfiguration
from harness.plan.configurations import (
    NO_RUNTIME,
    GpuTrials,
    make_configurations,
    resolve_core_sets,
    unusable_configurations,
    wanted_capabilities,
)
from harness.plan.language_cells import language_configurations
from harness.plan.runtimes import Choice, Trial, probe_default, probe_engines, probe_given
from harness.plan.settings import Settings
from harness.plan.trial_model import trial_workload
from harness.plan.workloads import Workload
from harness.progress import Progress
from harness.results.records.devices import DeviceFacts
from harness.results.records.run import Run
from harness.runner.launcher import Launcher
from harness.runner.probe import UnfitRuntimeError
from harness.storage.files import HashedFile
from harness.storage.scratch import scratch_folder
from harness.targets.base import Target
from harness.targets.discovery import open_targets
from harness.targets.parallel import on_each

T = TypeVar("T")


@dataclass
class PlannedDevice:
    """A device on its way to having cells. One that cannot be set up gets rows that say why, and the others go on."""

    facts: DeviceFacts
    launcher: Launcher | None = None
    problem: str | None = None
    choice: Choice = field(default_factory=Choice)
    configurations: list[ResolvedConfiguration] = field(default_factory=list)
    # For each of the settings' stages, with its own delegate and threads.
    stage_configurations: list[list[ResolvedConfiguration]] = field(default_factory=list)
    language_configurations: list[ResolvedConfiguration] = field(default_factory=list)

    def attempt(self, settings: Settings, work: Callable[[Launcher], T]) -> T | None:
        if self.launcher is None or self.problem:
            return None
        try:
            return self.launcher.target.persist(partial(work, self.launcher), settings.patience)
        except HarnessError as error:
            self.problem = str(error)
            return None


def _open_devices(settings: Settings, resumed: Run | None, progress: Progress, stack: ExitStack) -> list[PlannedDevice]:
    # A device that could not be set up has no cells to finish.
    unusable = {cell.device for cell in resumed.cells if cell.configuration.runtime == NO_RUNTIME} if resumed else set()
    names = [facts.name for facts in resumed.devices if facts.name not in unusable] if resumed else settings.devices
    devices = {}
    # A plug-in's own options may hold paths that are relative to it.
    working_folder = resumed.working_directory if resumed else None
    reconnect_s = settings.patience.reconnect_s
    for target in open_targets(names, progress, stack, reconnect_s, working_folder, settings.device_folder):
        launcher = stack.enter_context(closing(Launcher(target, settings.effort.timeout_s)))
        devices[target.facts.name] = PlannedDevice(target.facts, launcher)
    if resumed is None:
        return list(devices.values())
    return [devices.get(facts.name) or PlannedDevice(facts, problem="it is left out.") for facts in resumed.devices]


def _fix_clocks(target: Target) -> None:
    if refusal := target.fix_clocks():
        target.progress.say(f"{target.facts.name}: its clocks stay free in spite of --fixed-clocks: {refusal}")
    target.facts = replace(target.facts, fixed_clocks=refusal is None)


def _take(devices: Sequence[PlannedDevice], settings: Settings, files: Sequence[HashedFile]) -> None:
    def take(launcher: Launcher) -> None:
        resolve_core_sets(settings, launcher.target.facts)
        launcher.target.expect([[file] for file in files])
        if settings.is_dry_run:
            launcher.target.visit()
        else:
            launcher.target.lock(settings.patience.lock_s)
            if settings.fixed_clocks:
                _fix_clocks(launcher.target)

    # Every run takes locks in the same order, so that two runs never hold one each and wait for the other's.
    for device in sorted(devices, key=lambda device: device.launcher.target.key if device.launcher else ""):
        device.attempt(settings, take)
        device.facts = device.launcher.target.facts if device.launcher else device.facts


def _choose_runtimes(
    devices: Sequence[PlannedDevice], settings: Settings, trials: Mapping[str, Trial], progress: Progress
) -> None:
    def probe(launcher: Launcher) -> Choice:
        trial = trials[launcher.target.facts.name]
        return probe_given(launcher, settings.runtimes, wanted_capabilities(settings), trial)

    choices = on_each(devices, lambda device: device.attempt(settings, probe), progress)
    for device, choice in zip(devices, choices, strict=True):
        device.choice = choice or device.choice
    usable = [device for device in devices if not device.problem]
    for spec in settings.runtimes:
        if usable and all(spec in device.choice.unfit for device in usable):
            causes = [f"{device.facts.name}: {device.choice.unfit[spec]}" for device in usable]
            raise HarnessError(f"Cannot use --runtime {spec.text} on {' Nor on '.join(causes)}")
    for device in usable:
        for spec, cause in device.choice.unfit.items():
            progress.say(f"{device.facts.name}: leaving out --runtime {spec.text}: {cause}")


def _configure_models(device: PlannedDevice, settings: Settings, trial: Trial) -> None:
    run_and_stages = [settings, *map(settings.for_stage, settings.stages)]

    def work(launcher: Launcher) -> list[list[ResolvedConfiguration]]:
        runtimes = device.choice.runtimes or [
            probe_default(launcher, device.choice, wanted_capabilities(settings), trial)
        ]
        trials = GpuTrials(launcher, trial)
        return [make_configurations(launcher, asked, runtimes, trials) for asked in run_and_stages]

    found = device.attempt(settings, work) or [
        unusable_configurations(asked, device.problem or "") for asked in run_and_stages
    ]
    device.configurations, *device.stage_configurations = found


def _configure_language_models(device: PlannedDevice, settings: Settings, has_others: bool) -> None:
    def work(launcher: Launcher) -> list[ResolvedConfiguration]:
        try:
            engines = probe_engines(launcher, settings.runtimes, has_others)
        except UnfitRuntimeError as error:
            if not has_others:
                raise
            return unusable_configurations(settings, str(error))
        return list(language_configurations(settings, engines, device.facts))

    found = device.attempt(settings, work)
    device.language_configurations = found or unusable_configurations(settings, device.problem or "")


def prepare_devices(
    settings: Settings,
    workloads: Sequence[Workload],
    language_files: Sequence[HashedFile],
    resumed: Run | None,
    progress: Progress,
    stack: ExitStack,
) -> list[PlannedDevice]:
    devices = _open_devices(settings, resumed, progress, stack)
    files = [file for workload in workloads for file in (workload.model.file, workload.data) if file]
    _take(devices, settings, [*files, *language_files])
    if workloads:
        # Each device makes its own, and only if it has something to try.
        trials = {device.facts.name: cache(partial(trial_workload, scratch_folder(stack))) for device in devices}
        _choose_runtimes(devices, settings, trials, progress)
        on_each(devices, lambda device: _configure_models(device, settings, trials[device.facts.name]), progress)
    if language_files:
        on_each(devices, lambda device: _configure_language_models(device, settings, bool(workloads)), progress)
    broken = next((device for device in devices if device.launcher and device.problem), None)
    if broken and (resumed or all(device.problem for device in devices)):
        raise HarnessError(f"{broken.facts.name}: {broken.problem}")
    return devices
