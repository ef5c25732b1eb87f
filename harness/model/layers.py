"""Describe each node of a model as a layer: its name, its shapes and its work."""

from collections.abc import Iterable, Iterator

from harness.model.arithmetic import count_macs, understated_tensors
from harness.model.graph import Contents, Operator, Subgraph, Tensor
from harness.results.records.profiles import Layer


def unnamed(op: str, node: int) -> str:
    return f"{op} at node {node}"


def _weights(subgraph: Subgraph, operator: Operator, macs: int | None, stored_as: dict[int, int]) -> Tensor | None:
    if not macs or len(operator.inputs) < 2 or operator.inputs[1] < 0:
        return None
    index = operator.inputs[1]
    tensor = subgraph.tensors[stored_as.get(index, index)]
    return tensor if tensor.weights or operator.name != "BATCH_MATMUL" else None


def _graph_name(model: Contents, index: int) -> str:
    """As Model Explorer names it, so that its node data can refer to it."""
    keys = (signature.key for signature in model.signatures if signature.subgraph == index and signature.key)
    return model.subgraphs[index].name or next(keys, f"subgraph_{index}" if index else "main")


def _of_subgraph(model: Contents, index: int, is_resized: bool) -> Iterator[Layer]:
    subgraph, graph_name = model.subgraphs[index], _graph_name(model, index)
    unsure = understated_tensors(subgraph)
    # float16 weights reach their layer through a node of their own.
    stored_as = {
        operator.outputs[0]: operator.inputs[0]
        for operator in subgraph.operators
        if operator.name == "DEQUANTIZE" and operator.inputs and operator.outputs
    }
    for node, operator in enumerate(subgraph.operators):
        output = next((subgraph.tensors[tensor] for tensor in operator.outputs if tensor >= 0), None)
        macs = None if operator.calls else count_macs(subgraph, operator)
        weights = _weights(subgraph, operator, macs, stored_as)
        is_sure = not is_resized and unsure.isdisjoint((*operator.inputs, *operator.outputs))
        # A runtime works out the shapes behind a custom op, and a file then stores none.
        has_shape = output is not None and (bool(output.shape) or not operator.custom)
        yield Layer(
            subgraph=index,
            graph=graph_name,
            node=node,
            op=operator.name,
            name=(output.name if output else "") or unnamed(operator.name, node),
            dtype=output.dtype if output else "",
            output_shape=output.shape if output and has_shape and is_sure else None,
            weights_shape=weights.shape if weights else None,
            weights_dtype=weights.dtype if weights else None,
            macs=macs if is_sure or not macs else None,
        )


def list_layers(model: Contents, subgraphs: Iterable[int], is_resized: bool = False) -> tuple[Layer, ...]:
    """The file's shapes say nothing of a model whose inputs are resized."""
    return tuple(layer for index in subgraphs for layer in _of_subgraph(model, index, is_resized))
