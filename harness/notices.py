"""Warnings are data, so that every report format can show them."""

from harness.record import Record


class Notice(Record):
    code: str  # stable, for programs
    message: str  # the symptom and the remedy, for people


# The codes of warnings that more than one part gives or reads.
RANDOM_CALIBRATION = "random_calibration"
DATA_DEPENDENT = "data_dependent"
DISTURBED = "disturbed"
NOT_ALTERNATED = "not_alternated"
FAILED_TOGETHER = "failed_together"
LABELS_OFF_BY_ONE = "labels_off_by_one"
LABELS_IN_OTHER_ORDER = "labels_in_other_order"
SAMPLES_LOST = "samples_lost"
NEAR_CHANCE = "accuracy_near_chance"
PERPLEXITY_ROSE = "perplexity_rose"
NO_TEXT = "no_text"
OTHER_RUNTIME = "other_runtime"
