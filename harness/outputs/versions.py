"""Judge one output of a new version against the old version's, a batch of samples at a time.

Values are judged by the rules of the output check. Those allow a delegate the model's own rounding, but a new
version is to blame for its rounding too, so this adds rules of its own. docs/versions.md has them all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from harness.inputs.dtypes import Array
from harness.outputs.channels import as_table, channel_axes, channel_rms, other_axes
from harness.outputs.comparison import judge_output
from harness.outputs.rules import Rules
from harness.outputs.scorers.by_task import scorer_for
from harness.outputs.scorers.interface import OutputFinding, Scorer, TaskAnswer, TwoVersions
from harness.outputs.traits import Traits
from harness.results.records.answers import OutputAgreement, OutputFacts, TaskShare
from harness.results.records.outcomes import OutputDifference

# How sure a classifier usually is shows in this many of an even draw.
SAMPLES_FOR_CONFIDENCE = 32
_FLOAT_ROUNDING = 1e-3


def _rules(old: OutputFacts, new: OutputFacts) -> Rules:
    """Each side's rounding is allowed for, and that of the weights where only one side has rounded them."""
    rounded = {facts.weights_dtype for facts in (old, new)} - {None} if old.weights_dtype != new.weights_dtype else ()
    traits = Traits(
        quantised=old.quantised or new.quantised or any("float" not in str(dtype) for dtype in rounded),
        half_precision=old.half_precision or new.half_precision or bool(rounded),
        behind=old.behind or new.behind,
        random=old.random or new.random,
    )
    has_classes = old.has_classes or new.has_classes
    return Rules(new.name, traits, max(old.step, new.step), old.exact and new.exact, has_classes=has_classes)


def _lost_channel(rules: Rules, old: Array, new: Array) -> OutputFinding | None:
    """For two tables: a channel of small values that drowns in the rounding of large ones.

    Scores run from 0 to 1 however large the boxes beside them are, so 1 is the scale on which a channel matters.
    """
    scale = min(float(np.abs(old).max()), 1)
    doubt = None
    for axis in channel_axes(old) or range(1, old.ndim)[-1:]:
        over = other_axes(old, axis)
        old_range, new_range = np.ptp(old, axis=over), np.ptp(new, axis=over)
        is_drowned = (old_range > rules.share * scale) & (channel_rms(new - old, axis) > channel_rms(old, axis) / 2)
        is_erased = is_drowned & (old_range > scale / 2) & ((new_range == 0) | (old_range < 2 * rules.step))
        if is_drowned.any():
            index = int((old_range * (is_erased if is_erased.any() else is_drowned)).argmax())
            before, after = (
                f"{values.min():.3g} to {values.max():.3g}" for values in (old.take(index, axis), new.take(index, axis))
            )
            message = f"ran from {before} at index {index} of axis {axis - 1}, and now runs from {after}"
            if is_erased.any():
                step = f", because its step is {rules.step:.3g}" if old_range[index] < 2 * rules.step else ""
                return "differ", message + step
            doubt = doubt or message
    return ("inconclusive", doubt) if doubt else None


def _common_factor(rules: Rules, old: Array, new: Array) -> OutputFinding | None:
    """For two tables. Rounding errs to both sides, so a factor that explains most of the error is no rounding."""
    if not (energy := float(np.sum(old * old))):
        return None
    factor = float(np.sum(old * new)) / energy
    explained, rest = (float(channel_rms(table, None)[0]) for table in ((factor - 1) * old, new - factor * old))
    if abs(factor - 1) > rules.share / 2 and explained > max(rest, rules.step):
        return "differ", f"is {factor:.3g} times what it was"
    return None


def _largest_moved(rules: Rules, old: Array, new: Array) -> Array:
    """For two tables of plain vectors, which may be logits: whether each sample would be given another class."""
    if np.allclose(np.linalg.norm(old, axis=1), 1, rtol=0.01):
        # A vector whose length is always 1 is an embedding.
        return np.zeros(len(old), bool)
    lead = old.max(axis=1) - old[np.arange(len(old)), new.argmax(axis=1)]
    # A lead that the output's own rounding could undo is a tie.
    return np.asarray(lead > np.maximum(rules.least_tolerance, _FLOAT_ROUNDING * np.abs(old).max(axis=1)))


def _largest_error(old: Sequence[Array], new: Sequence[Array]) -> float:
    """Infinite where a sample's outputs cannot be subtracted."""
    largest = 0.0
    for before, after in zip(old, new, strict=True):
        if before.shape != after.shape or before.dtype == object:
            error = 0 if np.array_equal(before, after) else np.inf
        else:
            errors = np.abs(after - before)[np.isfinite(before)]
            error = np.nan_to_num(errors, nan=np.inf, posinf=np.inf).max(initial=0)
        largest = max(largest, float(error))
    return largest


