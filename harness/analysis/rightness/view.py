"""Whether a new cell is still right, as gates and reports see it. Several stored records lie behind it."""

from dataclasses import replace
from enum import Enum

from harness.analysis.figures.kinds import KIND_ANALYSIS
from harness.analysis.figures.summary import CellSummary
from harness.analysis.rightness.older_runs import OTHER_SAMPLES, hits_contradict
from harness.analysis.rightness.stored_agreement import between_runs, with_class_names, within_a_run
from harness.outputs.scorers.by_task import scorer_for
from harness.outputs.scorers.interface import Accuracy, AccuracyDrop
from harness.record import Record
from harness.results.records.answers import Agreement
from harness.stats.intervals import ALPHA


class NoDrop(Enum):
    """Why two accuracies cannot be compared sample by sample."""

    NOT_MEASURED = "accuracy was not measured (--labels)"
    OTHER_TASK = "they were taken for other tasks"
    OTHER_SAMPLES = OTHER_SAMPLES
    OTHER_ORDER = "their answers fit the numbered folders in different orders"
    OTHER_LABELS = "they had other labels"
    NONE_LABELLED = "no sample has a label for both"


class Rightness(Record):
    agreement: Agreement | None = None  # None between the configurations of one model
    largest_error: float | None = None
    # These three are known together, or else `why_no_drop` is.
    old: Accuracy | None = None
    new: Accuracy | None = None
    drop: AccuracyDrop | None = None
    why_no_drop: NoDrop | None = None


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


def of_accuracies(old: CellSummary, new: CellSummary) -> Rightness:
    if why := why_no_drop(old, new):
        return Rightness(why_no_drop=why)
    if drop := accuracy_drop(old, new, ALPHA):
        return Rightness(old=old.accuracy, new=new.accuracy, drop=drop)
    return Rightness(why_no_drop=NoDrop.NONE_LABELLED)


def of_versions(old: CellSummary, new: CellSummary, in_one_run: bool) -> Rightness:
    if not KIND_ANALYSIS[new.cell.kind].is_one_graph:
        message = "that is done for .tflite models, and not for pipelines or language models"
        return replace(of_accuracies(old, new), agreement=Agreement("not_compared", message=message))
    agreement = within_a_run(old, new) if in_one_run else between_runs(old, new)
    agreement = with_class_names(agreement, old.model, new.model)
    # A conversion that the first release stored has only its deviation.
    deviation = new.outcome.deviation if in_one_run and new.model.original == old.cell.model else None
    largest_error = deviation.max_abs_error if deviation else agreement.max_abs_error
    return replace(of_accuracies(old, new), agreement=agreement, largest_error=largest_error)
