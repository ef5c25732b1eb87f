"""A whole run: plan it, store it, and measure its devices in parallel."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from harness.errors import HarnessError, reason
from harness.measure.kinds import JOB_READERS, KIND_MEASURING
from harness.measure.schedule import Schedule
from harness.measure.session import DeviceSession
from harness.plan.cells import Cell
from harness.plan.planner import Plan, make_plan
from harness.plan.resume import take_up
from harness.plan.settings import Effort, Settings
from harness.progress import Progress
from harness.record import Record
from harness.results.reader import read_run
from harness.results.records.run import Request, Run
from harness.results.writer import RunWriter, StorageError, require_no_run
from harness.runner.launcher import Launcher
from harness.targets.base import DeviceGoneError
from harness.targets.parallel import on_each

_STAGES_SHARE_OF_BUDGET = 0.5
# A budget that is spent still gives each cell one round, where 0 would mean that none was set.
_LEAST_BUDGET_S = 1e-3


class Measured(Record):
    writer: RunWriter
    interrupted: bool = False
    error: HarnessError | None = None  # it came after the rounds that are stored


def _effort_for_stages(effort: Effort) -> Effort:
    """They are measured alone only to choose their configurations, so --sustain is for the frame."""
    briefly = replace(effort, sustain_s=None, rounds=None) if effort.sustain_s else effort
    return replace(briefly, budget_s=effort.budget_s and effort.budget_s * _STAGES_SHARE_OF_BUDGET)


def _effort_left(effort: Effort, spent_s: float) -> Effort:
    return replace(effort, budget_s=effort.budget_s and max(effort.budget_s - spent_s, _LEAST_BUDGET_S))


def _prepare(session: DeviceSession, cells: Sequence[Cell], after_stages: bool) -> list[Cell]:
    prepared: list[Cell] = []
    for kind, measuring in KIND_MEASURING.items():
        if measuring.waits_for_stages == after_stages:
            prepared += measuring.prepare(session, [cell for cell in cells if cell.kind == kind])
    return prepared


def _measure_cells(session: DeviceSession, cells: Sequence[Cell]) -> None:
    run, effort = session.writer.run, session.settings.effort
    prepared = _prepare(session, cells, after_stages=False)
    if effort.start_only:
        return
    stages = {cell.id: cell for cell in prepared if run.models[run.cells[cell.id].model].is_stage}
    Schedule(session.with_effort(_effort_for_stages(effort)), list(stages.values())).run()
    others = [cell for cell in prepared if cell.id not in stages] + _prepare(session, cells, after_stages=True)
    spent_s = sum(record.duration_ns for record in run.rounds if record.cell in stages) / 1e9
    Schedule(session.with_effort(_effort_left(effort, spent_s)), others).run()


def _measure_device(session: DeviceSession, cells: Sequence[Cell]) -> None:
    try:
        _measure_cells(session, cells)
    except DeviceGoneError as error:
        last = ""
        if cell := session.current:
            last = f" It was last running {cell.configuration.delegate} on {cell.name}."
        message = f"{error}{last} Finish the run with: tflite-harness run --resume {session.writer.directory}"
        for cell in filter(session.outcomes.is_alive, cells):
            session.outcomes.update(cell, status="failed", message=message, unfinished=True)
    session.progress.advance(session.target.facts.name, 1, None, "done")


def _carry_out(plan: Plan, writer: RunWriter, settings: Settings, progress: Progress) -> Measured:
    def measure_device(launcher: Launcher) -> None:
        cells = [cell for cell in plan.cells if cell.device is launcher.target.facts]
        folder = plan.folder / f"device-{plan.launchers.index(launcher)}"
        folder.mkdir()
        _measure_device(DeviceSession(launcher, settings, writer, folder, JOB_READERS), cells)

    try:
        on_each(plan.launchers, measure_device, progress)
        writer.run.complete = not any(outcome.unfinished for outcome in writer.run.outcomes)
        writer.fold()
    except KeyboardInterrupt:
        writer.fold()
        return Measured(writer, interrupted=True)
    except StorageError as error:
        if not writer.run.rounds:
            raise
        return Measured(writer, error=error)
    return Measured(writer)


def measure(
    settings: Settings,
    command: Sequence[str],
    progress: Progress,
    request: Request | None = None,
    resumed: RunWriter | None = None,
) -> Measured:
    if settings.out and not resumed:
        require_no_run(settings.out)
    measured = None
    try:
        with ExitStack() as stack:
            plan = make_plan(settings, command, progress, stack, resumed.run if resumed else None)
            plan.run.request = request
            if resumed:
                take_up(resumed, plan.run)
            measured = _carry_out(plan, resumed or RunWriter.create(settings.out, plan.run), settings, progress)
    except OSError as error:
        cause = f"{error.filename}: {reason(error)}" if error.filename else reason(error)
        if measured is None:
            raise HarnessError(f"This machine refused a step of the run: {cause}. Check it and try again.") from error
        failure = HarnessError(f"The run is stored, but cleaning up after it failed: {cause}. Check that by hand.")
        return replace(measured, error=measured.error or failure)
    return measured


def start_cells(settings: Settings, out: Path, progress: Progress) -> Run:
    """Start each cell once, for its placement, and time nothing."""
    measured = measure(replace(settings, effort=Effort(start_only=True), check=False, out=out), [], progress)
    if measured.interrupted:
        raise KeyboardInterrupt
    return read_run(out)
