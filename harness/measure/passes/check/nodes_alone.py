"""Run every node alone on the reference's activations, and see what the errors of each would do to the outputs."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from harness.errors import CannotCutError
from harness.inputs.dtypes import Array, dtype_named
from harness.measure.passes.check.kernels import CutRequest, Kernels, Tensors
from harness.measure.passes.check.trace import Trace, always_has_shape
from harness.model.cut import Cut, can_disturb, no_error
from harness.model.graph import Tensor
from harness.outputs.node_rounding import NodeFault, NodeValues, judge_node, other_rounding, rounding_in
from harness.outputs.rounding import Noise, scales_of
from harness.outputs.tensor_rules import TensorRules
from harness.outputs.traits import MOVING

# The runs that show the noise. Each sends an error for every activation, so a large model gets fewer.
_LEAST_DRAWS, _MOST_DRAWS = 3, 24
_BYTES_FOR_DRAWS = 128_000_000


def stored_error(tensor: Tensor, error: Array) -> Array:
    """A real error, as the input that adds it to a disturbed tensor."""
    dtype = dtype_named(tensor.dtype)
    if tensor.quantisation:
        error = np.clip(np.round(error / tensor.quantisation.scales[0]) + no_error(tensor), *dtype.limits)
    with np.errstate(over="ignore"):
        return error.astype(dtype.numpy)


class NodesAlone:
    """All in one model and one job. It raises RunnerFailure or CannotCutError if the delegate cannot run them so."""

    def __init__(self, subject: Kernels, reference: Kernels, trace: Trace, nodes: Sequence[int], folder: Path) -> None:
        self.trace, self._reference, self._folder = trace, reference, folder
        flow = self._flow = trace.flow
        self.nodes = [node for node in nodes if trace.can_feed([*flow.operands(node), *flow.results(node)])]
        if not self.nodes:
            raise CannotCutError("the shapes of its layers change with its inputs")
        cut = flow.apart(self.nodes)
        request = CutRequest(cut, trace.samples, trace.shapes, f"running each node alone on {subject.name}")
        result = subject.run_cut(request, folder)
        self.placement = result.job.placement
        self._got = result.samples
        self._tensors = [tensor for tensor in cut.returned if all(tensor in sample for sample in self._got)]

    def _is_within(self, tensor: int, steps: int) -> bool:
        """Most integer results are, and that is far quicker to see in their stored values."""
        if not self._flow.tensors[tensor].quantisation or tensor not in self._disturbable:
            return False
        pairs = zip(self.trace.samples, self._got, strict=True)
        return all(np.abs(np.subtract(got[tensor], want[tensor], dtype=np.int32)).max() <= steps for want, got in pairs)

    def faults(self, rules: TensorRules) -> list[NodeFault]:
        found = []
        for tensor in self._tensors:
            node, real = self._flow.producer[tensor], self.trace.real
            own_rules = rules.of_a_node_alone(tensor)
            if self._is_within(tensor, own_rules.steps):
                continue
            operands = {operand: real(operand) for operand in self._flow.operands(node)}
            values = NodeValues(node, tensor, operands, real(tensor), real(tensor, self._got))
            if not own_rules.traits.random and (fault := judge_node(self._flow, own_rules, values)):
                found.append(fault)
        return found

    @cached_property
    def _disturbable(self) -> list[int]:
        return [
            tensor
            for tensor in self._tensors
            if can_disturb(self._flow.tensors[tensor])
            and always_has_shape(self._got, tensor, self.trace.shapes[tensor])
        ]

    def _error(self, place: int, tensor: int) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self.trace.real(tensor, self._got)[place] - self.trace.real(tensor)[place])

    def with_faults(self, faults: Sequence[NodeFault], returned: Collection[int]) -> list[Tensors] | None:
        """What the reference gives with the wrong results in the place of its own. None if they cannot be put there."""
        if not (wrong := [fault.tensor for fault in faults if fault.tensor in self._disturbable]):
            return None

        def error(place: int, tensor: int) -> Array:
            return stored_error(self._flow.tensors[tensor], self._error(place, tensor))

        cut = replace(self._flow.whole(returned), disturbed=tuple(wrong))
        request = CutRequest(cut, self.trace.samples, self.trace.shapes, "following a wrong node to the outputs", error)
        return self._reference.run_cut(request, self._folder).samples

    def noise(self, rules: TensorRules, faults: Sequence[NodeFault], cut: Cut) -> dict[int, Noise]:
        """Of what the cut returns. The reference runs it with each right node's rounding added, in varying signs."""
        watched, nodes = cut.returned, set(cut.nodes)
        samples, wrong = len(self.trace.samples), {fault.tensor for fault in faults}
        rounded = [
            tensor
            for tensor in self._disturbable
            if self._flow.producer[tensor] in nodes
            and tensor not in wrong
            and not rules.of_a_node_alone(tensor).traits.behind
        ]
        scales = {tensor: scales_of(self.trace.real(tensor)) for tensor in {*rounded, *watched}}

        @cache
        def rounding(place: int, tensor: int) -> Array:
            own_rules = rules.of_a_node_alone(tensor)
            errors = rounding_in(own_rules, scales[tensor], self._error(place, tensor))
            if self._flow.operators[self._flow.producer[tensor]].name not in MOVING:
                errors += other_rounding(
                    own_rules, self.trace.real(tensor)[place], np.random.default_rng([place, tensor])
                )
            return stored_error(self._flow.tensors[tensor], errors)

        def error(draw: int, tensor: int) -> Array:
            stored, nothing = rounding(draw % samples, tensor), no_error(self._flow.tensors[tensor])
            is_turned = draw >= samples and np.random.default_rng([draw, tensor]).random() < 0.5
            return np.asarray(nothing - stored + nothing) if is_turned else stored

        noises = {tensor: Noise() for tensor in watched}

        def digest(draw: int, results: Tensors) -> None:
            for tensor, noise in noises.items():
                if tensor in results:
                    plain, moved = self.trace.real(tensor)[draw % samples], self.trace.real(tensor, [results])[0]
                    noise.add(rules.of_a_tensor(tensor), scales[tensor], plain, moved)

        size_bytes = sum(self.trace.samples[0][tensor].nbytes for tensor in rounded)
        draws = min(max(_BYTES_FOR_DRAWS // max(size_bytes, 1), _LEAST_DRAWS, samples), _MOST_DRAWS)
        inputs = [self.trace.samples[draw % samples] for draw in range(draws)]
        request = CutRequest(
            replace(cut, disturbed=tuple(rounded)),
            inputs,
            self.trace.shapes,
            "measuring how rounding compounds",
            error,
            digest,
        )
        self._reference.run_cut(request, self._folder)
        return noises
