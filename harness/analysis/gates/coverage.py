"""Which cells of a run the gates on versions are about, so that none is left out in silence."""

from collections.abc import Iterator, Sequence
from typing import Any

from harness.analysis.compare.pairs import ok_version_pairs
from harness.analysis.compare.twins import Side, Twins, paired_twins
from harness.analysis.compare.versions import Versions
from harness.analysis.figures.summary import CellSummary
from harness.analysis.gates.results import gate_alpha
from harness.results.records.cells import SAVED_MODEL, contest_key
from harness.results.records.judging import Judging
from harness.results.records.outcomes import ABSENT
from harness.results.records.run import Run


def version_twins(
    run: Run, cells: Sequence[CellSummary], versions: Versions[Any], alphas: Sequence[float], judging: Judging
) -> Iterator[Twins]:
    """Every pair of cells, and then each cell that lacks its other side. `alphas` has each cell's level."""
    pairs = versions.gated_pairs(run)
    compared = set(ok_version_pairs(pairs, {summary.cell.id for summary in cells if summary.status == "ok"}))
    for old, new in pairs:
        if ("model", old, new) in compared:
            yield paired_twins(("model", old, new), cells, gate_alpha(alphas[old], len(compared)), judging)
        else:
            yield Twins(Side.of(cells[old]), Side.of(cells[new]))
    if not versions.old and not run.against:
        return
    met = {(old, versions.version_of(run.cells[new])) for old, new in pairs}
    with_an_old_side = {new for _, new in pairs}
    for summary in cells:
        cell, version = summary.cell, versions.version_of(summary.cell)
        if cell.configuration.delegate == SAVED_MODEL or summary.model.is_stage:
            continue
        if version in versions.old:
            newer = (new for new, old in versions.gated.items() if old == version)
            if version in versions.lost or any((cell.id, new) not in met for new in newer):
                yield Twins(Side.of(summary), None)
        elif cell.id not in with_an_old_side:
            yield Twins(None, Side.of(summary))


def configuration_twins(cells: Sequence[CellSummary], compared: Sequence[Twins]) -> Iterator[Twins]:
    """Each configuration with the one that it is set against. One that is faulty has no comparison, and is here too."""
    yield from (twins for twins in compared if twins.comparison and twins.comparison.kind == "configuration")
    baselines = {contest_key(summary.cell): Side.of(summary) for summary in reversed(cells) if summary.status == "ok"}
    for summary in cells:
        if summary.status not in ("ok", *ABSENT):
            yield Twins(baselines.get(contest_key(summary.cell)), Side.of(summary))
