"""Set the cells of one run against each other, round by round."""

import math
import statistics
from collections.abc import Hashable, Sequence
from dataclasses import field, replace
from typing import Literal

from harness.analysis.compare.causes import Cause
from harness.analysis.figures.round_values import PairedRatio, RoundValues, paired_ratios, separate_ratios
from harness.analysis.rightness.view import Rightness
from harness.record import Record
from harness.results.records.cells import CellRecord, contest_key
from harness.stats.intervals import ALPHA, least_rounds, median_interval
from harness.units import format_shape

Kind = Literal["model", "configuration", "run"]
Verdict = Literal["faster", "slower", "same", "unclear"]
Pair = tuple[Kind, int, int]  # with the baseline's id and the candidate's
_ROUNDING = 1e-9


class Comparison(Record):
    kind: Kind
    baseline: int
    candidate: int
    ratio: float | None  # the candidate's value over the baseline's; None where only bounds on it are known
    interval: tuple[float, float] | None
    verdict: Verdict
    rounds: int
    rounds_needed: int | None = None  # in all, to settle an unclear one if the ratio stays where it is
    rightness: Rightness = field(default_factory=Rightness)
    causes: tuple[Cause, ...] | None = None  # largest first; None without both sides' profiles
    disturbed: bool = False  # it rests on rounds that other programs took time from, which widened its interval
    alternated: bool = False  # it rests on slices in which the two cells alternated
    bent_interval: tuple[float, float] | None = None  # what their slices gave, if the whole rounds ruled that out

    @property
    def has_only_bounds(self) -> bool:
        return self.disturbed and self.ratio is None

    @property
    def paired(self) -> bool:
        """Whether the two cells took turns in one run."""
        return self.kind != "run"


def changed_shapes(old: CellRecord, new: CellRecord) -> str | None:
    """A ratio between other shapes is partly one of the amount of work. The inputs' order does not matter."""
    before, after = (" ".join(map(format_shape, cell.sorted_shapes)) for cell in (old, new))
    return None if before == after else f"{after or 'none'} against {before or 'none'}"


def contests(cells: Sequence[CellRecord], ok: set[int]) -> list[list[CellRecord]]:
    groups: dict[Hashable, list[CellRecord]] = {}
    for cell in cells:
        if cell.id in ok:
            groups.setdefault(contest_key(cell), []).append(cell)
    return list(groups.values())


def judge(interval: tuple[float, float] | None, margin: float) -> Verdict:
    if interval is None:
        return "unclear"
    low, high = interval
    if 1 - margin <= low and high <= 1 + margin:
        return "same"
    if low > 1:
        return "slower"
    return "faster" if high < 1 else "unclear"


def half_width(interval: tuple[float, float]) -> float:
    """As a share of the interval's middle."""
    return math.sqrt(interval[1] / interval[0]) - 1


def rounds_to_settle(rounds: int, ratio: float, interval: tuple[float, float], margin: float) -> int:
    """An interval narrows with the root of the rounds, until it leaves out 1 or fits inside the margin."""
    room = max(abs(ratio - 1), margin - abs(ratio - 1), 1e-3)
    return max(math.ceil(rounds * (half_width(interval) / room) ** 2), math.ceil(1.5 * rounds))


def ratio_within(ratio: float | None, interval: tuple[float, float] | None) -> float | None:
    """A few clean rounds can give a ratio that all the rounds together rule out."""
    is_ruled_out = ratio and interval and not interval[0] * (1 - _ROUNDING) <= ratio <= interval[1] * (1 + _ROUNDING)
    return None if is_ruled_out else ratio


def _interval(ratios: Sequence[PairedRatio], alpha: float) -> tuple[float, float] | None:
    """Where other programs took time from a round, each end assumes what is worst for it."""
    lower = median_interval([turn.least for turn in ratios], alpha)
    upper = median_interval([turn.most for turn in ratios], alpha)
    return (lower[0], upper[1]) if lower and upper else None


def _best_evidence(ratios: list[PairedRatio], least: int) -> list[PairedRatio]:
    """The turns that alternated, or else the clean ones, if they are enough. No ratio's value decides that."""
    alternated, clean = [turn for turn in ratios if turn.alternated], [turn for turn in ratios if turn.is_clean]
    return next((chosen for chosen in (alternated, clean) if len(chosen) >= least), ratios)


def _compare(pair: Pair, all_ratios: list[PairedRatio], alpha: float, margin: float) -> Comparison:
    least = least_rounds(1, alpha / ALPHA)
    ratios = _best_evidence(all_ratios, least)
    interval = _interval(ratios, alpha)
    # What a disturbed round would have taken was never measured, so it has no part in the ratio.
    clean = [math.log(turn.measured) for turn in ratios if turn.is_clean]
    ratio = ratio_within(math.exp(statistics.median(clean)) if clean else None, interval)
    verdict, needed = judge(interval, margin), None
    if interval is None:
        needed = least
    elif ratio and verdict == "unclear":
        needed = rounds_to_settle(len(ratios), ratio, interval, margin)
    comparison = Comparison(*pair, ratio, interval, verdict, len(ratios), needed, disturbed=len(clean) < len(ratios))
    return replace(comparison, alternated=any(turn.alternated for turn in ratios))


def _rules_out(separate: Sequence[PairedRatio], interval: tuple[float, float], alpha: float, margin: float) -> bool:
    """Whether the whole rounds put the ratio more than the margin away from all of this interval.

    Falling back on them by chance would add to the rate of false verdicts. So their interval is at a tenth of the
    comparison's level, or is the widest that so few rounds can give.
    """
    bounds = _interval(separate, max(alpha / 10, 2.0 ** (1 - len(separate))))
    return bounds is not None and (bounds[0] > interval[1] * (1 + margin) or bounds[1] * (1 + margin) < interval[0])


def compare_pair(pair: Pair, values: Sequence[RoundValues], alpha: float, margin: float) -> Comparison:
    """`values` has each cell's rounds, by cell id. `alpha` is this comparison's own share of the error rate."""
    old, new = values[pair[1]], values[pair[2]]
    comparison = _compare(pair, paired_ratios(old, new), alpha, margin)
    if comparison.alternated and comparison.interval:
        separate = separate_ratios(old, new)
        if _rules_out(separate, comparison.interval, alpha, margin):
            return replace(_compare(pair, separate, alpha, margin), bent_interval=comparison.interval)
    return comparison
