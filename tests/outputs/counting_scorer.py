"""A whole task in one file, as docs/architecture.md describes: a model that counts something, as one number."""

from harness.outputs.scorers.interface import Accuracy, AccuracyDrop, Measure, Reading, Scorer
from harness.outputs.traits import made_by
from harness.results.records.answers import NO_LABEL
from harness.stats.shares import drop_interval, share_interval


def _are_exact(predictions):
    return [mark == "+0" for mark in predictions.marks if mark != NO_LABEL]


class Counting(Scorer):
    task = "counter"
    measure = Measure("count", "count", "Count")

    def recognise(self, model, signature):
        numbers = [port for port in signature.outputs if port.tensor.shape == (1, 1)]
        return [Reading(self, port, made_by(model, signature, port)) for port in numbers]

    def answer(self, reading, outputs):
        return round(outputs[reading.port.position].item())

    def agreement(self, answers):
        return sum(old == new for old, new in answers) / len(answers)

    def mark(self, reading, outputs, label):
        return f"{self.answer(reading, outputs) - label[0]:+}"

    def score(self, predictions):
        if not (exact := _are_exact(predictions)):
            return None
        return Accuracy(self.measure, len(exact), sum(exact) / len(exact), share_interval(sum(exact), len(exact)))

    def drop(self, old, new, alpha, at_worst):
        pairs = list(zip(_are_exact(old), _are_exact(new), strict=True))
        lost, gained = pairs.count((True, False)), pairs.count((False, True))
        interval = drop_interval(lost, gained, len(pairs), alpha)
        return AccuracyDrop(len(pairs), lost, gained, (lost - gained) / len(pairs), interval)
