"""Two sides that are set against each other: in one run, in a merged report, in `compare`, or in a history."""

from collections.abc import Iterable, Sequence

from harness.analysis.compare.beside_speed import beside_speed
from harness.analysis.compare.comparisons import Comparison, Pair, compare_pair
from harness.analysis.compare.differences import what_differs
from harness.analysis.compare.unpaired import compare_sides
from harness.analysis.figures.summary import CellSummary
from harness.record import Record
from harness.results.records.judging import Judging


class Side(Record):
    """One thing that was measured, in one run or in several."""

    id: int  # by which comparisons, gates and reports know it
    summary: CellSummary  # the one that stands for it
    repeats: Sequence[CellSummary]  # one from each of its runs, oldest first

    @classmethod
    def of(cls, summary: CellSummary, first_id: int = 0) -> "Side":
        """`first_id` is that of the first cell of its run."""
        return cls(first_id + summary.cell.id, summary, [summary])

    def followed_by(self, new: "Side") -> list[CellSummary]:
        """The repeats of the file that the new one follows: the latest with its name, or else the latest."""
        named = [old for old in self.repeats if old.model.label == new.repeats[-1].model.label] or self.repeats
        return [old for old in named if old.model.sha256 == named[-1].model.sha256]


class Twins(Record):
    """An old side and its new counterpart. Either may be missing, and only two that are ok are compared."""

    old: Side | None
    new: Side | None
    comparison: Comparison | None = None
    differences: tuple[str, ...] = ()  # between separate runs: of model, device, runtime or inputs
    drift_measured: bool = False  # each side had enough runs to show how they drift


def number_cells(runs: Iterable[Sequence[CellSummary]]) -> list[list[Side]]:
    """The cells of each run, numbered on through the runs."""
    sides, first_id = [], 0
    for cells in runs:
        sides.append([Side.of(summary, first_id) for summary in cells])
        first_id += len(cells)
    return sides


def paired_twins(pair: Pair, cells: Sequence[CellSummary], alpha: float, judging: Judging) -> Twins:
    """Two cells that took turns in one run."""
    old, new = cells[pair[1]], cells[pair[2]]
    comparison = compare_pair(pair, [summary.values for summary in cells], alpha, judging.margin)
    return Twins(Side.of(old), Side.of(new), beside_speed(comparison, old, new, judging.metric))


def unpaired_twins(old: Side, new: Side, alpha: float, judging: Judging, drift: float) -> Twins:
    comparison, measured = compare_sides((old.id, new.id), [old.repeats, new.repeats], alpha, drift, judging.margin)
    comparison = beside_speed(comparison, old.followed_by(new)[-1], new.repeats[-1], judging.metric)
    return Twins(old, new, comparison, list_differences(old, new), measured)


def list_differences(*sides: Side | None) -> tuple[str, ...]:
    return tuple(what_differs([summary for side in sides if side for summary in side.repeats]))
