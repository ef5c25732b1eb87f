"""Compare and gate runs that were made at different times."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.analysis.compare.beside_speed import beside_speed
from harness.analysis.compare.twins import Side, Twins, list_differences, unpaired_twins
from harness.analysis.compare.unpaired import compare_sides
from harness.analysis.gates.answer_gates import check_answers
from harness.analysis.gates.coverage import configuration_twins
from harness.analysis.gates.results import (
    Finding,
    Gate,
    GateResult,
    check_slowdown,
    gate_alpha,
    gate_result,
    worst_for_each_cell,
)
from harness.analysis.run_analysis import Analysis, analyse
from harness.analysis.runs.matching import how_models_match, what_twins_share
from harness.analysis.runs.sides import SidesByKey, gather_sides, pair_sides
from harness.errors import HarnessError, errors_of
from harness.record import Record
from harness.results.layout import StoredRun
from harness.results.records.judging import Judging
from harness.results.records.run import Run
from harness.stats.intervals import ALPHA
from harness.units import format_ratio


class RunComparison(Record):
    """The old sides are numbered first, and then the new."""

    old_runs: Sequence[Analysis]
    new_runs: Sequence[Analysis]
    old_sides: SidesByKey
    new_sides: SidesByKey
    twins: list[Twins]
    gates: list[GateResult]


def _analyse_alone(stored: StoredRun, judging: Judging) -> Analysis:
    """As `report` does, so that a limit decides the same in both. Its own models are not the versions here."""
    alone = replace(
        judging,
        fail_if_slower=None,
        min_agreement=None,
        max_accuracy_drop=None,
        max_perplexity_rise=None,
        unrelated=True,
    )
    with errors_of(stored.name):
        return analyse(stored, alone)


def _shared_by_twins(old: Sequence[StoredRun], new: Sequence[StoredRun]) -> list[str]:
    runs = [stored.run for stored in (*old, *new)]
    old_labels = {model.label for stored in old for model in stored.run.new_models}
    new_labels = {model.label for stored in new for model in stored.run.new_models}
    has_a_run_for_each_model = len(old_labels & new_labels) > 1 and all(len(run.new_models) == 1 for run in runs)
    return ["model_label" if has_a_run_for_each_model else how_models_match(runs), *what_twins_share(runs)]


def _are_comparable(old: Side, new: Side) -> bool:
    return old.summary.status == new.summary.status == "ok"


def _twins(old: Side | None, new: Side | None, alpha: float, judging: Judging, drift: float) -> Twins:
    if old and new and _are_comparable(old, new):
        twins = unpaired_twins(old, new, alpha, judging, drift)
    else:
        twins = Twins(old, new, None, list_differences(old, new))
    if old and len(files := dict.fromkeys(summary.model.sha256[:8] for summary in old.repeats)) > 1:
        return replace(twins, differences=(*twins.differences, f"the old model's content: {', then '.join(files)}"))
    return twins


def _at_the_gates_level(twins: Twins, alpha: float, judging: Judging, drift: float) -> Twins:
    old, new = twins.old, twins.new
    if not (old and new and twins.comparison):
        return twins
    comparison, measured = compare_sides((old.id, new.id), [old.repeats, new.repeats], alpha, drift, judging.margin)
    # The report says how the drift was allowed for, and that must hold for the gate too.
    return replace(twins, comparison=comparison) if measured == twins.drift_measured else twins


def _slower_runs(old: Side, new: Side, alpha: float, judging: Judging, drift: float) -> Iterator[GateResult]:
    """A side's middle run hides one that is far slower, as does an old side that mostly holds still older versions."""
    if (allowed := judging.fail_if_slower) is None or len(old.repeats) == len(new.repeats) == 1:
        return
    before = old.followed_by(new)
    for summary in new.repeats:
        alone, _ = compare_sides((old.id, new.id), [before, [summary]], alpha, drift, judging.margin)
        if alone.interval and alone.interval[0] > 1 + allowed:
            message = (
                f"all the runs together are within it, but {summary.stored.name} takes at least "
                f"{format_ratio(alone.interval[0])} times as long as the latest old version"
            )
            finding = Finding("unclear", message, "Measure that run again, or compare it alone")
            yield gate_result(Gate("slowdown", allowed), new.id, finding, judging)


def _with_one_new_run(every: Sequence[Twins], run: Run, metric: str) -> Iterator[Twins]:
    """Each of that run's cells, against the latest old run of its twin."""
    for twins in every:
        old, new, comparison = twins.old, twins.new, twins.comparison
        if not (old and new and comparison):
            yield twins
        elif in_run := [summary for summary in new.repeats if summary.run is run]:
            before, after = old.followed_by(new)[-1], in_run[-1]
            # The comparison already has the latest run's answers.
            if after is not new.repeats[-1]:
                comparison = beside_speed(comparison, before, after, metric)
            yield Twins(replace(old, summary=before), replace(new, summary=after), comparison, twins.differences)


def _gates_of_one_run(analysis: Analysis, every: Sequence[Twins], judging: Judging) -> Iterator[GateResult]:
    """Those on answers and the limits, which every new run must meet by itself."""
    sides: dict[int, Side] = {}  # by the id of their cell in this run
    for side in (twins.new for twins in every if twins.new):
        sides |= {summary.cell.id: side for summary in side.repeats if summary.run is analysis.run}
    versions = list(_with_one_new_run(every, analysis.run, judging.metric)) if judging.gates_answers else []
    configurations = [
        replace(twins, new=replace(twins.new, id=sides[twins.new.id].id))
        for twins in configuration_twins(analysis.cells, analysis.twins)
        if twins.new and twins.new.id in sides
    ]
    limits = (gate if gate.cell is None else replace(gate, cell=sides[gate.cell].id) for gate in analysis.gates)
    of_several_runs = {side.id for side in sides.values() if len(side.repeats) > 1}
    for gate in (*check_answers(versions, configurations, judging), *limits):
        yield replace(gate, in_run=analysis.stored.name) if gate.cell in of_several_runs else gate


def compare_runs(old: Sequence[StoredRun], new: Sequence[StoredRun], judging: Judging, drift: float) -> RunComparison:
    new_runs = [_analyse_alone(stored, judging) for stored in new]
    old_runs = [_analyse_alone(stored, replace(judging, limits=())) for stored in old]
    shared, ids = _shared_by_twins(old, new), itertools.count()
    old_sides = gather_sides(old_runs, shared, ids, is_new=False)
    new_sides = gather_sides(new_runs, shared, ids, is_new=True)
    if old_sides.keys().isdisjoint(new_sides):
        raise HarnessError(
            "The runs have no configuration in common. Measure both with the same delegates, threads and cores."
        )
    pairs = list(pair_sides(old_sides, new_sides))
    comparable = [(before, after) for before, after in pairs if before and after and _are_comparable(before, after)]
    every = [_twins(before, after, ALPHA / max(len(comparable), 1), judging, drift) for before, after in pairs]

    alpha = gate_alpha(ALPHA, len(comparable))
    gates = list(check_slowdown([_at_the_gates_level(twins, alpha, judging, drift) for twins in every], judging))
    for before, after in comparable:
        gates += _slower_runs(before, after, alpha, judging, drift)
    for analysis in new_runs:
        gates += _gates_of_one_run(analysis, every, judging)
    return RunComparison(old_runs, new_runs, old_sides, new_sides, every, worst_for_each_cell(gates))
