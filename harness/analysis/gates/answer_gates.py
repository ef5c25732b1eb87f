"""The gates on what a model answers: --min-agreement and --max-accuracy-drop.

Each fails as soon as the user's own samples break it. It passes only if it has covered every output and sample, and
those are enough to show that more such samples would not break it.
"""

from collections.abc import Iterator, Sequence

from harness.analysis.compare.comparisons import Comparison
from harness.analysis.compare.twins import Twins
from harness.analysis.figures.summary import CellSummary
from harness.analysis.gates.results import Finding, Gate, GateResult, check_twins, gate_alpha, worst_for_each_cell
from harness.analysis.rightness.agreement import LEAST_SHARE
from harness.analysis.rightness.older_runs import may_have_had_other_samples
from harness.analysis.rightness.view import NoDrop, accuracy_drop
from harness.flag_spelling import spelt
from harness.notices import LABELS_IN_OTHER_ORDER, LABELS_OFF_BY_ONE, SAMPLES_LOST
from harness.outputs.scorers.by_task import scorer_for
from harness.results.records.answers import Agreement, TaskShare
from harness.results.records.judging import Judging
from harness.stats.intervals import ALPHA
from harness.units import count, format_points, format_share

# Shares such as 490 / 500 are not exact in binary.
_ROUNDING = 1e-9
_RUN_TOGETHER = "Give both models and this gate to one run"
_IF_CLASSES = "If it holds class scores, --labels says so, and its top-1 answers then count"


def _give_more() -> str:
    return f"Give more real samples with {spelt('--input')}"


def describe_inputs(agreement: Agreement) -> str:
    if not agreement.real_inputs:
        return count(agreement.samples, "made-up input")
    inputs = count(agreement.samples, "different input" if agreement.copies else "input")
    return f"{inputs}, with {agreement.left_out:,} more left out" if agreement.left_out else inputs


def describe_share(share: TaskShare, agreement: Agreement, of_output: str = "") -> str:
    return scorer_for(share.task).describe_agreement(share.value, describe_inputs(agreement), of_output)


def _lost_samples(found: str, *sides: CellSummary) -> Finding | None:
    if any(side.is_warned_of(SAMPLES_LOST) for side in sides):
        return Finding("unclear", f"{found}, but some of the samples could not be read", "Mend or remove those")
    return None


def _broken_agreement(agreement: Agreement, least: float) -> Finding | None:
    inputs = describe_inputs(agreement)
    if agreement.result == "not_compared":
        return Finding("fail", f"their answers were not compared, because {agreement.message}")
    if agreement.class_names_changed:
        return Finding("fail", "the class names that are packed in the model have changed")
    if not agreement.real_inputs:
        return Finding("fail", f"their outputs differ on {inputs}") if agreement.result == "differ" else None
    for output in agreement.outputs:
        if output.share and output.share.value < least - _ROUNDING:
            of_output = f" of output '{output.name}'" if len(agreement.outputs) > 1 else ""
            return Finding("fail", describe_share(output.share, agreement, of_output))
    for output in agreement.outputs:
        if output.by_values == "differ":
            advice = None if output.same_largest is None else _IF_CLASSES
            return Finding("fail", f"on {inputs}, output '{output.name}' {output.message}", advice)
    return None


def _doubt_about_agreement(agreement: Agreement, least: float, found: str) -> Finding | None:
    inputs, share = describe_inputs(agreement), agreement.share
    if not agreement.real_inputs or not agreement.outputs:
        return Finding("unclear", f"{inputs} cannot show that their answers agree", _give_more())
    for output in agreement.outputs:
        if output.by_values != "agree":
            advice = "Check that output yourself" if output.same_largest is None else _IF_CLASSES
            return Finding("unclear", f"on {inputs}, output '{output.name}' {output.message}", advice)
        if output.same_largest is not None and output.same_largest < least - _ROUNDING:
            moved = f"its largest value is in another place for {format_share(1 - output.same_largest)} of {inputs}"
            return Finding("unclear", f"output '{output.name}' is close to what it was, but {moved}", _IF_CLASSES)
    # An even draw shows a share, within its interval. It cannot show what is asked of every single input.
    if agreement.left_out and (least == 1 or any(output.share is None for output in agreement.outputs)):
        return Finding("unclear", found, _RUN_TOGETHER)
    if share is None:
        return None
    low, _high = scorer_for(share.task).agreement_interval(share.value, agreement.samples, gate_alpha(ALPHA, 1))
    # No number of samples could show that two models never differ, so 100% is asked of these alone.
    if low < least and least < 1:
        return Finding("unclear", f"{found}, but on more it may be {format_share(low)}", _give_more())
    if agreement.result == "differ" and share.value >= LEAST_SHARE:
        return Finding("unclear", f"{found}, but their scores differ", _give_more())
    return None


