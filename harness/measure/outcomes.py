"""Keep each cell's outcome: its status, its warnings, and where its model ran."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from harness.flag_spelling import spelt
from harness.notices import Notice
from harness.plan.cells import Cell
from harness.record import Record
from harness.results.records.cells import ModelKind
from harness.results.records.outcomes import Outcome, Placement, Status
from harness.results.writer import RunWriter
from harness.runner.connection import RunnerFailure
from harness.runner.job import JobResult
from harness.runner.logs import delegate_reason, effective_settings, log_notices
from harness.runtimes.delegate_kinds import kind_of

_PLACEMENT_UNKNOWN = Notice(
    "placement_unknown", "The runtime did not show where the model ran, so this may be the CPU's time. Try a newer one."
)


class JobReader(Record):
    """How the jobs of one kind of cell become its outcome. Each is given a cell of that kind."""

    explain: Callable[[Any, RunnerFailure], tuple[Status, str]]
    note: Callable[["Outcomes", Any, JobResult], None]
    has_own_placement: bool = True  # or else it has that of its stages, with their warnings


JobReaders = Mapping[ModelKind, JobReader]


class Outcomes:
    def __init__(self, writer: RunWriter, require_full_delegation: bool, readers: JobReaders) -> None:
        self._writer = writer
        self._is_strict = require_full_delegation
        self._readers = readers

    def of(self, cell: Cell) -> Outcome:
        return self._writer.run.outcomes[cell.id]

    def is_alive(self, cell: Cell) -> bool:
        return self.of(cell).status in ("ok", "mismatch")

    def update(self, cell: Cell, **changes: Any) -> None:
        self._writer.set_outcome(replace(self.of(cell), **changes))

    def warn(self, cell: Cell, *notices: Notice) -> None:
        """One of each code."""
        merged = {notice.code: notice for notice in (*self.of(cell).notices, *notices)}
        self.update(cell, notices=tuple(merged.values()))

    def withdraw(self, cell: Cell, code: str) -> None:
        self.update(cell, notices=tuple(notice for notice in self.of(cell).notices if notice.code != code))

    def explain(self, cell: Cell, failure: RunnerFailure) -> tuple[Status, str]:
        return (failure.status, str(failure)) if failure.is_ours else self._readers[cell.kind].explain(cell, failure)

    def fail(self, cell: Cell, failure: RunnerFailure) -> None:
        status, message = self.explain(cell, failure)
        self.update(cell, status=status, message=message, evidence=failure.evidence or None)

    def require_full_delegation(self, cell: Cell, shortfall: str) -> None:
        if self._is_strict:
            self.update(cell, status="failed", message=f"{shortfall}, and {spelt('--require-full-delegation')} is set.")

    def note(self, cell: Cell, result: JobResult) -> bool:
        """Record what a finished job showed, and say whether its times may be credited to the cell."""
        self._readers[cell.kind].note(self, cell, result)
        return self.is_alive(cell)

    def note_one_model(self, cell: Cell, result: JobResult) -> None:
        delegate = cell.configuration.delegate.name
        self.update(cell, effective={**effective_settings(delegate, result.log), **self.of(cell).effective})
        self.warn(cell, *log_notices(result.log))
        self.place(cell, result.placement, result.log)
        self._require_cpu_nodes_left(cell, result.placement)
        asked, used = cell.configuration.delegate.options.get("backend"), self.of(cell).effective.get("backend")
        # LiteRT 2 ignores a back end that its accelerator library lacks.
        if asked and used and asked != used and self.is_alive(cell):
            if used == "unknown":
                self.warn(cell, Notice("backend_unconfirmed", f"The runtime did not confirm that it used {asked}."))
            else:
                self.update(cell, status="unavailable", message=f"this runtime's GPU library uses {used}, not {asked}.")

    def _require_cpu_nodes_left(self, cell: Cell, placement: Placement | None) -> None:
        """The runtime passes over a number that it does not know, and some back ends over all of them."""
        left = cell.configuration.delegate.cpu_nodes
        if not left or placement is None or not self.is_alive(cell):
            return
        if max(left) >= placement.nodes or placement.nodes - placement.delegated < len(left):
            took = f"it took {placement.delegated} of the nodes from 0 to {placement.nodes - 1}"
            message = f"the GPU did not leave all of cpu_nodes: {took}. Check their numbers, or try another back end."
            self.update(cell, status="unavailable", message=message)

    def place(self, cell: Cell, placement: Placement | None, log: str) -> None:
        delegate, known = cell.configuration.delegate.name, self.of(cell).placement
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
        took = f"{delegate} took {placement.counts} nodes"
        if not placement.delegated:
            self.update(
                cell, status="fallback", message=f"{took}, so it has no time of its own. {reason or ''}".strip()
            )
        elif partial:
            self.require_full_delegation(cell, took)

    def require_placement(self, cell: Cell) -> None:
        """Once every way of observing it has been tried."""
        should_have_one = self._readers[cell.kind].has_own_placement and cell.configuration.delegate.kind.delegates
        if should_have_one and self.is_alive(cell) and not self.of(cell).placement:
            self.warn(cell, _PLACEMENT_UNKNOWN)
            self.require_full_delegation(cell, "placement is unknown")
