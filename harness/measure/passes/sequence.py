"""What happens to each cell before its timed rounds: staging, a cold start, the output check, a profile, accuracy."""

from collections.abc import Callable, Sequence
from functools import partial

from harness.measure.passes.check.output_check import OutputChecker
from harness.measure.passes.cold_start import fill_cache, start_only
from harness.measure.passes.leftovers import name_leftovers, only_counts_leftovers
from harness.measure.passes.profile import profile_cell
from harness.measure.passes.versions.accuracy import measure_accuracy
from harness.measure.session import DeviceSession
from harness.notices import Notice
from harness.plan.cells import ModelCell
from harness.record import Record
from harness.runner.connection import RunnerFailure


class Pass(Record):
    work: Callable[[DeviceSession, ModelCell], None]
    applies: Callable[[ModelCell], bool] = lambda _: True
    # For a pass that the timed rounds do not depend on: its failure gives this warning, with the cause added.
    warning: Notice | None = None

    def run(self, session: DeviceSession, cell: ModelCell) -> None:
        try:
            self.work(session, cell)
        except RunnerFailure as failure:
            if self.warning is None:
                raise
            cause = " ".join(str(failure).split())
            session.outcomes.warn(
                cell, Notice(self.warning.code, f"The times hold, but {self.warning.message}: {cause}")
            )


def _stage(session: DeviceSession, cell: ModelCell) -> None:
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


def _passes(session: DeviceSession, cells: Sequence[ModelCell]) -> list[Pass]:
    settings, outcome_of = session.settings, session.outcomes.of
    checker = OutputChecker(session, cells)
    return [
        Pass(_stage),
        Pass(start_only)
        if settings.effort.start_only
        else Pass(fill_cache, lambda cell: cell.configuration.delegate.caches),
        Pass(lambda _, cell: checker.check(cell)),
        Pass(
            name_leftovers,
            only_counts_leftovers,
            Notice("leftovers_unknown", "the pass that names the ops which the delegate left failed"),
        ),
        Pass(
            profile_cell,
            lambda cell: settings.profile and outcome_of(cell).profile is None,
            Notice("no_profile", "the pass for the profile failed"),
        ),
    ]


def prepare_models(session: DeviceSession, cells: Sequence[ModelCell]) -> Sequence[ModelCell]:
    passes = _passes(session, cells)
    for number, cell in enumerate(cells, 1):
        doing = f"checking {number} of {len(cells)}: {cell.workload.model.name}, {cell.configuration.delegate.name}"
        for step in passes:
            if session.outcomes.is_alive(cell) and step.applies(cell):
                with session.progress.in_part(cell.device.name, number - 1, len(cells), doing):
                    session.attempt(cell, partial(step.run, session, cell))
    if not session.settings.effort.start_only:
        measure_accuracy(session, cells)
    return cells
