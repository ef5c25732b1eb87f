"""A whole run: plan it, store it, and measure its devices in parallel."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from harness.measure.cells import Cell
from harness.measure.checking import OutputChecker
from harness.measure.launcher import Launcher
from harness.measure.parallel import on_each
from harness.measure.planning import make_plan, scratch_folder
from harness.measure.preparation import prepare_cells
from harness.measure.progress import Progress
from harness.measure.resuming import reopen
from harness.measure.schedule import Schedule
from harness.measure.settings import Settings
from harness.measure.station import Station
from harness.results.store import RunWriter, StorageError, read_run, require_no_run
from harness.targets.base import DeviceGoneError, Watch


@dataclass(frozen=True)
class Measured:
    directory: Path
    interrupted: bool = False
    storage_error: StorageError | None = None  # it ended the run early; the rounds before it are stored


def _measure_device(station: Station, cells: Sequence[Cell], checker: OutputChecker) -> None:
    try:
        prepare_cells(station, cells, checker)
        Schedule(station, cells).run()
    except DeviceGoneError as error:
        last = (
            station.current
            and f" It was last running {station.current.setup.delegate} on {station.current.subject.model.name}."
        )
        message = f"{error}{last or ''} Finish the run with: tflite-harness run --resume {station.writer.directory}"
        for cell in filter(station.is_alive, cells):
            station.update(cell, status="failed", message=message, unfinished=True)
    station.progress.advance(station.target.facts.name, 1, None, "done")


def measure(settings: Settings, command: Sequence[str], progress: Progress, resume: Path | None = None) -> Measured:
    watch = Watch(progress.say, progress.transfer)
    if settings.out and not resume:
        require_no_run(settings.out)
    with ExitStack() as stack:
        plan = make_plan(settings, command, watch, stack, read_run(resume) if resume else None)
        folders = {launcher: scratch_folder(stack) for launcher in plan.launchers}
        writer = reopen(resume, plan.run) if resume else RunWriter.create(settings.out, plan.run)

        def measure_device(launcher: Launcher) -> None:
            cells = [cell for cell in plan.cells if cell.device is launcher.target.facts]
            checker = OutputChecker(cells, plan.expectations, folders[launcher])
            _measure_device(Station(launcher, settings, writer, progress), cells, checker)

        try:
            on_each(plan.launchers, measure_device, watch)
            writer.run.complete = not any(outcome.unfinished for outcome in writer.run.outcomes)
            writer.fold()
        except KeyboardInterrupt:
            writer.fold()
            return Measured(writer.directory, interrupted=True)
        except StorageError as error:
            if not writer.run.rounds:
                raise
            return Measured(writer.directory, storage_error=error)
        return Measured(writer.directory)
