"""Run cuts of a model on the reference's activations, and say of each whether it shows the fault that is sought."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.locate.delegate.whole_model import RUNS, describe_failure, symptom_of, took_nothing, tries_to_rule_out
from harness.measure.passes.check.kernels import CutRequest, Kernels, Tensors
from harness.measure.passes.check.precision import needs_more_than_fp16
from harness.measure.passes.check.trace import Trace
from harness.model.cut import Cut
from harness.outputs.comparison import Comparison
from harness.outputs.node_rounding import NodeValues, judge_node
from harness.outputs.rounding import Noise, beyond_noise, sample_excesses, scales_of
from harness.outputs.rules import Tolerance
from harness.outputs.tensor_rules import TensorRules
from harness.outputs.verdicts import plain_verdict, when_not_examined
from harness.record import Record
from harness.results.records.located import Symptom
from harness.runner.connection import RunnerFailure
from harness.runner.logs import delegate_reason, was_refused

# The last of float32's 24.
_A_FEW_BITS = Tolerance(2**-18, relative=True)


class Trial(Record):
    nodes: tuple[int, ...]  # without their helpers
    cut: Cut
    fails: bool | None  # None where it went wrong in another way, which says nothing of the fault that is sought
    wrong: tuple[int, ...] = ()  # the tensors
    # Those that are within one node's tolerance, but off by more than the delegate's rounding was seen to explain.
    faintly_wrong: tuple[int, ...] = ()
    got: Sequence[Tensors] = ()
    message: str = ""  # of a crash, a hang or a refusal
    is_all_delegated: bool = False

    @property
    def shows_fp32(self) -> bool:
        """A driver without fp16 computes in fp32 and does not say so. Its values then do not fit in 16 bits."""
        tensors = (values for sample in self.got for values in sample.values())
        return self.is_all_delegated and needs_more_than_fp16(tensors)


@dataclass
class Trials:
    kernels: Kernels
    trace: Trace
    rules: TensorRules
    symptom: Symptom
    folder: Path
    noises: Mapping[int, Noise] = field(default_factory=dict)  # by tensor, where that is known
    tries: int = 1  # the processes that a cut must get through before it is said to pass
    _known: dict[tuple[int, ...], Trial] = field(default_factory=dict, init=False)
    _harmless: set[int] = field(default_factory=set, init=False)

    def values(self, tensor: int, got: Sequence[Tensors]) -> NodeValues:
        flow, real = self.trace.flow, self.trace.real
        node = flow.producer[tensor]
        operands = {operand: real(operand) for operand in flow.operands(node) if self.trace.can_feed([operand])}
        return NodeValues(node, tensor, operands, real(tensor), real(tensor, got))

    def differs(self, tensor: int, expected: Sequence[Tensors], got: Sequence[Tensors]) -> bool:
        """By more than the rounding of all the nodes before it."""
        if not all(tensor in sample for sample in expected):
            return False
        if not all(tensor in sample for sample in got):
            return True
        comparison = Comparison(
            self.rules.of_a_tensor(tensor), self.trace.real(tensor, expected), self.trace.real(tensor, got)
        )
        excesses = sample_excesses(comparison)
        if verdict := plain_verdict(comparison, excesses):
            return verdict[0] == "mismatch"
        if tensor in self.noises:
            return bool(beyond_noise(comparison, self.noises[tensor], scales_of(comparison.reference)))
        return when_not_examined(comparison, excesses, "")[0] == "mismatch"

    def _is_wrong(self, tensor: int, nodes: Collection[int], got: Sequence[Tensors]) -> bool:
        rules = self.rules.of_a_node_alone(tensor)
        if len(nodes) == 1 and self.trace.can_feed([tensor]) and all(tensor in sample for sample in got):
            return not rules.traits.random and bool(judge_node(self.trace.flow, rules, self.values(tensor, got)))
        return self.differs(tensor, self.trace.samples, got)

    def _is_faintly_wrong(self, tensor: int, got: Sequence[Tensors]) -> bool:
        rules = self.rules.of_a_tensor(tensor)
        if tensor not in self.noises or rules.precision != "float32" or not all(tensor in sample for sample in got):
            return False
        comparison = Comparison(
            replace(rules, tolerance=_A_FEW_BITS), self.trace.real(tensor), self.trace.real(tensor, got)
        )
        return not rules.traits.behind and bool(
            beyond_noise(comparison, self.noises[tensor], scales_of(comparison.reference))
        )

    def judged(self, nodes: Sequence[int], cut: Cut, got: Sequence[Tensors]) -> Trial:
        wrong = tuple(tensor for tensor in cut.returned if self._is_wrong(tensor, nodes, got))
        faint = tuple(tensor for tensor in cut.returned if tensor not in wrong and self._is_faintly_wrong(tensor, got))
        return Trial(tuple(nodes), cut, bool(wrong), wrong, faint, got)

    def _run_once(self, nodes: Sequence[int]) -> Trial:
        cut = self.trace.flow.joined(nodes)
        unknown = Trial(tuple(nodes), cut, None)
        if not cut.returned or not self.trace.can_feed(cut.fed):
            return unknown
        doing = (
            f"trying node {nodes[0]} alone"
            if len(nodes) == 1
            else f"trying {len(nodes)} nodes from {nodes[0]} to {nodes[-1]}"
        )
        more_runs = RUNS if self.symptom == "crash" and not self.trace.flow.keeps_state else 0
        try:
            result = self.kernels.run_cut(
                CutRequest(cut, self.trace.samples, self.trace.shapes, doing, more_runs=more_runs), self.folder
            )
        except RunnerFailure as failure:
            return replace(
                unknown, fails=symptom_of(failure) == self.symptom or None, message=describe_failure(failure)
            )
        if took_nothing(result.job, self.kernels) and was_refused(result.job.log):
            return replace(
                unknown, fails=self.symptom == "refusal" or None, message=delegate_reason(result.job.log) or ""
            )
        if self.symptom != "wrong_values":
            return replace(unknown, fails=False)
        placement = result.job.placement
        return replace(
            self.judged(nodes, cut, result.samples),
            is_all_delegated=bool(placement and placement.delegated == placement.nodes),
        )

    def run(self, nodes: Sequence[int]) -> Trial:
        """In processes of its own, whether or not it was tried before."""
        for _ in range(self.tries):
            if (trial := self._run_once(nodes)).fails is not False:
                break
        return trial

    def of(self, nodes: Collection[int]) -> Trial:
        if (key := tuple(sorted(nodes))) not in self._known:
            trial = self.run(key)
            # Only what a later step may need of them is kept, because a prefix's results can be large.
            self._known[key] = trial if trial.fails or len(key) == 1 else replace(trial, got=())
        trial = self._known[key]
        wrong = tuple(tensor for tensor in trial.wrong if tensor not in self._harmless)
        return replace(trial, wrong=wrong, fails=bool(wrong)) if trial.wrong else trial

    def overlook(self, tensors: Collection[int]) -> None:
        """From now on, since it does the whole model no harm that they are wrong."""
        self._harmless.update(tensors)

    def after(self, prefix: Trial, kernels: Kernels) -> "Trials":
        """For nodes that are fed the wrong values which that prefix gave."""
        samples = [
            {
                **right,
                **{
                    tensor: got[tensor]
                    for tensor in prefix.wrong
                    if tensor in got and got[tensor].shape == right[tensor].shape
                },
            }
            for right, got in zip(self.trace.samples, prefix.got, strict=True)
        ]
        return replace(self, kernels=kernels, trace=replace(self.trace, samples=samples))

    def thorough(self) -> "Trials":
        """For a cut whose passing would be reported, even if the fault has so far come every time."""
        tries = tries_to_rule_out(self.symptom)
        return self if tries == self.tries else replace(self, tries=tries)

    def ends_as_before(self, nodes: Collection[int]) -> bool:
        """It runs them again. If they end otherwise, no single pass counts from then on, nor does any so far."""
        before = self.of(nodes)
        again = self.run(before.nodes)
        if bool(again.fails) == bool(before.fails):
            return True
        self._known = {key: trial for key, trial in self._known.items() if trial.fails}
        self._known[before.nodes] = again if again.fails else before
        self.tries = tries_to_rule_out(self.symptom)
        return False

    def on_sample(self, place: int) -> "Trials":
        return replace(self, trace=replace(self.trace, samples=[self.trace.samples[place]]))
