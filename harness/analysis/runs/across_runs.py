"""Set the cells of a merged report against their like in earlier runs. These comparisons are not paired."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from harness.analysis.compare.twins import Side, Twins, number_cells, unpaired_twins
from harness.analysis.run_analysis import Analysis
from harness.analysis.runs.matching import identify, likenesses
from harness.results.records.cells import ModelRecord
from harness.results.records.judging import Judging
from harness.stats.intervals import ALPHA


def _likenesses(side: Side, judging: Judging) -> list[Hashable]:
    identity = identify(side.summary)
    return [(judging.metric, identity.key(shared)) for shared in likenesses(side.summary.run, judging.unrelated)]


def _changed_content(old: ModelRecord, new: ModelRecord) -> Iterator[str]:
    if old.label == new.label and old.sha256 != new.sha256:
        yield f"the content of {old.label}: {old.sha256[:8]}, then {new.sha256[:8]}"


def compare_across(analyses: Sequence[Analysis], drift: float) -> list[Twins]:
    """Each cell gets one comparison at most."""
    earlier: dict[Hashable, Side] = {}
    pairs = []
    for analysis, sides in zip(analyses, number_cells(analysis.cells for analysis in analyses), strict=True):
        ok = [side for side in sides if side.summary.status == "ok"]
        for side in ok:
            if alike := [earlier[key] for key in _likenesses(side, analysis.judging) if key in earlier]:
                pairs.append((alike[0], side, analysis.judging))
        # Where several fit, the run's best stands for it.
        best = {ranking.best for ranking in analysis.rankings}
        for side in sorted(ok, key=lambda side: side.summary.cell.id not in best):
            for key in _likenesses(side, analysis.judging):
                earlier.setdefault(key, side)
    compared = []
    for old, new, judging in pairs:
        twins = unpaired_twins(old, new, ALPHA / len(pairs), judging, drift)
        content = _changed_content(old.summary.model, new.summary.model)
        compared.append(replace(twins, differences=(*content, *twins.differences)))
    return compared
