"""Set one output against its reference over several samples: its figures, and the faults that need no more evidence.

It takes one sample at a time, so that a large output is never held whole as 64-bit numbers.
"""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from harness.flag_spelling import spelt
from harness.inputs.dtypes import Array, bytes_to_hash
from harness.outputs.degenerate import count_non_finite, is_empty
from harness.outputs.rules import Rules
from harness.results.records.outcomes import CheckResult, OutputCheck, OutputDifference
from harness.units import count, format_shape

_LEAST_ANSWERS_FOR_STALE = 3
_MOST_ANSWERS_CROSSED = 16
_FAR_CLOSER = 0.25
_LEAST_ANSWERS_FOR_A_LAG = 6
_LEAST_VALUES_FOR_A_LAG = 8
_LAG_CLOSER = 0.7

# The result and its reason: a clause that follows the output's name, empty for a match.
Verdict = tuple[CheckResult, str]
MATCH: Verdict = "match", ""
TOO_STEADY: Verdict = (
    "inconclusive",
    "is within tolerance, but varies too little between inputs to rule out a stale answer",
)


def peak(values: Array) -> float:
    return float(np.abs(values).max(initial=0))


def _norm(values: Array) -> float:
    # Scaled first, because the squares of a broken delegate's outputs can overflow.
    return largest * float(np.linalg.norm(values.ravel() / largest)) if (largest := peak(values)) else 0.0


def rms(values: Array) -> float:
    return _norm(values) / math.sqrt(max(values.size, 1))


def finite_parts(expected: Array, got: Array) -> tuple[Array, Array]:
    """Where the reference itself is not finite there is nothing to compare."""
    if (known := np.isfinite(expected)).all():
        return expected, got
    return np.where(known, expected, 0), np.where(known, got, 0)


def _distinct(samples: Sequence[Array]) -> int:
    return len({(sample.shape, hashlib.sha256(bytes_to_hash(sample)).digest()) for sample in samples})


class Comparison:
    """Arrays hold real values: float64, complex128 or bytes objects."""

    def __init__(self, rules: Rules, reference: Sequence[Array], candidate: Sequence[Array]) -> None:
        self.rules, self.reference, self.candidate = rules, reference, candidate
        self.figures = OutputDifference(rules.name, "mismatch")
        self.largest = self.tolerance = self.error_rms = self.signal_rms = 0.0
        with np.errstate(all="ignore"):
            # None for numbers that differ, on which a rule must still decide.
            self.evident = self._measure()

    def pairs(self) -> Iterator[tuple[Array, Array]]:
        return map(finite_parts, self.reference, self.candidate)

    def of_samples(self, places: Sequence[int]) -> "Comparison":
        return Comparison(self.rules, *([side[place] for place in places] for side in (self.reference, self.candidate)))

    def differing(self, what: str) -> Verdict:
        if self.rules.allows_jumps:
            return (
                "inconclusive",
                f"{what}, but it lies behind {self.rules.traits.behind}, where rounding alone can do that",
            )
        return "mismatch", what

    @property
    def off(self) -> str:
        return f"is off by {self.largest:.3g}, where {self.tolerance:.3g} is allowed"

    def _measure(self) -> Verdict | None:
        if self.rules.traits.random:
            return "inconclusive", "comes from a random op"
        for want, have in zip(self.reference, self.candidate, strict=True):
            if want.shape != have.shape:
                return self.differing(f"has shape {format_shape(have.shape)}, not {format_shape(want.shape)}")
        if any(sample.dtype == object for sample in self.reference[:1]):
            equal = all(map(np.array_equal, self.reference, self.candidate))
            return self._unvaried() if equal else self.differing("has other strings")
        return self._measure_numbers()

    def _measure_numbers(self) -> Verdict | None:
        rows = [
            (want.size, peak(want), peak(have - want), _norm(want), _norm(have), _norm(have - want))
            for want, have in self.pairs()
        ]
        sizes, peaks, errors, *norms = np.array(rows).reshape(-1, 6).T
        largest_value, values = peak(peaks), max(sizes.sum(), 1)
        self.tolerance = self.rules.allowed_error(largest_value)
        nan, infinity = (any(test(sample).any() for sample in self.candidate) for test in (np.isnan, np.isinf))
        all_zeros = bool(sizes.any()) and not any(sample.any() for sample in self.candidate)
        self.figures = replace(self.figures, tolerance=self.tolerance, nan=nan, infinity=infinity, all_zeros=all_zeros)
        if not np.isfinite(errors).all():
            what = "NaN" if any(np.isnan(have).any() for _, have in self.pairs()) else "infinity"
            return "mismatch", f"has {what} where the reference is finite"
        self.largest = peak(errors)
        signal, given, error = map(_norm, norms)
        self.signal_rms, self.error_rms = signal / math.sqrt(values), error / math.sqrt(values)
        cosine = None
        if signal and given:
            cosine = float(sum(np.vdot(want / signal, have / given).real for want, have in self.pairs()))
        relative = self.largest / largest_value if largest_value else math.inf
        self.figures = replace(
            self.figures,
            max_abs_error=self.largest,
            max_rel_error=relative if math.isfinite(relative) else None,
            cosine_similarity=cosine if cosine is None or math.isfinite(cosine) else None,
            top1_agreement=self._top1(),
        )
        return None if self.largest else self._unvaried()

    def _top1(self) -> float | None:
        """Over the user's samples alone, where there are any. An output that is labels already is its own top-1."""
        rules = self.rules
        pairs = (pair for place, pair in enumerate(self.pairs()) if not rules.real_inputs or place < rules.own_samples)
        if rules.exact and rules.traits.behind in ("ARG_MAX", "ARG_MIN") and not rules.has_other_task:
            agree = [(want == have).ravel() for want, have in pairs]
        elif rules.has_classes and all(
            want.ndim and want.shape[-1] > 1 and want.dtype.kind != "c" for want in self.reference
        ):
            agree = [(want.argmax(-1) == have.argmax(-1)).ravel() for want, have in pairs]
        else:
            return None
        return float(np.concatenate(agree).mean()) if any(rows.size for rows in agree) else None

    def _unvaried(self) -> Verdict:
        """The verdict on an output that is exactly right."""
        if self.rules.golden or _distinct(self.reference) > 1:
            return MATCH
        return "inconclusive", "is right, but the inputs tried did not change it, so a stale one would pass"

    @cached_property
    def variation(self) -> float:
        """How far apart the answers to two samples typically lie. Stale output would err by about this much."""
        if len({sample.shape for sample in self.reference}) > 1:
            return self.signal_rms
        samples = len(self.reference)
        with np.errstate(all="ignore"):
            mean = sum(want / samples for want, _ in self.pairs())
            spread = rms(np.array([rms(want - mean) for want, _ in self.pairs()]))
        return spread * math.sqrt(2 * samples / max(samples - 1, 1))

    def symptom(self) -> str | None:
        """How an output that is outside its tolerance is wrong, where that is plain to see."""
        if self.figures.all_zeros:
            return "is all zeros"
        is_constant = _distinct(self.candidate) == 1 and _distinct(self.reference) >= _LEAST_ANSWERS_FOR_STALE
        if is_constant and self.variation > self.tolerance:
            return "is the same for every input, and the reference is not"
        with np.errstate(all="ignore"):
            if _answers_another_input(self.reference[:_MOST_ANSWERS_CROSSED], self.candidate[:_MOST_ANSWERS_CROSSED]):
                return "is the answer to another of the inputs: it lags or is stale"
        return None

    def difference(self, verdict: Verdict) -> OutputDifference:
        figures, reason, advice = self.conclusion(verdict)
        return replace(figures, message=f"{reason}. {advice}".strip()) if reason else figures

    def conclusion(self, verdict: Verdict) -> tuple[OutputDifference, str, str]:
        """The figures with their result, its reason, and any advice."""
        result, reason = verdict
        figures, timed = replace(self.figures, result=result), self.reference[: self.rules.own_samples]
        if self.rules.traits.random:
            return figures, reason, ""
        if result != "mismatch" and (is_empty(timed) or count_non_finite(timed)):
            # Without an error, so that it cannot pass for an output that is exactly right.
            figures = OutputDifference(self.rules.name, "inconclusive", nan=figures.nan, infinity=figures.infinity)
            what = "is empty" if is_empty(timed) else "has NaN or infinity in the reference"
            return figures, f"{what}, which proves nothing", ""
        return figures, reason, _advice(self.rules, figures)


