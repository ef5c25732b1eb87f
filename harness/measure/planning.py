"""From settings to cells: everything that can be refused is refused here, before a run folder exists."""

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, is_dataclass, replace
from datetime import datetime
from functools import partial
from itertools import product
from pathlib import Path
from typing import TypeVar

from harness import __version__
from harness.errors import HarnessError
from harness.files import scratch_folder
from harness.measure.cells import Cell, Setup
from harness.measure.launcher import Launcher
from harness.measure.obtaining import Obtained, label_apart, model_records, obtain
from harness.measure.parallel import on_each
from harness.measure.runtime_choice import Choice, probe_default, probe_given
from harness.measure.settings import Settings
from harness.measure.setups import (
    NO_RUNTIME,
    gpu_trial_subject,
    make_setups,
    resolve_core_sets,
    unusable_setups,
    wanted_capabilities,
)
from harness.measure.subjects import Subject, make_subjects, require_cell_count
from harness.model.saved_model import FLOAT32
from harness.model.sources import InMemory
from harness.results.records import FORMAT, SAVED_MODEL, DeviceFacts, Judging, ModelRecord, Run
from harness.runtimes.plugins import plugin_files
from harness.stats.analysis import check_judging
from harness.targets.base import Watch
from harness.targets.discovery import open_targets

T = TypeVar("T")


@dataclass(frozen=True)
class Plan:
    launchers: list[Launcher]
    cells: list[Cell]
    run: Run
    folder: Path  # for scratch files


def _obtain_all(settings: Settings, folder: Path, watch: Watch) -> list[Obtained]:
    models: list[Obtained] = []
    require_cell_count(len(settings.models) * _least_cells(settings))
    for number, request in enumerate(settings.models):
        for entry in obtain(request, folder / str(number), watch):
            models.append(entry)
            require_cell_count(len(models) * _least_cells(settings))
    unconverted = any(delegate.name == SAVED_MODEL for delegate in settings.delegates)
    converting = any(
        request.conversion.precisions != (FLOAT32,) or request.conversion.tags for request in settings.models
    )
    if (unconverted or converting) and not any(entry.saved_model for entry in models):
        raise HarnessError(f"--convert, --tag and --delegate {SAVED_MODEL} are for a SavedModel. Name its folder.")
    return label_apart(models)


def _least_cells(settings: Settings) -> int:
    """For each model."""
    return 1 if settings.exclusions else len(settings.delegates) * len(settings.threads) * len(settings.cores)


@dataclass
class _Site:
    """A device on its way to having cells. One that cannot be set up gets rows that say why, and the others go on."""

    facts: DeviceFacts
    launcher: Launcher | None = None
    problem: str | None = None
    choice: Choice = field(default_factory=Choice)

    def attempt(self, settings: Settings, work: Callable[[Launcher], T]) -> T | None:
        if self.launcher is None or self.problem:
            return None
        try:
            return self.launcher.target.persist(partial(work, self.launcher), settings.patience)
        except HarnessError as error:
            self.problem = str(error)
            return None


def _open_sites(settings: Settings, resumed: Run | None, watch: Watch, stack: ExitStack) -> list[_Site]:
    # A device that could not be set up has no cells to finish.
    unusable = {cell.device for cell in resumed.cells if cell.configuration.runtime == NO_RUNTIME} if resumed else set()
    names = [device.name for device in resumed.devices if device.name not in unusable] if resumed else settings.devices
    sites = {}
    for target in open_targets(names, watch):
        stack.callback(target.close)
        launcher = stack.enter_context(closing(Launcher(target, settings.effort.timeout_s)))
        sites[target.facts.name] = _Site(target.facts, launcher)
    if resumed is None:
        return list(sites.values())
    return [sites.get(device.name) or _Site(device, problem="it is left out.") for device in resumed.devices]


def _take(sites: Sequence[_Site], settings: Settings, subjects: Sequence[Subject]) -> None:
    def take(launcher: Launcher) -> None:
        resolve_core_sets(settings, launcher.target.facts)
        launcher.target.expect([[file] for subject in subjects for file in (subject.model.file, subject.data) if file])
        launcher.target.lock(settings.patience.lock_s)

    # Every run takes locks in the same order, so that two runs never hold one each and wait for the other's.
    for site in sorted(sites, key=lambda site: site.launcher.target.key if site.launcher else ""):
        site.attempt(settings, take)


