"""Note a model's answer to each sample, and whether it is right."""

import hashlib
from collections.abc import Iterator, Sequence

from harness.inputs.labels.class_names import TrueClasses
from harness.measure.passes.check.references import Answers
from harness.notices import Notice
from harness.outputs.scorers.interface import Labelled, TaskAnswer
from harness.plan.workloads import Workload
from harness.results.records.answers import NO_LABEL, RIGHT, Predictions
from harness.stats.shares import share_interval


class PredictionLog:
    """For samples in the order that even_order gives them."""

    def __init__(self, workload: Workload, seed: int) -> None:
        assert workload.labelled_reading
        assert workload.every_sample
        assert workload.sample_identity
        self._reading = workload.labelled_reading
        self._scorer = self._reading.scorer
        self._labels = labels = workload.labels
        self._identity = workload.sample_identity
        starts = sorted(feed.files.digest_of_starts for feed in workload.every_sample.feeds if feed.files)
        self._sha256 = hashlib.sha256(b"".join([b"%d" % seed, *starts])).hexdigest()
        self._samples: list[int] = []
        self._answers: list[TaskAnswer] = []
        # Each way to read the labels, by whether it takes numbered folders in the order of text.
        self._truths: dict[bool, TrueClasses] = {False: labels.classes} if labels else {}
        if labels and labels.in_text_order:
            self._truths[True] = labels.in_text_order
        self._marks: dict[bool, list[str]] = {in_text_order: [] for in_text_order in self._truths}

    def add(self, samples: Sequence[int], answers: Answers) -> None:
        for sample, outputs in zip(samples, answers, strict=False):
            self._samples.append(sample)
            self._answers.append(self._scorer.answer(self._reading, outputs))
            for in_text_order, labels in self._truths.items():
                mark = self._scorer.mark(self._reading, outputs, labels[sample]) if labels[sample] else NO_LABEL
                self._marks[in_text_order].append(mark)

    def _labelled(self, in_text_order: bool) -> Labelled:
        labels = (self._truths[in_text_order][sample] for sample in self._samples)
        return [(answer, label) for answer, label in zip(self._answers, labels, strict=True) if label]

    def fits_text_order(self) -> bool:
        if True not in self._marks:
            return False
        as_numbers, as_text = (self._marks[order].count(RIGHT) for order in (False, True))
        # Only the samples that one reading alone gets right can tell the two apart.
        both = sum(pair == (RIGHT, RIGHT) for pair in zip(self._marks[False], self._marks[True], strict=True))
        telling = as_numbers + as_text - 2 * both
        return telling > 0 and share_interval(as_text - both, telling)[0] > 0.5

    def predictions(self, in_text_order: bool = False) -> Predictions:
        in_text_order = in_text_order and True in self._truths
        predictions = Predictions(
            self._sha256,
            self._reading.classes,
            " ".join(str(answer).replace(" ", "") for answer in self._answers),
            copies=" ".join(map(str, self._identity.copies_among(self._samples))),
            chance=self._scorer.chance(self._labelled(in_text_order)) if self._labels else None,
            in_text_order=in_text_order,
            task=self._scorer.task,
        )
        return predictions.with_marks(self._marks[in_text_order]) if self._labels else predictions

    def notices(self, in_text_order: bool) -> Iterator[Notice]:
        yield from self._identity.notices()
        if not (labelled := self._labelled(in_text_order)):
            return
        if in_text_order:
            yield Notice(
                "labels_in_text_order",
                "The numbered folders were taken in the order of text, as Keras and PyTorch do (0, 1, 10, 11, 2), "
                "because that is the order which the model's answers fit. To set the order yourself, list the "
                "folders in labels.txt beside them.",
            )
        if doubt := self._scorer.doubt_about_labels(labelled):
            yield doubt
