"""Which node feeds which, and the cuts that follow from that."""

from collections import defaultdict
from collections.abc import Collection, Iterable

import numpy as np

from harness.model.cut import Cut
from harness.model.graph import Model, Operator, Signature, Tensor
from harness.model.layer_names import own_name
from harness.model.reader import mapped

# Their results do not depend on an input's values. A runtime works them out once, and a GPU needs that.
_OF_SHAPES = ("SHAPE", "RANK")
# Their results vary although they may have no input that does.
_SOURCES = ("READ_VARIABLE", "RANDOM_UNIFORM", "RANDOM_UNIFORM_INT", "RANDOM_STANDARD_NORMAL")
_HANDING_OVER = ("DEQUANTIZE", "DENSIFY", "VAR_HANDLE", "HASHTABLE", "CALL_ONCE")
_HANDLES = ("resource", "variant")


class Dataflow:
    """Of one signature's own subgraph. A loop or a branch is one node.

    An **activation** is a tensor that a node computes from the inputs, and that can be read out and fed in. A node that
    computes none, such as one that widens weights, is a **helper**: it goes into every cut that needs its result.
    """

    def __init__(self, model: Model, signature: Signature) -> None:
        self._model, graph = model, model.subgraphs[signature.subgraph]
        self.tensors, self.operators = graph.tensors, graph.operators
        self.inputs, self.outputs = graph.inputs, graph.outputs
        self.producer = {tensor: node for node, operator in enumerate(self.operators) for tensor in operator.outputs}
        self.readers: defaultdict[int, list[int]] = defaultdict(list)
        varying = set(graph.inputs)
        for node, operator in enumerate(self.operators):
            for tensor in operator.inputs:
                self.readers[tensor].append(node)
            if operator.name in _SOURCES or (operator.name not in _OF_SHAPES and varying & set(operator.inputs)):
                varying.update(tensor for tensor in operator.outputs if tensor >= 0)
        self.activations = [
            tensor
            for tensor in self.producer
            if tensor in varying
            and self.tensors[tensor].dtype not in _HANDLES
            and (self.readers[tensor] or tensor in self.outputs)
        ]
        self._feedable = {*self.activations, *graph.inputs}
        self.nodes = list(dict.fromkeys(self.producer[tensor] for tensor in self.activations))
        self.keeps_state = any(
            operator.name == "ASSIGN_VARIABLE"
            for index in model.subgraphs_run_by(signature)
            for operator in model.subgraphs[index].operators
        )

    def results(self, node: int) -> list[int]:
        return [tensor for tensor in self.operators[node].outputs if tensor in self._feedable]

    def operands(self, node: int) -> list[int]:
        """Those that are activations or the model's inputs."""
        return [tensor for tensor in self.operators[node].inputs if tensor in self._feedable]

    def name_of(self, node: int) -> str:
        """That of its first result."""
        return next((own_name(self.tensors[tensor].name) for tensor in self.operators[node].outputs), "")

    def helpers(self, nodes: Collection[int]) -> list[int]:
        """Those of these nodes' helpers that compute something, and do not only hand them their weights."""
        return [
            node
            for node in self._with_helpers(nodes)
            if node not in nodes and self.operators[node].name not in _HANDING_OVER
        ]

    def constants(self, nodes: Iterable[int]) -> list[Tensor]:
        """Those that the nodes and their helpers read."""
        read = {tensor for node in self._with_helpers(nodes) for tensor in self.operators[node].inputs if tensor >= 0}
        return [self.tensors[tensor] for tensor in sorted(read) if self.tensors[tensor].weights]

    def largest_constant(self, node: int) -> float:
        """Of those in float32."""
        extents = [tensor.weights for tensor in self.constants([node]) if tensor.dtype == "float32" and tensor.weights]
        with mapped(self._model.file.path) as data:
            values = (np.frombuffer(data[at.start : at.start + at.size_bytes // 4 * 4], "<f4") for at in extents)
            return max((float(np.abs(part[np.isfinite(part)]).max(initial=0)) for part in values), default=0)

    def after(self, nodes: Iterable[int]) -> set[int]:
        """These nodes, and all that depend on them."""
        found = set(nodes)
        for node in range(len(self.operators)):
            if any(self.producer.get(tensor) in found for tensor in self.operands(node)):
                found.add(node)
        return found

    def before(self, nodes: Iterable[int]) -> set[int]:
        """These nodes, and all that they depend on, apart from helpers."""
        found = set(nodes)
        for node in reversed(range(len(self.operators))):
            if node in found:
                found.update(self.producer[tensor] for tensor in self.operands(node) if tensor in self.producer)
        return found

    def _uses_handles(self, operator: Operator) -> bool:
        return any(self.tensors[tensor].dtype in _HANDLES for tensor in operator.inputs if tensor >= 0)

    def _with_helpers(self, nodes: Iterable[int]) -> list[int]:
        found = set(nodes)
        for node in reversed(range(len(self.operators))):
            if node in found:
                needed = set(self.operators[node].inputs) - self._feedable
                found.update(self.producer[tensor] for tensor in needed if tensor >= 0 and tensor in self.producer)
        if any(self._uses_handles(self.operators[node]) or self.operators[node].calls for node in found):
            # It fills the variables and lookup tables.
            found.update(node for node, operator in enumerate(self.operators) if operator.name == "CALL_ONCE")
        return sorted(found)

    def cut(self, nodes: Iterable[int], returned: Iterable[int], severed: Collection[int] = ()) -> Cut:
        """It is fed what its nodes do not compute, and those of `severed` even if they do."""
        every = self._with_helpers(nodes)
        computed = {tensor for node in every for tensor in self.operators[node].outputs}
        read = (tensor for node in every for tensor in self.operands(node))
        fed = dict.fromkeys(tensor for tensor in read if tensor in severed or tensor not in computed)
        return Cut(tuple(every), tuple(fed), tuple(returned))

    def joined(self, nodes: Collection[int]) -> Cut:
        """The nodes as they are joined in the model. It returns their loose ends, and any of the model's own outputs.

        It returns no other tensor that one of them reads, because that alone makes GPU delegates go wrong.
        """
        inside = set(nodes)
        results = (tensor for node in sorted(inside) for tensor in self.results(node))
        return self.cut(
            inside, [tensor for tensor in results if tensor in self.outputs or inside.isdisjoint(self.readers[tensor])]
        )

    def apart(self, nodes: Collection[int]) -> Cut:
        """Each node alone: it is fed its operands, and its results are returned."""
        results = (tensor for node in sorted(nodes) for tensor in self.results(node))
        return self.cut(nodes, results, self._feedable)

    def whole(self, returned: Iterable[int]) -> Cut:
        return self.cut(self.nodes, returned)
