"""Count what a delegate took, from the runtime's own state: its execution plans, metrics or profile."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from harness.model.catalogue import CODES, OPERATORS
from harness.model.graph import Model, Signature
from harness.results.records.outcomes import Placement
from harness.runner.op_times import place_ops
from harness.runner.protocol import ExecutionPlan, Nodes, Ops, Share
from harness.runtimes.delegate_kinds import kind_of

_DELEGATE_NODE = CODES["BuiltinOperator"]["DELEGATE"]


def _count(model: Model, plans: dict[int, list[tuple[int, int]]]) -> Placement:
    """`plans` has (node index, op code) for each node that runs, by subgraph."""
    left: Counter[str] = Counter()
    nodes = partitions = 0
    for index, plan in plans.items():
        operators = model.subgraphs[index].operators
        nodes += len(operators)
        for node, code in plan:
            if code == _DELEGATE_NODE:
                partitions += 1
            elif node < len(operators):
                left[operators[node].name] += 1
            else:
                # The runtime added this node, by inlining a composite op.
                nodes += 1
                left[OPERATORS.get(code, f"OP_{code}")] += 1
    return Placement(nodes, nodes - left.total() if partitions else 0, partitions, dict(left.most_common()))


def _from_plan(model: Model, signature: Signature, plan: ExecutionPlan) -> Placement | None:
    subgraphs = model.subgraphs_run_by(signature)
    if len(plan.subgraphs) == len(model.subgraphs):
        return _count(model, {index: plan.subgraphs[index] for index in subgraphs})
    # Plans come unlabelled, in order, and the runtime has skipped a subgraph. Only the first is certain.
    if not plan.subgraphs or signature.subgraph != 0:
        return None
    placement = _count(model, {0: plan.subgraphs[0]})
    return placement if placement.delegated or len(subgraphs) == 1 else None


def _from_metrics(model: Model, delegate: str, events: Sequence[object]) -> Placement | None:
    nodes = next((event.count for event in events if isinstance(event, Nodes)), None)
    # A runtime can have several accelerators for one kind of hardware.
    delegated: Counter[str] = Counter()
    partitions: Counter[str] = Counter()
    for share in (event for event in events if isinstance(event, Share)):
        delegated[share.delegate] += share.delegated
        partitions[share.delegate] += share.partitions
    name = delegate if kind_of(delegate).delegates else "xnnpack"
    # The metrics are the whole model's. Of one signature among several they can only say "none".
    if nodes is None or (delegated[name] and len(model.signatures) > 1):
        return None
    second = None if name == "xnnpack" else delegated["xnnpack"]
    taken = delegated[name]
    if taken and kind_of(delegate).rewrites_graph:
        # Each partition has become one node, and the nodes that were left are still there.
        left, nodes = nodes - taken, sum(len(subgraph.operators) for subgraph in model.subgraphs)
        taken = nodes - left
    return Placement(nodes, taken, partitions[name], {} if taken == nodes else None, second)


def read_placement(model: Model, signature: Signature, delegate: str, events: Sequence[object]) -> Placement | None:
    """None where the runtime did not show enough."""
    plans = {event.after: _from_plan(model, signature, event) for event in events if isinstance(event, ExecutionPlan)}
    if not plans:
        return _from_metrics(model, delegate, events)
    final = plans.get("all")
    if kind_of(delegate).on_cpu:
        return final
    after_delegate = plans.get(delegate)
    if after_delegate is None or final is None:
        return after_delegate
    # When XNNPACK fails, the runtime takes back every delegate and not only that one.
    if final.delegated < after_delegate.delegated:
        return final
    return replace(after_delegate, left_to_xnnpack=final.delegated - after_delegate.delegated)


def placement_from_profile(model: Model, signature: Signature, delegate: str, ops: Ops) -> Placement | None:
    """The model's own nodes that ran are the CPU's, and the rest a delegate's."""
    # A node in a branch not taken would pass for delegated.
    operators = model.subgraphs[signature.subgraph].operators
    if not ops.ops or any(operator.name in ("IF", "WHILE") for operator in operators):
        return None
    placed = [
        placed_op
        for placed_op in place_ops(model, ops, kind_of(delegate).rewrites_graph)
        if placed_op.partition is not None or placed_op.op.subgraph == signature.subgraph
    ]
    left = Counter({placed_op.op.node: placed_op.operator.name for placed_op in placed if placed_op.operator}.values())
    # A delegate may list one partition as several runs of ops: its uploads, its kernels and its downloads.
    partitions = sum(delegated for delegated, _ in groupby(placed_op.operator is None for placed_op in placed))
    taken = len(operators) - left.total() if partitions else 0
    return Placement(len(operators), taken, partitions, dict(left.most_common()))
