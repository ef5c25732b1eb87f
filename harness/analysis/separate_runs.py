"""Compare and gate runs that were made at different times."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from harness.analysis.answer_gates import check_answers
from harness.analysis.beside_speed import beside_speed
from harness.analysis.comparisons import Comparison
from harness.analysis.coverage import configuration_twins
from harness.analysis.gates import GateResult, Twins, check_slowdown, gate_alpha, gates_failed, worst_for_each_cell
from harness.analysis.matching import identify, list_differences, what_twins_share
from harness.analysis.run_analysis import Analysis, analyse, lacking_a_result
from harness.analysis.summary import CellSummary
from harness.analysis.unpaired import compare_sides
from harness.errors import HarnessError
from harness.results.layout import StoredRun
from harness.results.records import Judging, ModelRecord, Run
from harness.stats.intervals import ALPHA


@dataclass(frozen=True)
class RunComparison:
    """`cells` holds the old side's first and then the new side's, numbered afresh."""

    judging: Judging
    drift: float
    folders: tuple[list[str], list[str]]  # old and new
    unfinished: list[str]
    copies: dict[str, tuple[str, ...]]  # by the name of a run, the other folders that hold it
    cells: list[CellSummary]
    labels: list[str]  # each cell's model
    runs_by_cell: dict[int, list[str]]  # for the new cells whose twins in other new runs are of another file
    first_new: int
    twins: list[Twins]
    measured_drift: set[int]  # the candidates for which enough runs measured it
    changed: set[int]  # the candidates whose model is another file than before
    differences: list[str]
    gates: list[GateResult]

    @property
    def failed_a_gate(self) -> bool:
        return gates_failed(self.gates)

    @property
    def lacking_a_result(self) -> set[int]:
        return lacking_a_result(self.cells[: self.first_new]) | lacking_a_result(self.cells[self.first_new :])


@dataclass(frozen=True)
class _Measured:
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
class _Row:
    """One side's measurements of one thing, oldest first, and the cell that stands for them."""

    key: Hashable  # what it shares with its twin
    measured: Sequence[_Measured]
    shown: CellSummary

    @property
    def id(self) -> int:
        return self.shown.cell.id


def _numbered(summary: CellSummary, cell_id: int) -> CellSummary:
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


def _rows(analyses: Sequence[Analysis], shared: Sequence[str], first_id: int, is_new: bool) -> list[_Row]:
    """New runs of different files are no repeats of each other, so each file gets rows of its own."""
    by_key: dict[Hashable, list[_Measured]] = {}
    for analysis in analyses:
        for summary in analysis.cells:
            by_key.setdefault(identify(analysis.run, summary.cell).key(shared), []).append(_Measured(analysis, summary))
    rows: list[_Row] = []
    for key, every in by_key.items():
        # A cell that an old run lacks has only less evidence. One that a new run lacks may have been lost.
        having = {id(entry.analysis) for entry in every}
        lacking = [analysis.name for analysis in analyses if is_new and id(analysis) not in having]
        by_file: dict[str, list[_Measured]] = {}
        for entry in every:
            by_file.setdefault(entry.model.sha256 if is_new else "", []).append(entry)
        for measured in by_file.values():
            shown = _stand_in([entry.summary for entry in measured], lacking)
            rows.append(_Row(key, measured, _numbered(shown, first_id + len(rows))))
    return rows


def _analyse_alone(stored: StoredRun, judging: Judging) -> Analysis:
    """As `report` does, so that a limit decides the same in both. Its own models are not the versions here."""
    alone = replace(judging, fail_if_slower=None, min_agreement=None, max_accuracy_drop=None, unrelated=True)
    try:
        return analyse(stored, alone)
    except HarnessError as error:
        raise HarnessError(f"{stored.name}: {error}") from error


def _differences(old: _Row | None, new: _Row | None) -> tuple[str, ...]:
    measured = [entry for row in (old, new) if row for entry in row.measured]
    differences = list(list_differences([entry.in_its_run for entry in measured]))
    if old and len(files := dict.fromkeys(entry.model.sha256[:8] for entry in old.measured)) > 1:
        differences.append(f"the old model's content: {', then '.join(files)}")
    return tuple(differences)


def _compare_rows(
    old: _Row, new: _Row, comparisons: int, judging: Judging, drift: float
) -> tuple[Comparison, Comparison, bool]:
    """The comparison to show, the one for the gate, and whether the drift was measured."""
    ids, sides = (old.id, new.id), [[entry.summary for entry in row.measured] for row in (old, new)]
    shown, measured = compare_sides(ids, sides, ALPHA / comparisons, drift, judging.margin)
    for_gate, gate_measured = compare_sides(ids, sides, gate_alpha(ALPHA, comparisons), drift, judging.margin)
    shown = beside_speed(shown, old.measured[-1].in_its_run, new.measured[-1].in_its_run, judging.metric)
    # The report says how the drift was allowed for, and that must hold for the gate too.
    return shown, for_gate if gate_measured == measured else shown, measured


