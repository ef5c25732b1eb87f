"""How long to warm up and how many runs to make in a round. Pure functions."""

import math
import statistics
from collections.abc import Sequence

# These bound the memory and disk that a microsecond model takes.
MOST_WARMUPS = 300
MOST_RUNS = 1_000
# Start-up and memory are reported from these; later rounds may be forks, which cost far less.
NEW_PROCESS_ROUNDS = 3
# Warm-up goes by windows of runs, and it takes two to see that latency has settled.
WINDOW_NS = 10_000_000
LEAST_WINDOWS = 2
LEAST_RUNS = 4
_SETTLED_WITHIN = 0.05
LEAST_TIMED_NS = 30_000_000
_USUAL_MOST_TIMED_NS = 250_000_000
SLOW_NS = 300_000_000
# Even identical processes are taken to differ by this much, so that a lucky pilot cannot ask for endless runs.
_LEAST_BETWEEN = 0.002


def has_settled(windows_ns: Sequence[Sequence[int]]) -> bool:
    """Warm-up is over once a window of runs is no longer clearly faster than the one before."""
    if len(windows_ns) < LEAST_WINDOWS:
        return False
    return statistics.median(windows_ns[-1]) >= (1 - _SETTLED_WITHIN) * statistics.median(windows_ns[-2])


def spread(values: Sequence[float]) -> float:
    """The median absolute deviation, as a share of the median."""
    middle = statistics.median(values)
    return statistics.median(abs(value - middle) for value in values) / middle if middle else 0


def choose_runs(run_ns: float, overhead_ns: float, within: float = 1, between: float = 1, least: int = 1) -> int:
    """Kalibera and Jones's count: more runs where a process is dear or its runs vary, fewer where processes differ.

    `overhead_ns` is what a round costs besides its timed runs. The spreads are within and between processes.
    """
    run_ns = max(run_ns, 1)
    best = math.sqrt(overhead_ns / run_ns) * within / max(between, _LEAST_BETWEEN)
    # After a long start-up, runs that add a fifth to the round are nearly free, and give the tail its samples.
    lowest = max(max(LEAST_TIMED_NS, overhead_ns / 5) / run_ns, 1 if run_ns > SLOW_NS else LEAST_RUNS, least)
    highest = max(max(_USUAL_MOST_TIMED_NS, overhead_ns) / run_ns, lowest)
    return min(round(min(max(best, lowest), highest)), MOST_RUNS)
