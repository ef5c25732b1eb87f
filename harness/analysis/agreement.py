"""Whether two versions of a model give the same answers."""

from collections.abc import Sequence
from dataclasses import replace

from harness.flag_spelling import spelt
from harness.results.records import Agreement, Outcome
from harness.stats.shares import share_interval

# Quantising a sound classifier changes its top-1 answer for a few samples in a hundred.
_LEAST_TOP1 = 0.95
# The samples must be enough to rule out less than this.
_LEAST_TOP1_SHOWN = 0.85


def conclude(by_values: Agreement, top1: Sequence[tuple[int, int]], surely_classes: bool) -> Agreement:
    """`top1` has each sample's class by the old model and by the new. On real samples it outweighs the values."""
    if not top1:
        return by_values
    same = sum(old == new >= 0 for old, new in top1)
    known = replace(by_values, top1=same / len(top1))
    if not known.real_inputs:
        return known
    low, high = share_interval(same, len(top1))
    if high < _LEAST_TOP1:
        return replace(known, result="differ")
    if same < _LEAST_TOP1 * len(top1):
        return known if known.result == "differ" else replace(known, result="inconclusive")
    # Two models that always give one class would agree whatever they computed.
    is_shown = low >= _LEAST_TOP1_SHOWN and len({old for old, _ in top1}) > 1
    return replace(known, result="agree") if is_shown and (surely_classes or known.result != "differ") else known


def from_predictions(old: Outcome, new: Outcome) -> Agreement:
    """For cells that did not run side by side, so that only their top-1 answers were kept."""
    if not old.predictions or not new.predictions:
        return Agreement(
            "not_compared", message=f"only a classifier's answers to a folder of {spelt('--input')} are stored"
        )
    if old.predictions.samples_sha256 != new.predictions.samples_sha256:
        return Agreement("not_compared", message="they had other samples, or another --seed")
    if old.predictions.classes != new.predictions.classes:
        return Agreement("not_compared", message="they have other numbers of classes")
    top1 = list(zip(*(map(int, own.top1.split()) for own in (old.predictions, new.predictions)), strict=False))
    return conclude(Agreement("inconclusive", samples=len(top1), real_inputs=True), top1, surely_classes=True)


def within_a_run(old: Outcome, new: Outcome) -> Agreement:
    if measured := dict(new.agreements).get(old.cell) or dict(old.agreements).get(new.cell):
        return measured
    stored = from_predictions(old, new)
    return replace(stored, message="this run did not measure that") if stored.result == "not_compared" else stored
