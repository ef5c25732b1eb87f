"""Judge an output from its values alone, by fixed allowances for a whole network's rounding.

That is all that two versions of a model leave to go by. docs/plain-values.md outlines the rules.
"""

from collections.abc import Sequence

import numpy as np

from harness.inputs.dtypes import Array
from harness.outputs.comparison import MATCH, TOO_STEADY, Comparison, Verdict
from harness.outputs.rounding import other_axes, sample_excesses
from harness.outputs.rules import Precision, Rules

# A match errs by no more than this share of the reference's variation between samples.
_WELL_BELOW = 0.25
# Rounding can pass any tight bound on the largest error, but its RMS stays under these shares of the signal's.
_QUANTISED_ROUNDING = 0.5
_HALF_ROUNDING = 0.1
# In float32, rounding before a discontinuous op changes no more than this share of a whole-numbered output.
_MOST_THAT_MAY_JUMP = 0.25
# A channel is wrong if its RMS error is over this share of its RMS value.
_WRONG_SHARE: dict[Precision, float] = {"float32": 2e-3, "half": 0.33, "quantised": 0.2}
# The output as a whole counts as a channel too. It has more values, so less of its error is chance.
_WRONG_SHARE_OF_ALL = 0.1
# Rounded weights shift a softmax's small scores most of all: the worst of a thousand by ten times the usual share.
_TIMES_THE_USUAL_ERROR = 12
# Rounding may move any channel by this share of the whole output's RMS value.
_ASSUMED_NOISE: dict[Precision, float] = {"float32": 5e-5, "half": 5e-2, "quantised": 0.5}
_LEAST_ERROR: dict[Precision, float] = {"float32": 1e-7, "half": 1e-4, "quantised": 1e-7}
_LEAST_STEPS = 2
_NOTHING = 1e-300


def as_table(samples: Sequence[Array]) -> Array:
    """Samples along the first axis. Where their shapes differ, as with a list of detections, only columns line up."""
    if len({sample.shape for sample in samples}) == 1:
        return np.stack(samples)
    widths = {sample.shape[-1] if sample.ndim > 1 else 1 for sample in samples}
    return np.concatenate([sample.ravel() for sample in samples]).reshape(-1, widths.pop() if len(widths) == 1 else 1)


def channel_axes(table: Array) -> list[int]:
    return [axis for axis in range(1, table.ndim) if table.shape[axis] > 1]


def channel_rms(table: Array, axis: int | None) -> Array:
    """For each channel along the axis. None makes one channel of the whole output."""
    over = tuple(range(table.ndim)) if axis is None else other_axes(table, axis)
    return np.atleast_1d(np.sqrt(np.mean(np.abs(table) ** 2, axis=over)))


def _usual_error(expected: Array, errors: Array, axis: int | None) -> float:
    """As a share of the values. Many wrong small channels raise the median, and one large one the whole; not both."""
    shares = channel_rms(errors, axis) / np.maximum(channel_rms(expected, axis), _NOTHING)
    return float(min(np.median(shares), channel_rms(errors, None)[0] / max(channel_rms(expected, None)[0], _NOTHING)))


def _excess(rules: Rules, expected: Array, errors: Array, axis: int | None) -> Array:
    """For each channel, its error over the most that rounding explains."""
    signal = channel_rms(expected, axis)
    share = _WRONG_SHARE[rules.precision]
    if axis is None:
        share = min(share, _WRONG_SHARE_OF_ALL)
    if rules.tolerance:
        share = max(share, rules.share)
    if signal.size > 2:
        share = max(share, _TIMES_THE_USUAL_ERROR * _usual_error(expected, errors, axis))
    noise = _ASSUMED_NOISE[rules.precision] * channel_rms(expected, None)[0]
    least = max(_LEAST_ERROR[rules.precision], _LEAST_STEPS * rules.step, noise)
    return np.asarray(channel_rms(errors, axis) / np.maximum(share * signal, least))


def _wrong_channel(rules: Rules, expected: Array, got: Array) -> Verdict | None:
    """For two tables: the channel that is furthest past what rounding explains, if any is."""
    errors = got - expected
    excesses = {axis: _excess(rules, expected, errors, axis) for axis in [*channel_axes(expected), None]}
    axis = max(excesses, key=lambda axis: excesses[axis].max())
    index = int(excesses[axis].argmax())
    if not excesses[axis][index] > 1:
        return None
    place = ""
    if axis is not None:
        place = f" at index {index} of axis {axis - 1 if expected.ndim > 2 else -1}"
    error, signal = (channel_rms(table, axis)[index] for table in (errors, expected))
    return "mismatch", f"is off by {error:.3g} (RMS){place}, where the values are about {signal:.3g}"


def _as_a_whole(comparison: Comparison) -> Verdict:
    rules, variation = comparison.rules, comparison.variation
    if comparison.largest <= comparison.tolerance:
        is_discerning = comparison.error_rms <= _WELL_BELOW * (comparison.signal_rms if rules.golden else variation)
        return MATCH if is_discerning or (rules.golden and rules.tolerance) else TOO_STEADY
    if rules.exact:
        return comparison.differing(comparison.off)
    if symptom := comparison.symptom():
        return "mismatch", symptom
    if (rules.traits.quantised or rules.traits.half_precision) and not rules.tolerance:
        rounding = (_QUANTISED_ROUNDING if rules.traits.quantised else _HALF_ROUNDING) * comparison.signal_rms
        # A constant offset in the output would hide any error, so where the answers differ clearly, that is the scale.
        if variation > comparison.tolerance / 2:
            rounding = min(rounding, _QUANTISED_ROUNDING * variation)
        if comparison.error_rms < rounding:
            return "inconclusive", f"{comparison.off}, which rounding at this precision might explain"
    return comparison.differing(comparison.off)


def _too_many_jumps(rules: Rules, differing: float, what: str) -> Verdict | None:
    if not (rules.traits.behind and rules.exact and rules.precision == "float32") or differing <= _MOST_THAT_MAY_JUMP:
        return None
    reason = f"has {what} {differing:.0%} of the time, which rounding before {rules.traits.behind} does not explain"
    return "mismatch", reason


def by_fixed_tolerances(comparison: Comparison) -> Verdict:
    rules = comparison.rules
    if comparison.evident:
        reshaped = [
            want.shape != have.shape for want, have in zip(comparison.reference, comparison.candidate, strict=True)
        ]
        jumps = (
            None
            if rules.traits.random
            else _too_many_jumps(rules, sum(reshaped) / max(len(reshaped), 1), "another shape")
        )
        return jumps or comparison.evident
    with np.errstate(all="ignore"):
        verdict = _as_a_whole(comparison)
        if verdict[0] == "mismatch" or max(sample_excesses(comparison)) <= 1:
            return verdict
        expected, got = map(as_table, zip(*comparison.pairs(), strict=True))
        if rules.allows_jumps:
            return _too_many_jumps(rules, float(np.mean(expected != got)), "another value") or verdict
        return _wrong_channel(rules, expected, got) or verdict
