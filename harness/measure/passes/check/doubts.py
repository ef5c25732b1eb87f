"""Decide the outputs that differ from their reference by more than one node's rounding, by running each node alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field
from functools import cached_property
from pathlib import Path

import numpy as np

from harness.errors import CannotCutError
from harness.inputs.dtypes import Array
from harness.measure.passes.check.check_inputs import LEAST_SAMPLES, CheckInputs
from harness.measure.passes.check.kernels import CutRequest, Kernels, Tensors
from harness.measure.passes.check.nodes_alone import NodesAlone
from harness.measure.passes.check.trace import Trace, activation_bytes, take_trace
from harness.model.dataflow import Dataflow
from harness.outputs.comparison import Comparison, rms
from harness.outputs.node_rounding import NodeFault
from harness.outputs.rounding import Noise, beyond_noise, scales_of, worst_places
from harness.outputs.tensor_rules import TensorRules
from harness.record import Record
from harness.results.records.outcomes import Placement
from harness.units import format_bytes

# More samples than one are examined as long as their activations together stay under this.
_BYTES_FOR_SAMPLES = 64_000_000
# Of the model's file, and of one sample's activations. A run is not held up for more; `locate` is asked for it.
_MOST_BYTES_IN_A_RUN, _MOST_BYTES_WITH_ROOM = 256_000_000, 2_000_000_000
_FAR = 1e30


class Explanation(Record):
    """What the nodes show of the outputs that were in doubt."""

    blamed: Sequence[NodeFault] = ()  # wrong alone, and the outputs bear that out
    unexplained: Mapping[int, str] = field(
        default_factory=dict
    )  # by tensor: a clause on what rounding does not explain
    is_whole: bool = True  # or else it stopped at a fault, and did not measure the rounding


def _distance(first: Array, second: Array) -> float:
    """NaN and infinity are far from any number, and near to each other."""
    return rms(np.subtract(*(np.nan_to_num(side, nan=_FAR, posinf=_FAR, neginf=_FAR) for side in (first, second))))


class Examination:
    """Of one delegate, on the samples where it differs most. Each job is run once, when it is first needed.

    Anything here may raise CannotCutError or RunnerFailure, and the nodes then say nothing.
    """

    def __init__(
        self,
        subject: Kernels,
        reference: Kernels,
        checked: CheckInputs,
        excesses: Sequence[Sequence[float]],
        placement: Placement | None,
        folder: Path,
        has_room: bool,
    ) -> None:
        self._subject, self._reference, self._checked = subject, reference, checked
        self._placement, self._folder = placement, folder
        self._most_bytes = _MOST_BYTES_WITH_ROOM if has_room else _MOST_BYTES_IN_A_RUN
        self.flow = Dataflow(subject.workload.model, subject.workload.signature)
        self._size_bytes = activation_bytes(subject.workload, self.flow)
        most = min(max(_BYTES_FOR_SAMPLES // max(self._size_bytes, 1), 1), LEAST_SAMPLES)
        # What a model keeps from one sample to the next is the same in every job only at the first.
        self.places = [0] if self.flow.keeps_state else worst_places(excesses, most)

    @cached_property
    def trace(self) -> Trace:
        sizes = {
            "its file takes": self._subject.workload.model.file.size_bytes,
            "its activations take": self._size_bytes,
        }
        for what, size_bytes in sizes.items():
            if size_bytes > self._most_bytes:
                raise CannotCutError(
                    f"{what} {format_bytes(size_bytes)}, past the limit of {format_bytes(self._most_bytes)}"
                )
        return take_trace(self._reference, self.flow, list(map(self._checked.tensors, self.places)), self._folder)

    @cached_property
    def alone(self) -> NodesAlone:
        if self.flow.keeps_state:
            raise CannotCutError("it keeps state between inferences")
        return NodesAlone(self._subject, self._reference, self.trace, self._placement, self._folder)

    def _before_jumps(self, rules: TensorRules) -> list[Tensors]:
        """The delegate's values that enter the discontinuous ops, behind which rounding could explain anything."""
        jumping = [node for node in self.flow.nodes if rules.of_nodes[node].behind]
        random = [node for node in self.flow.nodes if rules.of_nodes[node].random]
        if not (steady := self.flow.before(jumping) - self.flow.after([*jumping, *random])):
            return [{} for _ in self.places]
        request = CutRequest(
            self.flow.joined(steady),
            self.trace.samples,
            self.trace.shapes,
            f"running {self._subject.name} up to its discontinuous ops",
        )
        return self._subject.run_cut(request, self._folder).samples

    def _bears_out(self, rules: TensorRules, faults: Sequence[NodeFault], got: Sequence[Tensors]) -> float:
        """How far the delegate's values are from the reference's with those faults, over how far from the plain ones.

        A node can be wrong alone and right in the model, where it is fused with another. This is then well over 1.
        """
        trace = self.trace
        watched = [
            tensor for tensor in got[0] if trace.can_feed([tensor]) and self.flow.tensors[tensor].dtype != "string"
        ]
        if (predicted := self.alone.with_faults(faults, watched)) is None:
            return 1

        # A GPU turns NaN into ordinary numbers. So where an overflow leads to NaN, any value bears that out.
        forgives_nan = all(fault.cause != "wrong_result" for fault in faults)
        ratios: dict[bool, list[float]] = {False: [], True: []}  # by whether the tensor lies behind a discontinuous op
        for tensor in watched:
            plain, faulty, given = (
                np.concatenate([values.ravel() for values in trace.real(tensor, samples)])
                for samples in (trace.samples, predicted, got)
            )
            if plain.shape == faulty.shape == given.shape and _distance(plain, faulty):
                faulty = np.where(np.isnan(faulty), given, faulty) if forgives_nan else faulty
                ratio = _distance(faulty, given) / (_distance(plain, given) or 1 / _FAR)
                ratios[bool(rules.of_a_tensor(tensor).traits.behind)].append(ratio)
        return max(ratios[False] or ratios[True], default=np.inf)

    def explain(
        self, rules: TensorRules, doubtful: Mapping[int, Comparison], got: Sequence[Tensors], is_wrong: bool
    ) -> Explanation:
        """`doubtful` is by tensor, and `got` has the outputs at `places`. `is_wrong` if one is wrong in any case."""
        trace, faults = self.trace, self.alone.faults(rules)
        inner: dict[int, Comparison] = {}
        if any(comparison.rules.allows_jumps for comparison in doubtful.values()):
            entering = self._before_jumps(rules)
            tensors = [tensor for tensor in entering[0] if tensor not in self.flow.outputs and trace.can_feed([tensor])]
            inner = {
                tensor: Comparison(rules.of_a_tensor(tensor), trace.real(tensor), trace.real(tensor, entering))
                for tensor in tensors
            }
            got = [{**before, **outputs} for before, outputs in zip(entering, got, strict=True)]
        suspects = [fault for fault in faults if not fault.is_inherited]
        ratio = self._bears_out(rules, suspects, got) if suspects else np.inf
        # A value may be meant to overflow, as a mask of -1e9 is. That is a fault only if the outputs show it.
        sure = [fault for fault in suspects if fault.cause == "wrong_result"]
        if ratio <= 1 and (is_wrong or sure):
            return Explanation(suspects if is_wrong else sure, is_whole=False)
        if is_wrong:
            return Explanation(is_whole=False)
        noises = self.alone.noise(rules, faults, [*doubtful, *inner])
        if unexplained := dict(self._unexplained(doubtful, inner, noises)):
            return Explanation(suspects if ratio <= 1 else (), unexplained)
        # A fault may drown in the noise. Both distances are then noise, and one is at most about twice the other.
        return Explanation(sure if ratio <= 2 else ())

    def _unexplained(
        self, doubtful: Mapping[int, Comparison], inner: Mapping[int, Comparison], noises: Mapping[int, Noise]
    ) -> Iterator[tuple[int, str]]:
        for tensor, comparison in doubtful.items():
            examined = comparison if comparison.rules.allows_jumps else comparison.of_samples(self.places)
            if clause := beyond_noise(examined, noises[tensor], scales_of(comparison.reference)):
                yield tensor, clause
        for tensor, comparison in inner.items():
            if clause := beyond_noise(comparison, noises[tensor], scales_of(comparison.reference)):
                node = self.flow.producer[tensor]
                for output in doubtful:
                    if self.flow.producer.get(output) in self.flow.after([node]):
                        yield output, f"comes from the result of node {node}, which {clause}"
