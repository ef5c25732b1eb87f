"""Intervals for a median that assume nothing of the distribution, only that rounds are independent."""

import math
from collections.abc import Sequence
from functools import lru_cache

ALPHA = 0.05


def least_rounds(comparisons: int) -> int:
    """The fewest rounds that can be significant at all: 2 / 2**n must not pass the corrected level."""
    return math.ceil(math.log2(2 * max(comparisons, 1) / ALPHA))


@lru_cache(maxsize=1024)
def _trimmed(count: int, alpha: float) -> int:
    """How many values may be cut from each end with the rest still holding the median; -1 if even all may miss."""
    ways, tail, cut = 1, 0, 0
    # In logarithms, because 2**count overflows a float.
    while math.log2(2 * (tail := tail + ways)) - count <= math.log2(alpha):
        ways = ways * (count - cut) // (cut + 1)
        cut += 1
    return cut - 1


def median_interval(values: Sequence[float], alpha: float = ALPHA) -> tuple[float, float] | None:
    """The sign test's interval: two order statistics. None when there are too few values for this level."""
    cut = _trimmed(len(values), alpha)
    if cut < 0:
        return None
    ordered = sorted(values)
    return ordered[cut], ordered[-1 - cut]
