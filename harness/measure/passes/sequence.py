"""What happens to each cell before its timed rounds: staging, a cold start, the output check, a profile."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from harness.measure.passes.deviation import measure_deviation
from harness.measure.passes.output_check import OutputChecker
from harness.measure.passes.profile import profile_cell
from harness.measure.session import Station
from harness.notices import Notice
from harness.plan.cells import Cell
from harness.results.records import UNDELEGATED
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


def _stage(station: Station, cell: Cell) -> None:
    """Now, because a push between rounds would heat the device for one cell and not for the others."""
    assert cell.subject.data
    for files in (
        [cell.subject.model.file],
        [cell.subject.data],
        cell.setup.delegate_files,
        cell.setup.custom_op_files,
    ):
        if files:
            station.target.stage(files)


def _start_cold(station: Station, cell: Cell) -> None:
    """Fill the delegate's cache, so that every round is a warm start."""
    folder = station.cache_folders[cell.id] = station.target.scratch_folder()
    with start_job(station.launcher, cell, station.variation(cell)) as job:
        first_ns = job.burst(1, 0).latency_ns[0]
        ending = job.finish()
    if station.note(cell, ending):
        station.update(cell, cold_startup=job.ready.startup(first_ns))
        if station.target.is_empty(folder):
            station.warn(cell, _CACHE_UNUSED)


def _start_only(station: Station, cell: Cell) -> None:
    with start_job(station.launcher, cell, station.variation(cell)) as job:
        ending = job.finish()
    if station.note(cell, ending):
        station.update(cell, cold_startup=job.ready.startup(None), start_memory=ending.usage.memory)


def _name_leftovers(station: Station, cell: Cell) -> None:
    """LiteRT 2's C API counts nodes at best. Its profiler names those that ran outside the delegate."""
    known = station.outcome(cell).placement
    if known and known.left_on_cpu is not None:
        return
    with start_job(station.launcher, cell, station.variation(cell, profile=True, plain_leftovers=True)) as job:
        placement = placement_from_profile(cell.subject.model, cell.subject.signature, job.ops())
        ending = job.finish()
    station.place(cell, placement, ending.log)


def _optional(station: Station, cell: Cell, code: str, work: Callable[[Station, Cell], None]) -> None:
    """A pass that the timed rounds do not depend on: its failure is a warning."""
    try:
        work(station, cell)
    except RunnerFailure as failure:
        station.warn(
            cell,
            Notice(code, f"The times hold, but the pass for {_PASSES[code]} failed: {' '.join(str(failure).split())}"),
        )


def prepare_cells(station: Station, cells: Sequence[Cell], folder: Path) -> None:
    checker = OutputChecker(station, cells, folder)
    for number, cell in enumerate(cells):
        setup, outcome = cell.setup, station.outcome(cell)
        steps: list[Callable[[Station, Cell], None]] = [_stage]
        if station.settings.effort.start_only:
            steps.append(_start_only)
        elif "cache" in setup.delegate.options and setup.delegate.name != "external":
            steps.append(_start_cold)
        steps.append(lambda _, cell: checker.check(cell))
        if cell.subject.original and outcome.deviation is None:
            steps.append(partial(_optional, code="no_deviation", work=partial(measure_deviation, folder=folder)))
        if setup.runner and setup.runner.record.runner == "c-litert" and setup.delegate.name not in UNDELEGATED:
            steps.append(partial(_optional, code="leftovers_unknown", work=_name_leftovers))
        if station.settings.profile and outcome.profile is None:
            steps.append(partial(_optional, code="no_profile", work=profile_cell))
        for step in steps:
            if station.is_alive(cell):
                doing = f"checking {number + 1} of {len(cells)}: {cell.subject.model.name}, {setup.delegate.name}"
                station.progress.advance(cell.device.name, 0, None, doing)
                station.attempt(cell, partial(step, station, cell))
