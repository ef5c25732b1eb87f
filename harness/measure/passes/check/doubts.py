"""Decide the outputs that differ from their reference by more than one node's rounding: steps 3 and 4 of the check."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from harness.errors import CannotCutError
from harness.inputs.dtypes import Array
from harness.measure.passes.check.examination import Examination
from harness.measure.passes.check.kernels import CutResult, Tensors
from harness.model.cut import Cut
from harness.outputs.comparison import Comparison, Verdict, rms
from harness.outputs.node_rounding import NodeFault
from harness.outputs.rounding import Noise, beyond_noise, has_a_jumping_channel, scales_of
from harness.outputs.tensor_rules import TensorRules
from harness.outputs.verdicts import when_explained
from harness.record import Record

_FAR = 1e30
# Of the ratio that `_unlikeness` gives. A fault may drown in the noise. Both distances are then noise, and one is at
# most about twice the other.
_BORNE_OUT, _NOT_REFUTED = 1, 2
# For a node that may have run on the CPU in the whole model.
_CLEARLY_BORNE_OUT = 0.5


class Decision(Record):
    verdicts: Mapping[int, Verdict]  # by tensor, of each output that was in doubt
    blamed: Sequence[NodeFault]  # wrong alone, and the outputs bear that out


def _distance(first: Array, second: Array) -> float:
    """NaN and infinity are far from any number, and near to each other."""
    return rms(np.subtract(*(np.nan_to_num(side, nan=_FAR, posinf=_FAR, neginf=_FAR) for side in (first, second))))


class Doubts:
    """Outputs go by their tensors' numbers. It raises what the examination does."""

    def __init__(self, examination: Examination, rules: TensorRules, doubtful: Mapping[int, Comparison]) -> None:
        self._examination, self._rules, self._doubtful = examination, rules, doubtful
        self._flow = examination.flow
        if any(tensor not in self._flow.activations for tensor in doubtful):
            raise CannotCutError("an output does not come from its inputs")
        self._trace, self._alone = examination.trace, examination.alone
        self._faults = self._alone.faults(rules)
        self._has_jumps = any(comparison.rules.allows_jumps for comparison in doubtful.values())
        # Behind a discontinuous op, the rounding before it could explain nearly anything. So each side is judged too.
        head = examination.part(rules, is_behind_jumps=False) if self._has_jumps else None
        self._head: CutResult | None = examination.run_part(head) if head else None

    def decide(self, wrong: Sequence[int], got: Sequence[Tensors]) -> Decision:
        """`wrong` has the outputs that are plainly broken. `got` has all outputs, for the samples that are examined."""
        flow = self._flow
        upstream = flow.before(flow.producer[tensor] for tensor in (*self._doubtful, *wrong) if tensor in flow.producer)
        suspects = [fault for fault in self._faults if not fault.is_inherited and fault.node in upstream]
        unlikeness = self._unlikeness(suspects, got) if suspects else np.inf
        is_unsure = self._examination.took_others(self._alone.placement)
        is_borne_out = unlikeness <= (_CLEARLY_BORNE_OUT if is_unsure else _BORNE_OUT)
        is_refuted = unlikeness > (_CLEARLY_BORNE_OUT if is_unsure else _NOT_REFUTED)
        # A value may be meant to overflow, as a mask of -1e9 is. That is a fault only if the outputs show it, and
        # even then any but one of several such values may be harmless.
        sure = [fault for fault in suspects if fault.cause == "wrong_result"]
        named = (sure or (suspects if len(suspects) == 1 else [])) if is_borne_out else []
        if wrong or (sure and named):
            return self._decision(named, None)
        if is_refuted and 2 * len({fault.node for fault in sure}) > len(self._alone.nodes):
            raise CannotCutError("most of them then go wrong in a way that the whole model does not")
        if unexplained := self._unexplained():
            return self._decision(named, unexplained)
        return self._decision([] if is_refuted else sure, {})

    def _decision(self, blamed: Sequence[NodeFault], unexplained: Mapping[int, str] | None) -> Decision:
        """`unexplained` is None where the noise was not measured."""
        reached = self._flow.after(fault.node for fault in blamed)
        verdicts: dict[int, Verdict] = {}
        for tensor, comparison in self._doubtful.items():
            if (clause := (unexplained or {}).get(tensor)) or self._flow.producer[tensor] in reached:
                verdicts[tensor] = "mismatch", comparison.symptom() or clause or comparison.off
            elif unexplained is None:
                verdicts[tensor] = "inconclusive", f"{comparison.off}, and was not examined beside the wrong output"
            else:
                verdicts[tensor] = self._when_explained(tensor, comparison)
        return Decision(verdicts, blamed)

    def _unlikeness(self, faults: Sequence[NodeFault], outputs: Sequence[Tensors]) -> float:
        """How far the delegate's values are from the reference's with those faults, over how far from the plain ones.

        A node can be wrong alone and right in the model, where it is fused with another. This is then well over 1.
        """
        trace, head = self._trace, self._head.samples if self._head else [{}] * len(outputs)
        got = [{**before, **after} for before, after in zip(head, outputs, strict=True)]
        watched = [
            tensor for tensor in got[0] if trace.can_feed([tensor]) and self._flow.tensors[tensor].dtype != "string"
        ]
        if (predicted := self._alone.with_faults(faults, watched)) is None:
            return _BORNE_OUT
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
                ratios[bool(self._rules.of_a_tensor(tensor).traits.behind)].append(ratio)
        return max(ratios[False] or ratios[True], default=np.inf)

    def _unexplained(self) -> dict[int, str]:
        """The outputs that rounding does not explain, each with a clause."""
        examination, head = self._examination, self._head
        watched = {*self._doubtful, *(head.samples[0] if head else ())}
        noises = self._alone.noise(self._rules, self._faults, self._flow.whole(watched))
        if found := dict(self._of_outputs(noises)):
            return found
        if head and (found := dict(self._of_a_part(head, noises))):
            if examination.took_others(head.job.placement):
                raise CannotCutError("the delegate takes other nodes of it once it is cut")
            return found
        if self._tail is None:
            return {}
        return dict(self._of_a_part(self._tail[1], self._alone.noise(self._rules, self._faults, self._tail[0])))

    @cached_property
    def _tail(self) -> tuple[Cut, CutResult] | None:
        """The nodes from the discontinuous ops on, and what they give on the reference's values."""
        cut = self._examination.part(self._rules, is_behind_jumps=True) if self._has_jumps else None
        return (cut, self._examination.run_part(cut)) if cut else None

    def _when_explained(self, tensor: int, comparison: Comparison) -> Verdict:
        """One wrong channel is too few values for a mismatch behind a discontinuous op, and too many for a match."""
        if self._tail and self._trace.can_feed([tensor]) and tensor in self._tail[1].samples[0]:
            sides = self._trace.real(tensor), self._trace.real(tensor, self._tail[1].samples)
            if has_a_jumping_channel(Comparison(self._rules.of_a_tensor(tensor), *sides)):
                return (
                    "inconclusive",
                    f"differs in most values of one channel, even where {comparison.rules.traits.behind} is "
                    "given the right operands",
                )
        return when_explained(comparison)

    def _of_outputs(self, noises: Mapping[int, Noise]) -> Iterator[tuple[int, str]]:
        for tensor, comparison in self._doubtful.items():
            examined = comparison if comparison.rules.allows_jumps else comparison.of_samples(self._examination.places)
            if clause := beyond_noise(examined, noises[tensor], scales_of(comparison.reference)):
                yield tensor, clause

    def _of_a_part(self, part: CutResult, noises: Mapping[int, Noise]) -> Iterator[tuple[int, str]]:
        """The outputs that come from a result of that part which rounding does not explain."""
        trace, outputs = self._trace, self._doubtful
        for tensor in (tensor for tensor in part.samples[0] if trace.can_feed([tensor])):
            comparison = Comparison(
                self._rules.of_a_tensor(tensor), trace.real(tensor), trace.real(tensor, part.samples)
            )
            if clause := beyond_noise(comparison, noises[tensor], scales_of(comparison.reference)):
                reached = self._flow.after([node := self._flow.producer[tensor]])
                clause = clause if tensor in outputs else f"comes from the result of node {node}, which {clause}"
                yield from ((output, clause) for output in outputs if self._flow.producer[output] in reached)
