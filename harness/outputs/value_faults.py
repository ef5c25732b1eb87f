"""Judge the values of a new version's output, a batch of samples at a time.

The fixed tolerances allow for the rounding of the model's precision. But a new version is to blame for choosing that
precision, so this adds rules of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from harness.inputs.dtypes import Array
from harness.outputs.comparison import Comparison
from harness.outputs.fixed_tolerances import as_table, by_fixed_tolerances, channel_axes, channel_rms
from harness.outputs.rounding import other_axes
from harness.outputs.rules import Rules
from harness.outputs.scorers.interface import OutputFinding
from harness.outputs.traits import Traits
from harness.results.records.answers import OutputFacts
from harness.results.records.outcomes import OutputDifference

FLOAT_ROUNDING = 1e-3


def rules_of_both(old: OutputFacts, new: OutputFacts) -> Rules:
    """Each side's rounding is allowed for, and that of the weights where only one side has rounded them."""
    rounded = {facts.weights_dtype for facts in (old, new)} - {None} if old.weights_dtype != new.weights_dtype else ()
    traits = Traits(
        quantised=old.quantised or new.quantised or any("float" not in str(dtype) for dtype in rounded),
        half_precision=old.half_precision or new.half_precision or bool(rounded),
        behind=old.behind or new.behind,
        random=old.random or new.random,
    )
    has_classes = old.has_classes or new.has_classes
    return Rules(
        new.name,
        traits,
        max(old.step, new.step),
        exact=old.exact and new.exact,
        between_versions=True,
        has_classes=has_classes,
    )


def lost_channel(rules: Rules, old: Array, new: Array) -> OutputFinding | None:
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


def largest_moved(rules: Rules, old: Array, new: Array) -> Array:
    """For two tables of plain vectors, which may be logits: whether each sample would be given another class."""
    if np.allclose(np.linalg.norm(old, axis=1), 1, rtol=0.01):
        # A vector whose length is always 1 is an embedding.
        return np.zeros(len(old), bool)
    lead = old.max(axis=1) - old[np.arange(len(old)), new.argmax(axis=1)]
    # A lead that the output's own rounding could undo is a tie.
    return np.asarray(lead > np.maximum(rules.least_tolerance, FLOAT_ROUNDING * np.abs(old).max(axis=1)))


def largest_error(old: Sequence[Array], new: Sequence[Array]) -> float:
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


def are_plain_numbers(samples: Sequence[Array]) -> bool:
    alike = len({sample.shape for sample in samples}) == 1 and samples[0].size > 0
    return alike and all(sample.dtype.kind == "f" and np.isfinite(sample).all() for sample in samples)


def _drowned(rules: Rules, old: Sequence[Array], new: Sequence[Array]) -> list[OutputFinding]:
    """The faults that a coarse precision's tolerance would hide."""
    if rules.exact or rules.traits.behind or rules.precision == "float32" or not are_plain_numbers([*old, *new]):
        return []
    tables = as_table(old), as_table(new)
    return list(filter(None, (lost_channel(rules, *tables), _common_factor(rules, *tables))))


def _judged(rules: Rules, old: Sequence[Array], new: Sequence[Array]) -> tuple[OutputDifference, str]:
    """With the reason."""
    comparison = Comparison(rules, old, new)
    return comparison.conclusion(by_fixed_tolerances(comparison))[:2]


def _is_like_quantising(rules: Rules, old: Sequence[Array], new: Sequence[Array]) -> bool:
    """A float model's weights may have been rounded with no trace in its file."""
    lenient = replace(rules, traits=replace(rules.traits, quantised=True))
    return _judged(lenient, old, new)[0].result == "match" and not _drowned(lenient, old, new)


@dataclass
class ValueFaults:
    rules: Rules
    differences: list[OutputDifference] = field(default_factory=list)  # one for each batch
    findings: list[OutputFinding] = field(default_factory=list)  # against it
    # Errors that only their size tells from rounding. Where there is a figure for that size, it speaks for them.
    matters_of_degree: list[OutputFinding] = field(default_factory=list)
    matching_samples: int = 0
    _close_samples: int = 0  # within tolerance, in a batch that varied too little for that to be a match

    def add(self, old: Sequence[Array], new: Sequence[Array], error: float) -> None:
        rules = replace(self.rules, own_samples=len(old))
        difference, reason = _judged(rules, old, new)
        self.differences.append(difference)
        if difference.result == "match":
            self.matching_samples += len(old)
        elif difference.result == "mismatch":
            is_slight = rules.precision != "quantised" and _is_like_quantising(rules, old, new)
            (self.matters_of_degree if is_slight else self.findings).append(("differ", reason))
        elif rules.traits.random or error > (difference.tolerance or 0):
            is_measurable = difference.max_abs_error is not None
            (self.matters_of_degree if is_measurable else self.findings).append(("inconclusive", reason))
        elif error:
            self._close_samples += len(old)
        if error:
            self.findings += _drowned(rules, old, new)

    def finding(self, has_a_figure: bool = False) -> OutputFinding:
        if findings := self.findings + ([] if has_a_figure else self.matters_of_degree):
            return min(findings, key=lambda finding: finding[0] != "differ")
        if has_a_figure or self.matching_samples > self._close_samples:
            return "agree", None
        return "inconclusive", "varies too little to show that the two agree"
