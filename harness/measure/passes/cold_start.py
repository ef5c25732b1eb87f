"""Start a cell once, with nothing in its delegate's cache."""

from harness.measure.diagnosis import LACKS_DATA
from harness.measure.session import DeviceSession
from harness.notices import Notice
from harness.plan.cells import Cell, ModelCell
from harness.runner.connection import RunnerFailure

_CACHE_UNUSED = Notice("cache_unused", "The delegate wrote nothing to its cache, so every start-up here is a cold one.")


def fill_cache(session: DeviceSession, cell: Cell) -> None:
    """Fill the delegate's cache, so that every round is a warm start."""
    folder = session.cache_folders[cell.id] = session.target.scratch_folder()
    with session.start_job(cell) as job:
        first_ns = job.burst(1, 0).latency_ns[0]
        result = job.finish()
    if session.outcomes.note(cell, result):
        session.outcomes.update(cell, cold_startup=job.ready.startup(first_ns))
        if session.target.is_empty(folder):
            session.outcomes.warn(cell, _CACHE_UNUSED)


def _require_readable_weights(session: DeviceSession, cell: ModelCell) -> None:
    """A runtime that cannot read weights after the flatbuffer takes them for inputs, and objects only when it runs."""
    try:
        with session.start_job(cell) as job:
            job.burst(1, 0)
            job.finish()
    except RunnerFailure as failure:
        if LACKS_DATA in str(failure):
            raise


def start_only(session: DeviceSession, cell: ModelCell) -> None:
    if cell.workload.model.has_appended_weights:
        _require_readable_weights(session, cell)
    with session.start_job(cell) as job:
        result = job.finish()
    if session.outcomes.note(cell, result):
        session.outcomes.update(cell, cold_startup=job.ready.startup(None), start_memory=result.usage.memory)