def _are_plain_numbers(samples: Sequence[Array]) -> bool:
    alike = len({sample.shape for sample in samples}) == 1 and samples[0].size > 0
    return alike and all(sample.dtype.kind == "f" and np.isfinite(sample).all() for sample in samples)


@dataclass
class OutputPair:
    old: OutputFacts
    new: OutputFacts
    is_alone: bool  # the model has no other output
    differences: list[OutputDifference] = field(default_factory=list)  # one for each batch
    largest_error: float = 0
    judged_samples: int = 0
    answers: list[tuple[TaskAnswer, TaskAnswer]] = field(default_factory=list)  # each sample's, old and new
    largest_moved: list[bool] = field(default_factory=list)  # for each sample of a plain vector
    _findings: list[OutputFinding] = field(default_factory=list)  # against it
    _matching_samples: int = 0
    _close_samples: int = 0  # within tolerance, in a batch that varied too little for that to be a match
    _largest_value: float = 0
    _first_values: list[tuple[Array, Array]] = field(default_factory=list)

    @property
    def rules(self) -> Rules:
        return _rules(self.old, self.new)

    @property
    def scorer(self) -> Scorer | None:
        """Both must have the form of its task, and it is enough that one is known to be for it."""
        old, new = self.old, self.new
        has_the_form = old.scored_by and new.scored_by and old.task == new.task
        is_known = any(facts.is_certain or facts.has_classes for facts in (old, new))
        return scorer_for(new.task) if has_the_form and is_known else None

    @property
    def is_idle(self) -> bool:
        """It was all but equal throughout, and hardly varied, as a count may. That shows nothing either way."""
        is_equal = self.largest_error <= _FLOAT_ROUNDING * self._largest_value
        return is_equal and not self._findings and not self._matching_samples

    @property
    def was_compared(self) -> bool:
        return bool(self.judged_samples or self.answers)

    def add_doubt(self, message: str) -> None:
        self._findings.append(("inconclusive", message))

    def add_equal_values(self, samples: int) -> None:
        self.judged_samples += samples
        self._matching_samples += samples

    def add_values(self, old: Sequence[Array] | None, new: Sequence[Array] | None) -> None:
        """None where a sample's tensor held nothing readable."""
        if old is None or new is None:
            if old is not new:
                self._findings.append(("differ", f"holds no data in the {'old' if old is None else 'new'} model"))
            return
        rules = self.rules
        self.judged_samples += len(old)
        with np.errstate(all="ignore"):
            error = _largest_error(old, new)
            judgement = judge_output(replace(rules, own_samples=len(old)), old, new)
            difference = judgement.difference
            self.largest_error = max(self.largest_error, error)
            self.differences.append(difference)
            if difference.result == "match":
                self._matching_samples += len(old)
            elif difference.result == "mismatch":
                self._findings.append(("differ", judgement.reason))
            elif rules.traits.random or error > (difference.tolerance or 0):
                self.add_doubt(judgement.reason)
            elif error:
                self._close_samples += len(old)
            if _are_plain_numbers([*old, *new]):
                self._judge_numbers(as_table(old), as_table(new), error)

    def _judge_numbers(self, old: Array, new: Array, error: float) -> None:
        rules = self.rules
        self._largest_value = max(self._largest_value, float(np.abs(old).max()))
        if error and not rules.exact and not rules.traits.behind and rules.precision != "float32":
            self._findings += filter(None, (_lost_channel(rules, old, new), _common_factor(rules, old, new)))
        if not (self.old.scored_by and self.new.scored_by) or old[0].size != max(self.old.shape, default=1):
            return
        old, new = (table.reshape(len(table), -1) for table in (old, new))
        if self.scorer:
            wanted = SAMPLES_FOR_CONFIDENCE - len(self._first_values)
            self._first_values += zip(old[:wanted].copy(), new[:wanted].copy(), strict=True)
        elif self.is_alone:
            self.largest_moved += _largest_moved(rules, old, new).tolist()

    def by_values(self) -> OutputFinding:
        if self._findings:
            return min(self._findings, key=lambda finding: finding[0] != "differ")
        if self._matching_samples > self._close_samples:
            return "agree", None
        return "inconclusive", "varies too little to show that the two agree"

    def conclusion(self, counted: Sequence[int]) -> OutputAgreement:
        """`counted` has the places of the samples that count as evidence."""
        if (scorer := self.scorer) and len(self.answers) > counted[-1]:
            versions = TwoVersions(self.old, self.new, self.answers, self._first_values, self.by_values())
            share = TaskShare(scorer.task, scorer.agreement([self.answers[place] for place in counted]))
            return OutputAgreement(self.new.name, *scorer.beside_agreement(versions)).with_share(share)
        moved = [self.largest_moved[place] for place in counted if place < len(self.largest_moved)]
        same_largest = 1 - sum(moved) / len(moved) if moved else None
        return OutputAgreement(self.new.name, *self.by_values(), same_largest=same_largest)
