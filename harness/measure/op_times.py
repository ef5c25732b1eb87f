"""Make sense of the ops that a profiler reports. Pure functions."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.measure.protocol import Op, Ops
from harness.model.graph import Model, Operator
from harness.results.records import OpTime


@dataclass(frozen=True)
class PlacedOp:
    op: Op
    operator: Operator | None  # the model's own node, which ran on the CPU
    partition: int | None
    delegate_node: str | None  # the name of its partition's node, where the runtime timed that


def _operator(model: Model, op: Op) -> Operator | None:
    operators = model.subgraphs[op.subgraph].operators if 0 <= op.subgraph < len(model.subgraphs) else ()
    return operators[op.node] if not op.inner and 0 <= op.node < len(operators) else None


def place_ops(model: Model, inference: Ops) -> Iterator[PlacedOp]:
    """A delegate's node is left out where its inner ops are listed: profiling those inflates the node's own time."""
    ops = inference.ops
    # Partitions are numbered as they first run; one in a loop is known again by what it follows.
    numbers: dict[object, int] = {}
    parents = {op.parent for op in ops}
    key: object = None
    last_node = None
    for at, op in enumerate(ops):
        parent = None if op.parent is None or _operator(model, ops[op.parent]) else ops[op.parent]
        node = parent if op.inner else op
        if operator := _operator(model, op):
            yield PlacedOp(op, operator, None, None)
        elif op.inner or at not in parents:
            if node:
                key = node.subgraph, node.node
            elif at == 0 or not ops[at - 1].inner or ops[at - 1].parent != op.parent or ops[at - 1].node >= op.node:
                key = op.subgraph, last_node, op.name
            yield PlacedOp(op, None, numbers.setdefault(key, len(numbers)), node.name if node else None)
        last_node = last_node if op.inner else (op.subgraph, op.node)


def summarise_ops(model: Model, delegate: str, xnnpack_helps: bool, inferences: Sequence[Ops]) -> tuple[OpTime, ...]:
    """Each op's mean time in one inference. `xnnpack_helps` says that XNNPACK took some of what the delegate left."""
    total_ns: Counter[tuple[int, int | None, int, str, str]] = Counter()
    for inference in inferences:
        for placed in place_ops(model, inference):
            op, operator = placed.op, placed.operator
            if operator is None:
                by_xnnpack = "xnnpack" in placed.delegate_node.lower() if placed.delegate_node else xnnpack_helps
                index = op.node if op.inner else 0
                total_ns[op.subgraph, placed.partition, index, op.name, "xnnpack" if by_xnnpack else delegate] += (
                    op.elapsed_ns
                )
            # A loop or a branch is the sum of its subgraphs' ops, which are listed themselves.
            elif not operator.calls:
                total_ns[op.subgraph, None, op.node, operator.name, "cpu"] += op.elapsed_ns
    return tuple(OpTime(*key, round(spent_ns / len(inferences))) for key, spent_ns in total_ns.items())
