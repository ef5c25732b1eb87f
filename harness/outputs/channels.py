"""Judge each channel of an output on its own scale, so that large values cannot hide errors in small ones.

A channel is a slice along any one axis: a column of boxes, a row of an image, or one class's score.
"""

from collections.abc import Sequence

import numpy as np

from harness.inputs.dtypes import Array
from harness.outputs.rules import Precision, Rules
from harness.record import Record


class RoundingNoise(Record):
    """The reference's answers to some samples, and to the same samples nudged by about one rounding error.

    A right delegate rounds in another way, so it may differ from the reference by about as much as these do.
    """

    plain: Sequence[Array]
    nudged: Sequence[Array]

    @property
    def same_shape_pairs(self) -> list[tuple[Array, Array]]:
        pairs = zip(self.plain, self.nudged, strict=True)
        return [(before, after) for before, after in pairs if before.shape == after.shape]


# A channel is wrong if its RMS error is over this share of its RMS value, and this many times its noise.
_WRONG_SHARE: dict[Precision, float] = {"float32": 2e-3, "half": 0.33, "quantised": 0.2}
_TIMES_THE_NOISE = 5
# The output as a whole counts as a channel too. It has more values, so less of its error is chance.
_WRONG_SHARE_OF_ALL = 0.1
# Rounded weights shift the answer in a way that no nudge shows, and a softmax's small scores most of all. With LiteRT's
# GPU accelerator at fp16, the worst of a thousand erred by ten times the usual share.
_TIMES_THE_USUAL_ERROR = 12
_TIMES_THE_NOISE_FOR_A_BIAS = 2.5
_LEAST_SAMPLES_FOR_A_BIAS = 6
# Where no input can be nudged, the noise is assumed to be this share of the whole output's RMS value.
_ASSUMED_NOISE: dict[Precision, float] = {"float32": 1e-5, "half": 1e-2, "quantised": 0.1}
# Below this a 16-bit float loses digits, and GPUs flush it to 0.
_LEAST_ERROR: dict[Precision, float] = {"float32": 1e-7, "half": 1e-4, "quantised": 1e-7}
_LEAST_STEPS = 2
_NOTHING = 1e-300


def as_table(samples: Sequence[Array]) -> Array:
    """Samples along the first axis. Where their shapes differ, as with a list of detections, only columns line up."""
    if len({sample.shape for sample in samples}) == 1:
        return np.stack(samples)
    widths = {sample.shape[-1] if sample.ndim > 1 else 1 for sample in samples}
    return np.concatenate([sample.ravel() for sample in samples]).reshape(-1, widths.pop() if len(widths) == 1 else 1)


def other_axes(table: Array, axis: int) -> tuple[int, ...]:
    return tuple(other for other in range(table.ndim) if other != axis)


def channel_axes(table: Array) -> list[int]:
    return [axis for axis in range(1, table.ndim) if table.shape[axis] > 1]


def outside_channel_tolerance(rules: Rules, expected: Array, got: Array) -> Array:
    """For two tables: whether each value errs by more than the smallest channel that it lies in allows."""
    magnitudes = np.abs(expected)
    scale = magnitudes.max(initial=0)
    for axis in channel_axes(expected):
        scale = np.minimum(scale, magnitudes.max(axis=other_axes(expected, axis), keepdims=True, initial=0))
    return np.asarray(~(np.abs(got - expected) <= np.maximum(rules.share * scale, rules.least_tolerance)))


def channel_rms(table: Array, axis: int | None) -> Array:
    """For each channel along the axis. None makes one channel of the whole output."""
    over = tuple(range(table.ndim)) if axis is None else other_axes(table, axis)
    return np.atleast_1d(np.sqrt(np.mean(np.abs(table) ** 2, axis=over)))


def _means(table: Array, axis: int | None) -> Array:
    """Samples by channels."""
    over = tuple(other for other in range(1, table.ndim) if other != axis)
    return np.asarray(table.mean(axis=over)).reshape(len(table), -1)


