"""From settings to cells: everything that can be refused is refused here, before a run folder exists."""

import json
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TypeVar

from harness import __version__
from harness.errors import HarnessError, reason
from harness.inputs.workload import InputBinder
from harness.measure.cells import Cell, Setup
from harness.measure.launcher import Launcher
from harness.measure.parallel import on_each
from harness.measure.probe import Runtime, UnfitRuntimeError
from harness.measure.runtime_choice import Choice, probe_default, probe_given
from harness.measure.settings import Settings
from harness.measure.setups import gpu_trial_subject, make_setups, resolve_core_sets, wanted_capabilities
from harness.measure.subjects import (
    Subject,
    choose_signatures,
    find_models,
    make_subjects,
    read_models,
    require_cell_count,
)
from harness.outputs.values import Expectations
from harness.results.records import FORMAT, ModelRecord, Run
from harness.runtimes.plugins import plugin_files
from harness.stats.analysis import check_judging
from harness.targets.base import DeviceGoneError, Watch
from harness.targets.discovery import open_targets

T = TypeVar("T")


@dataclass(frozen=True)
class Plan:
    launchers: list[Launcher]
    cells: list[Cell]
    expectations: Expectations
    run: Run


def scratch_folder(stack: ExitStack) -> Path:
    try:
        return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tflite-harness-")))
    except OSError as error:
        raise HarnessError(
            f"Cannot make a temporary folder: {reason(error)}. Free some space, or set TMPDIR."
        ) from error


def _subjects(settings: Settings, folder: Path) -> tuple[list[Subject], list[ModelRecord], Expectations]:
    paths = find_models(settings.models)
    least_cells = len(settings.delegates) * len(settings.threads) * len(settings.cores)
    require_cell_count(len(paths) * least_cells)
    models, records = read_models(paths)
    signatures = [choose_signatures(model, settings.signatures) for model in models]
    all_signatures = [signature for chosen in signatures for signature in chosen]
    subjects = make_subjects(models, signatures, InputBinder(settings.inputs, all_signatures), least_cells, folder)
    expectations = Expectations(settings.expected, all_signatures)
    for subject in subjects:
        if subject.workload:
            expectations.bind(subject.signature, subject.workload.samples)
    for delegate in settings.delegates:
        plugin_files(delegate.options.get("path"), delegate.options.get("libs"))
    return subjects, records, expectations


def _on_device(launcher: Launcher, settings: Settings, work: Callable[[], T]) -> T:
    try:
        return launcher.target.persist(work, settings.patience)
    except (DeviceGoneError, UnfitRuntimeError):
        raise
    except HarnessError as error:
        raise HarnessError(f"{launcher.target.facts.name}: {error}") from error


def _take_targets(settings: Settings, subjects: Sequence[Subject], watch: Watch, stack: ExitStack) -> list[Launcher]:
    launchers = []
    for target in open_targets(settings.devices, watch):
        resolve_core_sets(settings, target.facts)
        target.expect([[file] for subject in subjects for file in (subject.model.file, subject.data) if file])
        stack.callback(target.close)
        launchers.append(Launcher(target, settings.effort.timeout_s))
        stack.callback(launchers[-1].close)
    # Every run takes locks in the same order, so that two runs never hold one each and wait for the other's.
    for launcher in sorted(launchers, key=lambda launcher: launcher.target.key):
        try:
            launcher.target.persist(partial(launcher.target.lock, settings.patience.lock_s), settings.patience)
        except HarnessError as error:
            raise HarnessError(f"{launcher.target.facts.name}: {error}") from error
    return launchers


def _choose_runtimes(launchers: Sequence[Launcher], settings: Settings, watch: Watch) -> list[Choice]:
    def probe(launcher: Launcher) -> Choice:
        try:
            return _on_device(
                launcher, settings, partial(probe_given, launcher, settings.runtimes, wanted_capabilities(settings))
            )
        except DeviceGoneError as error:
            return Choice([Runtime("none", (), str(error))])

    choices = on_each(launchers, probe, watch)
    for spec in settings.runtimes:
        if all(spec in choice.unfit for choice in choices):
            causes = [
                f"{launcher.target.facts.name}: {choice.unfit[spec]}"
                for launcher, choice in zip(launchers, choices, strict=True)
            ]
            raise HarnessError(f"Cannot use --runtime {spec.text} on {' Nor on '.join(causes)}")
    for launcher, choice in zip(launchers, choices, strict=True):
        for spec, cause in choice.unfit.items():
            watch.say(f"{launcher.target.facts.name}: leaving out --runtime {spec.text}: {cause}")
    return choices


def _setups(launcher: Launcher, settings: Settings, choice: Choice, trial: Subject) -> list[Setup]:
    def work() -> list[Setup]:
        runtimes = choice.runtimes or [probe_default(launcher, choice.gpu, wanted_capabilities(settings))]
        return make_setups(launcher, settings, runtimes, trial)

    try:
        return _on_device(launcher, settings, work)
    except (DeviceGoneError, UnfitRuntimeError) as error:
        return make_setups(launcher, settings, [Runtime("none", (), str(error))], trial)


def make_plan(settings: Settings, command: Sequence[str], watch: Watch, stack: ExitStack) -> Plan:
    """The stack holds the targets' locks, their processes and the input files."""
    subjects, models, expectations = _subjects(settings, scratch_folder(stack))
    trial = gpu_trial_subject(scratch_folder(stack))
    launchers = _take_targets(settings, subjects, watch, stack)
    choices = dict(zip(launchers, _choose_runtimes(launchers, settings, watch), strict=True))
    setups = on_each(launchers, lambda launcher: _setups(launcher, settings, choices[launcher], trial), watch)
    devices = [launcher.target.facts for launcher in launchers]
    if not any(own[0].runtime.runners for own in setups):
        raise HarnessError(f"{devices[0].name}: {setups[0][0].obstacle}")
    require_cell_count(len(subjects) * sum(map(len, setups)))
    cells: list[Cell] = []
    for subject in subjects:
        for device, own in zip(devices, setups, strict=True):
            cells += [Cell(len(cells) + at, subject, setup, device) for at, setup in enumerate(own)]
    run = Run(
        format=FORMAT,
        harness_version=__version__,
        started=datetime.now().astimezone().isoformat(timespec="seconds"),
        command=list(command),
        working_directory=str(Path.cwd()),
        settings=json.loads(json.dumps(asdict(settings), default=str)),
        models=models,
        devices=devices,
        runtimes=list(
            dict.fromkeys(runner.record for own in setups for setup in own for runner in setup.runtime.runners)
        ),
        cells=[cell.record() for cell in cells],
        outcomes=[cell.first_outcome() for cell in cells],
        judging=settings.judging,
        pacing=settings.pacing,
        may_stop_early=settings.effort.may_stop_early,
    )
    check_judging(run, run.judging)
    return Plan(launchers, cells, expectations, run)
