"""Inputs for the output check. Noise looks alike to a classifier, so these differ in structure."""

from dataclasses import replace

import numpy as np

from harness.inputs.dtypes import Array
from harness.inputs.feeding.feeds import Feed, MadeUp
from harness.inputs.made_up.random_values import random_tensor

# Smaller inputs are sizes, counts or switches more often than they are data.
_LEAST_SIZE_FOR_DATA = 16
# For each pattern: cells along each axis, and the part of the range that it spans.
_PATTERNS = ((4, (0, 1)), (16, (0.5, 1)), (2, (0, 1)), (32, (0, 0.5)), (8, (0, 1)))


def _blocks(shape: tuple[int, ...], cells: int, random: np.random.RandomState) -> Array:
    """Values from 0 to 1, constant over blocks, with a little grain."""
    field = np.asarray(random.random_sample([min(size, cells) for size in shape]), np.float32)
    for axis, size in enumerate(shape):
        field = np.take(field, np.arange(size) * field.shape[axis] // max(size, 1), axis=axis)
    return np.asarray(0.9 * field + 0.1 * random.random_sample(shape).astype(np.float32))


def _pattern(feed: Feed, made_up: MadeUp, index: int) -> Array:
    need, bounds, key = feed.need, made_up.bounds, (made_up.seed, made_up.stream, index)
    is_mask = bounds.whole or (need.dtype.is_integer and (bounds.low, bounds.high) == (0, 1))
    # A dark pattern would leave nothing of a mask, and 64-bit bounds do not survive the arithmetic below.
    is_huge = max(abs(bounds.low), abs(bounds.high)) > 2**31
    if need.dtype.is_string or need.dtype.numpy.kind == "c" or is_mask or is_huge:
        return random_tensor(need, bounds, key)
    cells, (start, end) = _PATTERNS[(index - 1) % len(_PATTERNS)]
    fraction = start + (end - start) * _blocks(need.shape, cells, np.random.RandomState(key)).astype(np.float64)
    if need.dtype.is_integer:
        values = np.minimum(np.floor(bounds.low + fraction * (bounds.high - bounds.low + 1)), bounds.high)
    else:
        values = bounds.low + fraction * (bounds.high - bounds.low)
    return np.asarray(values).astype(need.dtype.numpy)


def _rearranged(values: Array, index: int) -> Array:
    """The user's own values in another order, which keeps ids and ranges valid."""
    long_axes = [axis for axis, size in enumerate(values.shape) if size > 4]
    if values.size < _LEAST_SIZE_FOR_DATA or not long_axes:
        return values
    axis = long_axes[index % len(long_axes)]
    changed = np.sort(values, axis) if index % 3 == 0 else np.flip(values, axis)
    return np.roll(changed, index * values.shape[axis] // 7, axis)


def check_feed(feed: Feed, samples: int) -> Feed:
    """Its first samples are the feed's own."""

    def sample(index: int) -> Array:
        if index < feed.samples:
            return feed.sample(index)
        if feed.made_up is None:
            return _rearranged(feed.sample(index % feed.samples), index)
        return _pattern(feed, feed.made_up, index)

    return replace(feed, samples=samples, sample=sample)
