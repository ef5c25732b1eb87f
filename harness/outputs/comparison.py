"""Judge one output against its reference over several samples. Pure functions; docs/output-check.md has the rules."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.errors import HarnessError
from harness.inputs.dtypes import Array
from harness.outputs.traits import Traits
from harness.results.records import CheckResult, OutputCheck, OutputDifference
from harness.units import format_shape

# Default tolerances, as shares of the reference's largest magnitude.
_FLOAT32_SHARE = 1e-3
_HALF_SHARE = 5e-2
_QUANTISED_SHARE = 0.1
_QUANTISED_STEPS = 4
_LEAST_TOLERANCE = 1e-7
# A match errs by no more than this share of the reference's variation between samples.
_WELL_BELOW = 0.25
# Rounding can pass any tight bound on the largest error, but its RMS stays under these shares of the signal's.
_QUANTISED_ROUNDING = 0.5
_HALF_ROUNDING = 0.1
_LEAST_ANSWERS_FOR_STALE = 3
_MOST_ANSWERS_CROSSED = 16
_REAL_INPUTS = "Give it a folder of real inputs with --input."


@dataclass(frozen=True)
class Tolerance:
    value: float
    relative: bool  # to the reference's largest magnitude


def parse_tolerance(text: str) -> Tolerance:
    match = re.fullmatch(r"((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e-?[0-9]{1,2})?) ?(%?)", text.strip())
    if not match:
        raise HarnessError(f"--tolerance {text}: expected an absolute error such as 0.001, or a share such as 2%.")
    return Tolerance(float(match[1]) / (100 if match[2] else 1), bool(match[2]))


@dataclass(frozen=True)
class Rules:
    name: str
    traits: Traits
    step: float = 0  # of a quantised output
    exact: bool = False  # plain integers, booleans and strings
    tolerance: Tolerance | None = None  # the user's, which is strict
    golden: bool = False  # the reference is the user's word, so it need not vary


def _rms(values: Array) -> float:
    peak = float(np.abs(values).max(initial=0))
    # Scaled first, because the squares of a broken delegate's outputs can overflow.
    return peak * float(np.sqrt(np.mean(np.abs(values / peak) ** 2))) if peak else 0.0


def _variation(samples: Sequence[Array]) -> float:
    """How far apart the answers to two samples typically lie. Stale output would err by about this much."""
    if len({sample.shape for sample in samples}) > 1:
        return _rms(np.concatenate([sample.ravel() for sample in samples]))
    stacked = np.stack(samples)
    return _rms(stacked - stacked.mean(axis=0)) * float(np.sqrt(2 * len(samples) / max(len(samples) - 1, 1)))


def _distinct(samples: Sequence[Array]) -> int:
    return len(
        {(sample.shape, repr(sample.tolist()) if sample.dtype == object else sample.tobytes()) for sample in samples}
    )


def _tolerance(rules: Rules, peak: float) -> float:
    if rules.tolerance:
        return rules.tolerance.value * (peak if rules.tolerance.relative else 1)
    if rules.exact:
        return 0
    share = (
        _QUANTISED_SHARE if rules.traits.quantised else _HALF_SHARE if rules.traits.half_precision else _FLOAT32_SHARE
    )
    return max(share * peak, _QUANTISED_STEPS * rules.step, _LEAST_TOLERANCE)


def _top1(reference: Sequence[Array], candidate: Sequence[Array]) -> float | None:
    if any(sample.ndim == 0 or sample.shape[-1] < 2 or sample.dtype.kind == "c" for sample in reference):
        return None
    agree = [(ours.argmax(-1) == theirs.argmax(-1)).ravel() for ours, theirs in zip(reference, candidate, strict=True)]
    return float(np.concatenate(agree).mean()) if any(rows.size for rows in agree) else None


def _differing(rules: Rules, what: str) -> tuple[CheckResult, str]:
    if rules.traits.behind and not rules.tolerance:
        return (
            "inconclusive",
            f"{what}, but it lies behind {rules.traits.behind}, where rounding alone can do that. {_REAL_INPUTS}",
        )
    return "mismatch", f"{what}."


def _unvaried(rules: Rules, reference: Sequence[Array]) -> tuple[CheckResult, str | None]:
    """The verdict on an output that is exactly right."""
    if rules.golden or _distinct(reference) > 1:
        return "match", None
    return (
        "inconclusive",
        f"is right, but the inputs tried did not change it, so a stale one would pass. {_REAL_INPUTS}",
    )


def compare_output(rules: Rules, reference: Sequence[Array], candidate: Sequence[Array]) -> OutputDifference:
    """Arrays hold real values: float64, complex128 or bytes objects."""
    if rules.traits.random:
        return OutputDifference(rules.name, "inconclusive", message="comes from a random op.")
    for ours, theirs in zip(reference, candidate, strict=True):
        if ours.shape != theirs.shape:
            result, message = _differing(
                rules, f"has shape {format_shape(theirs.shape)}, not {format_shape(ours.shape)}"
            )
            return OutputDifference(rules.name, result, message=message)
    if any(sample.dtype == object for sample in reference):
        equal = all(np.array_equal(ours, theirs) for ours, theirs in zip(reference, candidate, strict=True))
        verdict = _unvaried(rules, reference) if equal else _differing(rules, "has other strings")
        return OutputDifference(rules.name, verdict[0], message=verdict[1])
    with np.errstate(all="ignore"):
        return _compare_numbers(rules, reference, candidate)


def _compare_numbers(rules: Rules, reference: Sequence[Array], candidate: Sequence[Array]) -> OutputDifference:
    # Where the reference itself is not finite there is nothing to compare.
    expected = [np.where(np.isfinite(ours), ours, 0) for ours in reference]
    got = [np.where(np.isfinite(ours), theirs, 0) for ours, theirs in zip(reference, candidate, strict=True)]
    flat_expected, flat_got = (np.concatenate([sample.ravel() for sample in side]) for side in (expected, got))
    peak = float(np.abs(flat_expected).max(initial=0))
    tolerance = _tolerance(rules, peak)
    difference = OutputDifference(
        rules.name,
        "mismatch",
        tolerance=tolerance,
        nan=any(bool(np.isnan(sample).any()) for sample in candidate),
        infinity=any(bool(np.isinf(sample).any()) for sample in candidate),
        all_zeros=bool(flat_got.size) and not any(sample.any() for sample in candidate),
    )
    if not np.isfinite(errors := np.abs(flat_got - flat_expected)).all():
        return replace(
            difference,
            message=f"has {'NaN' if np.isnan(flat_got).any() else 'infinity'} where the reference is finite.",
        )
    largest, norms = float(errors.max(initial=0)), (_rms(flat_expected), _rms(flat_got))
    difference = replace(
        difference,
        max_abs_error=largest,
        max_rel_error=largest / peak if peak and np.isfinite(largest / peak) else None,
        cosine_similarity=float(np.mean(np.conj(flat_expected / norms[0]) * (flat_got / norms[1])).real)
        if all(norms)
        else None,
        top1_agreement=_top1(expected, got),
    )
    result, message = _judge(rules, expected, got, largest, tolerance, _rms(errors), norms[0])
    return replace(difference, result=result, message=message)


def _answers_another_input(expected: Sequence[Array], got: Sequence[Array]) -> bool:
    """Most answers lie far closer to another sample's reference than to their own."""
    if not _LEAST_ANSWERS_FOR_STALE <= len(got) <= _MOST_ANSWERS_CROSSED or len({ours.shape for ours in expected}) > 1:
        return False
    distances = np.array([[_rms(theirs - ours) for ours in expected] for theirs in got])
    return bool(np.mean(distances.min(axis=1) < _WELL_BELOW * distances.diagonal()) > 0.5)


