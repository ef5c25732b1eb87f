"""Notice where a classifier's answers would fit its labels clearly better if those were numbered otherwise."""

from collections import Counter

from harness.notices import LABELS_IN_OTHER_ORDER, LABELS_OFF_BY_ONE, Notice
from harness.outputs.scorers.interface import Labelled
from harness.stats.intervals import ALPHA
from harness.stats.shares import share_interval


def _off_by_one(labelled: Labelled) -> Notice | None:
    right = {shift: sum(answer - shift in true for answer, true in labelled) for shift in (0, 1, -1)}
    shift, samples = max(right, key=right.__getitem__), len(labelled)
    # A broken model can favour a neighbouring class too, but not for samples of several classes.
    classes_met = {answer for answer, true in labelled if answer - shift in true}
    clearly = share_interval(right[shift], samples)[0] > 2 * share_interval(right[0], samples)[1]
    if not (shift and clearly and len(classes_met) > 1):
        return None
    cause, cure = ("a background class at 0", "Add 1 to") if shift > 0 else ("labels that count from 1", "Take 1 from")
    return Notice(
        LABELS_OFF_BY_ONE,
        f"The labels seem off by one, as with {cause}. {cure} each, and top-1 accuracy is "
        f"{right[shift] / samples:.1%} in place of {right[0] / samples:.1%}.",
    )


def _in_other_order(labelled: Labelled) -> Notice | None:
    """A weak model may take one class for another. That it also misses the other points to their numbers."""
    pairs = Counter((true[0], answer) for answer, true in labelled if len(true) == 1)
    sizes = Counter(true[0] for _, true in labelled if len(true) == 1)
    # Of many classes, a few small ones would get mostly one wrong answer by chance.
    alpha = ALPHA / max(len(sizes), 1)
    usual_answer = {
        label: answer
        for (label, answer), number in pairs.items()
        if share_interval(number, sizes[label], alpha)[0] > 0.5
    }
    mistaken = {label: answer for label, answer in usual_answer.items() if answer != label}
    exchanged = sorted(label for label, answer in mistaken.items() if answer in mistaken)
    if not exchanged:
        return None
    label, answer = exchanged[0], mistaken[exchanged[0]]
    return Notice(
        LABELS_IN_OTHER_ORDER,
        f"It mostly answers {answer} for class {label}, and {mistaken[answer]} for class {answer}. The model and the "
        "labels may have the classes in different orders. Check the order of both.",
    )


def doubt_about_labels(labelled: Labelled) -> Notice | None:
    return _off_by_one(labelled) or _in_other_order(labelled)
