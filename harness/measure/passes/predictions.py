"""Note a classifier's answer to each sample, and whether it is right."""

import hashlib
from collections.abc import Iterator, Sequence

from harness.measure.passes.references import Answers
from harness.notices import Notice
from harness.plan.workloads import Workload
from harness.results.records import LABELS_OFF_BY_ONE, Predictions
from harness.stats.shares import share_interval


class PredictionLog:
    """For samples in the order that even_order gives them."""

    def __init__(self, workload: Workload, seed: int) -> None:
        assert workload.class_output
        assert workload.every_sample
        self._output = workload.class_output
        self._labels = workload.labels
        sets = (feed.files for feed in workload.every_sample.feeds if feed.files)
        self._sha256 = hashlib.sha256(b"".join([b"%d" % seed, *sorted(own.fingerprint for own in sets)])).hexdigest()
        self._top1: list[int] = []
        self._true: list[Sequence[int]] = []
        self._hits: list[str] = []

    def add(self, samples: Sequence[int], answers: Answers) -> None:
        for sample, answer in zip(samples, answers, strict=False):
            stored = answer[self._output.port.position]
            self._top1.append(self._output.top1(stored))
            if self._labels:
                self._true.append(self._labels.classes[sample])
                self._hits.append(self._output.hit(stored, self._true[-1]))

    def predictions(self) -> Predictions:
        hits = "".join(self._hits) if self._labels else None
        return Predictions(self._sha256, self._output.classes, " ".join(map(str, self._top1)), hits)

    def notices(self) -> Iterator[Notice]:
        labelled = [(top1, true) for top1, true in zip(self._top1, self._true, strict=False) if true]
        if not labelled:
            return
        right = {shift: sum(top1 - shift in true for top1, true in labelled) for shift in (0, 1, -1)}
        shift, samples = max(right, key=right.__getitem__), len(labelled)
        # A broken model can favour a neighbouring class too, but not for samples of several classes.
        classes_met = {top1 for top1, true in labelled if top1 - shift in true}
        clearly = share_interval(right[shift], samples)[0] > 2 * share_interval(right[0], samples)[1]
        if shift and clearly and len(classes_met) > 1:
            cause, cure = (
                ("a background class at 0", "Add 1 to") if shift > 0 else ("labels that count from 1", "Take 1 from")
            )
            yield Notice(
                LABELS_OFF_BY_ONE,
                f"The labels seem off by one, as with {cause}. {cure} each, and top-1 accuracy is "
                f"{right[shift] / samples:.1%} in place of {right[0] / samples:.1%}.",
            )
