"""Inputs moved by about one rounding error, which show how steady a reference's answers are."""

from dataclasses import replace

import numpy as np

from harness.inputs.dtypes import Array
from harness.inputs.feeding.feeds import Feed


def can_nudge(feed: Feed) -> bool:
    """Wide integers are ids or counts, of which the neighbour is another thing altogether."""
    dtype = feed.need.dtype
    if dtype.is_integer:
        return dtype.name != "bool" and (bool(feed.need.quantisation) or dtype.bits == 8)
    return not dtype.is_string and dtype.numpy.kind != "c" and not (feed.bounds and feed.bounds.whole)


def _nudged(feed: Feed, values: Array, share: float, random: np.random.RandomState) -> Array:
    real = values.astype(np.float64)
    finite = real[np.isfinite(real)]
    if not finite.size:
        return values
    if feed.need.dtype.is_integer:
        moved = real + random.randint(-1, 2, values.shape)
    else:
        moved = real * (1 + share * random.uniform(-1, 1, values.shape))
    # Inside what the sample already holds, so that it stays valid for the model.
    low, high = (finite.min(), finite.max()) if finite.size > 1 or feed.need.dtype.is_integer else (-np.inf, np.inf)
    return np.asarray(np.where(np.isfinite(real), np.clip(moved, low, high), real)).astype(values.dtype)


def nudged_feed(feed: Feed, samples: list[int], share: float) -> Feed:
    """A feed of these samples, each nudged in its own way. A float moves by up to `share` of itself."""

    def sample(index: int) -> Array:
        values = feed.sample(samples[index] % feed.samples)
        random = np.random.RandomState((index, feed.port.position))
        return _nudged(feed, values, share, random) if can_nudge(feed) else values

    return replace(feed, samples=len(samples), sample=sample)