def _choose_runtimes(sites: Sequence[_Site], settings: Settings, watch: Watch) -> None:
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


def _setups(site: _Site, settings: Settings, trial: Subject) -> list[Setup]:
    def work(launcher: Launcher) -> list[Setup]:
        runtimes = site.choice.runtimes or [probe_default(launcher, site.choice.gpu, wanted_capabilities(settings))]
        return make_setups(launcher, settings, runtimes, trial)

    return site.attempt(settings, work) or unusable_setups(settings, site.problem or "")


def _make_cells(
    subjects: Sequence[Subject],
    setups: Sequence[tuple[DeviceFacts, Setup]],
    models: Sequence[ModelRecord],
    settings: Settings,
    watch: Watch,
) -> list[Cell]:
    cells: list[Cell] = []
    used = set()
    for subject, (device, setup) in product(subjects, setups):
        if setup.delegate.name == SAVED_MODEL and not subject.saved_model:
            continue
        cell = Cell(len(cells), subject, setup, device)
        covering = {
            e.place for e in settings.exclusions if e.covers(cell.record(), models[subject.model_index], device)
        }
        used |= covering
        if not covering:
            cells.append(cell)
            require_cell_count(len(cells))
    for exclusion in settings.exclusions:
        if exclusion.place not in used:
            watch.say(f"warning: {exclusion.place}: this matches no cell. Check it against --dry-run.")
    if not cells:
        raise HarnessError("The suite's exclusions leave no cell to measure. Remove one.")
    if settings.single_cell and cells[1:]:
        raise HarnessError("This command prints one result. Name one device and one runtime, or use `run`.")
    return cells


def _judging(settings: Settings, models: Sequence[Obtained]) -> Judging:
    own = [replace(limit, models=(at,)) for at, entry in enumerate(models) for limit in entry.request.limits]
    # A model's own limit replaces the run's for that figure.
    shared = []
    for limit in settings.judging.limits:
        rest = [at for at, entry in enumerate(models) if all(o.figure != limit.figure for o in entry.request.limits)]
        shared.append(limit if len(rest) == len(models) else replace(limit, models=tuple(rest)))
    return replace(settings.judging, limits=(*shared, *own))


def _plain(value: object) -> object:
    return vars(value) if is_dataclass(value) and not isinstance(value, InMemory) else str(value)


def make_plan(
    settings: Settings, command: Sequence[str], watch: Watch, stack: ExitStack, resumed: Run | None = None
) -> Plan:
    """The stack holds the targets' locks, their processes and the input files."""
    folder = scratch_folder(stack)
    obtained = _obtain_all(settings, folder, watch)
    subjects, models = make_subjects(obtained, _least_cells(settings), folder), model_records(obtained)
    for delegate in settings.delegates:
        plugin_files(delegate.options.get("path"), delegate.options.get("libs"))
    trial = gpu_trial_subject(scratch_folder(stack))
    sites = _open_sites(settings, resumed, watch, stack)
    _take(sites, settings, subjects)
    _choose_runtimes(sites, settings, watch)
    setups = on_each(sites, lambda site: _setups(site, settings, trial), watch)
    devices = [site.facts for site in sites]
    launchers = [site.launcher for site in sites if site.launcher and not site.problem]
    if broken := next((site for site in sites if site.launcher and site.problem and (resumed or not launchers)), None):
        raise HarnessError(f"{broken.facts.name}: {broken.problem}")
    placed = [(device, setup) for device, own in zip(devices, setups, strict=True) for setup in own]
    cells = _make_cells(subjects, placed, models, settings, watch)
    run = Run(
        format=FORMAT,
        harness_version=__version__,
        started=datetime.now().astimezone().isoformat(timespec="seconds"),
        command=list(command),
        working_directory=str(Path.cwd()),
        settings=json.loads(json.dumps(settings, default=_plain)),
        models=models,
        devices=devices,
        runtimes=list(
            dict.fromkeys(runner.record for own in setups for setup in own for runner in setup.runtime.runners)
        ),
        cells=[cell.record() for cell in cells],
        outcomes=[cell.first_outcome() for cell in cells],
        judging=_judging(settings, obtained),
        pacing=settings.pacing,
        may_stop_early=settings.effort.may_stop_early,
    )
    check_judging(run, run.judging)
    return Plan(launchers, cells, run, folder)
