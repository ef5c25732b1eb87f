"""Read the graph for the values that an input may take without making an op fail."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from harness.model.graph import Model, Operator, Port, Signature, Subgraph


@dataclass(frozen=True)
class Constraints:
    table_rows: int | None = None  # it indexes a table of this many rows
    positive: bool = False  # it divides, or goes under a root or a logarithm


# Ops that hand on their data operand's values unchanged, and which operand that is; None is all of them.
_CARRIERS: dict[str, int | None] = {
    **dict.fromkeys(("RESHAPE", "CAST", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "SLICE", "STRIDED_SLICE"), 0),
    **dict.fromkeys(("TILE", "BROADCAST_TO", "UNPACK", "SPLIT_V", "PAD", "PADV2", "REVERSE_V2", "GATHER"), 0),
    **dict.fromkeys(("QUANTIZE", "DEQUANTIZE", "FLOOR", "ROUND", "ABS"), 0),
    **dict.fromkeys(("CONCATENATION", "PACK", "MINIMUM", "MAXIMUM"), None),
    # Keras 3 wraps an embedding's negative indices with these.
    **dict.fromkeys(("SELECT", "SELECT_V2"), None),
    "SPLIT": 1,
}
_POSITIVE_OPERANDS = {"DIV": 1, "FLOOR_DIV": 1, "FLOOR_MOD": 1, "LOG": 0, "SQRT": 0, "RSQRT": 0, "POW": 0}
# Op: (the operand that indexes, the operand that is the table).
_LOOKUPS = {"GATHER": (1, 0), "GATHER_ND": (1, 0), "EMBEDDING_LOOKUP": (0, 1)}


def find_constraints(
    model: Model, signature: Signature, port: Port, resized: Mapping[int, tuple[int, ...]]
) -> Constraints:
    """`resized` has the shapes of the signature's inputs by tensor index: a table may be an input too."""
    rows = math.inf
    positive = False
    for index, operator, operand in _uses(model, signature.subgraph, port.tensor_index):
        positive |= _POSITIVE_OPERANDS.get(operator.name) == operand
        if operator.name in _LOOKUPS and _LOOKUPS[operator.name][0] == operand and len(operator.inputs) > 1:
            shapes = resized if index == signature.subgraph else {}
            rows = min([rows, *_indexed_sizes(model.subgraphs[index], operator, shapes)])
    return Constraints(None if rows == math.inf else max(int(rows), 1), positive)


def _indexed_sizes(subgraph: Subgraph, operator: Operator, resized: Mapping[int, tuple[int, ...]]) -> tuple[int, ...]:
    indices, table = (
        resized.get(operator.inputs[operand], subgraph.tensors[operator.inputs[operand]].shape)
        for operand in _LOOKUPS[operator.name]
    )
    if operator.name == "GATHER_ND":
        return table[: indices[-1] if indices else 1]
    return (table[operator.axis],) if -len(table) <= operator.axis < len(table) else ()


def _uses(model: Model, subgraph_index: int, tensor: int) -> Iterator[tuple[int, Operator, int]]:
    """Yield (subgraph, operator, operand) wherever the tensor's values arrive."""
    consumers: dict[int, dict[int, list[tuple[Operator, int]]]] = {}
    pending = [(subgraph_index, tensor)]
    seen = set(pending)
    while pending:
        index, tensor = pending.pop()
        if index not in consumers:
            consumers[index] = _consumers(model.subgraphs[index])
        for operator, operand in consumers[index].get(tensor, ()):
            yield index, operator, operand
            reached = set(_carried_to(model, index, operator, operand)) - seen
            seen |= reached
            pending += reached


def _consumers(subgraph: Subgraph) -> dict[int, list[tuple[Operator, int]]]:
    found: dict[int, list[tuple[Operator, int]]] = {}
    for operator in subgraph.operators:
        for operand, tensor in enumerate(operator.inputs):
            found.setdefault(tensor, []).append((operator, operand))
    return found


def _carried_to(model: Model, index: int, operator: Operator, operand: int) -> Iterator[tuple[int, int]]:
    if operator.name in _CARRIERS and _CARRIERS[operator.name] in (None, operand):
        yield from ((index, output) for output in operator.outputs)
    # IF keeps its first operand, the condition, from the branches.
    position = operand - (operator.name == "IF")
    for callee in operator.calls:
        if 0 <= position < len(inputs := model.subgraphs[callee].inputs):
            yield callee, inputs[position]
