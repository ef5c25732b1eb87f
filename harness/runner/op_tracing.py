"""Trace a profile's ops back to the model's nodes, where that can be done surely.

A delegate names its ops only by kind. It runs them in the order of their nodes, so where a partition has as many ops
of a family as it has nodes of it, they pair up in order. Where the numbers differ, that family stays untraced.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from harness.model.graph import Model, Subgraph
from harness.record import Record
from harness.results.records.profiles import UNKNOWN_NODE, Layer, OpTime
from harness.runner.op_families import CLAMP, PAD, can_compute, family_of_layer, family_of_part, fused_parts
from harness.runtimes.delegate_kinds import kind_of

# By the place of an op in the profile: its nodes.
_Traced = dict[int, list[int]]


class _Stretch(Record):
    """Ops of delegates, and the nodes that they computed between them."""

    ops: dict[int, OpTime]
    nodes: Sequence[int]
    is_in_order: bool  # or else only the flow of data tells which node ran first


def _partition(graph: Subgraph, on_cpu: set[int]) -> Iterator[tuple[bool, list[int]]]:
    """As the runtime does: each part takes every node of its kind whose inputs are ready. True is the CPU's."""
    pending = {tensor for operator in graph.operators for tensor in operator.outputs} - {-1}
    left = list(range(len(graph.operators)))
    while left:
        is_cpu, taken, passed = left[0] in on_cpu, [], []
        for node in left:
            operator = graph.operators[node]
            if node == left[0] or ((node in on_cpu) == is_cpu and pending.isdisjoint(operator.inputs)):
                taken.append(node)
                pending.difference_update(operator.outputs)
            else:
                passed.append(node)
        left = passed
        yield is_cpu, taken


def _stretches(graph: Subgraph, ops: dict[int, OpTime]) -> list[_Stretch]:
    on_cpu = {op.index for op in ops.values() if op.partition is None}
    delegated = {place: op for place, op in ops.items() if op.partition is not None}
    if UNKNOWN_NODE in on_cpu:
        return []
    runs = [(is_cpu, dict(run)) for is_cpu, run in groupby(ops.items(), lambda item: item[1].partition is None)]
    parts = list(_partition(graph, on_cpu))
    seen = [[op.index for op in run.values()] if is_cpu else None for is_cpu, run in runs]
    ran_as_partitioned = seen == [nodes if is_cpu else None for is_cpu, nodes in parts]
    # With a second delegate, the profile does not say which of the two took a node.
    has_one_delegate = len({op.ran_on for op in delegated.values()}) == 1
    if ran_as_partitioned and has_one_delegate:
        return [_Stretch(run, nodes, True) for (is_cpu, run), (_, nodes) in zip(runs, parts, strict=True) if not is_cpu]
    return [_Stretch(delegated, [node for node in range(len(graph.operators)) if node not in on_cpu], False)]


def _ancestors(graph: Subgraph) -> list[int]:
    """For each node, a bit for every node that must run before it."""
    before_tensor: dict[int, int] = {}
    ancestors = []
    for node, operator in enumerate(graph.operators):
        bits = 0
        for tensor in operator.inputs:
            bits |= before_tensor.get(tensor, 0)
        ancestors.append(bits)
        before_tensor.update(dict.fromkeys(operator.outputs, bits | 1 << node))
    return ancestors


def _by_family(graph: Subgraph, layers: Sequence[Layer], stretch: _Stretch) -> _Traced:
    parts: dict[str | None, list[tuple[int, int, str]]] = defaultdict(list)
    for place, op in stretch.ops.items():
        for link, part in enumerate(fused_parts(op.op)):
            parts[family_of_part(part)].append((place, link, part))
    ancestors = [] if stretch.is_in_order else _ancestors(graph)
    found: dict[tuple[int, int], int] = {}  # by an op's place, and a part's place in that op
    for family, family_parts in parts.items():
        nodes = [node for node in stretch.nodes if family_of_layer(layers[node]) == family]
        if not family or len(family_parts) != len(nodes):
            continue
        is_ordered = stretch.is_in_order or all(ancestors[later] >> earlier & 1 for earlier, later in pairwise(nodes))
        pairs = list(zip(family_parts, nodes, strict=True))
        if is_ordered and all(can_compute(part, layers[node]) for (_, _, part), node in pairs):
            found |= {(place, link): node for (place, link, _), node in pairs}
    traced: _Traced = {place: [] for place, link in found if link == 0}
    for (place, _), node in sorted(found.items()):
        traced.get(place, []).append(node)
    return traced


def _add_fused(graph: Subgraph, layers: Sequence[Layer], stretch: _Stretch, traced: _Traced) -> None:
    """An activation or a padding that has no op of its own has gone into its neighbour's."""
    with_own_ops = {family_of_part(fused_parts(op.op)[0]) for op in stretch.ops.values()}
    place_of = {node: place for place, nodes in traced.items() for node in nodes}
    writer = {tensor: node for node in place_of for tensor in graph.operators[node].outputs}
    readers = defaultdict(list)
    for node in place_of:
        for tensor in graph.operators[node].inputs:
            readers[tensor].append(node)
    for node in stretch.nodes:
        family, operator = family_of_layer(layers[node]), graph.operators[node]
        if node in place_of or family in with_own_ops or not (operator.inputs and operator.outputs):
            continue
        if family == CLAMP and operator.inputs[0] in writer:
            traced[place_of[writer[operator.inputs[0]]]].append(node)
        elif family == PAD and len(readers[operator.outputs[0]]) == 1:
            traced[place_of[readers[operator.outputs[0]][0]]].append(node)


def _is_whole_partition(op: OpTime) -> bool:
    return "delegate" in op.op.lower() or not (op.ran_on == "xnnpack" or kind_of(op.ran_on).needs_gpu)


def _with_layers(op: OpTime, layers: Sequence[Layer], is_one_layer: bool = True) -> OpTime:
    macs = [layer.macs for layer in layers]
    nodes = tuple(layer.node for layer in layers)
    op = replace(op, nodes=nodes, macs=None if None in macs else sum(filter(None, macs)))
    return replace(op, name=layers[0].name, output_shape=layers[0].output_shape) if is_one_layer else op


def _trace_subgraph(graph: Subgraph, layers: Sequence[Layer], ops: dict[int, OpTime]) -> Iterator[tuple[int, OpTime]]:
    for place, op in ops.items():
        if op.partition is None and op.index != UNKNOWN_NODE:
            yield place, _with_layers(op, [layers[op.index]])
    for stretch in _stretches(graph, ops):
        if not any(map(_is_whole_partition, stretch.ops.values())):
            traced = _by_family(graph, layers, stretch)
            _add_fused(graph, layers, stretch, traced)
            for place, nodes in traced.items():
                yield place, _with_layers(ops[place], [layers[node] for node in nodes])
        elif len(stretch.ops) == 1 and stretch.is_in_order:
            (place,) = stretch.ops
            yield place, _with_layers(ops[place], [layers[node] for node in stretch.nodes], len(stretch.nodes) <= 1)


def trace_ops(model: Model, layers: Sequence[Layer], ops: Sequence[OpTime]) -> tuple[OpTime, ...]:
    """The ops stand in the order in which they first ran."""
    traced = dict(enumerate(ops))
    for index in {op.subgraph for op in ops} & {layer.subgraph for layer in layers}:
        subgraph_ops = {place: op for place, op in enumerate(ops) if op.subgraph == index}
        subgraph_layers = [layer for layer in layers if layer.subgraph == index]
        traced.update(_trace_subgraph(model.subgraphs[index], subgraph_layers, subgraph_ops))
    return tuple(traced.values())
