"""What rounding can do to a tensor: that of one node, and that which compounds through many.

A channel is a slice along any one axis: a column of boxes, a row of an image, or one class's score. Each is judged on
its own scale, so that large values cannot hide errors in small ones.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from harness.inputs.dtypes import Array
from harness.outputs.comparison import Comparison, peak, rms
from harness.outputs.rules import Rules

# The delegate's own rounding is one more draw of the same noise, and may pass the few draws that were seen.
_TIMES_THE_NOISE = 6
# Behind a discontinuous op, rounding may change this share of the values, plus twice the share that it was seen to.
_MOST_THAT_MAY_JUMP = 0.5


def other_axes(table: Array, axis: int) -> tuple[int, ...]:
    return tuple(other for other in range(table.ndim) if other != axis)


class ChannelPeaks:
    """The largest magnitude in each channel, over the samples that were added. Their shapes may differ."""

    def __init__(self, samples: Iterable[Array] = ()) -> None:
        self.of_all = 0.0
        self._by_axis: dict[tuple[int, int], Array] = {}  # by the axis and its length
        for sample in samples:
            self.add(sample)

    def add(self, values: Array) -> None:
        magnitudes = np.nan_to_num(np.abs(values), posinf=0)
        self.of_all = max(self.of_all, peak(magnitudes))
        for axis, length in enumerate(values.shape):
            if length > 1:
                peaks = magnitudes.max(axis=other_axes(values, axis), initial=0)
                self._by_axis[axis, length] = np.maximum(self._by_axis.get((axis, length), 0), peaks)

    def for_each_value(self, shape: tuple[int, ...]) -> Array:
        """That of the smallest channel in which the value lies."""
        scale = np.array(self.of_all)
        for axis, length in enumerate(shape):
            if (peaks := self._by_axis.get((axis, length))) is not None:
                scale = np.minimum(scale, peaks.reshape(-1, *[1] * (len(shape) - axis - 1)))
        return scale


def one_rounding(rules: Rules, scales: ChannelPeaks, shape: tuple[int, ...]) -> Array:
    """How far each value may be off. `scales` are those of the reference."""
    return np.asarray(np.maximum(rules.share * scales.for_each_value(shape), rules.least_tolerance))


def _is_comparable(expected: Array, got: Array) -> bool:
    return expected.shape == got.shape and expected.dtype != object


def share_changed(rules: Rules, scales: ChannelPeaks, expected: Array, got: Array) -> float:
    """Of one sample's values: how many are off by more than one rounding. Another shape counts as all."""
    if not _is_comparable(expected, got):
        return float(not np.array_equal(expected, got))
    with np.errstate(all="ignore"):
        is_within = (np.abs(got - expected) <= one_rounding(rules, scales, got.shape)) | ~np.isfinite(expected)
    return float(np.count_nonzero(~is_within) / max(got.size, 1))


def _share_jumped(rules: Rules, scales: ChannelPeaks, expected: Array, got: Array) -> float:
    """A few steps are no jump."""
    return share_changed(replace(rules, steps=_TIMES_THE_NOISE), scales, expected, got)


def scales_of(reference: Iterable[Array]) -> ChannelPeaks:
    return ChannelPeaks(sample for sample in reference if sample.dtype != object)


@dataclass
class Noise:
    """How far one tensor of the reference moves when a delegate's rounding is added at every node before it."""

    moves: ChannelPeaks = field(default_factory=ChannelPeaks)
    rms_moves: list[float] = field(default_factory=list)
    shares_changed: list[float] = field(default_factory=list)

    def add(self, rules: Rules, scales: ChannelPeaks, plain: Array, moved: Array) -> None:
        self.shares_changed.append(_share_jumped(rules, scales, plain, moved))
        if _is_comparable(plain, moved):
            with np.errstate(all="ignore"):
                self.moves.add(moves := np.nan_to_num(moved - plain, posinf=0, neginf=0))
                self.rms_moves.append(rms(moves))


