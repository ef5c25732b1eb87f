"""Pass or fail a run. A cell that crashed or is missing never passes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from harness.analysis.comparisons import Comparison, changed_shapes
from harness.analysis.summary import FORKED_ROUNDS, SAMPLES_CHANGED, CellSummary
from harness.flag_spelling import spelt
from harness.results.records import Judging

Result = Literal["pass", "fail", "unclear"]
Finding = tuple[Result, str]

# The delegate is not there for this model. That is a fact about it, where the other statuses are faults.
ABSENT = ("unavailable", "fallback")
ON_ANSWERS = ("--min-agreement", "--max-accuracy-drop")


def how_to_settle(gate: str) -> str:
    return (
        f"Give more real samples with {spelt('--input')}"
        if gate.startswith(ON_ANSWERS)
        else "Measure for longer (--rigorous, --budget)"
    )


@dataclass(frozen=True)
class GateResult:
    gate: str
    cell: int | None
    result: Result
    message: str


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


def gate_result(gate: str, cell: int, result: Result, message: str, judging: Judging) -> GateResult:
    if result == "unclear" and judging.fail_if_unclear:
        result, message = "fail", f"{message}, so it cannot tell (--fail-if-unclear). {how_to_settle(gate)}"
    return GateResult(gate, cell, result, message)


def caveats(*sides: CellSummary) -> str:
    """What a reader of the gate's line alone must not miss."""
    shapes = changed_shapes(sides[0].cell, sides[-1].cell)
    edited = any(SAMPLES_CHANGED in side.notices for side in sides)
    caveats = f", at other input shapes: {shapes}" if shapes else ""
    return f"{caveats}, by a samples.csv that has been changed" if edited else caveats


def _slowdown(old: CellSummary, new: CellSummary, comparison: Comparison, allowed: float) -> Finding:
    if comparison.ratio is None and old.language and comparison.rounds:
        return "unclear", "they processed other numbers of tokens"
    if comparison.interval is None:
        forked = old.is_warned_of(FORKED_ROUNDS) or new.is_warned_of(FORKED_ROUNDS)
        rounds = "new processes (give run the same --metric)" if forked else "rounds"
        needed = f": it has {comparison.rounds} and needs {comparison.rounds_needed}" if comparison.paired else ""
        return "unclear", f"there are too few {rounds} for an interval{needed}"
    low, high = comparison.interval
    result: Result = "fail" if low > 1 + allowed else "pass" if high <= 1 + allowed else "unclear"
    return result, f"the change is between {low - 1:+.1%} and {high - 1:+.1%}{caveats(old, new)}"


def _without_a_comparison(twins: Twins) -> Finding | None:
    """None where a delegate is absent for the old model, which is no fault of the new one."""
    old, new = twins.old, twins.new
    if old and old.status == "ok":
        return "fail", f"it was ok and is now {new.status if new else 'missing'}"
    faulty = next((side for side in (new, old) if side and side.status not in ("ok", *ABSENT)), None)
    return ("fail", f"the {'new' if faulty is new else 'old'} model's status is {faulty.status}") if faulty else None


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
            result, message = finding
            if twins.differences:
                message += f"; the runs differ in {'; and in '.join(twins.differences)}"
            yield gate_result(gate, side.cell.id, result, message, judging)
    if not any(twins.comparison for twins in pairs):
        yield GateResult(gate, None, "fail", "nothing could be compared")


def check_slowdown(pairs: Sequence[Twins], judging: Judging) -> Iterator[GateResult]:
    if (allowed := judging.fail_if_slower) is not None:
        yield from check_twins(
            f"--fail-if-slower {100 * allowed:g}%", pairs, partial(_slowdown, allowed=allowed), judging
        )


def gates_failed(results: Iterable[GateResult]) -> bool:
    return any(entry.result == "fail" for entry in results)
