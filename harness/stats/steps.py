"""Find where a series of separate runs moves to another level and stays there."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

# A level is this many runs at least, since one alone may have met a bad moment.
_LEAST_RUNS = 2
# In logarithms. Runs that happen to be equal do not show that there is no drift.
_LEAST_SPREAD = 0.005


def two_sided_tail(t: float, freedom: int) -> float:
    """Of Student's distribution, by the finite series that it has for whole degrees of freedom."""
    angle = math.atan(abs(t) / math.sqrt(freedom))
    is_odd = freedom % 2
    term, total = math.cos(angle) if is_odd else 1.0, 0.0
    for power in range(is_odd, freedom - 1, 2):
        total += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return 1 - (2 / math.pi * (angle + math.sin(angle) * total) if is_odd else math.sin(angle) * total)


def _best_split(logs: NDArray[np.float64], alpha: float) -> int | None:
    """Every split is tried, so they share the error rate. The spread is that which the runs themselves show."""
    runs = logs.size
    if not (splits := np.arange(_LEAST_RUNS, runs - _LEAST_RUNS + 1)).size:
        return None
    centred = logs - logs.mean()
    between = np.cumsum(centred)[splits - 1] ** 2 * runs / (splits * (runs - splits))
    best = int(between.argmax())
    variance = max((float(centred @ centred) - between[best]) / (runs - 2), _LEAST_SPREAD**2)
    is_real = two_sided_tail(math.sqrt(between[best] / variance), runs - 2) * splits.size <= alpha
    return int(splits[best]) if is_real else None


def _without_lone_outliers(logs: NDArray[np.float64], least_log: float) -> NDArray[np.float64]:
    """A run that lies far beyond both of its neighbours would pass for drift, and hide a real step."""
    middle = np.median([logs[:-2], logs[1:-1], logs[2:]], axis=0)
    inner = np.where(np.abs(logs[1:-1] - middle) > 3 * least_log, middle, logs[1:-1])
    return np.concatenate([logs[:1], inner, logs[-1:]])


def find_steps(values: Sequence[float], least_change: float, alpha: float) -> list[int]:
    """The place of the first run of each new level. A step of less than `least_change` is taken for drift."""
    if len(values) < 2 * _LEAST_RUNS:
        return []
    least_log = math.log1p(least_change)
    logs = _without_lone_outliers(np.log(np.asarray(values, float)), max(least_log, 0.1))
    edges, stretches = [0, logs.size], [(0, logs.size)]
    while stretches:
        start, end = stretches.pop()
        if (split := _best_split(logs[start:end], alpha)) is not None:
            edges.append(start + split)
            stretches += [(start, start + split), (start + split, end)]
    edges.sort()
    levels = [float(np.median(logs[start:end])) for start, end in pairwise(edges)]
    steps = []
    for at, (before, after) in zip(edges[1:], pairwise(levels), strict=False):
        lasts = (np.sign(after - before) * (logs[at : at + _LEAST_RUNS] - before) > least_log / 2).all()
        if abs(after - before) > least_log and lasts:
            steps.append(at)
    return steps
