"""Judge one output against its reference over several samples. Pure functions; docs/output-check.md has the rules."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.flag_spelling import spelt
from harness.inputs.dtypes import Array
from harness.outputs.channels import Wobble, as_table, find_wrong_channel, past_own_tolerance, share_that_wobbles
from harness.outputs.degenerate import count_non_finite, is_empty
from harness.outputs.rules import Rules
from harness.results.records.outcomes import CheckResult, OutputCheck, OutputDifference
from harness.units import count, format_shape

# A match errs by no more than this share of the reference's variation between samples.
_WELL_BELOW = 0.25
# Rounding can pass any tight bound on the largest error, but its RMS stays under these shares of the signal's.
_QUANTISED_ROUNDING = 0.5
_HALF_ROUNDING = 0.1
_LEAST_ANSWERS_FOR_STALE = 3
_MOST_ANSWERS_CROSSED = 16
_LEAST_ANSWERS_FOR_A_LAG = 6
_LEAST_VALUES_FOR_A_LAG = 8
_LAG_CLOSER = 0.7
# Behind an op that jumps, rounding is no excuse once this share of the values differs, beyond twice the wobble's share.
_MOST_THAT_MAY_JUMP = {"float32": 0.25, "half": 0.5, "quantised": 0.5}

Verdict = tuple[CheckResult, str | None]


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


def _top1(rules: Rules, reference: Sequence[Array], candidate: Sequence[Array]) -> float | None:
    """Over the user's samples alone, where there are any. An output that is labels already is its own top-1."""
    pairs = list(zip(reference, candidate, strict=True))[: rules.own_samples if rules.real_inputs else None]
    if rules.exact and rules.traits.behind in ("ARG_MAX", "ARG_MIN"):
        agree = [(ours == theirs).ravel() for ours, theirs in pairs]
    elif not rules.has_classes or any(
        ours.ndim == 0 or ours.shape[-1] < 2 or ours.dtype.kind == "c" for ours in reference
    ):
        return None
    else:
        agree = [(ours.argmax(-1) == theirs.argmax(-1)).ravel() for ours, theirs in pairs]
    return float(np.concatenate(agree).mean()) if any(rows.size for rows in agree) else None


def _differing(rules: Rules, what: str) -> Verdict:
    if rules.traits.behind and not rules.tolerance:
        return "inconclusive", f"{what}, but it lies behind {rules.traits.behind}, where rounding alone can do that."
    return "mismatch", f"{what}."


def _unvaried(rules: Rules, reference: Sequence[Array]) -> Verdict:
    """The verdict on an output that is exactly right."""
    if rules.golden or _distinct(reference) > 1:
        return "match", None
    return "inconclusive", "is right, but the inputs tried did not change it, so a stale one would pass."


def _with_advice(rules: Rules, difference: OutputDifference) -> OutputDifference:
    """Whoever gave real inputs has done what can be done, and gets the figure that matters most in its place."""
    if difference.result != "inconclusive":
        return difference
    if not rules.real_inputs:
        return replace(
            difference, message=f"{difference.message} Give it a folder of real inputs with {spelt('--input')}."
        )
    if (agreement := difference.top1_agreement) is None:
        return difference
    share = f"{min(agreement, 0.999 if agreement < 1 else 1):.1%}"
    return replace(
        difference,
        message=f"{difference.message} Top-1 agreement on your {count(rules.own_samples, 'sample')}: {share}.",
    )


def _finite_parts(reference: Sequence[Array], candidate: Sequence[Array]) -> tuple[list[Array], list[Array]]:
    """Where the reference itself is not finite there is nothing to compare."""
    expected = [np.where(np.isfinite(ours), ours, 0) for ours in reference]
    return expected, [np.where(np.isfinite(ours), theirs, 0) for ours, theirs in zip(reference, candidate, strict=True)]


def disagreement(rules: Rules, reference: Sequence[Array], candidate: Sequence[Array]) -> Array:
    """For each sample, the share of its values that are past their tolerance."""
    pairs = list(zip(reference, candidate, strict=True))
    if rules.traits.random:
        return np.zeros(len(pairs))
    if any(ours.shape != theirs.shape or ours.dtype == object for ours, theirs in pairs):
        return np.array([not np.array_equal(ours, theirs) for ours, theirs in pairs], np.float64)
    with np.errstate(all="ignore"):
        past = past_own_tolerance(rules, *map(as_table, _finite_parts(reference, candidate))).ravel()
    parts = np.split(past, np.cumsum([ours.size for ours in reference])[:-1])
    return np.array([part.sum() / max(part.size, 1) for part in parts])


def compare_output(
    rules: Rules, reference: Sequence[Array], candidate: Sequence[Array], wobble: Wobble | None = None
) -> OutputDifference:
    """Arrays hold real values: float64, complex128 or bytes objects."""
    if rules.traits.random:
        return OutputDifference(rules.name, "inconclusive", message="comes from a random op.")
    with np.errstate(all="ignore"):
        difference = _compare(rules, reference, candidate, wobble)
    timed = reference[: rules.own_samples]
    if difference.result != "mismatch" and (is_empty(timed) or count_non_finite(timed)):
        # Without an error, so that it cannot pass for an output that is exactly right.
        what = "is empty" if is_empty(timed) else "has NaN or infinity in the reference"
        message = f"{what}, which proves nothing."
        return OutputDifference(
            rules.name, "inconclusive", nan=difference.nan, infinity=difference.infinity, message=message
        )
    return _with_advice(rules, difference)


