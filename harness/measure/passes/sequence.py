"""What happens to each cell before its timed rounds: staging, a cold start, the output check, a profile."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from harness.measure.passes.deviation import measure_deviation
from harness.measure.passes.output_check import OutputChecker
from harness.measure.passes.profile import profile_cell
from harness.measure.session import DeviceSession
from harness.notices import Notice
from harness.plan.cells import Cell
from harness.runner.connection import RunnerFailure
from harness.runner.job import start_job
from harness.runner.placement import placement_from_profile

# By the code of the warning that a pass's failure gives.
_PASSES = {
    "no_deviation": "the error against float32",
    "leftovers_unknown": "the ops left on the CPU",
    "no_profile": "the profile",
}
_CACHE_UNUSED = Notice("cache_unused", "The delegate wrote nothing to its cache, so every start-up here is a cold one.")


def _stage(session: DeviceSession, cell: Cell) -> None:
    """Now, because a push between rounds would heat the device for one cell and not for the others."""
    assert cell.workload.data
    for files in (
        [cell.workload.model.file],
        [cell.workload.data],
        cell.configuration.delegate_files,
        cell.configuration.custom_op_files,
    ):
        if files:
            session.target.stage(files)


def _start_cold(session: DeviceSession, cell: Cell) -> None:
    """Fill the delegate's cache, so that every round is a warm start."""
    folder = session.cache_folders[cell.id] = session.target.scratch_folder()
    with start_job(session.launcher, cell, session.job_options(cell)) as job:
        first_ns = job.burst(1, 0).latency_ns[0]
        result = job.finish()
    if session.note(cell, result):
        session.update(cell, cold_startup=job.ready.startup(first_ns))
        if session.target.is_empty(folder):
            session.warn(cell, _CACHE_UNUSED)


def _start_only(session: DeviceSession, cell: Cell) -> None:
    with start_job(session.launcher, cell, session.job_options(cell)) as job:
        result = job.finish()
    if session.note(cell, result):
        session.update(cell, cold_startup=job.ready.startup(None), start_memory=result.usage.memory)


def _name_leftovers(session: DeviceSession, cell: Cell) -> None:
    """LiteRT 2's C API counts nodes at best. Its profiler names those that ran outside the delegate."""
    known = session.outcome(cell).placement
    if known and known.left_on_cpu is not None:
        return
    with start_job(session.launcher, cell, session.job_options(cell, profile=True, plain_leftovers=True)) as job:
        placement = placement_from_profile(cell.workload.model, cell.workload.signature, job.ops())
        result = job.finish()
    session.place(cell, placement, result.log)


def _optional(session: DeviceSession, cell: Cell, code: str, work: Callable[[DeviceSession, Cell], None]) -> None:
    """A pass that the timed rounds do not depend on: its failure is a warning."""
    try:
        work(session, cell)
    except RunnerFailure as failure:
        session.warn(
            cell,
            Notice(code, f"The times hold, but the pass for {_PASSES[code]} failed: {' '.join(str(failure).split())}"),
        )


def prepare_cells(session: DeviceSession, cells: Sequence[Cell], folder: Path) -> None:
    checker = OutputChecker(session, cells, folder)
    for number, cell in enumerate(cells):
        configuration, outcome = cell.configuration, session.outcome(cell)
        steps: list[Callable[[DeviceSession, Cell], None]] = [_stage]
        if session.settings.effort.start_only:
            steps.append(_start_only)
        elif configuration.delegate.caches:
            steps.append(_start_cold)
        steps.append(lambda _, cell: checker.check(cell))
        if cell.workload.original and outcome.deviation is None:
            steps.append(partial(_optional, code="no_deviation", work=partial(measure_deviation, folder=folder)))
        if (
            configuration.runner
            and configuration.runner.record.runner == "c-litert"
            and configuration.delegate.kind.delegates
        ):
            steps.append(partial(_optional, code="leftovers_unknown", work=_name_leftovers))
        if session.settings.profile and outcome.profile is None:
            steps.append(partial(_optional, code="no_profile", work=profile_cell))
        for step in steps:
            if session.is_alive(cell):
                doing = (
                    f"checking {number + 1} of {len(cells)}: {cell.workload.model.name}, {configuration.delegate.name}"
                )
                session.progress.advance(cell.device.name, 0, None, doing)
                session.attempt(cell, partial(step, session, cell))
