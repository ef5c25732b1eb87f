"""Pair the tensors of two versions of a model, and group the nodes that lie between them as layers."""

from collections.abc import Collection, Mapping

from harness.inputs.feeding.pairing import pair_tensors
from harness.model.dataflow import Dataflow
from harness.model.layer_changes import align_layers
from harness.model.layers import list_layers
from harness.plan.workloads import Workload
from harness.record import Record
from harness.results.records.profiles import Layer

_CONVERTING = ("QUANTIZE", "DEQUANTIZE")


class PairedLayer(Record):
    """A result that both versions compute, with the nodes that do so from other such results."""

    old_tensor: int
    new_tensor: int
    old_nodes: tuple[int, ...]  # none for an input, which the new version only rounds
    new_nodes: tuple[int, ...]  # the layer's own comes last, after any that a quantiser added for it
    operands: frozenset[int]  # new tensors
    is_alike: bool = True  # both versions compute it from the same operands


class Alignment(Record):
    layers: list[PairedLayer]  # in the order in which they can run
    unpaired_nodes: list[int]  # of the new version, which compute something that has no counterpart
    has_outputs_alike: bool  # each output is the same result in both

    @property
    def old_tensors(self) -> dict[int, int]:
        """By the new one."""
        return {layer.new_tensor: layer.old_tensor for layer in self.layers}


def _computing(workload: Workload, flow: Dataflow) -> list[Layer]:
    nodes = set(flow.nodes)
    return [
        layer
        for layer in list_layers(workload.model, [workload.signature.subgraph])
        if layer.node in nodes and layer.op not in _CONVERTING
    ]


def _as_computed_on(flow: Dataflow, tensor: int) -> int:
    """An input that is quantised first, and read by nothing else, stands for what that gives."""
    while (
        len(readers := flow.readers[tensor]) == 1
        and flow.operators[readers[0]].name == "QUANTIZE"
        and flow.results(readers[0])
    ):
        tensor = flow.results(readers[0])[0]
    return tensor


def _back_to(flow: Dataflow, tensor: int, paired: Collection[int]) -> tuple[tuple[int, ...], frozenset[int]]:
    """The nodes that compute a tensor from paired ones, and those."""
    nodes, operands = [flow.producer[tensor]], set()
    for node in nodes:
        for operand in flow.operands(node):
            if operand in paired or operand not in flow.producer:
                operands.add(operand)
            elif flow.producer[operand] not in nodes:
                nodes.append(flow.producer[operand])
    return tuple(sorted(nodes)), frozenset(operands)


def _paired_results(old: Workload, new: Workload, old_flow: Dataflow, new_flow: Dataflow) -> Mapping[int, int]:
    paired = {}
    for pair in align_layers(_computing(old, old_flow), _computing(new, new_flow)):
        if pair.old is None or pair.new is None:
            continue
        before, after = old_flow.operators[pair.old.node], new_flow.operators[pair.new.node]
        # Where one version has fused an activation and the other has not, the two results are not the same thing.
        if before.activation == after.activation or pair.old.name == pair.new.name:
            for old_tensor, new_tensor in zip(
                old_flow.results(pair.old.node), new_flow.results(pair.new.node), strict=False
            ):
                if old_flow.tensors[old_tensor].shape == new_flow.tensors[new_tensor].shape:
                    paired[new_tensor] = old_tensor
    return paired


def _before_converting(flow: Dataflow, tensor: int) -> int:
    while (
        (node := flow.producer.get(tensor)) is not None
        and flow.operators[node].name in _CONVERTING
        and flow.operands(node)
    ):
        tensor = flow.operands(node)[0]
    return tensor


def _has_outputs_alike(
    old: Workload, new: Workload, old_flow: Dataflow, new_flow: Dataflow, paired: Mapping[int, int]
) -> bool:
    pairing = pair_tensors(
        *([(port.name, port.tensor.shape) for port in side.signature.outputs] for side in (old, new))
    )
    return pairing is not None and all(
        paired.get(_before_converting(new_flow, tensor)) == _before_converting(old_flow, old_flow.outputs[position])
        for tensor, position in zip(new_flow.outputs, pairing.old_positions, strict=True)
        if _before_converting(new_flow, tensor) in new_flow.activations
    )


def align(old: Workload, new: Workload, old_flow: Dataflow, new_flow: Dataflow) -> Alignment | None:
    """None if their inputs differ."""
    assert old.inputs
    assert new.inputs
    pairing = pair_tensors(
        *([(feed.port.name, feed.need.shape) for feed in inputs.feeds] for inputs in (old.inputs, new.inputs))
    )
    if pairing is None:
        return None
    layers = []
    for tensor, position in zip(new_flow.inputs, pairing.old_positions, strict=True):
        rounded = _as_computed_on(new_flow, tensor)
        nodes = _back_to(new_flow, rounded, ())[0] if rounded != tensor else ()
        layers.append(PairedLayer(old_flow.inputs[position], rounded, (), nodes, frozenset()))
    results = _paired_results(old, new, old_flow, new_flow)
    paired = {**{layer.new_tensor: layer.old_tensor for layer in layers}, **results}
    old_paired = set(paired.values())
    for new_tensor in sorted(results, key=new_flow.producer.__getitem__):
        new_nodes, operands = _back_to(new_flow, new_tensor, paired)
        old_nodes, old_operands = _back_to(old_flow, paired[new_tensor], old_paired)
        is_alike = {paired.get(operand) for operand in operands} == old_operands
        layers.append(PairedLayer(paired[new_tensor], new_tensor, old_nodes, new_nodes, operands, is_alike))
    covered = {node for layer in layers if layer.is_alike for node in layer.new_nodes}
    return Alignment(
        layers,
        [layer.node for layer in _computing(new, new_flow) if layer.node not in covered],
        _has_outputs_alike(old, new, old_flow, new_flow, paired),
    )