def _compare(
    rules: Rules, reference: Sequence[Array], candidate: Sequence[Array], wobble: Wobble | None
) -> OutputDifference:
    pairs = list(zip(reference, candidate, strict=True))
    if reshaped := [(ours.shape, theirs.shape) for ours, theirs in pairs if ours.shape != theirs.shape]:
        verdict = _differing(rules, f"has shape {format_shape(reshaped[0][1])}, not {format_shape(reshaped[0][0])}")
        unsteady = 1 - len(wobble.alike) / len(wobble.plain) if wobble else None
        verdict = _past_all_excuse(rules, len(reshaped) / len(pairs), unsteady, "another shape") or verdict
    elif any(sample.dtype == object for sample in reference):
        equal = all(np.array_equal(ours, theirs) for ours, theirs in pairs)
        verdict = _unvaried(rules, reference) if equal else _differing(rules, "has other strings")
    else:
        return _compare_numbers(rules, reference, candidate, wobble)
    return OutputDifference(rules.name, verdict[0], message=verdict[1])


def _compare_numbers(
    rules: Rules, reference: Sequence[Array], candidate: Sequence[Array], wobble: Wobble | None
) -> OutputDifference:
    expected, got = _finite_parts(reference, candidate)
    expected_table, got_table = as_table(expected), as_table(got)
    peak = float(np.abs(expected_table).max(initial=0))
    tolerance = rules.allowed_error(peak)
    difference = OutputDifference(
        rules.name,
        "mismatch",
        tolerance=tolerance,
        nan=any(bool(np.isnan(sample).any()) for sample in candidate),
        infinity=any(bool(np.isinf(sample).any()) for sample in candidate),
        all_zeros=bool(got_table.size) and not any(sample.any() for sample in candidate),
    )
    if not np.isfinite(errors := np.abs(got_table - expected_table)).all():
        what = "NaN" if np.isnan(got_table).any() else "infinity"
        return replace(difference, message=f"has {what} where the reference is finite.")
    largest, norms = float(errors.max(initial=0)), (_rms(expected_table), _rms(got_table))
    difference = replace(
        difference,
        max_abs_error=largest,
        max_rel_error=largest / peak if peak and np.isfinite(largest / peak) else None,
        cosine_similarity=float(np.mean(np.conj(expected_table / norms[0]) * (got_table / norms[1])).real)
        if all(norms)
        else None,
        top1_agreement=_top1(rules, expected, got),
    )
    verdict = _judge(rules, expected, got, largest, tolerance, _rms(errors), norms[0])
    if verdict[0] != "mismatch":
        verdict = _judge_closely(rules, expected_table, got_table, wobble) or verdict
    return replace(difference, result=verdict[0], message=verdict[1])


def _past_all_excuse(rules: Rules, differing: float, unsteady: float | None, what: str) -> Verdict | None:
    """For an output behind an op that jumps. `unsteady` is the share that a nudge changes in the reference."""
    if unsteady is None and rules.exact and rules.precision == "float32":
        unsteady = 0
    if unsteady is None or not rules.traits.behind or differing <= _MOST_THAT_MAY_JUMP[rules.precision] + 2 * unsteady:
        return None
    return (
        "mismatch",
        f"has {what} {differing:.0%} of the time, which rounding before {rules.traits.behind} does not explain.",
    )


def _judge_closely(rules: Rules, expected: Array, got: Array, wobble: Wobble | None) -> Verdict | None:
    """A mismatch that the output's largest magnitude or an excuse would hide, or None."""
    past = past_own_tolerance(rules, expected, got)
    if not past.any():
        return None
    if wrong := find_wrong_channel(rules, expected, got, wobble):
        return "mismatch", f"{wrong}."
    unsteady = share_that_wobbles(rules, wobble) if wobble else None
    return _past_all_excuse(rules, float(past.mean()), unsteady, "another value")


def _answers_another_input(expected: Sequence[Array], got: Sequence[Array]) -> bool:
    """Most answers lie far closer to another sample's reference than to their own."""
    expected, got = expected[:_MOST_ANSWERS_CROSSED], got[:_MOST_ANSWERS_CROSSED]
    if len(got) < _LEAST_ANSWERS_FOR_STALE or len({ours.shape for ours in expected}) > 1:
        return False
    distances = np.array([[_rms(theirs - ours) for ours in expected] for theirs in got])
    return bool(np.mean(distances.min(axis=1) < _WELL_BELOW * distances.diagonal()) > 0.5) or _lags(expected, got)


def _lags(expected: Sequence[Array], got: Sequence[Array]) -> bool:
    """Every answer lies closer to the previous sample's reference than to its own. That shows through much noise."""
    if len(got) < _LEAST_ANSWERS_FOR_A_LAG or got[0].size < _LEAST_VALUES_FOR_A_LAG:
        return False
    to_own, to_previous = (
        np.array([np.abs(theirs - ours).mean() for ours, theirs in zip(references, got[1:], strict=False)])
        for references in (expected[1:], expected)
    )
    return bool((to_previous < to_own).all() and to_previous.sum() < _LAG_CLOSER * to_own.sum())


def _judge(
    rules: Rules,
    expected: Sequence[Array],
    got: Sequence[Array],
    largest: float,
    tolerance: float,
    error_rms: float,
    signal_rms: float,
) -> Verdict:
    if not largest:
        return _unvaried(rules, expected)
    variation = _variation(expected)
    discerning = error_rms <= _WELL_BELOW * (signal_rms if rules.golden else variation)
    if largest <= tolerance:
        if discerning or (rules.golden and rules.tolerance):
            return "match", None
        return (
            "inconclusive",
            "is within tolerance, but varies too little between inputs to rule out a stale answer.",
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
            return "inconclusive", f"{off}, which rounding at this precision might explain."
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
