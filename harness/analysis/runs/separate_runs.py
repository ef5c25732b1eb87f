"""Compare and gate runs that were made at different times."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from harness.analysis.compare.beside_speed import beside_speed
from harness.analysis.compare.comparisons import Comparison
from harness.analysis.compare.unpaired import compare_sides
from harness.analysis.figures.summary import CellSummary
from harness.analysis.gates.answer_gates import check_answers
from harness.analysis.gates.coverage import configuration_twins
from harness.analysis.gates.results import (
    Finding,
    GateResult,
    Twins,
    check_slowdown,
    gate_alpha,
    gate_result,
    gates_failed,
    slowdown_gate,
    worst_for_each_cell,
)
from harness.analysis.run_analysis import Analysis, analyse, lacking_a_result
from harness.analysis.runs.matching import list_differences, what_twins_share
from harness.analysis.runs.run_rows import Measured, Row, numbered, pair_rows, rows_of_a_side
from harness.errors import HarnessError
from harness.results.layout import StoredRun
from harness.results.records.judging import Judging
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


def _analyse_alone(stored: StoredRun, judging: Judging) -> Analysis:
    """As `report` does, so that a limit decides the same in both. Its own models are not the versions here."""
    alone = replace(judging, fail_if_slower=None, min_agreement=None, max_accuracy_drop=None, unrelated=True)
    try:
        return analyse(stored, alone)
    except HarnessError as error:
        raise HarnessError(f"{stored.name}: {error}") from error


def _differences(old: Row | None, new: Row | None) -> tuple[str, ...]:
    measured = [entry for row in (old, new) if row for entry in row.measured]
    differences = list(list_differences([entry.in_its_run for entry in measured]))
    if old and len(files := dict.fromkeys(entry.model.sha256[:8] for entry in old.measured)) > 1:
        differences.append(f"the old model's content: {', then '.join(files)}")
    return tuple(differences)


def _compare_rows(
    old: Row, new: Row, comparisons: int, judging: Judging, drift: float
) -> tuple[Comparison, Comparison, bool]:
    """The comparison to show, the one for the gate, and whether the drift was measured."""
    ids, sides = (old.id, new.id), [[entry.summary for entry in row.measured] for row in (old, new)]
    shown, measured = compare_sides(ids, sides, ALPHA / comparisons, drift, judging.margin)
    for_gate, gate_measured = compare_sides(ids, sides, gate_alpha(ALPHA, comparisons), drift, judging.margin)
    shown = beside_speed(shown, _latest_version(old, new)[-1].in_its_run, new.measured[-1].in_its_run, judging.metric)
    # The report says how the drift was allowed for, and that must hold for the gate too.
    return shown, for_gate if gate_measured == measured else shown, measured


def _latest_version(old: Row, new: Row) -> list[Measured]:
    """The old runs of the file that the new one follows: the latest with its name, or else the latest."""
    named = [entry for entry in old.measured if entry.model.label == new.measured[-1].model.label] or old.measured
    return [entry for entry in named if entry.model.sha256 == named[-1].model.sha256]


def _slower_runs(old: Row, new: Row, comparisons: int, judging: Judging, drift: float) -> Iterator[GateResult]:
    """A side's middle run hides one that is far slower, as does an old side that mostly holds still older versions."""
    if (allowed := judging.fail_if_slower) is None or len(old.measured) == len(new.measured) == 1:
        return
    before, alpha = [entry.summary for entry in _latest_version(old, new)], gate_alpha(ALPHA, comparisons)
    for entry in new.measured:
        alone, _ = compare_sides((old.id, new.id), [before, [entry.summary]], alpha, drift, judging.margin)
        if alone.interval and alone.interval[0] > 1 + allowed:
            message = (
                f"all the runs together are within it, but {entry.analysis.name} is at least "
                f"{alone.interval[0] - 1:.1%} slower than the latest old version"
            )
            finding = Finding("unclear", message, "Measure that run again, or compare it alone")
            yield gate_result(slowdown_gate(allowed), new.id, finding, judging)


def _gates_of_one_run(
    analysis: Analysis, rows: Sequence[Row], sides: Sequence[tuple[Row | None, Row | None, Twins]], judging: Judging
) -> Iterator[GateResult]:
    """Those on answers and the limits, which every new run must meet by itself."""
    in_run = {row.id: entry for row in rows for entry in row.measured if entry.analysis is analysis}
    row_ids = {entry.summary.cell.id: row_id for row_id, entry in in_run.items()}
    pairs = []
    for old, new, twins in sides if judging.gates_answers else ():
        if old and new and twins.comparison and new.id in in_run:
            before, after = _latest_version(old, new)[-1], in_run[new.id]
            comparison = twins.comparison  # which already has the latest run's answers
            if after is not new.measured[-1]:
                comparison = beside_speed(comparison, before.in_its_run, after.in_its_run, judging.metric)
            pairs.append(Twins(before.summary, numbered(after.summary, new.id), comparison, twins.differences))
        elif not twins.comparison:
            pairs.append(twins)
    configurations = [
        replace(twins, new=numbered(twins.new, row_ids[twins.new.cell.id]))
        for twins in configuration_twins(analysis.cells, analysis.comparisons)
        if twins.new and twins.new.cell.id in row_ids
    ]
    yield from check_answers(pairs, configurations, judging)
    yield from (gate if gate.cell is None else replace(gate, cell=row_ids[gate.cell]) for gate in analysis.gates)


def _runs_by_cell(new_rows: Sequence[Row]) -> dict[int, list[str]]:
    files = Counter(row.key for row in new_rows)
    return {row.id: [entry.analysis.name for entry in row.measured] for row in new_rows if files[row.key] > 1}


def compare_runs(old: Sequence[StoredRun], new: Sequence[StoredRun], judging: Judging, drift: float) -> RunComparison:
    old_labels, new_labels = ({model.label for stored in side for model in stored.run.models} for side in (old, new))
    has_a_run_for_each_model = len(old_labels & new_labels) > 1 and all(
        len(stored.run.models) == 1 for stored in (*old, *new)
    )
    shared = what_twins_share([stored.run for stored in (*old, *new)], by_label=has_a_run_for_each_model)
    new_analyses = [_analyse_alone(stored, judging) for stored in new]
    old_rows = rows_of_a_side(
        [_analyse_alone(stored, replace(judging, limits=())) for stored in old], shared, 0, is_new=False
    )
    new_rows = rows_of_a_side(new_analyses, shared, len(old_rows), is_new=True)
    pairs = list(pair_rows(old_rows, new_rows))
    if not any(before and after for before, after in pairs):
        raise HarnessError(
            "The runs have no configuration in common. Measure both with the same delegates, threads and cores."
        )
    comparable = {
        after.id for before, after in pairs if before and after and before.shown.status == after.shown.status == "ok"
    }
    sides, gated = [], []
    slower_runs: list[GateResult] = []
    measured_drift: set[int] = set()
    changed: set[int] = set()
    for before, after in pairs:
        comparison = for_gate = None
        if before and after and after.id in comparable:
            comparison, for_gate, is_measured = _compare_rows(before, after, len(comparable), judging, drift)
            slower_runs += _slower_runs(before, after, len(comparable), judging, drift)
            if _latest_version(before, after)[-1].model.sha256 != after.measured[-1].model.sha256:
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
        gates=worst_for_each_cell([*check_slowdown(gated, judging), *slower_runs, *of_each_run]),
    )
