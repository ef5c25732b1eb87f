"""Whether a new cell is still right, as gates and reports see it. Several stored records lie behind it."""

from dataclasses import replace
from enum import Enum

from harness.analysis.figures.kinds import KIND_ANALYSIS
from harness.analysis.figures.summary import CellSummary
from harness.analysis.rightness.agreement import LEAST_SHARE
from harness.analysis.rightness.older_runs import OTHER_SAMPLES, hits_contradict
from harness.analysis.rightness.perplexity import NoPerplexity, PerplexityChange, why_no_change
from harness.analysis.rightness.stored_agreement import between_runs, with_class_names, within_a_run
from harness.outputs.scorers.by_task import scorer_for, share_interval_of
from harness.outputs.scorers.interface import Accuracy, AccuracyDrop
from harness.record import Record
from harness.results.records.answers import Agreement, TaskShare
from harness.results.records.cells import contest_key
from harness.results.records.outcomes import GOLDEN_REFERENCE
from harness.stats.intervals import ALPHA
from harness.units import format_share


class NoDrop(Enum):
    """Why two accuracies cannot be compared sample by sample."""

    NOT_MEASURED = "accuracy was not measured (--labels)"
    OTHER_TASK = "they were taken for other tasks"
    OTHER_SAMPLES = OTHER_SAMPLES
    OTHER_ORDER = "their answers fit the numbered folders in different orders"
    OTHER_LABELS = "they had other labels"
    NONE_LABELLED = "no sample has a label for both"


class Floor(Record):
    """How far the old model agrees with itself, between two sets of kernels. A sound new one can do no better."""

    share: TaskShare
    kernels: tuple[str, str]

    @property
    def clause(self) -> str:
        figure = format_share(self.share.value)
        return f"the old model's own agreement between {self.kernels[0]} and {self.kernels[1]} is {figure}"


class Rightness(Record):
    agreement: Agreement | None = None  # None between the configurations of one model
    largest_error: float | None = None
    floor: Floor | None = None  # where that is known, and below 100%
    # These three are known together, or else `why_no_drop` is.
    old: Accuracy | None = None
    new: Accuracy | None = None
    drop: AccuracyDrop | None = None
    why_no_drop: NoDrop | None = None
    perplexity: PerplexityChange | None = None
    why_no_perplexity: NoPerplexity | None = None  # where both have scores


def why_no_drop(old: CellSummary, new: CellSummary) -> NoDrop | None:
    before, after = old.outcome.predictions, new.outcome.predictions
    if not (before and after and old.accuracy and new.accuracy):
        return NoDrop.NOT_MEASURED
    if before.task != after.task:
        return NoDrop.OTHER_TASK
    contents = {old.cell.samples_sha256, new.cell.samples_sha256} - {None}
    if before.samples_sha256 != after.samples_sha256 or len(contents) > 1:
        return NoDrop.OTHER_SAMPLES
    if before.in_text_order != after.in_text_order:
        return NoDrop.OTHER_ORDER
    if old.cell.labels and new.cell.labels:
        return None if old.cell.labels.is_same_as(new.cell.labels) else NoDrop.OTHER_LABELS
    return NoDrop.OTHER_LABELS if hits_contradict(before, after) else None


def accuracy_drop(old: CellSummary, new: CellSummary, alpha: float, at_worst: bool = False) -> AccuracyDrop | None:
    """For two cells whose accuracies can be compared."""
    before, after = old.outcome.predictions, new.outcome.predictions
    return scorer_for(after.task).drop(before, after, alpha, at_worst) if before and after else None


def of_scores(old: CellSummary, new: CellSummary) -> Rightness:
    """By what each has scored alone: its accuracy, or a language model's perplexity."""
    if (before := old.outcome.scored_text) and (after := new.outcome.scored_text):
        why_not = why_no_change(before, after)
        change = None if why_not else PerplexityChange(before, after)
        return Rightness(why_no_drop=NoDrop.NOT_MEASURED, perplexity=change, why_no_perplexity=why_not)
    if why := why_no_drop(old, new):
        return Rightness(why_no_drop=why)
    if drop := accuracy_drop(old, new, ALPHA):
        return Rightness(old=old.accuracy, new=new.accuracy, drop=drop)
    return Rightness(why_no_drop=NoDrop.NONE_LABELLED)


def _floor(old: CellSummary, task: str) -> Floor | None:
    """From its output check. The builtin kernels are that check's reference, so they take it from XNNPACK's."""
    for cell, outcome in zip(old.run.cells, old.run.outcomes, strict=True):
        is_stand_in = old.cell.configuration.delegate == "builtin" and cell.configuration.delegate == "xnnpack"
        if cell.id != old.cell.id and not (is_stand_in and contest_key(cell) == contest_key(old.cell)):
            continue
        check = outcome.output_check if outcome.status == "ok" else None
        if check and (share := check.agreement) and share.task == task and GOLDEN_REFERENCE not in check.references:
            # Less than this would be shown as 99.9%.
            return Floor(share, (cell.configuration.delegate, check.references[0])) if share.value < 0.999 else None
    return None


def is_within_floor(agreement: Agreement, floor: Floor | None) -> bool:
    """The old model is unsteady on these inputs, and the new one may be no further from it than it is from itself."""
    if floor is None or agreement.share is None or floor.share.value >= LEAST_SHARE:
        return False
    return share_interval_of(agreement.share)[1] >= share_interval_of(floor.share)[0]


def of_versions(old: CellSummary, new: CellSummary, in_one_run: bool) -> Rightness:
    if message := KIND_ANALYSIS[new.cell.kind].why_no_agreement:
        return replace(of_scores(old, new), agreement=Agreement("not_compared", message=message))
    agreement = within_a_run(old, new) if in_one_run else between_runs(old, new)
    floor = _floor(old, agreement.share.task) if agreement.share and agreement.real_inputs else None
    others = [output for output in agreement.outputs if output.share and output.share is not agreement.share]
    has_other_faults = any(output.by_values == "differ" for output in agreement.outputs) or any(
        output.share and output.share.value < LEAST_SHARE for output in others
    )
    if agreement.result == "differ" and is_within_floor(agreement, floor) and not has_other_faults:
        agreement = replace(agreement, result="inconclusive")
    agreement = with_class_names(agreement, old.model, new.model)
    # A conversion that the first release stored has only its deviation.
    deviation = new.outcome.deviation if in_one_run and new.model.original == old.cell.model else None
    largest_error = deviation.max_abs_error if deviation else agreement.max_abs_error
    return replace(of_scores(old, new), agreement=agreement, largest_error=largest_error, floor=floor)
