"""Hold the answers of a model's cell against those of the same configuration of another version."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from harness.analysis.agreement import conclude
from harness.inputs.dtypes import Array
from harness.measure.passes.judging_outputs import output_rules
from harness.measure.passes.references import Answers
from harness.model.graph import Port
from harness.outputs.comparison import combine, compare_output
from harness.outputs.rules import Rules
from harness.outputs.values import real_values
from harness.plan.cells import ModelCell
from harness.results.records import Agreement, AgreementResult, CheckResult, Deviation, OutputDifference

_RESULTS: dict[CheckResult, AgreementResult] = {"match": "agree", "mismatch": "differ", "inconclusive": "inconclusive"}


def _values(cell: ModelCell, position: int, answers: Answers) -> list[Array] | None:
    port = cell.workload.signature.outputs[position]
    values = [real_values(port, own) for answer in answers if (own := answer[position]) is not None]
    return values if len(values) == len(answers) else None


def _inputs(cell: ModelCell) -> Sequence[Port]:
    return cell.workload.signature.inputs


def _largest_error(old: Sequence[Array], new: Sequence[Array]) -> float:
    """Infinite where a sample's outputs cannot be subtracted."""
    largest = 0.0
    for ours, theirs in zip(old, new, strict=True):
        if ours.shape != theirs.shape or ours.dtype == object:
            error = 0 if np.array_equal(ours, theirs) else np.inf
        else:
            with np.errstate(all="ignore"):
                error = np.nan_to_num(np.abs(theirs - ours)[np.isfinite(ours)], nan=np.inf, posinf=np.inf).max(
                    initial=0
                )
        largest = max(largest, float(error))
    return largest


@dataclass
class VersionPair:
    old: ModelCell
    new: ModelCell
    old_positions: Sequence[int]  # for each of the new model's outputs
    remark: str | None
    own_samples: int | None  # how many of the first samples are the user's; None where all are made up
    _samples: int = 0
    _largest_error: float = 0
    _differences: list[OutputDifference] = field(default_factory=list)
    _top1: list[tuple[int, int]] = field(default_factory=list)

    def _rules(self, position: int, samples: int) -> Rules:
        """Each side's rounding is allowed for."""
        old = output_rules(self.old, self.old_positions[position], None, samples, golden=False)
        new = output_rules(self.new, position, None, samples, golden=False)
        return replace(new, traits=old.traits | new.traits, step=max(old.step, new.step), exact=old.exact and new.exact)

    def add(self, old_answers: Answers, new_answers: Answers) -> None:
        differences, largest = [], 0.0
        for position, old_position in enumerate(self.old_positions):
            old, new = _values(self.old, old_position, old_answers), _values(self.new, position, new_answers)
            if old and new:
                largest = max(largest, _largest_error(old, new))
                # The first batch is an even draw. A later one need only be judged if it holds a larger error.
                if not self._samples or largest > self._largest_error:
                    differences.append(compare_output(self._rules(position, len(old)), old, new))
        wrong = [own for own in differences if own.result == "mismatch"]
        self._differences += wrong if self._samples else differences
        self._largest_error = max(self._largest_error, largest)
        self._samples += len(new_answers)
        ours, theirs = self.old.workload.class_output, self.new.workload.class_output
        if ours and theirs:
            self._top1 += [
                (ours.top1(old[ours.port.position]), theirs.top1(new[theirs.port.position]))
                for old, new in zip(old_answers, new_answers, strict=True)
            ]

    @property
    def _error(self) -> float | None:
        return self._largest_error if self._differences and np.isfinite(self._largest_error) else None

    def agreement(self) -> Agreement:
        by_values = _RESULTS[combine(self._differences, "").result]
        rounds = any(self._rules(at, 1).traits.quantised for at in range(len(self.old_positions)))
        old, new = ({port.tensor.quantisation for port in _inputs(own)} for own in (self.old, self.new))
        # Made-up values lie outside what a sound model was calibrated on, and can lie inside what a bad one was.
        if self.own_samples is None and (old != new or (rounds and self._error)):
            by_values = "inconclusive"
        samples = min(self.own_samples or self._samples, self._samples)
        known = Agreement(by_values, None, self._error, samples, self.own_samples is not None, self.remark)
        output = self.new.workload.class_output
        is_sure = bool(output and (output.is_sure or self.new.workload.labels))
        return conclude(known, self._top1[:samples], is_sure)

    def deviation(self) -> Deviation:
        def figures(name: str) -> list[float]:
            # An output with NaN or another shape has no error, and the others' must not speak for it.
            values = [getattr(own, name) for own in self._differences] if self._error is not None else []
            return [value for value in values if value is not None]

        top1 = self.agreement().top1
        return Deviation(
            self._samples,
            self._error,
            max(figures("max_rel_error"), default=None),
            min(figures("cosine_similarity"), default=None),
            min(figures("top1_agreement"), default=None) if top1 is None else top1,
        )
