"""The ratio between cells of separate runs. Their rounds are not paired, and cannot see the drift between the runs."""

import statistics
from collections.abc import Sequence
from itertools import chain, groupby
from operator import itemgetter

from harness.analysis.compare.comparisons import Comparison, judge, ratio_within
from harness.analysis.figures.round_values import RoundValue
from harness.analysis.figures.summary import CellSummary
from harness.stats.intervals import least_rounds, unpaired_ratio

DEFAULT_DRIFT = 0.1
Runs = Sequence[Sequence[RoundValue]]  # the rounds of each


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


def _spells(sides: Sequence[Sequence[CellSummary]]) -> list[list[RoundValue]]:
    """For each side, the middle of each spell: of runs that followed one another with none of the other side between.

    A machine's speed can hold over neighbouring runs, so the runs of one spell are only one look at it.
    """
    runs = [(summary.run.measured_at, side, summary) for side, summaries in enumerate(sides) for summary in summaries]
    spells: list[list[RoundValue]] = [[], []]
    for side, spell in groupby(sorted(runs, key=itemgetter(0, 1)), itemgetter(1)):
        spells[side].append(_middle([_middle(_values(summary)) for *_, summary in spell]))
    return spells


def _between_extremes(old: Runs, new: Runs, alpha: float, drift: float) -> tuple[float, float] | None:
    """For runs that cannot show how far the machine drifts. Every new one must differ from every old one by more."""
    before, after = (sorted(side, key=lambda run: _middle(run).value) for side in (old, new))
    lower, upper = _interval(before[-1], after[0], alpha), _interval(before[0], after[-1], alpha)
    return (lower[0] / (1 + drift), upper[1] * (1 + drift)) if lower and upper else None


def compare_sides(
    ids: tuple[int, int], sides: Sequence[Sequence[CellSummary]], alpha: float, drift: float, margin: float
) -> tuple[Comparison, bool]:
    """Each side has one cell from each of its runs. Also say whether those were enough to measure the drift."""
    sides = [[summary for summary in side if summary.values] for side in sides]
    if not all(sides):
        return Comparison("run", *ids, None, None, "unclear", 0), False
    old, new = _spells(sides)
    interval = _interval(old, new, alpha)
    measured = interval is not None and min(len(old), len(new)) > 1
    if not measured:
        old_runs, new_runs = (list(map(_values, side)) for side in sides)
        interval = _between_extremes(old_runs, new_runs, alpha, drift)
        old, new = list(chain.from_iterable(old_runs)), list(chain.from_iterable(new_runs))
    ratio, verdict = ratio_within(_ratio(old, new, alpha), interval), judge(interval, margin)
    disturbed = not all(entry.is_clean for entry in (*old, *new))
    return Comparison("run", *ids, ratio, interval, verdict, min(len(old), len(new)), disturbed=disturbed), measured
