"""Gather the cells of several runs into the sides that `compare` sets against each other."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import product

from harness.analysis.compare.twins import Side
from harness.analysis.figures.summary import CellSummary
from harness.analysis.run_analysis import Analysis
from harness.analysis.runs.matching import identify
from harness.results.records.cells import ModelRecord
from harness.results.records.run import Run

# By what they share with their twins. New runs of different files are no repeats, so one key can have several.
SidesByKey = dict[Hashable, list[Side]]


def _stand_in(repeats: Sequence[CellSummary], lacking: Sequence[str]) -> CellSummary:
    """A cell stands for its side: one that failed in any run, or else that with the middle median."""
    notices = tuple(dict.fromkeys(notice for summary in repeats for notice in summary.notices))
    if broken := [summary for summary in repeats if summary.status != "ok"]:
        return replace(broken[0], notices=notices)
    if lacking:
        message = f"it is missing from {', '.join(lacking)}. Give new runs that all have the same configurations."
        return replace(repeats[0], status="failed", message=message)
    middle = sorted(repeats, key=lambda summary: summary.figures.median_ns or 0)[len(repeats) // 2]
    return replace(middle, outcome=repeats[-1].outcome, notices=notices)


def _could_have(run: Run, model: ModelRecord, shared: Sequence[str]) -> bool:
    """A side may have a run for each of its models."""
    return "model_label" not in shared or len(run.new_models) > 1 or run.new_models[0].label == model.label


def gather_sides(analyses: Sequence[Analysis], shared: Sequence[str], ids: Iterator[int], is_new: bool) -> SidesByKey:
    by_key: dict[Hashable, list[CellSummary]] = {}
    for analysis in analyses:
        for summary in (summary for summary in analysis.cells if summary.model.old_version_of is None):
            by_key.setdefault(identify(summary).key(shared), []).append(summary)
    sides: SidesByKey = {}
    for key, every in by_key.items():
        # A cell that an old run lacks has only less evidence. One that a new run lacks may have been lost.
        having = {id(summary.run) for summary in every}
        expected = [analysis for analysis in analyses if is_new and _could_have(analysis.run, every[0].model, shared)]
        lacking = [analysis.stored.name for analysis in expected if id(analysis.run) not in having]
        by_file: dict[str, list[CellSummary]] = {}
        for summary in every:
            by_file.setdefault(summary.model.sha256 if is_new else "", []).append(summary)
        sides[key] = [Side(next(ids), _stand_in(repeats, lacking), repeats) for repeats in by_file.values()]
    return sides


def pair_sides(old: SidesByKey, new: SidesByKey) -> Iterator[tuple[Side | None, Side | None]]:
    missing: list[Side | None] = [None]
    for key in old | new:
        yield from product(old.get(key) or missing, new.get(key) or missing)
