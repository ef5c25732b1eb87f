"""Name the best configuration for each model and device, allowing for its having been picked from many."""

import math
import statistics
from collections.abc import Mapping, Sequence

from harness.analysis.compare.comparisons import Comparison, compare_pair
from harness.analysis.figures.round_values import RoundValue
from harness.record import Record
from harness.results.records.cells import CellRecord


class Ranking(Record):
    best: int
    others: tuple[Comparison, ...]  # each against the best, nearest first

    @property
    def undecided(self) -> list[Comparison]:
        """The others that are not known to be slower than the best, or the same."""
        return [other for other in self.others if other.verdict not in ("slower", "same")]

    @property
    def has_no_leader(self) -> bool:
        """Other programs took time from every round of a rival, so not even the order of the two was measured."""
        return any(other.has_only_bounds for other in self.undecided)


def count_pairs(contests: Sequence[Sequence[CellRecord]]) -> int:
    """Any cell might have come out best, so the error rate is shared by every pair and not only by those shown."""
    return sum(math.comb(len(contest), 2) for contest in contests)


def _distance(comparison: Comparison) -> float:
    """From the best. Where only bounds are known, the nearer one stands in, if the two are on one side of 1."""
    if comparison.ratio is None and comparison.interval and comparison.verdict != "unclear":
        return comparison.interval[comparison.verdict == "faster"]
    return comparison.ratio or math.inf


def rank(
    contest: Sequence[CellRecord], values: Sequence[Mapping[int, RoundValue]], alpha: float, margin: float
) -> Ranking | None:
    ids = [cell.id for cell in contest if values[cell.id]]
    if len(ids) < 2:
        return None

    def against(best: int) -> list[Comparison]:
        # A cell whose rounds are too short for the metric stays in, as unclear: it may well be the best.
        others = (cell.id for cell in contest if cell.id != best)
        return [compare_pair(("configuration", best, other), values, alpha, margin) for other in others]

    best = min(ids, key=lambda cell: statistics.median(entry.value for entry in values[cell].values()))
    # Paired rounds are the better evidence, and may put another cell ahead of the lowest median.
    for _ in ids:
        nearest = min(against(best), key=_distance)
        if _distance(nearest) >= 1 or (nearest.ratio is None and nearest.verdict != "faster"):
            break
        best = nearest.candidate
    return Ranking(best, tuple(sorted(against(best), key=_distance)))