def _agreement(old: CellSummary, new: CellSummary, comparison: Comparison, least: float) -> Finding:
    agreement = comparison.rightness.agreement
    assert agreement
    found = f"their outputs agree on {describe_inputs(agreement)}"
    if agreement.share:
        others = ", and their other outputs agree" if any(output.share is None for output in agreement.outputs) else ""
        found = describe_share(agreement.share, agreement) + others
    return (
        _broken_agreement(agreement, least)
        or _doubt_about_agreement(agreement, least, found)
        or _lost_samples(found, old, new)
        or Finding("pass", found)
    )


def _doubt_about_drop(old: CellSummary, new: CellSummary, most: float, found: str) -> Finding | None:
    labels_are_doubted = old.is_warned_of(LABELS_OFF_BY_ONE) or old.is_warned_of(LABELS_IN_OTHER_ORDER)
    if labels_are_doubted or (old.accuracy and old.accuracy.may_be_guessing):
        return Finding("unclear", f"{found}, but the labels may be wrong, and then no drop would show", "Check them")
    # A sample without a label can hide a loss only if its answer has changed.
    for at_worst in (False, True):
        drop = accuracy_drop(old, new, gate_alpha(ALPHA, 1), at_worst)
        assert drop
        high, changed = drop.interval[1], drop.unlabelled_changed
        # No number of samples could show that none is ever lost, so 0% is asked of these alone.
        if high <= most or (most == 0 and drop.drop <= 0):
            continue
        if at_worst:
            return Finding("unclear", f"{found}, but {changed:,} more have no label and another answer", "Label them")
        return Finding("unclear", f"{found}, but on more the drop may be {format_points(high)}", _give_more())
    return _lost_samples(found, old, new)


def _drop(old: CellSummary, new: CellSummary, comparison: Comparison, most: float) -> Finding:
    rightness = comparison.rightness
    before, after, drop = rightness.old, rightness.new, rightness.drop
    if not (before and after and drop):
        return Finding("fail", (rightness.why_no_drop or NoDrop.NOT_MEASURED).value)
    against = f" with {old.cell.configuration.delegate}" if comparison.kind == "configuration" else ""
    found = (
        f"{after.measure.name} accuracy went from {format_share(before.value)}{against} to "
        f"{format_share(after.value)} on {count(after.samples, 'input')}"
    )
    if drop.samples < after.samples:
        found += f", a drop of {format_points(drop.drop)} on the {drop.samples:,} that differ from each other"
    if new.cell.labels and new.cell.labels.column:
        found += f", by the column `{new.cell.labels.column}`"
    if before.may_be_guessing and after.may_be_guessing:
        return Finding("unclear", f"{found}, but both may be no better than guessing", "Check --labels and --normalize")
    if drop.drop > most + _ROUNDING:
        return Finding("fail", found)
    if not comparison.paired and may_have_had_other_samples(old, new):
        return Finding("unclear", f"{found}, but an earlier release's run may have had other samples", _RUN_TOGETHER)
    return _doubt_about_drop(old, new, most, found) or Finding("pass", found)


def check_answers(pairs: Sequence[Twins], configurations: Sequence[Twins], judging: Judging) -> Iterator[GateResult]:
    """`pairs` are versions of a model. A delegate can lose accuracy too, so `configurations` has those of one model."""
    if judging.min_agreement is not None:
        yield from check_twins(Gate("agreement", judging.min_agreement), pairs, _agreement, judging)
    if judging.max_accuracy_drop is not None:
        # Beside versions, a model that has no labels of its own fails once, and not for each configuration too.
        if pairs:
            configurations = [twins for twins in configurations if twins.comparison and twins.comparison.rightness.drop]
        gate = Gate("accuracy_drop", judging.max_accuracy_drop)
        yield from worst_for_each_cell(check_twins(gate, [*pairs, *configurations], _drop, judging))