def _gates_of_one_run(
    analysis: Analysis, rows: Sequence[_Row], sides: Sequence[tuple[_Row | None, _Row | None, Twins]], judging: Judging
) -> Iterator[GateResult]:
    """Those on answers and the limits, which every new run must meet by itself. The latest old run is the old one."""
    in_run = {row.id: entry for row in rows for entry in row.measured if entry.analysis is analysis}
    row_ids = {entry.summary.cell.id: row_id for row_id, entry in in_run.items()}
    pairs = []
    for old, new, twins in sides if judging.gates_answers else ():
        if old and new and twins.comparison and new.id in in_run:
            before, after = old.measured[-1], in_run[new.id]
            comparison = beside_speed(twins.comparison, before.in_its_run, after.in_its_run, judging.metric)
            pairs.append(Twins(before.summary, _numbered(after.summary, new.id), comparison, twins.differences))
        elif not twins.comparison:
            pairs.append(twins)
    configurations = [
        replace(twins, new=_numbered(twins.new, row_ids[twins.new.cell.id]))
        for twins in configuration_twins(analysis.cells, analysis.comparisons)
        if twins.new and twins.new.cell.id in row_ids
    ]
    yield from check_answers(pairs, configurations, judging)
    yield from (gate if gate.cell is None else replace(gate, cell=row_ids[gate.cell]) for gate in analysis.gates)


def _pair_rows(old_rows: Sequence[_Row], new_rows: Sequence[_Row]) -> Iterator[tuple[_Row | None, _Row | None]]:
    by_key: dict[Hashable, list[_Row]] = {}
    for row in new_rows:
        by_key.setdefault(row.key, []).append(row)
    for old in old_rows:
        if old.key not in by_key:
            yield old, None
        yield from ((old, new) for new in by_key.pop(old.key, ()))
    yield from ((None, new) for rows in by_key.values() for new in rows)


def _runs_by_cell(new_rows: Sequence[_Row]) -> dict[int, list[str]]:
    files = Counter(row.key for row in new_rows)
    return {row.id: [entry.analysis.name for entry in row.measured] for row in new_rows if files[row.key] > 1}


def compare_runs(old: Sequence[StoredRun], new: Sequence[StoredRun], judging: Judging, drift: float) -> RunComparison:
    shared = what_twins_share([stored.run for stored in (*old, *new)])
    new_analyses = [_analyse_alone(stored, judging) for stored in new]
    old_rows = _rows([_analyse_alone(stored, replace(judging, limits=())) for stored in old], shared, 0, is_new=False)
    new_rows = _rows(new_analyses, shared, len(old_rows), is_new=True)
    pairs = list(_pair_rows(old_rows, new_rows))
    if not any(before and after for before, after in pairs):
        raise HarnessError(
            "The runs have no configuration in common. Measure both with the same delegates, threads and cores."
        )
    comparable = {
        after.id for before, after in pairs if before and after and before.shown.status == after.shown.status == "ok"
    }
    sides, gated = [], []
    measured_drift: set[int] = set()
    changed: set[int] = set()
    for before, after in pairs:
        comparison = for_gate = None
        if before and after and after.id in comparable:
            comparison, for_gate, is_measured = _compare_rows(before, after, len(comparable), judging, drift)
            if before.measured[-1].model.sha256 != after.measured[-1].model.sha256:
                changed.add(after.id)
            if is_measured:
                measured_drift.add(after.id)
        old_cell, new_cell = (row.shown if row else None for row in (before, after))
        twins = Twins(old_cell, new_cell, comparison, _differences(before, after))
        sides.append((before, after, twins))
        gated.append(replace(twins, comparison=for_gate))
    of_several_runs = {row.id for row in new_rows if len(row.measured) > 1}
    of_each_run = (
        replace(gate, message=f"in {analysis.name}, {gate.message}") if gate.cell in of_several_runs else gate
        for analysis in new_analyses
        for gate in _gates_of_one_run(analysis, new_rows, sides, judging)
    )
    return RunComparison(
        judging=judging,
        drift=drift,
        folders=([stored.name for stored in old], [stored.name for stored in new]),
        unfinished=[stored.name for stored in (*old, *new) if not stored.run.complete],
        copies={stored.name: stored.copies for stored in (*old, *new) if stored.copies},
        cells=[row.shown for row in (*old_rows, *new_rows)],
        labels=[row.measured[0].model.label for row in (*old_rows, *new_rows)],
        runs_by_cell=_runs_by_cell(new_rows),
        first_new=len(old_rows),
        twins=[twins for _, _, twins in sides],
        measured_drift=measured_drift,
        changed=changed,
        differences=list(dict.fromkeys(difference for _, _, twins in sides for difference in twins.differences)),
        gates=[*check_slowdown(gated, judging), *worst_for_each_cell(of_each_run)],
    )
