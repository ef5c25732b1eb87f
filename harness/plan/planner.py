"""From settings to cells: everything that can be refused is refused here, before a run folder exists."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, is_dataclass, replace
from datetime import datetime
from itertools import product
from pathlib import Path

from harness.analysis.run_analysis import check_judging
from harness.errors import HarnessError
from harness.model.saved_model import FLOAT32
from harness.model.sources import InMemory
from harness.plan.cells import Cell, ResolvedConfiguration
from harness.plan.devices import prepare_devices
from harness.plan.missing_verdicts import missing_verdicts
from harness.plan.models import ResolvedModel, label_apart, model_records, resolve_model
from harness.plan.run_label import current_commit
from harness.plan.settings import Settings
from harness.plan.workloads import Workload, make_workloads, require_cell_count
from harness.progress import Progress
from harness.results.records import FORMAT, SAVED_MODEL, DeviceFacts, Judging, ModelRecord, Run
from harness.runner.launcher import Launcher
from harness.runtimes.plugins import plugin_files
from harness.scratch import scratch_folder
from harness.version import __version__


@dataclass(frozen=True)
class Plan:
    launchers: list[Launcher]
    cells: list[Cell]
    run: Run
    folder: Path  # for scratch files


def _resolve_models(settings: Settings, folder: Path, progress: Progress) -> list[ResolvedModel]:
    models: list[ResolvedModel] = []
    require_cell_count(len(settings.models) * _least_cells(settings))
    for number, request in enumerate(settings.models):
        for entry in resolve_model(request, folder / str(number), progress):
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


def _make_cells(
    workloads: Sequence[Workload],
    configurations: Sequence[tuple[DeviceFacts, ResolvedConfiguration]],
    models: Sequence[ModelRecord],
    settings: Settings,
    progress: Progress,
) -> list[Cell]:
    cells: list[Cell] = []
    used = set()
    for workload, (device, configuration) in product(workloads, configurations):
        if configuration.delegate.name == SAVED_MODEL and not workload.saved_model:
            continue
        cell = Cell(len(cells), workload, configuration, device)
        covering = {
            e.place for e in settings.exclusions if e.covers(cell.record(), models[workload.model_index], device)
        }
        used |= covering
        if not covering:
            cells.append(cell)
            require_cell_count(len(cells))
    for exclusion in settings.exclusions:
        if exclusion.place not in used:
            progress.say(f"warning: {exclusion.place}: this matches nothing. Check it against --dry-run.")
    if not cells:
        raise HarnessError("The suite's exclusions leave nothing to measure. Remove one.")
    if settings.single_cell and cells[1:]:
        raise HarnessError("This command prints one result. Name one device and one runtime, or use `run`.")
    return cells


def _judging(settings: Settings, models: Sequence[ResolvedModel]) -> Judging:
    own = [replace(limit, models=(at,)) for at, entry in enumerate(models) for limit in entry.request.limits]
    # A model's own limit replaces the run's for that figure.
    shared = []
    for limit in settings.judging.limits:
        rest = [at for at, entry in enumerate(models) if all(o.figure != limit.figure for o in entry.request.limits)]
        shared.append(limit if len(rest) == len(models) else replace(limit, models=tuple(rest)))
    return replace(settings.judging, limits=(*shared, *own))


def _sample_names(workloads: Sequence[Workload]) -> dict[str, list[str]]:
    kept = {feed.files: feed.kept for workload in workloads if workload.inputs for feed in workload.inputs.feeds}
    names = {files: files.names for files in kept if files and files.is_folder}
    return {str(files.origin): [own[at] for at in kept[files] or range(len(own))] for files, own in names.items()}


def _plain(value: object) -> object:
    return vars(value) if is_dataclass(value) and not isinstance(value, InMemory) else str(value)


def make_plan(
    settings: Settings, command: Sequence[str], progress: Progress, stack: ExitStack, resumed: Run | None = None
) -> Plan:
    """The stack holds the targets' locks, their processes and the input files."""
    folder = scratch_folder(stack)
    resolved = _resolve_models(settings, folder, progress)
    if resumed and len(resumed.models) == len(resolved):
        # A label can hold a path as it was written, and baselines and exclusions name models by their labels.
        resolved = [entry.labelled(stored.label) for entry, stored in zip(resolved, resumed.models, strict=True)]
    workloads = make_workloads(resolved, _least_cells(settings), folder, settings.streams_samples, settings.seed)
    models = model_records(resolved)
    for delegate in settings.delegates:
        plugin_files(delegate.options.get("path"), delegate.options.get("libs"))
    devices = prepare_devices(settings, workloads, resumed, progress, stack)
    launchers = [planned.launcher for planned in devices if planned.launcher and not planned.problem]
    placed = [(planned.facts, configuration) for planned in devices for configuration in planned.configurations]
    cells = _make_cells(workloads, placed, models, settings, progress)
    run = Run(
        format=FORMAT,
        harness_version=__version__,
        started=datetime.now().astimezone().isoformat(timespec="seconds"),
        command=list(command),
        working_directory=str(Path.cwd()),
        settings=json.loads(json.dumps(settings, default=_plain)),
        models=models,
        devices=[planned.facts for planned in devices],
        runtimes=list(
            dict.fromkeys(runner.record for _, configuration in placed for runner in configuration.runtime.runners)
        ),
        cells=[cell.record() for cell in cells],
        outcomes=[cell.first_outcome() for cell in cells],
        judging=_judging(settings, resolved),
        pacing=settings.pacing,
        may_stop_early=settings.effort.may_stop_early,
        replaces_disturbed=settings.effort.rounds is None and settings.effort.sustain_s is None,
        sample_names=_sample_names(workloads),
        label=settings.label or current_commit(),
    )
    check_judging(run, run.judging)
    if run.judging.max_accuracy_drop is not None and all(request.labels is None for request in settings.models):
        raise HarnessError("--max-accuracy-drop needs each input's true class. Add --labels, or use --min-agreement.")
    for sentence in missing_verdicts(run, settings.effort):
        progress.say(f"warning: {sentence}")
    return Plan(launchers, cells, run, folder)
