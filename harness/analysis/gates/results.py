"""Pass or fail a run. A cell that crashed or is missing never passes, and neither does one that was not covered."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

from harness.analysis.compare.beside_speed import other_tokens
from harness.analysis.compare.comparisons import Comparison, changed_shapes
from harness.analysis.compare.twins import Twins
from harness.analysis.figures.summary import FORKED_ROUNDS, SAMPLES_CHANGED, CellSummary
from harness.notices import FAILED_TOGETHER
from harness.record import Record
from harness.results.metrics import METRICS
from harness.results.records.judging import Judging
from harness.results.records.outcomes import ABSENT, Status
from harness.units import format_ratio

Result = Literal["pass", "fail", "unclear"]
WORST_RESULT_FIRST = ("fail", "unclear", "pass")

MEASURE_LONGER = "Measure for longer (--rigorous, --budget)"
MEASURE_TOGETHER = "Measure the old model again beside the new one, with run --against"
STOP_OTHER_PROGRAMS = "Stop the other programs"


class Finding(Record):
    result: Result
    message: str
    advice: str | None = None  # what would settle one that is unclear


class Gate(Record):
    """What was asked for."""

    kind: Literal["slowdown", "limit", "agreement", "accuracy_drop", "perplexity_rise"]
    threshold: float  # a share, or a limit's nanoseconds or bytes
    figure: str | None = None  # that a limit is on


class GateResult(Record):
    """One gate on one cell, or on the whole run. report/topics/gates.py puts it into words."""

    gate: Gate
    cell: int | None
    finding: Finding
    result: Result  # the finding's, but for --fail-if-unclear
    differences: tuple[str, ...] = ()  # between the runs of the two sides
    in_run: str | None = None  # the name of the one, of several new runs, that the finding is about
    run_index: int | None = None  # in a report that merges several


def gate_alpha(alpha: float, comparisons: int) -> float:
    """The level of the interval that a gate reads.

    A gate has an error rate of its own, shared only by the comparisons that it reads. It fails by the lower bound
    alone, and passes by the upper alone, so each end of the interval may have all of that rate.
    """
    return 2 * alpha / max(comparisons, 1)


def gate_result(gate: Gate, cell: int | None, finding: Finding, judging: Judging) -> GateResult:
    must_fail = finding.result == "unclear" and judging.fail_if_unclear
    return GateResult(gate, cell, finding, "fail" if must_fail else finding.result)


def worst_for_each_cell(results: Iterable[GateResult]) -> list[GateResult]:
    """One for each gate and cell. Of equally bad ones, the first."""
    worst: dict[tuple[Gate, int | None], GateResult] = {}
    for result in results:
        known = worst.get((result.gate, result.cell), result)
        worst[result.gate, result.cell] = min(known, result, key=lambda entry: WORST_RESULT_FIRST.index(entry.result))
    return list(worst.values())


def caveats(*sides: CellSummary) -> str:
    """What a reader of the gate's line alone must not miss."""
    shapes = changed_shapes(sides[0].cell, sides[-1].cell)
    edited = any(SAMPLES_CHANGED in side.notices for side in sides)
    caveats = f", at other input shapes: {shapes}" if shapes else ""
    if any(side.is_warned_of(FAILED_TOGETHER) for side in sides):
        caveats += ", leaving out a round that failed beside another model"
    return f"{caveats}, by a samples.csv that has been changed" if edited else caveats


def _slowdown(old: CellSummary, new: CellSummary, comparison: Comparison, allowed: float, metric: str) -> Finding:
    if other_tokens(old, new, metric):
        return Finding(
            "unclear", "they processed other numbers of tokens", "Give both a --prefill and --decode that fit"
        )
    advice = MEASURE_LONGER if comparison.paired else MEASURE_TOGETHER
    if comparison.interval is None:
        forked = old.is_warned_of(FORKED_ROUNDS) or new.is_warned_of(FORKED_ROUNDS)
        rounds = "new processes (give run the same --metric)" if forked else "rounds"
        return Finding("unclear", f"there are too few {rounds} for an interval", advice)
    low, high = comparison.interval
    message = f"it takes {format_ratio(low)} to {format_ratio(high)} times {METRICS[metric].as_much}{caveats(old, new)}"
    if low <= 1 + allowed < high:
        return Finding("unclear", message, STOP_OTHER_PROGRAMS if comparison.disturbed else advice)
    return Finding("fail" if low > 1 + allowed else "pass", message)


def _without_a_comparison(old: Status | None, new: Status | None) -> Finding | None:
    """A missing side has no status. None where a delegate is absent for the old model, which is no fault of the new."""
    if old == "ok":
        return Finding("fail", f"it was ok and is now {new or 'missing'}")
    for side, status in (("new", new), ("old", old)):
        if status not in (None, "ok", *ABSENT):
            return Finding("fail", f"the {side} model's status is {status}")
    if old is None and new == "ok":
        return Finding("unclear", "it has no other version to be compared with", "Unless it is new, give one")
    return None


def check_twins(
    gate: Gate,
    pairs: Sequence[Twins],
    judge: Callable[[CellSummary, CellSummary, Comparison, float], Finding],
    judging: Judging,
) -> Iterator[GateResult]:
    """`judge` is given the old cell, the new one, their comparison and the gate's threshold."""
    new_sides = [twins.new for twins in pairs if twins.new]
    for twins in pairs:
        old, new = twins.old, twins.new
        finding: Finding | None
        if old and new and twins.comparison:
            finding = judge(old.summary, new.summary, twins.comparison, gate.threshold)
        else:
            finding = _without_a_comparison(old.summary.status if old else None, new.summary.status if new else None)
        if finding and (side := new or old):
            yield replace(gate_result(gate, side.id, finding, judging), differences=twins.differences)
    are_all_new = not any(twins.old for twins in pairs) and any(side.summary.status == "ok" for side in new_sides)
    if not any(twins.comparison for twins in pairs) and not are_all_new:
        yield gate_result(gate, None, Finding("fail", "nothing could be compared"), judging)


def check_slowdown(pairs: Sequence[Twins], judging: Judging) -> Iterator[GateResult]:
    if judging.fail_if_slower is not None:
        judge = partial(_slowdown, metric=judging.metric)
        yield from check_twins(Gate("slowdown", judging.fail_if_slower), pairs, judge, judging)
