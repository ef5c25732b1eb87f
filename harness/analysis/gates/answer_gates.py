"""The gates on what a model answers: --min-agreement and --max-accuracy-drop.

Each fails as soon as the user's own samples break it. It passes only if it has covered every output and sample, and
those are enough to show that more such samples would not break it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.analysis.compare.comparisons import Comparison
from harness.analysis.compare.twins import Twins
from harness.analysis.figures.summary import CellSummary
from harness.analysis.gates.perplexity_gate import check_perplexity, is_of_language_models
from harness.analysis.gates.results import Finding, Gate, GateResult, check_twins, gate_alpha, worst_for_each_cell
from harness.analysis.rightness.agreement import LEAST_SHARE
from harness.analysis.rightness.older_runs import may_have_had_other_samples
from harness.analysis.rightness.view import Floor, NoDrop, accuracy_drop
from harness.flag_spelling import spelt
from harness.notices import LABELS_IN_OTHER_ORDER, LABELS_OFF_BY_ONE, SAMPLES_LOST
from harness.outputs.scorers.by_task import share_interval_of, task_named
from harness.outputs.value_faults import FLOAT_ROUNDING
from harness.outputs.versions import LEAST_FOR_ANSWERS_ALONE
from harness.results.records.answers import CLASSIFIER, VALUES, Agreement, OutputAgreement, TaskShare
from harness.results.records.judging import Judging
from harness.stats.intervals import ALPHA
from harness.units import count, format_points, format_share

# Shares such as 490 / 500 are not exact in binary.
_ROUNDING = 1e-9
_MULTIPLES = (2, 3, 5, 10, 20, 50)
_RUN_TOGETHER = "Give both models and this gate to one run"


def _give_more() -> str:
    return f"Give more real samples with {spelt('--input')}"


def describe_inputs(agreement: Agreement) -> str:
    if not agreement.real_inputs:
        return count(agreement.samples, "made-up input")
    inputs = count(agreement.samples, "different input" if agreement.copies else "input")
    return f"{inputs}, with {agreement.left_out:,} more left out" if agreement.left_out else inputs


def describe_share(share: TaskShare, agreement: Agreement, of_output: str = "") -> str:
    return task_named(share.task).describe_agreement(share, describe_inputs(agreement), of_output)


def describe_worst_share(agreement: Agreement) -> str:
    worst = next(output for output in agreement.outputs if output.share is agreement.share)
    assert worst.share
    return describe_share(worst.share, agreement, _of_output(worst, agreement))


def describe_if_so(output: OutputAgreement, agreement: Agreement) -> str:
    """For an output that agrees as plain values, and not in the terms of the task that it perhaps has."""
    if output.share_if_so:
        but = f"if it is {task_named(output.share_if_so.task).noun}'s, {describe_share(output.share_if_so, agreement)}"
    else:
        moved = format_share(1 - (output.same_largest or 0))
        but = f"its largest value is in another place for {moved} of {describe_inputs(agreement)}"
    return f"output '{output.name}' is close to what it was, but {but}"


def _lost_samples(found: str, *sides: CellSummary) -> Finding | None:
    if any(side.is_warned_of(SAMPLES_LOST) for side in sides):
        return Finding("unclear", f"{found}, but some of the samples could not be read", "Mend or remove those")
    return None


def _of_output(output: OutputAgreement, agreement: Agreement) -> str:
    return f" of output '{output.name}'" if len(agreement.outputs) > 1 else ""


def _if_unsure(output: OutputAgreement) -> str | None:
    """The advice for an output whose task is a guess."""
    if output.may_be == CLASSIFIER:
        return "If it holds class scores or an embedding, say so with --task classifier or --task embedder"
    if output.may_be and output.share_if_so:
        return f"Say what it is with --task {output.may_be} or --task {VALUES}"
    return output.may_be and f"If its values are all that matters, say so with --task {VALUES}"


def _bounds(share: TaskShare) -> tuple[float, float]:
    return share_interval_of(share, gate_alpha(ALPHA, 1))


def _how_many_more(share: TaskShare, samples: int, least: float) -> str:
    """If they were like these."""
    enough = (times for times in _MULTIPLES if _bounds(replace(share, inputs=times * share.inputs))[0] >= least)
    return next((f" (about {times * samples:,} in all would do)" for times in enough), "")


def _least_for(share: TaskShare, least: float) -> float:
    """Two float models that compute the same still round differently."""
    return min(least, 1 - FLOAT_ROUNDING) if share.task == VALUES else least


def _has_too_few(output: OutputAgreement, share: TaskShare, least: float) -> bool:
    """So few objects or the like that the loss of one would break the gate, and the rest might yet meet it."""
    if output.by_values == "inconclusive" and share.inputs < LEAST_FOR_ANSWERS_ALONE and share.task != CLASSIFIER:
        # With so few inputs its raw values were judged too, and nothing was wrong with those.
        return least < 1 and share.value > 0.5
    is_coarse = share.task != CLASSIFIER and share.counts.get("total", math.inf) * (1 - least) < 1 - _ROUNDING
    return is_coarse and least < 1 and _bounds(share)[1] >= least


def _broken_agreement(agreement: Agreement, least: float, floor: Floor | None) -> Finding | None:
    inputs = describe_inputs(agreement)
    if agreement.result == "not_compared":
        return Finding("fail", f"their answers were not compared, because {agreement.message}")
    if agreement.class_names_changed:
        return Finding("fail", "the class names that are packed in the model have changed")
    if not agreement.real_inputs:
        return Finding("fail", f"their outputs differ on {inputs}") if agreement.result == "differ" else None
    for output in sorted(agreement.outputs, key=lambda output: output.share.value if output.share else 1):
        share = output.share
        if share and share.value < _least_for(share, least) - _ROUNDING and not _has_too_few(output, share, least):
            found, advice = describe_share(share, agreement, _of_output(output, agreement)), _if_unsure(output)
            if output.by_values == "differ" and share.task == VALUES:
                found += f"; output '{output.name}' {output.message}"
            if floor and floor.share.task == share.task and floor.share.value < least:
                found += f", and {floor.clause}, which is below this gate too"
            return Finding("fail", found, advice)
    for output in agreement.outputs:
        if output.by_values == "differ":
            return Finding("fail", f"on {inputs}, output '{output.name}' {output.message}", _if_unsure(output))
    return None


def _doubt_about_output(output: OutputAgreement, agreement: Agreement, least: float) -> Finding | None:
    inputs = describe_inputs(agreement)
    if output.by_values != "agree":
        advice = "Check that output yourself"
        if output.task not in (VALUES, CLASSIFIER):
            unless = f"or give another --task if it is not {task_named(output.task).noun}'s"
            advice = f"{advice if output.share else _give_more()}, {unless}"
        return Finding("unclear", f"on {inputs}, output '{output.name}' {output.message}", _if_unsure(output) or advice)
    if output.agreement_if_so is not None and output.agreement_if_so < least - _ROUNDING:
        return Finding("unclear", describe_if_so(output, agreement), _if_unsure(output))
    return None


def _doubt_about_agreement(agreement: Agreement, least: float, found: str) -> Finding | None:
    inputs, share = describe_inputs(agreement), agreement.share
    if not agreement.real_inputs or not agreement.outputs:
        return Finding("unclear", f"{inputs} cannot show that their answers agree", _give_more())
    for output in agreement.outputs:
        if doubt := _doubt_about_output(output, agreement, least):
            return doubt
    # An even draw shows a share, within its interval. It cannot show what is asked of every single input.
    if agreement.left_out and (least == 1 or any(output.task == VALUES for output in agreement.outputs)):
        return Finding("unclear", found, _RUN_TOGETHER)
    # No number of samples could show that two models never differ, so 100% is asked of these alone.
    shares = (output.share for output in agreement.outputs if output.share)
    least_sure = min(shares, key=lambda share: _bounds(share)[0], default=None)
    if least_sure and (low := _bounds(least_sure)[0]) < least < 1:
        advice = _give_more() + _how_many_more(least_sure, agreement.samples, least)
        return Finding("unclear", f"{found}, but on more it may be {format_share(low)}", advice)
    if share and agreement.result == "differ" and share.value >= LEAST_SHARE:
        return Finding("unclear", f"{found}, but their scores differ", _give_more())
    return None


def _agreement(old: CellSummary, new: CellSummary, comparison: Comparison, least: float) -> Finding:
    agreement = comparison.rightness.agreement
    assert agreement
    found = f"their outputs agree on {describe_inputs(agreement)}"
    if agreement.share:
        found = describe_worst_share(agreement)
        found += ", and their other outputs agree no less" if len(agreement.outputs) > 1 else ""
    return (
        _broken_agreement(agreement, least, comparison.rightness.floor)
        or _doubt_about_agreement(agreement, least, found)
        or _lost_samples(found, old, new)
        or Finding("pass", found)
    )


def _doubt_about_drop(old: CellSummary, new: CellSummary, most: float, found: str) -> Finding | None:
    labels_are_doubted = old.is_warned_of(LABELS_OFF_BY_ONE) or old.is_warned_of(LABELS_IN_OTHER_ORDER)
    has_nothing_to_lose = old.accuracy and (old.accuracy.may_be_guessing or old.accuracy.value <= most < 1)
    if labels_are_doubted or has_nothing_to_lose:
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
        f"{after.measure.in_full} went from {format_share(before.value)}{against} to "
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
    yield from check_perplexity(pairs, configurations, judging)
    if judging.max_perplexity_rise is not None:
        # That gate has examined them. Without it they stay, and fail the others, which cannot.
        pairs = [twins for twins in pairs if not is_of_language_models(twins)]
        configurations = [twins for twins in configurations if not is_of_language_models(twins)]
    if judging.min_agreement is not None:
        yield from check_twins(Gate("agreement", judging.min_agreement), pairs, _agreement, judging)
    if judging.max_accuracy_drop is not None:
        # Beside versions, a model that has no labels of its own fails once, and not for each configuration too.
        if pairs:
            configurations = [twins for twins in configurations if twins.comparison and twins.comparison.rightness.drop]
        gate = Gate("accuracy_drop", judging.max_accuracy_drop)
        yield from worst_for_each_cell(check_twins(gate, [*pairs, *configurations], _drop, judging))
