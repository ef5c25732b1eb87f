"""Name the ops that a delegate left on the CPU, where the runtime only counts them."""

from harness.measure.session import DeviceSession
from harness.plan.cells import ModelCell
from harness.runner.placement import placement_from_profile


def only_counts_leftovers(cell: ModelCell) -> bool:
    runner = cell.configuration.runner
    return runner is not None and runner.record.runner == "c-litert" and cell.configuration.delegate.kind.delegates


def name_leftovers(session: DeviceSession, cell: ModelCell) -> None:
    """LiteRT 2's C API counts nodes at best. Its profiler names those that ran outside the delegate."""
    known = session.outcomes.of(cell).placement
    if known and known.left_on_cpu is not None:
        return
    with session.start_job(cell, profile=True, plain_leftovers=True) as job:
        placement = placement_from_profile(
            cell.workload.model, cell.workload.signature, cell.configuration.delegate.name, job.ops()
        )
        result = job.finish()
    session.outcomes.place(cell, placement, result.log)
