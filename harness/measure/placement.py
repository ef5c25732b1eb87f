"""Count what a delegate took, from the runtime's own state: its execution plans, metrics or profile."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from harness.measure.protocol import Nodes, Ops, Plan, Share
from harness.model.catalogue import CODES, OPERATORS
from harness.model.graph import Model, Signature
from harness.results.records import Placement
from harness.runtimes.delegates import CPU_KERNELS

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


def _from_plan(model: Model, signature: Signature, plan: Plan) -> Placement | None:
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
    shares = {event.delegate: event for event in events if isinstance(event, Share)}
    own = shares.pop("xnnpack" if delegate in CPU_KERNELS else delegate, Share(delegate, 0, 0))
    # The metrics are the whole model's. Of one signature among several they can only say "none".
    if nodes is None or (own.delegated and len(model.signatures) > 1):
        return None
    second = shares["xnnpack"].delegated if "xnnpack" in shares else None
    return Placement(nodes, own.delegated, own.partitions, {} if own.delegated == nodes else None, second)


def read_placement(model: Model, signature: Signature, delegate: str, events: Sequence[object]) -> Placement | None:
    """None where the runtime did not show enough."""
    plans = {event.after: _from_plan(model, signature, event) for event in events if isinstance(event, Plan)}
    if not plans:
        return _from_metrics(model, delegate, events)
    final = plans.get("all")
    if delegate in (*CPU_KERNELS, "xnnpack"):
        return final
    own = plans.get(delegate)
    if own is None or final is None:
        return own
    # When XNNPACK fails, the runtime takes back every delegate and not only that one.
    if final.delegated < own.delegated:
        return final
    return replace(own, left_to_xnnpack=final.delegated - own.delegated)


def placement_from_profile(model: Model, ops: Ops) -> Placement | None:
    """Any node that ran and is not the model's own is a delegate's. Branches not taken are not counted."""
    plans: dict[int, list[tuple[int, int]]] = {}
    for subgraph, node in dict.fromkeys((op.subgraph, op.node) for op in ops.ops if not op.inner):
        if not 0 <= subgraph < len(model.subgraphs):
            return None
        own = node < len(model.subgraphs[subgraph].operators)
        plans.setdefault(subgraph, []).append((node, 0 if own else _DELEGATE_NODE))
    return _count(model, plans) if plans else None
