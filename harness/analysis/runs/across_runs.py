"""Set the cells of a merged report against their like in earlier runs. These comparisons are not paired."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from harness.analysis.compare.beside_speed import beside_speed
from harness.analysis.compare.comparisons import Comparison
from harness.analysis.compare.unpaired import compare_sides
from harness.analysis.figures.summary import CellSummary
from harness.analysis.run_analysis import Analysis
from harness.analysis.runs.matching import identify, likenesses, list_differences
from harness.stats.intervals import ALPHA


@dataclass(frozen=True)
class Unpaired:
    comparison: Comparison
    differences: tuple[str, ...]  # of model, device, runtime or inputs


def _likenesses(analysis: Analysis, summary: CellSummary) -> list[Hashable]:
    identity = identify(analysis.run, summary.cell)
    judging = analysis.judging
    return [(judging.metric, identity.key(shared)) for shared in likenesses(analysis.run, judging.unrelated)]


def compare_across(analyses: Sequence[Analysis], drift: float) -> list[Unpaired]:
    """Cells are numbered on through the runs. Each gets one comparison at most."""
    cells = [(analysis, summary) for analysis in analyses for summary in analysis.cells]
    earlier: dict[Hashable, int] = {}
    pairs = []
    first = 0
    for analysis in analyses:
        ok = [(first + entry.cell.id, entry) for entry in analysis.cells if entry.status == "ok"]
        for number, summary in ok:
            if (like := next((key for key in _likenesses(analysis, summary) if key in earlier), None)) is not None:
                pairs.append((earlier[like], number))
        # Where several fit, the run's best stands for it.
        best = {ranking.best for ranking in analysis.rankings}
        for number, summary in sorted(ok, key=lambda entry: entry[1].cell.id not in best):
            for key in _likenesses(analysis, summary):
                earlier.setdefault(key, number)
        first += len(analysis.cells)
    unpaired = []
    for ids in pairs:
        sides = [cells[number] for number in ids]
        margin = sides[1][0].judging.margin
        comparison, _ = compare_sides(ids, [[summary] for _, summary in sides], ALPHA / len(pairs), drift, margin)
        before, after = ((analysis.run, summary) for analysis, summary in sides)
        comparison = beside_speed(comparison, before, after, sides[1][0].judging.metric)
        differences = list(list_differences([before, after]))
        old, new = (analysis.run.models[summary.cell.model] for analysis, summary in sides)
        if old.label == new.label and old.sha256 != new.sha256:
            differences.insert(0, f"the content of {old.label}: {old.sha256[:8]}, then {new.sha256[:8]}")
        unpaired.append(Unpaired(comparison, tuple(differences)))
    return unpaired
