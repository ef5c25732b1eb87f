"""Carry out `locate`: plan it as a run is planned, and search each of its cells in turn."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness.errors import CannotCutError, HarnessError
from harness.inputs.dtypes import UnsupportedTypeError
from harness.locate.delegate.search import DelegateSearch
from harness.locate.delegate.whole_model import describe_failure
from harness.locate.versions.search import NotAlignedError, VersionSearch
from harness.measure.passes.check.kernels import Kernels
from harness.plan.cells import ModelCell
from harness.plan.planner import Plan, make_plan
from harness.plan.settings import Settings
from harness.progress import Progress
from harness.results.records.judging import Judging
from harness.results.records.located import Located, Search
from harness.results.writer import StorageError, new_report_folder, writing_to
from harness.runner.connection import RunnerFailure
from harness.runner.launcher import Launcher
from harness.runtimes.delegates import AUTO, Delegate
from harness.storage.files import exists
from harness.targets.parallel import on_each
from harness.version import __version__

_BUILTIN = Delegate("builtin")


def _for_versions(settings: Settings) -> Settings:
    """Every tensor is read out, which only the CPU's kernels allow."""
    if settings.delegates == (Delegate(AUTO),):
        return replace(settings, delegates=(_BUILTIN,))
    if len(settings.delegates) > 1 or not settings.delegates[0].kind.on_cpu:
        raise HarnessError(
            "Two models are compared on one set of CPU kernels. Leave out --delegate, or name one model to "
            "look into a delegate."
        )
    return settings


def _require_free(out: Path | None) -> None:
    if out and exists(out) and (not out.is_dir() or any(out.iterdir())):
        raise HarnessError(f"{out} is not an empty folder, and nothing is overwritten. Choose another --out.")


def _new_search(plan: Plan, cell: ModelCell) -> Search:
    record, runner, inputs = plan.run.cells[cell.id], cell.configuration.runner, cell.workload.inputs
    search = Search(
        model=plan.run.models[record.model].label,
        signature=record.signature if len(cell.workload.model.signatures) > 1 else None,
        device=cell.device,
        configuration=record.configuration,
        runtime=runner.record if runner else None,
        real_inputs=bool(inputs and inputs.has_real_inputs),
        automatic=record.automatic,
    )
    return replace(search, result="not_run", message=cell.unavailable.message) if cell.unavailable else search


def _compare(
    launcher: Launcher, old: ModelCell, new: ModelCell, seed: int, located: Located, search: Search, folder: Path
) -> None:
    sides = (Kernels.of_cell(launcher, cell) for cell in (old, new))
    try:
        VersionSearch(next(sides), next(sides), seed, located, search, folder).run()
    except NotAlignedError as error:
        search.result, search.message = (
            "not_run",
            f"the two graphs cannot be aligned: {error}. `run` compares their outputs.",
        )
    except (CannotCutError, UnsupportedTypeError) as error:
        search.result, search.message = "not_run", f"its layers cannot be run alone, because {error}."
    except RunnerFailure as failure:
        search.message = f"a part of one of the models failed to run: {describe_failure(failure)}"
        search.result = "wrong" if located.findings_of(search) else "not_run"


def _twin(cell: ModelCell, cells: Sequence[ModelCell]) -> ModelCell | None:
    """The old model's. Two models of one signature each are twins whatever those are called."""
    alike = [
        other
        for other in cells
        if other.workload.model_index == 0
        and other.configuration is cell.configuration
        and other.workload.sweep_step == cell.workload.sweep_step
    ]
    named = [other for other in alike if other.workload.signature.key == cell.workload.signature.key]
    return next(iter(named or (alike if len(alike) == 1 else [])), None)


def _work_for(
    plan: Plan, settings: Settings, located: Located, are_versions: bool
) -> list[tuple[Launcher, Search, Callable[[], None]]]:
    cells = [cell for cell in plan.cells if isinstance(cell, ModelCell)]
    if len(cells) < len(plan.cells):
        raise HarnessError("`locate` looks into .tflite models, and not into pipelines or language models. Name one.")
    if are_versions and len(plan.run.models) != 2:
        raise HarnessError(f"These are {len(plan.run.models)} models. Name one old .tflite file and one new one.")
    work: list[tuple[Launcher, Search, Callable[[], None]]] = []
    for cell in cells:
        if cell.workload.model_index == 0 if are_versions else cell.configuration.delegate == _BUILTIN:
            continue
        located.searches.append(search := _new_search(plan, cell))
        launcher = next((launcher for launcher in plan.launchers if launcher.target.facts is cell.device), None)
        search.old_model = plan.run.models[0].label if are_versions else None
        if launcher is None or search.result != "unfinished":
            continue
        if not are_versions:
            on_device = [other for other in cells if other.device is cell.device]
            work.append(
                (
                    launcher,
                    search,
                    partial(DelegateSearch(launcher, cell, settings, located, search, plan.folder).run, on_device),
                )
            )
        elif (old := _twin(cell, cells)) and not old.unavailable:
            work.append(
                (launcher, search, partial(_compare, launcher, old, cell, settings.seed, located, search, plan.folder))
            )
        else:
            search.result, search.message = (
                "not_run",
                old.unavailable.message if old and old.unavailable else "the old model has no such signature.",
            )
    if not located.searches:
        raise HarnessError(
            "The builtin kernels are what a delegate is compared with. Name another --delegate, or a second model."
        )
    return work


def _carry_out(launcher: Launcher, search: Search, work: Callable[[], None], progress: Progress) -> None:
    jobs = launcher.jobs
    try:
        work()
    except StorageError:
        raise
    except (HarnessError, RunnerFailure) as error:
        # Such as a device that dropped. What was found until then stands.
        if search.result == "unfinished":
            search.result, search.message = "not_run", str(error)
        else:
            search.why_not_narrower = str(error).rstrip(".")
    finally:
        search.jobs = launcher.jobs - jobs
        progress.advance(search.device.name, 1, None, "done")


def locate(settings: Settings, are_versions: bool, progress: Progress) -> Located:
    _require_free(settings.out)
    # A suite may also say how to judge a run, and which old versions to time. Nothing is timed or judged here.
    settings = replace(settings, against=None, fixed_clocks=False, judging=Judging())
    settings = _for_versions(settings) if are_versions else settings
    located = Located(__version__, "")
    with ExitStack() as stack:
        plan = make_plan(settings, [], progress, stack)
        work = _work_for(plan, settings, located, are_versions)
        directory = settings.out or new_report_folder(plan.run.models[-1].label, "-locate")
        with writing_to(directory):
            directory.mkdir(parents=True, exist_ok=True)
        located.directory = str(directory)

        def search_all(_: None) -> None:
            for item in work:
                _carry_out(*item, progress)

        try:
            on_each([None], search_all, progress)
        except KeyboardInterrupt:
            located.interrupted = True
    return located
