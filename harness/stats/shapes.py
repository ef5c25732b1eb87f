"""Signs that a cell's times are not one steady distribution. Pure functions."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from harness.stats.intervals import median

# Two-sided, at about 1%: these are tried on every cell, and a false warning costs trust.
_TREND_Z = 2.6
_LEAST_DRIFT = 0.05
_LEAST_FOR_HUMPS = 60
_LEAST_HUMP_SHARE = 0.15
_LEAST_HUMP_RATIO = 1.15
_STILL_FALLING = 1.1
_MOST_ROUNDS_FOR_TREND = 1_000


def drift(medians: Sequence[float]) -> float | None:
    """The last third of the rounds over the first, where Mann and Kendall's test finds a trend that matters."""
    values = np.array(medians[:: math.ceil(len(medians) / _MOST_ROUNDS_FOR_TREND)])
    count, third = values.size, values.size // 3
    if third < 2 or not values.all():
        return None
    score = np.sign(np.subtract.outer(values, values))[np.tril_indices(count)].sum()
    ratio = float(np.median(values[-third:]) / np.median(values[:third]))
    trending = abs(score) > _TREND_Z * math.sqrt(count * (count - 1) * (2 * count + 5) / 18)
    return ratio if trending and abs(ratio - 1) > _LEAST_DRIFT else None


def two_humps(latencies_ns: NDArray[np.int64]) -> tuple[float, float] | None:
    """The middles of two groups of runs with a valley between them."""
    if latencies_ns.size < _LEAST_FOR_HUMPS or not latencies_ns.all():
        return None
    logs = np.sort(np.log(latencies_ns))
    # Far tails would decide the split, and are no hump.
    logs = logs[logs.size // 50 : logs.size - logs.size // 50]
    sizes = np.arange(1, logs.size)
    below = np.cumsum(logs)[:-1]
    # Otsu's split: that with the most variance between the groups.
    split = 1 + int(np.argmax(sizes * sizes[::-1] * (below / sizes - (logs.sum() - below) / sizes[::-1]) ** 2))
    low, high = float(np.median(logs[:split])), float(np.median(logs[split:]))
    if min(split, logs.size - split) < _LEAST_HUMP_SHARE * logs.size or high - low < math.log(_LEAST_HUMP_RATIO):
        return None
    radius = (high - low) / 6
    near_low, valley, near_high = (np.sum(np.abs(logs - centre) < radius) for centre in (low, (low + high) / 2, high))
    return (math.exp(low), math.exp(high)) if valley < min(near_low, near_high) / 3 else None


def still_falling(rounds_ns: Sequence[NDArray[np.int64]]) -> bool:
    """In nearly every round the early timed runs were clearly slower than the late ones."""
    thirds = [(timed[: timed.size // 3], timed[-(timed.size // 3) :]) for timed in rounds_ns if timed.size >= 6]
    falling = sum(median(early) > _STILL_FALLING * median(late) for early, late in thirds)
    return len(thirds) >= 3 and int(falling) >= 0.8 * len(thirds)
