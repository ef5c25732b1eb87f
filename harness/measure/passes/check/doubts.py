"""Decide the outputs that differ from their reference by more than one node's rounding, by running each node alone."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import field
from functools import cached_property
from pathlib import Path

import numpy as np

from harness.errors import CannotCutError
from harness.inputs.dtypes import Array
from harness.measure.passes.check.check_inputs import LEAST_SAMPLES, CheckInputs
from harness.measure.passes.check.kernels import CutRequest, CutResult, Kernels, Tensors
from harness.measure.passes.check.nodes_alone import NodesAlone
from harness.measure.passes.check.trace import Trace, activation_bytes, take_trace
from harness.model.cut import Cut
from harness.model.dataflow import Dataflow
from harness.outputs.comparison import Comparison, rms
from harness.outputs.node_rounding import NodeFault
from harness.outputs.rounding import Noise, beyond_noise, scales_of, worst_places
from harness.outputs.tensor_rules import TensorRules
from harness.outputs.traits import tensor_traits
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
        traits = tensor_traits(self._subject.workload.model, self._subject.workload.signature)
        nodes = [
            node for node in self.flow.nodes if not (self._takes_a_part and traits[self.flow.results(node)[0]].behind)
        ]
        alone = NodesAlone(self._subject, self._reference, self.trace, nodes, self._folder)
        whole, apart = self._placement, alone.placement
        if whole and apart and apart.nodes - apart.delegated > whole.nodes - whole.delegated:
            raise CannotCutError(f"{self._subject.name} takes fewer of its nodes when they stand alone")
        return alone

    @property
    def _takes_a_part(self) -> bool:
        """An accelerator takes one stretch of a model, mostly from its start. Of a cut it may take others, and fail."""
        return bool(
            self._placement and self._placement.is_partial and not self._subject.configuration.delegate.kind.on_cpu
        )

    def _took_others(self, of_a_cut: Placement | None) -> bool:
        return bool(
            self._takes_a_part and self._placement and of_a_cut and of_a_cut.delegated > self._placement.delegated
        )

    def _part(self, rules: TensorRules, is_behind_jumps: bool) -> Cut | None:
        """One of the two into which the discontinuous ops split the model. Those are in the second."""
        flow = self.flow
        jumping = [node for node in flow.nodes if rules.of_nodes[node].behind]
        behind, random = flow.after(jumping), flow.after(node for node in flow.nodes if rules.of_nodes[node].random)
        nodes = (behind if is_behind_jumps else flow.before(jumping) - behind) - random
        cut = flow.joined(nodes & set(flow.nodes))
        return cut if cut.returned and self.trace.can_feed(cut.fed) else None

    def _run_part(self, cut: Cut) -> CutResult:
        doing = f"running {self._subject.name} on one side of the discontinuous ops"
        return self._subject.run_cut(CutRequest(cut, self.trace.samples, self.trace.shapes, doing), self._folder)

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
        self, rules: TensorRules, doubtful: Mapping[int, Comparison], wrong: Collection[int], got: Sequence[Tensors]
    ) -> Explanation:
        """Of the outputs, by tensor: those in doubt, those that are wrong in any case, and their values at `places`."""
        flow = self.flow
        upstream = flow.before(flow.producer[tensor] for tensor in (*doubtful, *wrong) if tensor in flow.producer)
        faults = self.alone.faults(rules)
        suspects = [fault for fault in faults if not fault.is_inherited and fault.node in upstream]
        # Behind a discontinuous op, the rounding before it could explain nearly anything. So each side is judged too.
        has_jumps = any(comparison.rules.allows_jumps for comparison in doubtful.values())
        head = self._run_part(cut) if has_jumps and (cut := self._part(rules, is_behind_jumps=False)) else None
        seen = [{**before, **outputs} for before, outputs in zip(head.samples, got, strict=True)] if head else got
        ratio = self._bears_out(rules, suspects, seen) if suspects else np.inf
        # A fault may drown in the noise. Both distances are then noise, and one is at most about twice the other. But
        # a node that may have run on the CPU in the whole model is blamed only if it clearly accounts for the outputs.
        borne_out, not_refuted = (0.5, 0.5) if self._took_others(self.alone.placement) else (1, 2)
        # A value may be meant to overflow, as a mask of -1e9 is. That is a fault only if the outputs show it.
        sure = [fault for fault in suspects if fault.cause == "wrong_result"]
        # Of several such values, any but one may be harmless.
        named = (sure or (suspects if len(suspects) == 1 else [])) if ratio <= borne_out else []
        if wrong or (sure and named):
            return Explanation(named, is_whole=False)
        if ratio > not_refuted and 2 * len({fault.node for fault in sure}) > len(self.alone.nodes):
            raise CannotCutError("most of them go wrong then in a way that the whole model does not")
        noises = self.alone.noise(rules, faults, flow.whole({*doubtful, *(head.samples[0] if head else ())}))
        unexplained = dict(self._of_outputs(doubtful, noises))
        if head and not unexplained:
            unexplained = dict(self._of_a_part(rules, doubtful, head.samples, noises))
            if unexplained and self._took_others(head.job.placement):
                raise CannotCutError(f"{self._subject.name} takes other nodes of it once it is cut")
        if (
            has_jumps
            and not unexplained
            and not self._takes_a_part
            and (tail := self._part(rules, is_behind_jumps=True))
        ):
            noises = self.alone.noise(rules, faults, tail)
            unexplained = dict(self._of_a_part(rules, doubtful, self._run_part(tail).samples, noises))
        if unexplained:
            return Explanation(named, unexplained)
        return Explanation(sure if ratio <= not_refuted else ())

    def _of_outputs(self, doubtful: Mapping[int, Comparison], noises: Mapping[int, Noise]) -> Iterator[tuple[int, str]]:
        """Each that rounding does not explain, with a clause."""
        for tensor, comparison in doubtful.items():
            examined = comparison if comparison.rules.allows_jumps else comparison.of_samples(self.places)
            if clause := beyond_noise(examined, noises[tensor], scales_of(comparison.reference)):
                yield tensor, clause

    def _of_a_part(
        self, rules: TensorRules, outputs: Collection[int], got: Sequence[Tensors], noises: Mapping[int, Noise]
    ) -> Iterator[tuple[int, str]]:
        """Likewise, for the outputs that come from what a part of the model gave."""
        for tensor in (tensor for tensor in got[0] if self.trace.can_feed([tensor])):
            comparison = Comparison(rules.of_a_tensor(tensor), self.trace.real(tensor), self.trace.real(tensor, got))
            if clause := beyond_noise(comparison, noises[tensor], scales_of(comparison.reference)):
                reached = self.flow.after([node := self.flow.producer[tensor]])
                clause = clause if tensor in outputs else f"comes from the result of node {node}, which {clause}"
                yield from ((output, clause) for output in outputs if self.flow.producer[output] in reached)
