"""Judge each channel of an output on its own scale, so that large values cannot hide errors in small ones.

A channel is a slice along any one axis: a column of boxes, a row of an image, or one class's score.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from harness.inputs.dtypes import Array
from harness.outputs.rules import Precision, Rules


@dataclass(frozen=True)
class Wobble:
    """The reference's answers to some samples, and to the same samples nudged by about one rounding error.

    A right delegate rounds in another way, so it may differ from the reference by about as much as these do.
    """

    plain: Sequence[Array]
    nudged: Sequence[Array]

    @property
    def alike(self) -> list[tuple[Array, Array]]:
        """The pairs that kept their shape."""
        return [
            (before, after)
            for before, after in zip(self.plain, self.nudged, strict=True)
            if before.shape == after.shape
        ]


# A channel is wrong if its RMS error is over this share of its RMS value, and this many times its wobble.
_WRONG_SHARE: dict[Precision, float] = {"float32": 2e-3, "half": 0.1, "quantised": 0.1}
_TIMES_THE_WOBBLE = 5
# Where no input can be nudged, the wobble is taken for this share of the whole output's RMS value.
_ASSUMED_WOBBLE: dict[Precision, float] = {"float32": 1e-5, "half": 1e-2, "quantised": 0.1}
# Below this a 16-bit float loses digits, and GPUs flush it to 0.
_LEAST_ERROR: dict[Precision, float] = {"float32": 1e-7, "half": 1e-4, "quantised": 1e-7}
_LEAST_STEPS = 2


def as_table(samples: Sequence[Array]) -> Array:
    """Samples along the first axis. Where their shapes differ, as with a list of detections, only columns line up."""
    if len({sample.shape for sample in samples}) == 1:
        return np.stack(samples)
    widths = {sample.shape[-1] if sample.ndim > 1 else 1 for sample in samples}
    return np.concatenate([sample.ravel() for sample in samples]).reshape(-1, widths.pop() if len(widths) == 1 else 1)


def _others(table: Array, axis: int) -> tuple[int, ...]:
    return tuple(other for other in range(table.ndim) if other != axis)


def _channel_axes(table: Array) -> list[int]:
    return [axis for axis in range(1, table.ndim) if table.shape[axis] > 1]


def past_own_tolerance(rules: Rules, expected: Array, got: Array) -> Array:
    """For two tables: whether each value errs by more than the smallest channel that it lies in allows."""
    magnitudes = np.abs(expected)
    scale = magnitudes.max(initial=0)
    for axis in _channel_axes(expected):
        scale = np.minimum(scale, magnitudes.max(axis=_others(expected, axis), keepdims=True, initial=0))
    return np.asarray(~(np.abs(got - expected) <= np.maximum(rules.share * scale, rules.least_tolerance)))


def _rms(table: Array, axis: int | None) -> Array:
    over = tuple(range(table.ndim)) if axis is None else _others(table, axis)
    return np.atleast_1d(np.sqrt(np.mean(np.abs(table) ** 2, axis=over)))


def _noise(rules: Rules, wobble: Wobble | None, expected: Array, axis: int | None) -> Array:
    """For each channel, the RMS error that rounding may give it."""
    signal = _rms(expected, axis)
    pairs = wobble.alike if wobble else []
    plain, nudged = (as_table([pair[side] for pair in pairs]) if pairs else expected[:0] for side in (0, 1))
    if not plain.size or plain.shape[1:] != expected.shape[1:]:
        return np.full_like(signal, _ASSUMED_WOBBLE[rules.precision] * _rms(expected, None)[0])
    moved = np.where(np.isfinite(nudged - plain), nudged - plain, 0)
    # One channel has few values, which may have wobbled little by chance. The others show what is usual.
    usual_share = _rms(moved, None)[0] / max(_rms(np.where(np.isfinite(plain), plain, 0), None)[0], 1e-300)
    return np.asarray(np.maximum(_rms(moved, axis), usual_share * signal))


def wrong_channels(rules: Rules, expected: Array, got: Array, wobble: Wobble | None) -> Iterator[str]:
    """For two tables: a description of the worst channel along each axis that has a wrong one, last axis first."""
    least = max(_LEAST_ERROR[rules.precision], _LEAST_STEPS * rules.step)
    share = max(_WRONG_SHARE[rules.precision], rules.share if rules.tolerance else 0)
    for axis in [*reversed(_channel_axes(expected)), None]:
        error, signal = _rms(got - expected, axis), _rms(expected, axis)
        allowed = np.maximum(
            np.maximum(share * signal, least), _TIMES_THE_WOBBLE * _noise(rules, wobble, expected, axis)
        )
        worst = int(np.argmax(error / allowed))
        if error[worst] > allowed[worst]:
            place = "" if axis is None else f" at index {worst} of axis {axis - 1 if expected.ndim > 2 else -1}"
            yield f"is off by {error[worst]:.3g} (RMS){place}, where the values are about {signal[worst]:.3g}"


def share_that_wobbles(rules: Rules, wobble: Wobble) -> float:
    """Of the reference's values, how many a nudge takes past their tolerance. Another shape counts as all."""
    pairs = wobble.alike
    if not any(plain.size for plain, _ in pairs):
        return 1
    past = past_own_tolerance(rules, *(as_table([pair[side] for pair in pairs]) for side in (0, 1)))
    return float(1 - (1 - past.mean()) * len(pairs) / len(wobble.plain))