def _judge(
    rules: Rules,
    expected: Sequence[Array],
    got: Sequence[Array],
    largest: float,
    tolerance: float,
    error_rms: float,
    signal_rms: float,
) -> tuple[CheckResult, str | None]:
    if not largest:
        return _unvaried(rules, expected)
    variation = _variation(expected)
    discerning = error_rms <= _WELL_BELOW * (signal_rms if rules.golden else variation)
    if largest <= tolerance:
        if discerning or (rules.golden and rules.tolerance):
            return "match", None
        return (
            "inconclusive",
            f"is within tolerance, but varies too little between inputs to rule out a stale answer. {_REAL_INPUTS}",
        )
    off = f"is off by {largest:.3g}, where {tolerance:.3g} is allowed"
    if not any(sample.any() for sample in got) and not rules.exact:
        return "mismatch", "is all zeros."
    if (
        _distinct(got) == 1
        and _distinct(expected) >= _LEAST_ANSWERS_FOR_STALE
        and not rules.exact
        and variation > tolerance
    ):
        return "mismatch", "is the same for every input, and the reference is not."
    if not rules.exact and _answers_another_input(expected, got):
        return "mismatch", "is the answer to another of the inputs: it lags or is stale."
    if (rules.traits.quantised or rules.traits.half_precision) and not rules.exact and not rules.tolerance:
        rounding = (_QUANTISED_ROUNDING if rules.traits.quantised else _HALF_ROUNDING) * signal_rms
        # A constant offset in the output would hide any error, so where the answers differ clearly, that is the scale.
        if error_rms < (min(rounding, _QUANTISED_ROUNDING * variation) if variation > tolerance / 2 else rounding):
            return "inconclusive", f"{off}, which rounding at this precision might explain. {_REAL_INPUTS}"
    return _differing(rules, off)


def combine(differences: Sequence[OutputDifference], against: str) -> OutputCheck:
    """An output that is exactly right and never varies, such as a count, does not hold back the others' match."""
    errors = [entry.max_abs_error for entry in differences if entry.max_abs_error is not None]
    check = OutputCheck("match", max(errors, default=None), against, outputs=tuple(differences))
    if not differences:
        return replace(check, result="inconclusive", message="the model has no output that can be compared.")
    matched = any(entry.result == "match" for entry in differences)
    doubts = [e for e in differences if e.result != "match" and not (matched and e.max_abs_error == 0)]
    worst = next((entry for entry in doubts if entry.result == "mismatch"), doubts[0] if doubts else None)
    return replace(check, result=worst.result, message=f"output '{worst.name}' {worst.message}") if worst else check
