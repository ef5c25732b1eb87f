"""Get each device ready for cells: find it, lock it, and learn which runtimes and delegates it has."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TypeVar

from harness.errors import HarnessError
from harness.plan.cells import Setup
from harness.plan.configurations import (
    NO_RUNTIME,
    gpu_trial_subject,
    make_setups,
    resolve_core_sets,
    unusable_setups,
    wanted_capabilities,
)
from harness.plan.runtimes import Choice, probe_default, probe_given
from harness.plan.settings import Settings
from harness.plan.workloads import Subject
from harness.results.records import DeviceFacts, Run
from harness.runner.launcher import Launcher
from harness.scratch import scratch_folder
from harness.targets.base import Watch
from harness.targets.discovery import open_targets
from harness.targets.parallel import on_each

T = TypeVar("T")


@dataclass
class Site:
    """A device on its way to having cells. One that cannot be set up gets rows that say why, and the others go on."""

    facts: DeviceFacts
    launcher: Launcher | None = None
    problem: str | None = None
    choice: Choice = field(default_factory=Choice)
    setups: list[Setup] = field(default_factory=list)

    def attempt(self, settings: Settings, work: Callable[[Launcher], T]) -> T | None:
        if self.launcher is None or self.problem:
            return None
        try:
            return self.launcher.target.persist(partial(work, self.launcher), settings.patience)
        except HarnessError as error:
            self.problem = str(error)
            return None


def _open_sites(settings: Settings, resumed: Run | None, watch: Watch, stack: ExitStack) -> list[Site]:
    # A device that could not be set up has no cells to finish.
    unusable = {cell.device for cell in resumed.cells if cell.configuration.runtime == NO_RUNTIME} if resumed else set()
    names = [device.name for device in resumed.devices if device.name not in unusable] if resumed else settings.devices
    sites = {}
    for target in open_targets(names, watch, settings.patience.reconnect_s):
        stack.callback(target.close)
        launcher = stack.enter_context(closing(Launcher(target, settings.effort.timeout_s)))
        sites[target.facts.name] = Site(target.facts, launcher)
    if resumed is None:
        return list(sites.values())
    return [sites.get(device.name) or Site(device, problem="it is left out.") for device in resumed.devices]


def _take(sites: Sequence[Site], settings: Settings, subjects: Sequence[Subject]) -> None:
    def take(launcher: Launcher) -> None:
        resolve_core_sets(settings, launcher.target.facts)
        launcher.target.expect([[file] for subject in subjects for file in (subject.model.file, subject.data) if file])
        launcher.target.lock(settings.patience.lock_s)

    # Every run takes locks in the same order, so that two runs never hold one each and wait for the other's.
    for site in sorted(sites, key=lambda site: site.launcher.target.key if site.launcher else ""):
        site.attempt(settings, take)


def _choose_runtimes(sites: Sequence[Site], settings: Settings, watch: Watch) -> None:
    probe = partial(probe_given, specs=settings.runtimes, wanted=wanted_capabilities(settings))
    for site, choice in zip(sites, on_each(sites, lambda site: site.attempt(settings, probe), watch), strict=True):
        site.choice = choice or site.choice
    usable = [site for site in sites if not site.problem]
    for spec in settings.runtimes:
        if usable and all(spec in site.choice.unfit for site in usable):
            causes = [f"{site.facts.name}: {site.choice.unfit[spec]}" for site in usable]
            raise HarnessError(f"Cannot use --runtime {spec.text} on {' Nor on '.join(causes)}")
    for site in usable:
        for spec, cause in site.choice.unfit.items():
            watch.say(f"{site.facts.name}: leaving out --runtime {spec.text}: {cause}")


def _setups(site: Site, settings: Settings, trial: Callable[[], Subject]) -> list[Setup]:
    def work(launcher: Launcher) -> list[Setup]:
        runtimes = site.choice.runtimes or [probe_default(launcher, site.choice.gpu, wanted_capabilities(settings))]
        return make_setups(launcher, settings, runtimes, trial)

    return site.attempt(settings, work) or unusable_setups(settings, site.problem or "")


def prepare_sites(
    settings: Settings, subjects: Sequence[Subject], resumed: Run | None, watch: Watch, stack: ExitStack
) -> list[Site]:
    sites = _open_sites(settings, resumed, watch, stack)
    _take(sites, settings, subjects)
    _choose_runtimes(sites, settings, watch)
    # Each device makes its own, and only if it has a GPU to try.
    trials = {site.facts.name: cache(partial(gpu_trial_subject, scratch_folder(stack))) for site in sites}
    found = on_each(sites, lambda site: _setups(site, settings, trials[site.facts.name]), watch)
    for site, setups in zip(sites, found, strict=True):
        site.setups = setups
    broken = next((site for site in sites if site.launcher and site.problem), None)
    if broken and (resumed or all(site.problem for site in sites)):
        raise HarnessError(f"{broken.facts.name}: {broken.problem}")
    return sites
