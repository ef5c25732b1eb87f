"""Note a classifier's answer to each sample, and whether it is right."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence

from harness.inputs.labels.class_names import TrueClasses
from harness.measure.passes.check.references import Answers
from harness.measure.passes.label_doubts import Labelled, doubt_about_labels
from harness.notices import Notice
from harness.plan.workloads import Workload
from harness.results.records.answers import TOP_1, Predictions
from harness.stats.shares import share_interval


class PredictionLog:
    """For samples in the order that even_order gives them."""

    def __init__(self, workload: Workload, seed: int) -> None:
        assert workload.class_output
        assert workload.every_sample
        assert workload.sample_identity
        self._output = workload.class_output
        self._labels = labels = workload.labels
        self._identity = workload.sample_identity
        starts = sorted(feed.files.digest_of_starts for feed in workload.every_sample.feeds if feed.files)
        self._sha256 = hashlib.sha256(b"".join([b"%d" % seed, *starts])).hexdigest()
        self._samples: list[int] = []
        self._top1: list[int] = []
        # Each way to read the labels, by whether it takes numbered folders in the order of text.
        self._truths: dict[bool, TrueClasses] = {False: labels.classes} if labels else {}
        if labels and labels.in_text_order:
            self._truths[True] = labels.in_text_order
        self._hits: dict[bool, list[str]] = {in_text_order: [] for in_text_order in self._truths}

    def add(self, samples: Sequence[int], answers: Answers) -> None:
        for sample, answer in zip(samples, answers, strict=False):
            stored = answer[self._output.port.position]
            self._samples.append(sample)
            self._top1.append(self._output.top1(stored))
            for in_text_order, truth in self._truths.items():
                self._hits[in_text_order].append(self._output.hit(stored, truth[sample]))

    def _labelled(self, in_text_order: bool) -> Labelled:
        truth = self._truths[in_text_order]
        return [(top1, truth[at]) for top1, at in zip(self._top1, self._samples, strict=True) if truth[at]]

    def fits_text_order(self) -> bool:
        if True not in self._hits:
            return False
        as_numbers, as_text = (self._hits[order].count(TOP_1) for order in (False, True))
        # Only the samples that one reading alone gets right can tell the two apart.
        both = sum(pair == (TOP_1, TOP_1) for pair in zip(self._hits[False], self._hits[True], strict=True))
        telling = as_numbers + as_text - 2 * both
        return telling > 0 and share_interval(as_text - both, telling)[0] > 0.5

    def _chance(self, in_text_order: bool) -> float | None:
        """What its answers would score if they were dealt out among the samples at random, as in Cohen's kappa."""
        labelled = self._labelled(in_text_order)
        answered, true = Counter(top1 for top1, _ in labelled), Counter(classes for _, classes in labelled)
        if len(true) < 2:
            return None
        return (
            sum(answered[index] * number for classes, number in true.items() for index in classes) / len(labelled) ** 2
        )

    def predictions(self, in_text_order: bool = False) -> Predictions:
        in_text_order = in_text_order and True in self._truths
        return Predictions(
            samples_sha256=self._sha256,
            classes=self._output.classes,
            top1=" ".join(map(str, self._top1)),
            hits="".join(self._hits[in_text_order]) if self._labels else None,
            copies=" ".join(map(str, self._identity.copies_among(self._samples))),
            chance=self._chance(in_text_order) if self._labels else None,
            in_text_order=in_text_order,
        )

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
        if doubt := doubt_about_labels(labelled):
            yield doubt