def _movement(noise: RoundingNoise | None, like: Array) -> tuple[Array, float] | None:
    """A table of how far the nudges moved each value, and that as a share of the values. None where it is unknown."""
    pairs = noise.same_shape_pairs if noise else []
    if not pairs:
        return None
    plain, nudged = map(as_table, zip(*pairs, strict=True))
    if not plain.size or plain.shape[1:] != like.shape[1:]:
        return None
    known = np.isfinite(nudged - plain)
    moved = np.where(known, nudged - plain, 0)
    return moved, float(channel_rms(moved, None)[0] / max(channel_rms(np.where(known, plain, 0), None)[0], _NOTHING))


def _usual_error(expected: Array, errors: Array, axis: int | None) -> float:
    """As a share of the values. Many wrong small channels raise the median, and one large one the whole; not both."""
    shares = channel_rms(errors, axis) / np.maximum(channel_rms(expected, axis), _NOTHING)
    return float(min(np.median(shares), channel_rms(errors, None)[0] / max(channel_rms(expected, None)[0], _NOTHING)))


def _excess(
    rules: Rules, expected: Array, errors: Array, movement: tuple[Array, float] | None, axis: int | None
) -> Array:
    """For each channel, its error over the most that rounding explains."""
    signal = channel_rms(expected, axis)
    share = _WRONG_SHARE[rules.precision]
    if axis is None:
        share = min(share, _WRONG_SHARE_OF_ALL)
    if rules.tolerance:
        share = max(share, rules.share)
    if not rules.allows_jumps and signal.size > 2:
        share = max(share, _TIMES_THE_USUAL_ERROR * _usual_error(expected, errors, axis))
    least = np.maximum(share * signal, max(_LEAST_ERROR[rules.precision], _LEAST_STEPS * rules.step))
    if movement is None:
        assumed = _ASSUMED_NOISE[rules.precision] * channel_rms(expected, None)
        return np.asarray(channel_rms(errors, axis) / np.maximum(least, _TIMES_THE_NOISE * assumed))
    moved, usual_share = movement
    # One channel has few values, which may have moved little by chance. The others show what is usual.
    channel_noise = np.maximum(channel_rms(moved, axis), usual_share * signal)
    scatter = channel_rms(errors, axis) / np.maximum(least, _TIMES_THE_NOISE * channel_noise)
    # Rounding errs to both sides, so an error that keeps its sign shows against far more noise.
    by_sample = _means(errors, axis)
    mean_noise = np.maximum(channel_rms(_means(moved, axis), 1), by_sample.std(axis=0))
    bias = np.abs(by_sample.mean(axis=0)) / np.maximum(least, _TIMES_THE_NOISE_FOR_A_BIAS * mean_noise)
    if len(errors) < _LEAST_SAMPLES_FOR_A_BIAS:
        bias = np.zeros_like(scatter)
    # A single jump can be any size.
    return np.asarray(bias if rules.allows_jumps else np.maximum(scatter, bias))


def find_wrong_channel(rules: Rules, expected: Array, got: Array, noise: RoundingNoise | None) -> str | None:
    """For two tables: a description of the channel that is furthest past what rounding explains, if any is."""
    errors, movement = got - expected, _movement(noise, expected)
    if movement is None and rules.allows_jumps:
        return None
    excesses = {axis: _excess(rules, expected, errors, movement, axis) for axis in [*channel_axes(expected), None]}
    axis = max(excesses, key=lambda axis: excesses[axis].max())
    index = int(excesses[axis].argmax())
    if not excesses[axis][index] > 1:
        return None
    place = ""
    if axis is not None:
        place = f" at index {index} of axis {axis - 1 if expected.ndim > 2 else -1}"
    error, signal = (channel_rms(table, axis)[index] for table in (errors, expected))
    return f"is off by {error:.3g} (RMS){place}, where the values are about {signal:.3g}"


def unstable_share(rules: Rules, noise: RoundingNoise) -> float:
    """Of the reference's values, how many a nudge takes outside their tolerance. Another shape counts as all."""
    pairs = noise.same_shape_pairs
    if not any(plain.size for plain, _ in pairs):
        return 1
    plain, nudged = map(as_table, zip(*pairs, strict=True))
    outside = outside_channel_tolerance(rules, plain, nudged)
    return float(1 - (1 - outside.mean()) * len(pairs) / len(noise.plain))
