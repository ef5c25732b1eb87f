"""One device during a run: each piece of work for a cell ends in a result or in that cell's status."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from harness.errors import HarnessError
from harness.measure.diagnosis import diagnose
from harness.notices import Notice
from harness.plan.cells import Cell
from harness.plan.settings import Settings
from harness.results.records import Outcome, Placement
from harness.results.writer import RunWriter, StorageError
from harness.runner.connection import RunnerFailure
from harness.runner.job import JobOptions, JobResult
from harness.runner.launcher import Launcher
from harness.runner.logs import delegate_reason, effective_settings, log_notices
from harness.runtimes.delegate_kinds import kind_of
from harness.targets.base import DeviceGoneError, RepeatedDropError

_PLACEMENT_UNKNOWN = Notice(
    "placement_unknown", "The runtime did not show where the model ran, so this may be the CPU's time. Try a newer one."
)


class DeviceSession:
    def __init__(self, launcher: Launcher, settings: Settings, writer: RunWriter) -> None:
        self.launcher = launcher
        self.target = launcher.target
        self.settings = settings
        self.writer = writer
        self.progress = launcher.target.progress
        self.current: Cell | None = None
        self.cache_folders: dict[int, str] = {}

    def outcome(self, cell: Cell) -> Outcome:
        return self.writer.run.outcomes[cell.id]

    def is_alive(self, cell: Cell) -> bool:
        return self.outcome(cell).status in ("ok", "mismatch")

    def update(self, cell: Cell, **changes: Any) -> None:
        self.writer.set_outcome(replace(self.outcome(cell), **changes))

    def warn(self, cell: Cell, *notices: Notice) -> None:
        """One of each code."""
        merged = {notice.code: notice for notice in (*self.outcome(cell).notices, *notices)}
        self.update(cell, notices=tuple(merged.values()))

    def job_options(self, cell: Cell, **changes: Any) -> JobOptions:
        return JobOptions(cache_folder=self.cache_folders.get(cell.id), **changes)

    def attempt(self, cell: Cell, work: Callable[[], None]) -> None:
        """A failure ends the cell. Only the loss of the device or the disk goes further."""
        self.current = cell
        try:
            self.target.persist(work, self.settings.patience)
        except RunnerFailure as failure:
            self.fail(cell, failure)
        except RepeatedDropError as error:
            self.update(cell, status="crashed", message=str(error))
        except (DeviceGoneError, StorageError):
            raise
        except HarnessError as error:
            self.update(cell, status="failed", message=str(error), unfinished=True)

    def fail(self, cell: Cell, failure: RunnerFailure) -> None:
        assert cell.workload.inputs
        message = diagnose(failure, cell.workload.inputs)
        self.update(cell, status=failure.status, message=message, evidence=failure.evidence or None)

    def note(self, cell: Cell, result: JobResult) -> bool:
        """Record what a finished job showed, and say whether its times may be credited to the cell."""
        delegate = cell.configuration.delegate.name
        self.update(cell, effective={**effective_settings(delegate, result.log), **self.outcome(cell).effective})
        self.warn(cell, *log_notices(result.log))
        self.place(cell, result.placement, result.log)
        asked, used = cell.configuration.delegate.options.get("backend"), self.outcome(cell).effective.get("backend")
        # LiteRT 2 ignores a back end that its accelerator library lacks.
        if asked and used and asked != used and self.is_alive(cell):
            if used == "unknown":
                self.warn(cell, Notice("backend_unconfirmed", f"The runtime did not confirm that it used {asked}."))
            else:
                self.update(cell, status="unavailable", message=f"this runtime's GPU library uses {used}, not {asked}.")
        return self.is_alive(cell)

    def place(self, cell: Cell, placement: Placement | None, log: str) -> None:
        delegate, known = cell.configuration.delegate.name, self.outcome(cell).placement
        if placement is None:
            return
        # Counts alone must not replace what names the ops, unless they show that the delegate gave way.
        if known and known.left_on_cpu is not None and placement.left_on_cpu is None and placement.delegated:
            return
        if not kind_of(delegate).delegates:
            self.update(cell, placement=placement)
            if placement.delegated:
                message = f"the runtime applied a delegate although {delegate} was asked for. Try another runtime."
                self.update(cell, status="unavailable", message=message)
            return
        partial = placement.delegated < placement.nodes
        reason = (delegate_reason(log) or (known and known.reason)) if partial else None
        second = known.left_to_xnnpack if known and placement.left_to_xnnpack is None else placement.left_to_xnnpack
        self.update(cell, placement=replace(placement, reason=reason or None, left_to_xnnpack=second))
        took = f"{delegate} took {placement.delegated} of {placement.nodes} nodes"
        if not placement.delegated:
            self.update(
                cell, status="fallback", message=f"{took}, so it has no time of its own. {reason or ''}".strip()
            )
        elif partial and self.settings.require_full_delegation:
            self.update(cell, status="failed", message=f"{took}, and --require-full-delegation is set.")

    def require_placement(self, cell: Cell) -> None:
        """Once every way of observing it has been tried."""
        if self.is_alive(cell) and not self.outcome(cell).placement and cell.configuration.delegate.kind.delegates:
            self.warn(cell, _PLACEMENT_UNKNOWN)
            if self.settings.require_full_delegation:
                self.update(
                    cell, status="failed", message="placement is unknown, and --require-full-delegation is set."
                )
