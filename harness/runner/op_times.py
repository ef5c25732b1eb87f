"""Make sense of the ops that a profiler reports. Pure functions."""

import re
import statistics
from collections.abc import Iterator, Sequence

from harness.model.graph import Model, Operator, Signature
from harness.record import Record
from harness.results.records.profiles import UNKNOWN_NODE, OpTime
from harness.runner.protocol import Op, Ops
from harness.runtimes.delegate_kinds import kind_of

# Neither XNNPACK nor the classic GPU delegate says whose an op is. XNNPACK's are named as in "Add (ND, F32)", and the
# GPU's as in "convolution_2d 3".
_XNNPACK_OP = re.compile(r"[A-Z][\w ]* \(")
# The first fields of an OpTime, which tell one op from another.
_OpKey = tuple[int, int | None, int, str, str]


class PlacedOp(Record):
    op: Op
    operator: Operator | None  # the model's own node, which ran on the CPU
    partition: int | None
    delegate_node: str | None  # the name of its partition's node, where the runtime timed that


def _operator(model: Model, op: Op, rewritten: bool) -> Operator | None:
    operators = model.subgraphs[op.subgraph].operators if 0 <= op.subgraph < len(model.subgraphs) else ()
    if op.inner:
        return None
    if rewritten:
        return next((operator for operator in operators if operator.name == op.name), None)
    return operators[op.node] if 0 <= op.node < len(operators) else None


def _node_in_the_model(model: Model, op: Op) -> int:
    """Of an op in a rewritten graph, whose numbers are not the model's."""
    nodes = [node for node, operator in enumerate(model.subgraphs[op.subgraph].operators) if operator.name == op.name]
    return nodes[0] if len(nodes) == 1 else UNKNOWN_NODE


def _starts_partition(previous: Op | None, op: Op) -> bool:
    """For an inner op whose delegate's node is not listed. Each partition numbers its ops from 0."""
    if previous is None or not previous.inner or previous.parent != op.parent:
        return True
    # LiteRT 2's GPU also starts again within one partition: for its uploads, its kernels and its downloads.
    is_xnnpack = _XNNPACK_OP.match(previous.name) or _XNNPACK_OP.match(op.name)
    return previous.node >= op.node and bool(is_xnnpack or previous.subgraph != op.subgraph)


def place_ops(model: Model, inference: Ops, rewritten: bool = False) -> Iterator[PlacedOp]:
    """A delegate's node is left out where its inner ops are listed: profiling those inflates the node's own time."""
    ops = inference.ops
    # Partitions are numbered as they first run; one in a loop is known again by what it follows.
    numbers: dict[object, int] = {}
    parents = {op.parent for op in ops}
    key: object = None
    last_node = None
    for position, op in enumerate(ops):
        parent = None if op.parent is None or _operator(model, ops[op.parent], rewritten) else ops[op.parent]
        node = parent if op.inner else op
        if operator := _operator(model, op, rewritten):
            yield PlacedOp(op, operator, None, None)
        elif op.inner or position not in parents:
            if node:
                key = node.subgraph, node.node
            elif _starts_partition(ops[position - 1] if position else None, op):
                key = op.subgraph, last_node, op.name
            yield PlacedOp(op, None, numbers.setdefault(key, len(numbers)), node.name if node else None)
        last_node = last_node if op.inner else (op.subgraph, op.node)


def _calls(
    model: Model, signature: Signature, delegate: str, xnnpack_helps: bool, inference: Ops
) -> Iterator[tuple[_OpKey, int]]:
    """Each call of an op in one inference, with its time."""
    rewritten = kind_of(delegate).rewrites_graph
    for placed in place_ops(model, inference, rewritten):
        op, operator = placed.op, placed.operator
        if operator is None:
            if placed.delegate_node:
                by_xnnpack = "xnnpack" in placed.delegate_node.lower()
            else:
                by_xnnpack = xnnpack_helps and _XNNPACK_OP.match(op.name) is not None
            index = op.node if op.inner else 0
            ran_on = "xnnpack" if by_xnnpack else delegate
            # OpenCL puts 1 in the place of the subgraph's number, whatever that is.
            subgraph = signature.subgraph if kind_of(ran_on).needs_gpu and not placed.delegate_node else op.subgraph
            yield (subgraph, placed.partition, index, op.name, ran_on), op.elapsed_ns
        # A loop or a branch is the sum of its subgraphs' ops, which are listed themselves.
        elif not operator.calls:
            node = _node_in_the_model(model, op) if rewritten else op.node
            yield (op.subgraph, None, node, operator.name, "cpu"), op.elapsed_ns


def summarise_ops(
    model: Model, signature: Signature, delegate: str, xnnpack_helps: bool, inferences: Sequence[Ops]
) -> tuple[tuple[OpTime, ...], tuple[int, ...]]:
    """Each op's times, and each inference's total. `xnnpack_helps` says that XNNPACK took what the delegate left."""
    by_inference = [list(_calls(model, signature, delegate, xnnpack_helps, inference)) for inference in inferences]
    # For each op and each inference, the times of its calls.
    by_op: dict[_OpKey, list[list[int]]] = {}
    for number, calls in enumerate(by_inference):
        for key, spent_ns in calls:
            by_op.setdefault(key, [[] for _ in inferences])[number].append(spent_ns)
    ops = (
        OpTime(
            *key,
            mean_ns=round(statistics.mean(map(sum, times_ns))),
            first_ns=next(calls[0] for calls in times_ns if calls),
            calls=max(round(statistics.mean(map(len, times_ns))), 1),
            median_ns=round(statistics.median(map(sum, times_ns))),
        )
        for key, times_ns in by_op.items()
    )
    return tuple(ops), tuple(sum(spent_ns for _, spent_ns in calls) for calls in by_inference)
