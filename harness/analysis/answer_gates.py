"""The gates on what a model answers: --min-agreement and --max-accuracy-drop.

Each fails as soon as the user's own samples break it. It passes only if they are enough to show that more such
samples would not.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from harness.analysis.accuracy import NEAR_CHANCE
from harness.analysis.comparisons import Comparison
from harness.analysis.gates import Finding, GateResult, Twins, check_twins, gate_alpha
from harness.analysis.summary import CellSummary
from harness.results.records import LABELS_OFF_BY_ONE, Judging
from harness.stats.intervals import ALPHA
from harness.stats.shares import drop_interval, share_interval
from harness.units import count, format_points, format_share

# Shares such as 490 / 500 are not exact in binary.
_ROUNDING = 1e-9
_WORST_FIRST = ("fail", "unclear", "pass")


def _agreement(_: CellSummary, __: CellSummary, comparison: Comparison, least: float) -> Finding:
    agreement = comparison.agreement
    assert agreement
    if agreement.result == "not_compared":
        return "fail", f"their answers were not compared, because {agreement.message}"
    samples = count(agreement.samples, "input" if agreement.real_inputs else "made-up input")
    if agreement.top1 is None or not agreement.real_inputs:
        if agreement.result == "differ":
            return "fail", f"their outputs differ on {samples}"
        if agreement.result == "agree" and agreement.real_inputs:
            return "pass", f"they have no top-1 answer, but their outputs agree on {samples}"
        return "unclear", f"{samples} cannot show that their answers agree"
    found = f"top-1 is the same for {format_share(agreement.top1)} of {samples}"
    if agreement.top1 < least - _ROUNDING:
        return "fail", found
    low, _high = share_interval(round(agreement.top1 * agreement.samples), agreement.samples, gate_alpha(ALPHA, 1))
    # No number of samples could show that two models never differ, so 100% is asked of these alone.
    if low >= least or least == 1:
        return "pass", found
    return "unclear", f"{found}, but on more it may be {format_share(low)}"


def _drop(old: CellSummary, new: CellSummary, comparison: Comparison, most: float) -> Finding:
    if (drop := comparison.accuracy_drop) is None:
        has_both = old.accuracy and new.accuracy
        return (
            "fail",
            "they had other samples, or another --seed" if has_both else "accuracy was not measured (--labels)",
        )
    assert old.accuracy
    assert new.accuracy
    against = f" with {old.cell.configuration.delegate}" if comparison.kind == "configuration" else ""
    found = (
        f"top-1 accuracy went from {format_share(old.accuracy.top1)}{against} to {format_share(new.accuracy.top1)} "
        f"on {count(drop.samples, 'input')}"
    )
    if drop.drop > most + _ROUNDING:
        return "fail", found
    if old.is_warned_of(LABELS_OFF_BY_ONE) or old.is_warned_of(NEAR_CHANCE):
        return "unclear", f"{found}, but the labels may be wrong, and then no drop would show"
    _low, high = drop_interval(drop.lost, drop.gained, drop.samples, gate_alpha(ALPHA, 1))
    if high <= most or most == 0:
        return "pass", found
    return "unclear", f"{found}, but on more the drop may be {format_points(high)}"


def check_answers(pairs: Sequence[Twins], configurations: Sequence[Twins], judging: Judging) -> Iterator[GateResult]:
    """`pairs` are versions of a model. A delegate can lose accuracy too, so `configurations` has those of one model."""
    if (least := judging.min_agreement) is not None:
        yield from check_twins(f"--min-agreement {100 * least:g}%", pairs, partial(_agreement, least=least), judging)
    if (most := judging.max_accuracy_drop) is not None:
        gate, judge = f"--max-accuracy-drop {100 * most:g}%", partial(_drop, most=most)
        # Beside versions, a model that has no labels of its own fails once, and not for each configuration too.
        others = [own for own in configurations if not pairs or (own.comparison and own.comparison.accuracy_drop)]
        by_cell: dict[int | None, GateResult] = {}
        for own in check_twins(gate, [*pairs, *others], judge, judging):
            by_cell[own.cell] = min(by_cell.get(own.cell, own), own, key=lambda gate: _WORST_FIRST.index(gate.result))
        yield from by_cell.values()
