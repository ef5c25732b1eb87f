"""From settings to cells: everything that can be refused is refused here, before a run folder exists."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import is_dataclass, replace
from datetime import datetime
from pathlib import Path

from harness.analysis.run_analysis import check_judging
from harness.errors import HarnessError
from harness.flag_spelling import spelt
from harness.model.saved_model import FLOAT32
from harness.model.sources import InMemory
from harness.plan.against.joining import old_models, old_pipelines
from harness.plan.cell_list import CellList
from harness.plan.cells import Cell
from harness.plan.devices import prepare_devices
from harness.plan.missing_verdicts import missing_verdicts
from harness.plan.model_collections import with_collections
from harness.plan.models import AnyModel, ResolvedLanguageModel, ResolvedModel, Resolver, by_kind, model_records
from harness.plan.pipelines import Pipeline, resolve_pipeline
from harness.plan.settings import Settings
from harness.plan.workloads import Workload, make_workloads, require_cell_count
from harness.progress import Progress
from harness.record import Record
from harness.results.records.cells import SAVED_MODEL
from harness.results.records.judging import Judging, Limit
from harness.results.records.run import FORMAT, Run
from harness.runner.launcher import Launcher
from harness.runtimes.delegates import Delegate
from harness.runtimes.plugins import plugin_files
from harness.storage.git_refs import current_commit
from harness.storage.scratch import scratch_folder
from harness.targets.addresses import SSH
from harness.version import __version__


class Plan(Record):
    launchers: list[Launcher]
    cells: list[Cell]
    run: Run
    folder: Path  # for scratch files


def _require_fitting_flags(
    settings: Settings, models: Sequence[ResolvedModel], languages: Sequence[ResolvedLanguageModel]
) -> None:
    unconverted = any(delegate.name == SAVED_MODEL for delegate in settings.delegates)
    converting = any(
        request.conversion.precisions != (FLOAT32,) or request.conversion.tags for request in settings.models
    )
    if (unconverted or converting) and not any(entry.saved_model for entry in models):
        raise HarnessError(f"--convert, --tag and --delegate {SAVED_MODEL} are for a SavedModel. Name its folder.")
    prompted = any(request.prefill_tokens or request.decode_tokens or request.prompt for request in settings.models)
    if prompted and not languages:
        raise HarnessError("--prefill, --decode and --prompt are for a language model. Name a .litertlm file.")
    if languages and (settings.effort.phases or settings.effort.start_only):
        raise HarnessError(f"{languages[0].label} is a language model, which this command cannot start. Use `run`.")
    if (settings.score_text or any(request.no_template for request in settings.models)) and not languages:
        raise HarnessError("--score-text and --no-template are for a language model. Name a .litertlm file.")
    requests = [entry.request for entry in languages]
    for_tensors = {
        spelt("--input"): any(request.inputs.files for request in requests),
        spelt("--shape"): any(request.inputs.shapes for request in requests),
        spelt("--range"): any(request.inputs.ranges for request in requests),
        spelt("--signature"): any(request.signatures for request in requests),
        "--labels": any(request.labels is not None for request in requests),
        "--expect": any(request.expected for request in requests),
        "--save-outputs": settings.save_outputs,
        "--profile": settings.profile,
    }
    if not models and (flag := next((flag for flag, is_given in for_tensors.items() if is_given), None)):
        raise HarnessError(f"{flag} is not for a language model, which takes --prompt and --prefill. Leave it out.")


def _least_cells(settings: Settings) -> int:
    """For each model."""
    return 1 if settings.exclusions else len(settings.delegates) * len(settings.threads) * len(settings.cores)


def _judging(settings: Settings, own_limits: Sequence[Sequence[Limit]]) -> Judging:
    """`own_limits` has each model's. Such a limit replaces the run's on that figure."""
    figures = [{limit.figure for limit in limits} for limits in own_limits]
    common = [
        replace(limit, replaced_for=tuple(index for index, limited in enumerate(figures) if limit.figure in limited))
        for limit in settings.judging.limits
    ]
    of_models = [replace(limit, models=(index,)) for index, limits in enumerate(own_limits) for limit in limits]
    return replace(settings.judging, limits=(*common, *of_models))


def _sample_names(workloads: Sequence[Workload]) -> dict[str, list[str]]:
    kept = {feed.files: feed.kept for workload in workloads if workload.inputs for feed in workload.inputs.feeds}
    by_folder = {}
    for files, samples in kept.items():
        if files and files.is_folder:
            names = files.names
            by_folder[str(files.origin)] = [names[sample] for sample in samples or range(len(names))]
    return by_folder


def _plain(value: object) -> object:
    return vars(value) if is_dataclass(value) and not isinstance(value, InMemory) else str(value)


def _check_plugin(delegate: Delegate, settings: Settings) -> None:
    if delegate.installed_library and not any(name.startswith(SSH) for name in settings.devices):
        raise HarnessError(
            f"--delegate {delegate.name}: there is no file '{delegate.installed_library}'. Give the library's path on "
            f"this machine. Only a board, with --device {SSH}HOST, can use a copy of its own."
        )
    plugin_files(delegate.pushed_library, delegate.options.get("libs"))


def _resolve(
    settings: Settings, resolver: Resolver, resumed: Run | None
) -> tuple[list[ResolvedModel], list[ResolvedLanguageModel]]:
    resolved, languages = resolver.resolve_all(settings.models)
    _require_fitting_flags(settings, resolved, languages)
    models: list[AnyModel] = [*resolved, *languages]
    if resumed and len(resumed.new_models) == len(models) + len(settings.pipelines):
        # A label can hold a path as it was written, and baselines and exclusions name models by their labels.
        models = [entry.labelled(stored.label) for entry, stored in zip(models, resumed.new_models, strict=False)]
    old = old_models(models, settings.against, resolver) if settings.against else []
    return by_kind([*old, *models])


def _stage_models(pipelines: Sequence[Pipeline], models: Sequence[ResolvedModel]) -> set[int]:
    """The old version of a stage is one too, even where its pipeline is new."""
    labels = {stage.workload.model.name for pipeline in pipelines for stage in pipeline.stages}
    return {index for index, entry in enumerate(models) if labels & {entry.label, entry.old_version_of}}


def make_plan(
    settings: Settings, command: Sequence[str], progress: Progress, stack: ExitStack, resumed: Run | None = None
) -> Plan:
    """The stack holds the targets' locks, their processes and the input files."""
    folder = scratch_folder(stack)
    least_cells = _least_cells(settings)
    require_cell_count(len(settings.models) * least_cells)
    resolver = Resolver(folder, progress, lambda models: require_cell_count(models * least_cells))
    resolved, languages = _resolve(settings, resolver, resumed)
    workloads = make_workloads(resolved, least_cells, folder, progress, settings.streams_samples, settings.seed)
    pipelines = [resolve_pipeline(request, workloads) for request in settings.pipelines]
    if settings.against:
        old = list(old_pipelines(pipelines, resolved, settings.against))
        pipelines = [*(resolve_pipeline(request, workloads) for request in old), *pipelines]
        settings = replace(settings, pipelines=(*old, *settings.pipelines))
    models = [
        *with_collections(model_records(resolved, _stage_models(pipelines, resolved)), resolved),
        *(entry.record() for entry in languages),
        *(pipeline.record() for pipeline in pipelines),
    ]
    own_limits = [*(entry.request.limits for entry in resolved), *(entry.request.limits for entry in languages)]
    own_limits += [pipeline.limits for pipeline in settings.pipelines]
    for delegate in (*settings.delegates, *(stage.delegate for stage in settings.stages if stage.delegate)):
        _check_plugin(delegate, settings)
    devices = prepare_devices(settings, workloads, [entry.file for entry in languages], resumed, progress, stack)
    launchers = [planned.launcher for planned in devices if planned.launcher and not planned.problem]
    listed = CellList(settings, models, devices)
    listed.add_models(workloads, pipelines)
    for index, entry in enumerate(languages, len(resolved)):
        listed.add_language_model(entry, index)
    for index, pipeline in enumerate(pipelines, len(resolved) + len(languages)):
        listed.add_pipeline(pipeline, index)
    cells = listed.finished(progress)
    commit, short_commit = current_commit()
    run = Run(
        format=FORMAT,
        harness_version=__version__,
        started=datetime.now().astimezone().isoformat(timespec="seconds"),
        command=list(command),
        working_directory=str(Path.cwd()),
        settings=json.loads(json.dumps(settings, default=_plain)),
        models=models,
        devices=[planned.facts for planned in devices],
        runtimes=list(dict.fromkeys(runner.record for cell in cells for runner in cell.configuration.runtime.runners)),
        cells=[cell.record() for cell in cells],
        outcomes=[cell.first_outcome() for cell in cells],
        judging=_judging(settings, own_limits),
        pacing=settings.pacing,
        may_stop_early=settings.effort.may_stop_early,
        replaces_disturbed=settings.effort.rounds is None and settings.effort.sustain_s is None,
        sample_names=_sample_names(workloads),
        label=settings.label or short_commit,
        commit=commit,
        against=settings.against.name if settings.against else None,
    )
    check_judging(run, run.judging)
    if run.judging.max_accuracy_drop is not None and all(request.labels is None for request in settings.models):
        raise HarnessError("--max-accuracy-drop needs each input's true class. Add --labels, or use --min-agreement.")
    for sentence in missing_verdicts(run, settings.effort):
        progress.say(f"warning: {sentence}")
    return Plan(launchers, cells, run, folder)
