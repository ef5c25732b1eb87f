"""The rules for a model's inner tensors."""

import copy
from dataclasses import replace

from harness.model.graph import Model, Operator, Signature, Subgraph, Tensor
from harness.outputs.rules import Rules, Tolerance
from harness.outputs.traits import MOVING, Traits, node_traits, tensor_steps, tensor_traits

# An integer kernel may round twice, and so be a step from the truth. Two kernels may then be two steps apart.
_STEPS_ALONE = 2


def is_exact(tensor: Tensor) -> bool:
    return not tensor.quantisation and "float" not in tensor.dtype and "complex" not in tensor.dtype


def _only_moves(graph: Subgraph, operator: Operator) -> bool:
    """From one scale to the same."""
    tensors = (graph.tensors[index] for index in (*operator.inputs, *operator.outputs) if index >= 0)
    scales = {tensor.quantisation.scales if tensor.quantisation else None for tensor in tensors if not is_exact(tensor)}
    return operator.name in MOVING and len(scales) == 1


class TensorRules:
    def __init__(
        self,
        model: Model,
        signature: Signature,
        half: bool,
        tolerance: Tolerance | None = None,
        is_on_cpu: bool = False,
    ) -> None:
        """`half` says that the delegate computes in fp16."""
        self.half, self._is_on_cpu = half, is_on_cpu
        # An absolute one is in the outputs' units, which no inner tensor has.
        self._tolerance = tolerance if tolerance and tolerance.relative else None
        graph = model.subgraphs[signature.subgraph]
        self._tensors = graph.tensors
        self.of_nodes = node_traits(model, signature)
        self._own = {
            tensor: traits
            for operator, traits in zip(graph.operators, self.of_nodes, strict=True)
            for tensor in operator.outputs
        }
        self._moved = {
            tensor for operator in graph.operators if _only_moves(graph, operator) for tensor in operator.outputs
        }
        self._inherited, self._steps = tensor_traits(model, signature), tensor_steps(model, signature)

    def at(self, half: bool) -> "TensorRules":
        other = copy.copy(self)
        other.half = half
        return other

    def _rules(self, index: int, traits: Traits, step: float, steps: int) -> Rules:
        tensor = self._tensors[index]
        traits = replace(traits, half_precision=traits.half_precision or self.half)
        rules = Rules(tensor.name, traits, step, steps=steps, exact=is_exact(tensor), has_classes=False)
        is_looser = self._tolerance and self._tolerance.value > rules.share and not step and not rules.exact
        return replace(rules, tolerance=self._tolerance) if is_looser and not traits.behind else rules

    def of_a_tensor(self, index: int) -> Rules:
        """With all the nodes that lead to it. No step is allowed outright, so its noise decides any difference."""
        return self._rules(index, self._inherited[index], self._steps.get(index, 0), steps=0)

    def of_a_node_alone(self, index: int) -> Rules:
        """For that result of it."""
        traits, quantisation = self._own[index], self._tensors[index].quantisation
        if traits.quantised and not quantisation and not traits.behind:
            # With integer weights and a float result, a kernel may round its operands to 8 bits first. That
            # is about as coarse as a long sum in fp16.
            traits = replace(traits, half_precision=True)
        steps = _STEPS_ALONE
        if self._is_on_cpu and not traits.half_precision and not self.half:
            # The CPU's kernels all break ties alike, and none of them rounds a value that it only moves.
            traits, steps = replace(traits, behind=None), 0 if index in self._moved else steps
        return self._rules(index, traits, max(quantisation.scales) if quantisation else 0, steps)
