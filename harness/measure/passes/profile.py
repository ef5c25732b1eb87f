"""A separate pass that times each op."""

import time
from itertools import cycle

from harness.inputs.even_order import even_order
from harness.measure.session import DeviceSession
from harness.model.layers import list_layers
from harness.notices import Notice
from harness.plan.cells import ModelCell
from harness.results.records.profiles import Profile
from harness.runner.op_times import summarise_ops
from harness.runner.op_tracing import trace_ops

_MOST_RUNS = 30
_LIMIT_S = 1.0
_WARMUPS = 3
_WARMUP_LIMIT_NS = 200_000_000
_NO_PROFILER = Notice(
    "no_profile", "This runtime has no profiler for this delegate. Use a native or a LiteRT 2 --runtime."
)


def profile_cell(session: DeviceSession, cell: ModelCell) -> None:
    runner = cell.configuration.runtime.runner_for(cell.configuration.capabilities | {"profile"})
    if runner is None:
        session.outcomes.warn(cell, _NO_PROFILER)
        return
    with session.start_job(cell, profile=True) as job:
        job.burst(_WARMUPS, 0, _WARMUP_LIMIT_NS)
        deadline = time.monotonic() + _LIMIT_S
        samples = cycle(even_order(cell.workload.samples, session.settings.seed).tolist())
        inferences = [job.ops(next(samples))]
        while len(inferences) < _MOST_RUNS and time.monotonic() < deadline:
            inferences.append(job.ops(next(samples)))
        job.finish()
    placement = session.outcomes.of(cell).placement
    xnnpack_helps = bool(placement and placement.left_to_xnnpack)
    ops, totals_ns = summarise_ops(
        cell.workload.model, cell.workload.signature, cell.configuration.delegate.name, xnnpack_helps, inferences
    )
    mean_ns = round(sum(inference.latency_ns for inference in inferences) / len(inferences))
    model = cell.workload.model
    feeds = cell.workload.inputs.feeds if cell.workload.inputs else ()
    is_resized = any(feed.need.shape != feed.port.tensor.shape for feed in feeds)
    layers = list_layers(model, model.subgraphs_run_by(cell.workload.signature), is_resized)
    profile = Profile(runner.record.runner, len(inferences), mean_ns, trace_ops(model, layers, ops), totals_ns, layers)
    session.outcomes.update(cell, profile=profile)
