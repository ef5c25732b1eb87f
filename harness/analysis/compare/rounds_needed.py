"""How many verdicts a run is to give, and how many rounds they need."""

from harness.analysis.compare.comparisons import Pair, contests
from harness.analysis.compare.pairs import list_pairs, ok_cells
from harness.analysis.compare.ranking import count_pairs
from harness.results.records.run import Run
from harness.stats.intervals import alpha_share, least_rounds


def compared_pairs(run: Run) -> list[Pair]:
    return list_pairs(run, ok_cells(run), run.judging)


def count_tests(run: Run) -> int:
    """The comparisons share one error rate and the rankings another. The larger family needs more rounds."""
    return max(len(compared_pairs(run)), count_pairs(contests(run.cells, ok_cells(run))))


def least_rounds_for(run: Run) -> int:
    """The rounds that its verdicts need."""
    return least_rounds(count_tests(run), alpha_share(run.may_stop_early, None))
