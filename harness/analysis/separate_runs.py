"""Compare runs made at different times. Their rounds are not paired, and cannot see the drift between the runs."""

import statistics
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from harness.analysis.answer_gates import check_answers
from harness.analysis.beside_speed import beside_speed
from harness.analysis.comparisons import Comparison, judge
from harness.analysis.gates import GateResult, Twins, check_slowdown, gate_alpha, gates_failed
from harness.analysis.limits import check_limits
from harness.analysis.matching import identify, list_differences, what_twins_share
from harness.analysis.round_values import RoundValue
from harness.analysis.run_analysis import lacking_a_result, schedule_alphas
from harness.analysis.summary import CellSummary, summarise
from harness.errors import HarnessError
from harness.results.layout import StoredRun
from harness.results.records import Judging, Run
from harness.stats.intervals import ALPHA, least_rounds, unpaired_ratio

DEFAULT_DRIFT = 0.1
# The cells of one side, by what twins share. Each comes with its run.
_Side = dict[Hashable, list[tuple[Run, CellSummary]]]


@dataclass(frozen=True)
class RunComparison:
    """`cells` holds the old side's first and then the new side's, numbered afresh."""

    judging: Judging
    drift: float
    folders: tuple[list[str], list[str]]  # old and new
    unfinished: list[str]
    cells: list[CellSummary]
    labels: list[str]  # each cell's model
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


