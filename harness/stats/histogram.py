"""Percentiles of more latencies than can be kept. Pure functions."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

# Each bin is this much wider than the last, which is finer than the three digits that reports show.
_BIN_RATIO = 1.001


def count_by_bin(latencies_ns: Sequence[int]) -> Counter[int]:
    """Each latency counts as its bin's upper edge, so that a percentile never comes out below the true one."""
    exact_ns = np.maximum(np.array(latencies_ns, np.int64), 1)
    edges_ns = np.floor(_BIN_RATIO ** np.ceil(np.log(exact_ns) / np.log(_BIN_RATIO))).astype(np.int64)
    return Counter(np.maximum(edges_ns, exact_ns).tolist())


def percentile_ns(bins: Iterable[tuple[int, int]], percent: int) -> int | None:
    """`bins` has (latency, runs) in any order, and may pool several rounds."""
    ordered = sorted(bins)
    wanted = sum(runs for _, runs in ordered) * percent / 100
    reached = 0
    for latency_ns, runs in ordered:
        reached += runs
        if reached >= wanted:
            return latency_ns
    return None
