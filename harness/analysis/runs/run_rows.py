"""Gather the cells of several runs into the rows of one side of a comparison."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from harness.analysis.figures.summary import CellSummary
from harness.analysis.run_analysis import Analysis
from harness.analysis.runs.matching import identify
from harness.results.records.cells import ModelRecord
from harness.results.records.run import Run


@dataclass(frozen=True)
class Measured:
    """A cell in one run."""

    analysis: Analysis
    summary: CellSummary

    @property
    def in_its_run(self) -> tuple[Run, CellSummary]:
        return self.analysis.run, self.summary

    @property
    def model(self) -> ModelRecord:
        return self.analysis.run.models[self.summary.cell.model]


@dataclass(frozen=True)
class Row:
    """One side's measurements of one thing, oldest first, and the cell that stands for them."""

    key: Hashable  # what it shares with its twin
    measured: Sequence[Measured]
    shown: CellSummary

    @property
    def id(self) -> int:
        return self.shown.cell.id


def numbered(summary: CellSummary, cell_id: int) -> CellSummary:
    return replace(summary, cell=replace(summary.cell, id=cell_id))


def _stand_in(summaries: Sequence[CellSummary], lacking: Sequence[str]) -> CellSummary:
    """A cell stands for its side: one that failed in any run, or else that with the middle median."""
    broken = next((entry for entry in summaries if entry.status != "ok"), None)
    if broken is None and lacking:
        message = f"it is missing from {', '.join(lacking)}. Give new runs that all have the same configurations."
        return replace(summaries[0], status="failed", message=message)
    middle = broken or sorted(summaries, key=lambda entry: entry.figures.median_ns or 0)[len(summaries) // 2]
    middle = middle if broken else replace(middle, outcome=summaries[-1].outcome, model_bytes=summaries[-1].model_bytes)
    return replace(middle, notices=tuple(dict.fromkeys(notice for entry in summaries for notice in entry.notices)))


def _could_have(run: Run, model: ModelRecord, shared: Sequence[str]) -> bool:
    """A side may have a run for each of its models."""
    return "model_label" not in shared or len(run.models) > 1 or run.models[0].label == model.label


def rows_of_a_side(analyses: Sequence[Analysis], shared: Sequence[str], first_id: int, is_new: bool) -> list[Row]:
    """New runs of different files are no repeats of each other, so each file gets rows of its own."""
    by_key: dict[Hashable, list[Measured]] = {}
    for analysis in analyses:
        for summary in analysis.cells:
            by_key.setdefault(identify(analysis.run, summary.cell).key(shared), []).append(Measured(analysis, summary))
    rows: list[Row] = []
    for key, every in by_key.items():
        # A cell that an old run lacks has only less evidence. One that a new run lacks may have been lost.
        having = {id(entry.analysis) for entry in every}
        expected = [analysis for analysis in analyses if is_new and _could_have(analysis.run, every[0].model, shared)]
        lacking = [analysis.name for analysis in expected if id(analysis) not in having]
        by_file: dict[str, list[Measured]] = {}
        for entry in every:
            by_file.setdefault(entry.model.sha256 if is_new else "", []).append(entry)
        for measured in by_file.values():
            shown = _stand_in([entry.summary for entry in measured], lacking)
            rows.append(Row(key, measured, numbered(shown, first_id + len(rows))))
    return rows


def pair_rows(old_rows: Sequence[Row], new_rows: Sequence[Row]) -> Iterator[tuple[Row | None, Row | None]]:
    by_key: dict[Hashable, list[Row]] = {}
    for row in new_rows:
        by_key.setdefault(row.key, []).append(row)
    for old in old_rows:
        if old.key not in by_key:
            yield old, None
        yield from ((old, new) for new in by_key.pop(old.key, ()))
    yield from ((None, new) for rows in by_key.values() for new in rows)