def _advice(rules: Rules, figures: OutputDifference) -> str:
    """Whoever gave real inputs has done what can be done, and gets the figure that matters most in its place."""
    if figures.result != "inconclusive" or rules.of_a_decoder:
        return ""
    if not rules.real_inputs:
        return f"Give it a folder of real inputs with {spelt('--input')}."
    if (agreement := figures.top1_agreement) is None:
        return ""
    shown = min(agreement, 0.999) if agreement < 1 else 1
    return f"Top-1 agreement on your {count(rules.own_samples, 'sample')}: {shown:.1%}."


def _answers_another_input(expected: Sequence[Array], got: Sequence[Array]) -> bool:
    """Most answers lie far closer to another sample's reference than to their own."""
    if len(got) < _LEAST_ANSWERS_FOR_STALE or len({want.shape for want in expected}) > 1:
        return False
    distances = np.array([[rms(np.subtract(*finite_parts(want, have))) for want in expected] for have in got])
    return bool(np.mean(distances.min(axis=1) < _FAR_CLOSER * distances.diagonal()) > 0.5) or _lags(expected, got)


def _lags(expected: Sequence[Array], got: Sequence[Array]) -> bool:
    """Every answer lies closer to the previous sample's reference than to its own. That shows through much noise."""
    if len(got) < _LEAST_ANSWERS_FOR_A_LAG or got[0].size < _LEAST_VALUES_FOR_A_LAG:
        return False
    to_current, to_previous = (
        np.array([np.abs(np.subtract(*finite_parts(expected[at - lag], got[at]))).mean() for at in range(1, len(got))])
        for lag in (0, 1)
    )
    return bool((to_previous < to_current).all() and to_previous.sum() < _LAG_CLOSER * to_current.sum())


def combine(differences: Sequence[OutputDifference], against: str) -> OutputCheck:
    """An output that is exactly right and never varies, such as a count, does not hold back the others' match."""
    errors = [output.max_abs_error for output in differences if output.max_abs_error is not None]
    check = OutputCheck("match", max(errors, default=None), against, outputs=tuple(differences))
    if not differences:
        return replace(check, result="inconclusive", message="the model has no output that can be compared.")
    matched = any(output.result == "match" for output in differences)
    doubts = [output for output in differences if output.result != "match"]
    if matched:
        doubts = [output for output in doubts if output.max_abs_error != 0]
    if not doubts:
        return check
    worst = next((output for output in doubts if output.result == "mismatch"), doubts[0])
    return replace(check, result=worst.result, message=f"output '{worst.name}' {worst.message}")
