"""A separate pass that times each op."""

import time
from collections import Counter
from collections.abc import Sequence

from harness.measure.cells import Cell
from harness.measure.job import start_job
from harness.measure.protocol import Ops
from harness.measure.station import Station
from harness.model.graph import Model
from harness.notices import Notice
from harness.results.records import OpTime, Profile

_MOST_RUNS = 30
_LIMIT_S = 1.0
_WARMUPS = 3
_WARMUP_LIMIT_NS = 200_000_000
_NO_PROFILER = Notice(
    "no_profile", "This runtime has no profiler for this delegate. Use a native or a LiteRT 2 --runtime."
)


def summarise_ops(model: Model, delegate: str, inferences: Sequence[Ops]) -> tuple[OpTime, ...]:
    """Mean time for each op, counted once: a node's time excludes what is listed inside it."""
    total_ns: Counter[tuple[int, int, int | None, str, str]] = Counter()
    for inference in inferences:
        parent = None
        for op in inference.ops:
            if op.inner and parent:
                total_ns[parent[0], parent[1], op.node, op.name, parent[4]] += op.elapsed_ns
                total_ns[parent] -= op.elapsed_ns
            elif not op.inner:
                operators = model.subgraphs[op.subgraph].operators if 0 <= op.subgraph < len(model.subgraphs) else ()
                own = operators[op.node] if 0 <= op.node < len(operators) else None
                # A loop or branch is the sum of its subgraphs' ops, which are listed themselves.
                if own and (own.calls or own.name == "CALL_ONCE"):
                    continue
                ran_on = "cpu" if own else "xnnpack" if "xnnpack" in op.name.lower() else delegate
                parent = (op.subgraph, op.node, None, own.name if own else op.name, ran_on)
                total_ns[parent] += op.elapsed_ns
    return tuple(OpTime(*key, round(max(spent_ns, 0) / len(inferences))) for key, spent_ns in total_ns.items())


def profile_cell(station: Station, cell: Cell) -> None:
    runner = cell.setup.runtime.runner_for(cell.setup.capabilities | {"profile"})
    if runner is None:
        station.warn(cell, _NO_PROFILER)
        return
    with start_job(station.launcher, cell, station.variation(cell, profile=True)) as job:
        job.burst(_WARMUPS, 0, _WARMUP_LIMIT_NS)
        deadline = time.monotonic() + _LIMIT_S
        inferences = [job.ops()]
        while len(inferences) < _MOST_RUNS and time.monotonic() < deadline:
            inferences.append(job.ops())
        job.finish()
    ops = summarise_ops(cell.subject.model, cell.setup.delegate.name, inferences)
    mean_ns = round(sum(inference.latency_ns for inference in inferences) / len(inferences))
    station.update(cell, profile=Profile(runner.record.runner, len(inferences), mean_ns, ops))
