"""The ratio between cells of separate runs. Their rounds are not paired, and cannot see the drift between the runs."""

import statistics
from collections.abc import Sequence
from itertools import chain

from harness.analysis.compare.comparisons import Comparison, judge, ratio_within
from harness.analysis.figures.round_values import RoundValue
from harness.analysis.figures.summary import CellSummary
from harness.stats.intervals import least_rounds, unpaired_ratio

DEFAULT_DRIFT = 0.1


def _values(summary: CellSummary) -> list[RoundValue]:
    clean = [entry for entry in summary.values.values() if entry.is_clean]
    return clean if len(clean) >= least_rounds(1) else list(summary.values.values())


def _middle(run: Sequence[RoundValue]) -> RoundValue:
    value = statistics.median(entry.value for entry in run)
    return RoundValue(value, own_share=statistics.median(entry.least for entry in run) / value)


def _ratio(old: Sequence[RoundValue], new: Sequence[RoundValue], alpha: float) -> float | None:
    """Of the times that no other program lengthened."""
    before, after = ([entry.value for entry in side if entry.is_clean] for side in (old, new))
    return unpaired_ratio(before, after, alpha)[0] if before and after else None


def _interval(old: Sequence[RoundValue], new: Sequence[RoundValue], alpha: float) -> tuple[float, float] | None:
    """Where other programs took time from a round, each end assumes what is worst for it."""
    _, lower = unpaired_ratio([entry.value for entry in old], [entry.least for entry in new], alpha)
    if all(entry.is_clean for entry in (*old, *new)):
        return lower
    _, upper = unpaired_ratio([entry.least for entry in old], [entry.value for entry in new], alpha)
    return (lower[0], upper[1]) if lower and upper else None


def compare_sides(
    ids: tuple[int, int], sides: Sequence[Sequence[CellSummary]], alpha: float, drift: float, margin: float
) -> tuple[Comparison, bool]:
    """Each side has one cell from each of its runs. Also say whether those were enough to measure the drift."""
    rounds = [[_values(summary) for summary in side if summary.values] for side in sides]
    if not all(rounds):
        return Comparison("run", *ids, None, None, "unclear", 0), False
    old, new = ([_middle(run) for run in side] for side in rounds)
    interval = _interval(old, new, alpha)
    measured = interval is not None and min(len(old), len(new)) > 1
    if not measured:
        # Too few runs to measure the drift. The allowance is at least what the runs of one side show.
        spreads = (max(run.least for run in side) / min(run.least for run in side) - 1 for side in (old, new))
        drift = max(drift, *spreads)
        old, new = (list(chain.from_iterable(side)) for side in rounds)
        interval = _interval(old, new, alpha)
        interval = interval and (interval[0] / (1 + drift), interval[1] * (1 + drift))
    ratio, verdict = ratio_within(_ratio(old, new, alpha), interval), judge(interval, margin)
    disturbed = not all(entry.is_clean for entry in (*old, *new))
    return Comparison("run", *ids, ratio, interval, verdict, min(len(old), len(new)), disturbed=disturbed), measured
