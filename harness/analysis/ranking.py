"""Name the best configuration for each model and device, allowing for its having been picked from many."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.analysis.comparisons import Comparison, compare_pair
from harness.analysis.round_values import RoundValue
from harness.results.records import CellRecord


@dataclass(frozen=True)
class Ranking:
    best: int
    others: tuple[Comparison, ...]  # each against the best, nearest first

    @property
    def undecided(self) -> list[Comparison]:
        """The others that are not known to be slower than the best, or the same."""
        return [other for other in self.others if other.verdict not in ("slower", "same")]


def count_pairs(contests: Sequence[Sequence[CellRecord]]) -> int:
    """Any cell might have come out best, so the error rate is shared by every pair and not only by those shown."""
    return sum(math.comb(len(contest), 2) for contest in contests)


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

    best = min(ids, key=lambda cell: statistics.median(entry.least for entry in values[cell].values()))
    # Paired rounds are the better evidence, and may put another cell ahead of the lowest median.
    for _ in ids:
        others = sorted(against(best), key=lambda comparison: comparison.ratio or math.inf)
        if (others[0].ratio or 1) >= 1:
            break
        best = others[0].candidate
    return Ranking(best, tuple(sorted(against(best), key=lambda comparison: comparison.ratio or math.inf)))
