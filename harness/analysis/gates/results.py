"""Pass or fail a run. A cell that crashed or is missing never passes, and neither does one that was not covered."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from harness.analysis.compare.beside_speed import other_tokens
from harness.analysis.compare.comparisons import Comparison, changed_shapes
from harness.analysis.figures.summary import FORKED_ROUNDS, SAMPLES_CHANGED, CellSummary
from harness.results.records.judging import Judging

Result = Literal["pass", "fail", "unclear"]
_WORST_FIRST = ("fail", "unclear", "pass")

# The delegate is not there for this model. That is a fact about it, where the other statuses are faults.
ABSENT = ("unavailable", "fallback")
ON_ANSWERS = ("--min-agreement", "--max-accuracy-drop")
MEASURE_LONGER = "Measure for longer (--rigorous, --budget)"
STOP_OTHER_PROGRAMS = "Stop the other programs"


@dataclass(frozen=True)
class Finding:
    result: Result
    message: str
    advice: str | None = None  # what would settle one that is unclear


@dataclass(frozen=True)
class GateResult:
    gate: str
    cell: int | None
    result: Result
    message: str
    advice: str | None = None


@dataclass(frozen=True)
class Twins:
    """An old cell and its new counterpart. Either may be missing, and only two that are ok are compared."""

    old: CellSummary | None
    new: CellSummary | None
    comparison: Comparison | None = None
    differences: tuple[str, ...] = ()  # between separate runs: of device, runtime or inputs


def gate_alpha(alpha: float, comparisons: int) -> float:
    """The level of the interval that a gate reads.

    A gate has an error rate of its own, shared only by the comparisons that it reads. It fails by the lower bound
    alone, and passes by the upper alone, so each end of the interval may have all of that rate.
    """
    return 2 * alpha / max(comparisons, 1)


def gate_result(gate: str, cell: int | None, finding: Finding, judging: Judging) -> GateResult:
    if finding.result == "unclear" and judging.fail_if_unclear:
        return GateResult(
            gate, cell, "fail", f"{finding.message}, so it cannot tell (--fail-if-unclear)", finding.advice
        )
    return GateResult(gate, cell, finding.result, finding.message, finding.advice)


def worst_for_each_cell(results: Iterable[GateResult]) -> list[GateResult]:
    """One for each gate and cell. Of equally bad ones, the first."""
    worst: dict[tuple[str, int | None], GateResult] = {}
    for result in results:
        known = worst.get((result.gate, result.cell), result)
        worst[result.gate, result.cell] = min(known, result, key=lambda entry: _WORST_FIRST.index(entry.result))
    return list(worst.values())


def caveats(*sides: CellSummary) -> str:
    """What a reader of the gate's line alone must not miss."""
    shapes = changed_shapes(sides[0].cell, sides[-1].cell)
    edited = any(SAMPLES_CHANGED in side.notices for side in sides)
    caveats = f", at other input shapes: {shapes}" if shapes else ""
    return f"{caveats}, by a samples.csv that has been changed" if edited else caveats


def _slowdown(old: CellSummary, new: CellSummary, comparison: Comparison, allowed: float, metric: str) -> Finding:
    if other_tokens(old, new, metric):
        return Finding(
            "unclear", "they processed other numbers of tokens", "Give both a --prefill and --decode that fit"
        )
    if comparison.interval is None:
        forked = old.is_warned_of(FORKED_ROUNDS) or new.is_warned_of(FORKED_ROUNDS)
        rounds = "new processes (give run the same --metric)" if forked else "rounds"
        needed = f": it has {comparison.rounds} and needs {comparison.rounds_needed}" if comparison.paired else ""
        return Finding("unclear", f"there are too few {rounds} for an interval{needed}", MEASURE_LONGER)
    low, high = comparison.interval
    message = f"the change is between {low - 1:+.1%} and {high - 1:+.1%}{caveats(old, new)}"
    if low <= 1 + allowed < high:
        return Finding("unclear", message, STOP_OTHER_PROGRAMS if comparison.disturbed else MEASURE_LONGER)
    return Finding("fail" if low > 1 + allowed else "pass", message)


def _without_a_comparison(twins: Twins) -> Finding | None:
    """None where a delegate is absent for the old model, which is no fault of the new one."""
    old, new = twins.old, twins.new
    if old and old.status == "ok":
        return Finding("fail", f"it was ok and is now {new.status if new else 'missing'}")
    if faulty := next((side for side in (new, old) if side and side.status not in ("ok", *ABSENT)), None):
        return Finding("fail", f"the {'new' if faulty is new else 'old'} model's status is {faulty.status}")
    if old is None and new and new.status == "ok":
        return Finding("unclear", "it has no other version to be compared with", "Give one, or leave it out")
    return None


def check_twins(
    gate: str,
    pairs: Sequence[Twins],
    judge: Callable[[CellSummary, CellSummary, Comparison], Finding],
    judging: Judging,
) -> Iterator[GateResult]:
    for twins in pairs:
        old, new, comparison = twins.old, twins.new, twins.comparison
        finding = judge(old, new, comparison) if old and new and comparison else _without_a_comparison(twins)
        if finding and (side := new or old):
            if twins.differences:
                differences = "; and in ".join(twins.differences)
                finding = replace(finding, message=f"{finding.message}; the runs differ in {differences}")
            yield gate_result(gate, side.cell.id, finding, judging)
    if not any(twins.comparison for twins in pairs):
        yield GateResult(gate, None, "fail", "nothing could be compared")


def slowdown_gate(allowed: float) -> str:
    return f"--fail-if-slower {100 * allowed:g}%"


def check_slowdown(pairs: Sequence[Twins], judging: Judging) -> Iterator[GateResult]:
    if (allowed := judging.fail_if_slower) is not None:
        judge = partial(_slowdown, allowed=allowed, metric=judging.metric)
        yield from check_twins(slowdown_gate(allowed), pairs, judge, judging)


def gates_failed(results: Iterable[GateResult]) -> bool:
    return any(entry.result == "fail" for entry in results)
