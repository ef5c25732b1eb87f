"""Intervals that assume nothing of the distribution, only that rounds are independent."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

ALPHA = 0.05
# Looking at the intervals to decide whether to stop is paid for out of ALPHA. The early looks share this much of it.
_EARLY_SHARE = 0.1
# Past this many pairs of values, the normal approximation to the rank sum is closer than anything here needs.
_MOST_EXACT_PAIRS = 2_500
# Subsampling bounds the memory of the table of all ratios.
_MOST_VALUES_A_SIDE = 1_000


def median(values: NDArray[np.int64]) -> float:
    """np.median's own overhead is most of its time on one round, and a large run has tens of thousands."""
    ordered = np.sort(values)
    return (int(ordered[(ordered.size - 1) // 2]) + int(ordered[ordered.size // 2])) / 2


def percentile(values: NDArray[np.int64], percent: float) -> float:
    """As np.percentile gives it, whose first call imports numpy.ma, which takes as long as a short run's rounds."""
    ordered = np.sort(values)
    below, share = divmod((ordered.size - 1) * (percent / 100), 1)
    low, high = int(ordered[int(below)]), int(ordered[min(int(below) + 1, ordered.size - 1)])
    return low + (high - low) * share if share < 0.5 else high - (high - low) * (1 - share)


def alpha_share(may_stop_early: bool, look: int | None) -> float:
    """The share of ALPHA for a run that stopped at this early look (from 1), or at its end (None). They sum to 1."""
    if not may_stop_early:
        return 1
    return 1 - _EARLY_SHARE if look is None else _EARLY_SHARE / 2**look


def least_rounds(comparisons: int, share: float = 1) -> int:
    """The fewest rounds that can be significant at all: 2 / 2**n must not pass the corrected level."""
    return math.ceil(math.log2(2 * max(comparisons, 1) / (ALPHA * share)))


@lru_cache(maxsize=1024)
def _trimmed(count: int, alpha: float) -> int:
    """How many values may be cut from each end with the rest still holding the median; -1 if even all may miss."""
    ways, tail, cut = 1, 1, 0
    # In logarithms, because 2**count overflows a float.
    while math.log2(2 * tail) - count <= math.log2(alpha):
        ways = ways * (count - cut) // (cut + 1)
        tail += ways
        cut += 1
    return cut - 1


def median_interval(values: Sequence[float], alpha: float = ALPHA) -> tuple[float, float] | None:
    """The sign test's interval: two order statistics. None when there are too few values for this level."""
    cut = _trimmed(len(values), alpha)
    if cut < 0:
        return None
    ordered = sorted(values)
    return ordered[cut], ordered[-1 - cut]


@lru_cache(maxsize=1024)
def _trimmed_ranks(first: int, second: int, alpha: float) -> int:
    """The largest U with P(Mann-Whitney's statistic <= U) at most alpha / 2; -1 if there is none."""
    pairs = first * second
    if pairs > _MOST_EXACT_PAIRS:
        deviation = math.sqrt(pairs * (first + second + 1) / 12)
        return max(math.floor(pairs / 2 + NormalDist().inv_cdf(alpha / 2) * deviation - 0.5), -1)
    # The number of orderings with each U is a coefficient of the Gaussian binomial.
    ways = [1] + [0] * pairs
    for step in range(1, first + 1):
        for u in range(pairs, second + step - 1, -1):
            ways[u] -= ways[u - second - step]
        for u in range(step, pairs + 1):
            ways[u] += ways[u - step]
    total = math.comb(first + second, first)
    return sum(2 * tail / total <= alpha for tail in accumulate(ways)) - 1


def unpaired_ratio(
    old: Sequence[float], new: Sequence[float], alpha: float
) -> tuple[float, tuple[float, float] | None]:
    """Hodges and Lehmann's ratio of two independent samples, with the Mann-Whitney interval."""
    old, new = (side[:: math.ceil(len(side) / _MOST_VALUES_A_SIDE)] for side in (old, new))
    ratios = np.sort(np.divide.outer(np.array(new, float), np.array(old, float)), axis=None)
    cut = _trimmed_ranks(len(old), len(new), alpha)
    interval = None if cut < 0 else (float(ratios[cut]), float(ratios[-1 - cut]))
    return float(np.exp(np.median(np.log(ratios)))), interval
