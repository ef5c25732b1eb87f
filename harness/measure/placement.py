"""Count what a delegate took, from the execution plans that the runtime showed the runner."""

from collections import Counter
from collections.abc import Sequence

from harness.measure.protocol import Plan
from harness.model.catalogue import CODES, OPERATORS
from harness.model.graph import Model, Signature
from harness.results.records import Placement
from harness.runtimes.delegates import CPU_KERNELS

_DELEGATE_NODE = CODES["BuiltinOperator"]["DELEGATE"]


def _count(model: Model, signature: Signature, plan: Plan) -> Placement | None:
    subgraphs = model.subgraphs_run_by(signature)
    # Plans come unlabelled, in order, and a runtime may skip a subgraph. Only the first is then certain.
    certain = len(plan.subgraphs) == len(model.subgraphs)
    if not certain and (not plan.subgraphs or signature.subgraph != 0):
        return None
    left: Counter[str] = Counter()
    nodes = partitions = 0
    for index in subgraphs if certain else [0]:
        operators = model.subgraphs[index].operators
        nodes += len(operators)
        for node, code in plan.subgraphs[index]:
            if code == _DELEGATE_NODE:
                partitions += 1
            elif node < len(operators):
                left[operators[node].name] += 1
            else:
                # The runtime added this node, by inlining a composite op.
                nodes += 1
                left[OPERATORS.get(code, f"OP_{code}")] += 1
    if not certain and not partitions and len(subgraphs) > 1:
        return None
    return Placement(nodes, nodes - left.total() if partitions else 0, partitions, dict(left.most_common()))


def read_placement(model: Model, signature: Signature, delegate: str, events: Sequence[object]) -> Placement | None:
    """None where the runtime did not show enough."""
    plans = {event.after: _count(model, signature, event) for event in events if isinstance(event, Plan)}
    if delegate in (*CPU_KERNELS, "xnnpack"):
        return plans.get("all")
    return plans.get(delegate)