def _excesses(
    comparison: Comparison, scales: ChannelPeaks, noise: Noise | None
) -> Iterator[tuple[Array, Array, Array]]:
    """For each sample: the errors, what is allowed, and the first over the second."""
    for want, have in comparison.pairs():
        allowed = one_rounding(comparison.rules, scales, want.shape)
        if noise:
            # In whole steps, a move of less than one does not show.
            moved = noise.moves.for_each_value(want.shape) + comparison.rules.step
            allowed = np.maximum(allowed, _TIMES_THE_NOISE * moved)
        with np.errstate(all="ignore"):
            errors = np.nan_to_num(np.abs(have - want), nan=np.inf, posinf=np.inf)
            excess = np.where(errors > 0, errors / allowed, 0)
        yield errors, np.broadcast_to(allowed, errors.shape), excess


def sample_excesses(comparison: Comparison) -> list[float]:
    """For each sample, its worst error as a multiple of one rounding. Over 1 is outside the tolerance."""
    if comparison.rules.traits.random or comparison.figures.max_abs_error == 0:
        return [0] * len(comparison.reference)
    if not all(map(_is_comparable, comparison.reference, comparison.candidate)):
        return [
            0 if is_equal else np.inf for is_equal in map(np.array_equal, comparison.reference, comparison.candidate)
        ]
    return [peak(excess) for *_, excess in _excesses(comparison, scales_of(comparison.reference), None)]


def worst_places(excesses: Sequence[Sequence[float]], most: int) -> list[int]:
    """Of the samples: each output's worst, then each one's second worst, and so on."""
    ranked = (np.argsort(-np.array(of_output), kind="stable").tolist() for of_output in excesses)
    return sorted(list(dict.fromkeys(place for places in zip(*ranked, strict=True) for place in places))[:most])


def beyond_noise(comparison: Comparison, noise: Noise, scales: ChannelPeaks) -> str | None:
    """A clause on what rounding does not explain, if there is anything. `scales` are those of the reference."""
    rules = comparison.rules
    if rules.allows_jumps:
        # A single jump can be any size.
        pairs = zip(comparison.reference, comparison.candidate, strict=True)
        changed = float(np.mean([_share_jumped(rules, scales, *pair) for pair in pairs]))
        if changed <= _MOST_THAT_MAY_JUMP + 2 * np.mean(noise.shares_changed or [0]):
            return None
        return (
            f"has another value {changed:.0%} of the time, which rounding before {rules.traits.behind} does not explain"
        )
    if comparison.evident:
        return comparison.evident[1] if comparison.evident[0] == "mismatch" else None
    worst, clause = 1.0, None
    for errors, allowed, excess in _excesses(comparison, scales, noise):
        if peak(excess) > worst:
            worst, place = peak(excess), np.unravel_index(excess.argmax(), excess.shape)
            where = f" at [{','.join(map(str, place))}]" if excess.size > 1 else ""
            clause = f"is off by {errors[place]:.3g}{where}, where rounding explains {allowed[place]:.3g} at most"
    # An error in most values shows long before it passes the largest move.
    allowed_rms = max(_TIMES_THE_NOISE * rms(np.array(noise.rms_moves)), rules.allowed_error(scales.of_all))
    if clause is None and comparison.error_rms > allowed_rms:
        return f"is off by {comparison.error_rms:.3g} (RMS), where rounding explains {allowed_rms:.3g} at most"
    return clause


def has_a_jumping_channel(comparison: Comparison) -> bool:
    """Whether over half of the values of some channel are off by more than a few steps. Its samples have one shape."""
    if comparison.evident:
        return False
    rules, scales = replace(comparison.rules, steps=_TIMES_THE_NOISE), scales_of(comparison.reference)
    jumped = np.stack(
        [np.abs(have - want) > one_rounding(rules, scales, want.shape) for want, have in comparison.pairs()]
    )
    others = (other_axes(jumped, axis) for axis in range(1, jumped.ndim))
    return any(jumped.mean(axis=axes).max() > _MOST_THAT_MAY_JUMP for axes in others)
