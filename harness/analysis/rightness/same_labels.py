"""Whether two cells' accuracies are of the same samples with the same labels."""

from harness.analysis.figures.summary import CellSummary
from harness.analysis.rightness.older_runs import OTHER_SAMPLES, hits_contradict

OTHER_LABELS = "they had other labels"


def why_not_comparable(old: CellSummary, new: CellSummary) -> str | None:
    """None where their accuracies can be compared sample by sample."""
    before, after = old.outcome.predictions, new.outcome.predictions
    if not (before and after and old.accuracy and new.accuracy):
        return "accuracy was not measured (--labels)"
    contents = {old.cell.samples_sha256, new.cell.samples_sha256} - {None}
    if before.samples_sha256 != after.samples_sha256 or len(contents) > 1:
        return OTHER_SAMPLES
    if before.in_text_order != after.in_text_order:
        return "their answers fit the numbered folders in different orders"
    if old.cell.labels and new.cell.labels:
        return None if old.cell.labels.is_same_as(new.cell.labels) else OTHER_LABELS
    return OTHER_LABELS if hits_contradict(before, after) else None
