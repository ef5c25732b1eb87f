"""A whole task in one file, as docs/extending.md describes: a model that counts something, as one number."""

from harness.outputs.scorers.interface import Accuracy, AccuracyDrop, Measure, Reading, Scorer, Tally
from harness.results.records.answers import NO_LABEL
from harness.stats.shares import drop_interval, share_interval


def _are_exact(predictions):
    return [mark == "+0" for mark in predictions.marks if mark != NO_LABEL]


class Counting(Scorer):
    task, noun, agreed_on = "counter", "a counter", "count"
    form = "one number"
    measure = Measure("count", "count", "Count", " accuracy")

    def recognise(self, clues):
        numbers = [port for port in clues.signature.outputs if port.tensor.shape == (1, 1)]
        return [Reading(self, port, clues.made_by(port), "it is one number", takes_labels=True) for port in numbers]

    def answer(self, reading, outputs):
        return round(outputs[reading.port.position].item())

    def tally(self, answers):
        return [Tally(old == new, 1) for old, new in answers]

    def describe_agreement(self, share, inputs, of_output="", whose=""):
        return f"count{of_output} is the same for {share.value:.1%} of {inputs}"

    def mark(self, reading, outputs, answer, label):
        return f"{answer - label[0]:+}"

    def score(self, predictions):
        if not (exact := _are_exact(predictions)):
            return None
        interval = share_interval(sum(exact), len(exact))
        return Accuracy(self.task, self.measure, len(exact), sum(exact) / len(exact), interval)

    def drop(self, old, new, alpha, at_worst):
        pairs = list(zip(_are_exact(old), _are_exact(new), strict=True))
        lost, gained = pairs.count((True, False)), pairs.count((False, True))
        interval = drop_interval(lost, gained, len(pairs), alpha)
        return AccuracyDrop(len(pairs), lost, gained, (lost - gained) / len(pairs), interval)