def _stand_in(summaries: Sequence[CellSummary], lacking: Sequence[str]) -> CellSummary:
    """A cell stands for its side: one that failed in any run, or else that with the middle median."""
    broken = next((entry for entry in summaries if entry.status != "ok"), None)
    if broken is None and lacking:
        message = f"it is missing from {', '.join(lacking)}. Give new runs that all have the same configurations."
        return replace(summaries[0], status="failed", message=message)
    middle = broken or sorted(summaries, key=lambda entry: entry.figures.median_ns or 0)[len(summaries) // 2]
    middle = middle if broken else replace(middle, outcome=summaries[-1].outcome, model_bytes=summaries[-1].model_bytes)
    return replace(middle, notices=tuple(dict.fromkeys(notice for entry in summaries for notice in entry.notices)))


def _values(summary: CellSummary) -> list[RoundValue]:
    clean = [entry for entry in summary.values.values() if entry.is_clean]
    return clean if len(clean) >= least_rounds(1) else list(summary.values.values())


def _middle(run: Sequence[RoundValue]) -> RoundValue:
    value = statistics.median(entry.value for entry in run)
    return RoundValue(value, own_share=statistics.median(entry.least for entry in run) / value)


def _ratio(
    old: Sequence[RoundValue], new: Sequence[RoundValue], alpha: float
) -> tuple[float, tuple[float, float] | None]:
    """Where other programs took time from a round, each end of the interval assumes what is worst for it."""
    old_least, new_least = ([entry.least for entry in side] for side in (old, new))
    ratio, interval = unpaired_ratio(old_least, new_least, alpha)
    if all(entry.is_clean for entry in (*old, *new)):
        return ratio, interval
    _, lower = unpaired_ratio([entry.value for entry in old], new_least, alpha)
    _, upper = unpaired_ratio(old_least, [entry.value for entry in new], alpha)
    return ratio, (lower[0], upper[1]) if lower and upper else None


def compare_sides(
    ids: tuple[int, int], sides: Sequence[Sequence[CellSummary]], alpha: float, drift: float, margin: float
) -> tuple[Comparison, bool]:
    """Each side has one cell from each of its runs. Also say whether those were enough to measure the drift."""
    rounds = [[_values(summary) for summary in side if summary.values] for side in sides]
    if not all(rounds):
        return Comparison("run", *ids, None, None, "unclear", 0), False
    old, new = ([_middle(run) for run in side] for side in rounds)
    ratio, interval = _ratio(old, new, alpha)
    measured = interval is not None and min(len(old), len(new)) > 1
    if not measured:
        # Too few runs to measure the drift. The allowance is at least what the runs of one side show.
        drift = max(
            drift, *(max(own.least for own in side) / min(own.least for own in side) - 1 for side in (old, new))
        )
        old, new = ([value for run in side for value in run] for side in rounds)
        ratio, interval = _ratio(old, new, alpha)
        interval = interval and (interval[0] / (1 + drift), interval[1] * (1 + drift))
    return Comparison("run", *ids, ratio, interval, judge(interval, margin), min(len(old), len(new))), measured


def _gather(stored_runs: Sequence[StoredRun], shared: Sequence[str], metric: str) -> _Side:
    side: _Side = {}
    for stored in stored_runs:
        for summary in summarise(stored, metric, schedule_alphas(stored.run)):
            side.setdefault(identify(stored.run, summary.cell).key(shared), []).append((stored.run, summary))
    return side


def _stand_ins(side: _Side, first_id: int, required_in: Sequence[StoredRun]) -> dict[Hashable, CellSummary]:
    chosen = {}
    for cell_id, (key, entries) in enumerate(side.items(), first_id):
        lacking = [stored.name for stored in required_in if all(stored.run is not run for run, _ in entries)]
        summary = _stand_in([summary for _, summary in entries], lacking)
        chosen[key] = replace(summary, cell=replace(summary.cell, id=cell_id))
    return chosen


def _compare_twins(
    ids: tuple[int, int], sides: Sequence[Sequence[CellSummary]], comparisons: int, drift: float, margin: float
) -> tuple[Comparison, Comparison, bool]:
    """The comparison to show, the one for the gate, and whether the drift was measured."""
    shown, measured = compare_sides(ids, sides, ALPHA / comparisons, drift, margin)
    for_gate, gate_measured = compare_sides(ids, sides, gate_alpha(ALPHA, comparisons), drift, margin)
    # The report says how the drift was allowed for, and that must hold for the gate too.
    return shown, for_gate if gate_measured == measured else shown, measured


def _labels(side: _Side) -> list[str]:
    return [run.models[summary.cell.model].label for (run, summary), *_ in side.values()]


def compare_runs(old: Sequence[StoredRun], new: Sequence[StoredRun], judging: Judging, drift: float) -> RunComparison:
    shared = what_twins_share([stored.run for stored in (*old, *new)])
    sides = _gather(old, shared, judging.metric), _gather(new, shared, judging.metric)
    if not sides[0].keys() & sides[1].keys():
        raise HarnessError(
            "The runs have no configuration in common. Measure both with the same delegates, threads and cores."
        )
    # A cell that an old run lacks has only less evidence. One that a new run lacks may have been lost.
    shown = _stand_ins(sides[0], 0, required_in=()), _stand_ins(sides[1], len(sides[0]), required_in=new)
    comparable = [key for key in shown[0] if key in shown[1] and shown[0][key].status == shown[1][key].status == "ok"]
    twins, gated = [], []
    measured_drift: set[int] = set()
    changed: set[int] = set()
    for key in {**shown[0], **shown[1]}:
        comparison = for_gate = None
        if key in comparable:
            ids = shown[0][key].cell.id, shown[1][key].cell.id
            both = [[summary for _, summary in side[key]] for side in sides]
            comparison, for_gate, measured = _compare_twins(ids, both, len(comparable), drift, judging.margin)
            # Each side's latest run speaks for its answers and its layers.
            latest = sides[0][key][-1], sides[1][key][-1]
            comparison, for_gate = (beside_speed(own, *latest, judging.metric) for own in (comparison, for_gate))
            if len({run.models[summary.cell.model].sha256 for run, summary in latest}) > 1:
                changed.add(ids[1])
            if measured:
                measured_drift.add(ids[1])
        differences = tuple(list_differences([*sides[0].get(key, ()), *sides[1].get(key, ())]))
        twins.append(Twins(shown[0].get(key), shown[1].get(key), comparison, differences))
        gated.append(replace(twins[-1], comparison=for_gate))
    gates = [
        *check_slowdown(gated, judging),
        *check_answers(gated, (), judging),
        *check_limits(list(shown[1].values()), judging),
    ]
    return RunComparison(
        judging,
        drift,
        ([stored.name for stored in old], [stored.name for stored in new]),
        [stored.name for stored in (*old, *new) if not stored.run.complete],
        [*shown[0].values(), *shown[1].values()],
        _labels(sides[0]) + _labels(sides[1]),
        len(shown[0]),
        twins,
        measured_drift,
        changed,
        list(dict.fromkeys(difference for own in twins for difference in own.differences)),
        gates,
    )
