"""Accuracy on labelled samples, and how much of it one cell loses against another."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from harness.notices import Notice
from harness.results.records.answers import NO_LABEL, TOP_1, TOP_5, Predictions, copy_places
from harness.stats.shares import drop_interval, share_interval

NEAR_CHANCE = "accuracy_near_chance"
# With fewer samples, a sound model could not be told from guessing either.
_LEAST_TO_TELL_GUESSING = 30


@dataclass(frozen=True)
class Accuracy:
    samples: int
    top1: float
    top5: float | None  # None where the model gives no scores
    interval: tuple[float, float]  # for top-1; equal samples do not narrow it


@dataclass(frozen=True)
class AccuracyDrop:
    """Of top-1, on the samples that both sides answered. Equal ones count once."""

    samples: int
    lost: int  # right before, and wrong now
    gained: int
    drop: float
    interval: tuple[float, float]
    unlabelled_changed: int = 0  # samples that have no label, and another answer than before


def _distinct_hits(predictions: Predictions) -> str:
    copies = copy_places(predictions.copies)
    return "".join(hit for place, hit in enumerate(predictions.hits or "") if place not in copies and hit != NO_LABEL)


def accuracy_of(predictions: Predictions | None) -> Accuracy | None:
    if predictions is None or not (hits := (predictions.hits or "").replace(NO_LABEL, "")):
        return None
    right, samples = hits.count(TOP_1), len(hits)
    top1, top5 = right / samples, (right + hits.count(TOP_5)) / samples if predictions.classes else None
    distinct = (_distinct_hits(predictions) if predictions.copies else None) or hits
    low, high = share_interval(distinct.count(TOP_1), len(distinct))
    return Accuracy(samples, top1, top5, (min(low, top1), max(high, top1)))


def accuracy_drop(old: Predictions, new: Predictions) -> AccuracyDrop | None:
    """For two sides that had the same samples and labels."""
    copies = copy_places(old.copies or new.copies)
    rows = zip(old.hits or "", new.hits or "", old.top1.split(), new.top1.split(), strict=False)
    pairs: Counter[tuple[bool, bool]] = Counter()
    unlabelled_changed = 0
    for place, (old_hit, new_hit, old_class, new_class) in enumerate(rows):
        if place in copies:
            continue
        if NO_LABEL in (old_hit, new_hit):
            unlabelled_changed += old_class != new_class
        else:
            pairs[old_hit == TOP_1, new_hit == TOP_1] += 1
    if not (samples := pairs.total()):
        return None
    lost, gained = pairs[True, False], pairs[False, True]
    interval = drop_interval(lost, gained, samples)
    return AccuracyDrop(samples, lost, gained, (lost - gained) / samples, interval, unlabelled_changed)


def _chance(predictions: Predictions) -> float:
    """Always to answer the commonest class is guessing too."""
    return max(predictions.chance or 0, 1 / predictions.classes if predictions.classes else 0)


def may_be_guessing(predictions: Predictions | None) -> bool:
    if not predictions or not (hits := _distinct_hits(predictions)):
        return False
    right, samples = hits.count(TOP_1), len(hits)
    least = share_interval(right, samples)[0] if samples >= _LEAST_TO_TELL_GUESSING else right / samples
    return least <= _chance(predictions)


def chance_notices(predictions: Predictions | None) -> Iterator[Notice]:
    accuracy = accuracy_of(predictions)
    if predictions and accuracy and accuracy.samples >= _LEAST_TO_TELL_GUESSING and may_be_guessing(predictions):
        yield Notice(
            NEAR_CHANCE,
            f"Its accuracy, {accuracy.top1:.1%}, may be no better than guessing, which gives "
            f"{_chance(predictions):.1%}. Unless the model is that bad, check the order of --labels, and --normalize.",
        )
