"""Accuracy on labelled samples, and how much of it one cell loses against another."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from harness.notices import Notice
from harness.results.records import NO_LABEL, TOP_1, TOP_5, Predictions
from harness.stats.shares import drop_interval, share_interval

NEAR_CHANCE = "accuracy_near_chance"
# With fewer samples, a sound model could not be told from guessing either.
_LEAST_TO_TELL_GUESSING = 30


@dataclass(frozen=True)
class Accuracy:
    samples: int
    top1: float
    top5: float | None  # None where the model gives no scores
    interval: tuple[float, float]  # for top-1


@dataclass(frozen=True)
class AccuracyDrop:
    """Of top-1, on the samples that both sides answered."""

    samples: int
    lost: int  # right before, and wrong now
    gained: int
    drop: float
    interval: tuple[float, float]


def accuracy_of(predictions: Predictions | None) -> Accuracy | None:
    if predictions is None or not (hits := (predictions.hits or "").replace(NO_LABEL, "")):
        return None
    right, samples = hits.count(TOP_1), len(hits)
    top5 = (right + hits.count(TOP_5)) / samples if predictions.classes else None
    return Accuracy(samples, right / samples, top5, share_interval(right, samples))


def accuracy_drop(old: Predictions | None, new: Predictions | None) -> AccuracyDrop | None:
    if not (old and new and old.hits and new.hits and old.samples_sha256 == new.samples_sha256):
        return None
    pairs = Counter(
        (a == TOP_1, b == TOP_1) for a, b in zip(old.hits, new.hits, strict=False) if NO_LABEL not in (a, b)
    )
    if not (samples := pairs.total()):
        return None
    lost, gained = pairs[True, False], pairs[False, True]
    return AccuracyDrop(samples, lost, gained, (lost - gained) / samples, drop_interval(lost, gained, samples))


def chance_notices(predictions: Predictions | None) -> Iterator[Notice]:
    accuracy = accuracy_of(predictions)
    if not (predictions and predictions.classes and accuracy and accuracy.samples >= _LEAST_TO_TELL_GUESSING):
        return
    if accuracy.interval[0] <= 1 / predictions.classes:
        yield Notice(
            NEAR_CHANCE,
            f"Its accuracy, {accuracy.top1:.1%}, may be no better than guessing among {predictions.classes:,} classes. "
            "Unless the model is that bad, check the order of --labels, and --normalize.",
        )
