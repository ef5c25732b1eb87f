"""A set of samples with their labels. It can be far larger than what timing needs, or than a device can hold."""

import os
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.errors import HarnessError
from harness.flag_spelling import spelt
from harness.inputs.even_order import even_order
from harness.inputs.feeding.bound_inputs import BoundInputs
from harness.inputs.feeding.feeds import Feed, some_of
from harness.inputs.files.image import picture_axes
from harness.inputs.files.pixels import require_decodable
from harness.inputs.files.sources import blaming, kind_of
from harness.inputs.labels.class_names import Labels
from harness.inputs.labels.label_sets import has_several_in_a_row
from harness.inputs.labels.sample_files import OtherTasksLabelsError, SampleFiles
from harness.inputs.request import LabelSource, Named
from harness.notices import Notice
from harness.outputs.scorers.clues import Clues
from harness.outputs.scorers.interface import Reading
from harness.outputs.scorers.multi_label import MULTI_LABEL
from harness.outputs.scorers.recognition import Recognition, is_told, recognise
from harness.progress import Progress
from harness.results.records.answers import CLASSIFIER
from harness.targets.parallel import on_each
from harness.units import list_names

_MOST_TIMED_BYTES = 64_000_000
_LEAST_TIMED = 6
_MOST_READERS = 8
_MOST_NAMED = 5


def _no_accuracy(cause: str) -> Notice:
    return Notice(
        "no_class_scores",
        f"--labels gives this model no accuracy. {cause} To see whether a new version is still right, run it beside "
        "the old one: their agreement needs no labels.",
    )


def most_for_timing(every: Sequence[BoundInputs]) -> int:
    """One count for all workloads, because cells that are compared must time the same samples."""
    largest_bytes = max((inputs.sample_bytes for inputs in every if inputs.samples > 1), default=1)
    return max(_MOST_TIMED_BYTES // max(largest_bytes, 1), _LEAST_TIMED)


def for_timing(inputs: BoundInputs, most: int | None, seed: int) -> BoundInputs:
    if most is None or inputs.samples <= most:
        return inputs
    kept = tuple(sorted(even_order(inputs.samples, seed)[:most].tolist()))
    return replace(inputs, feeds=tuple(some_of(feed, kept) for feed in inputs.feeds))


def require_readable(feed: Feed, progress: Progress) -> None:
    """Samples that are not timed are decoded only as they stream, and a damaged one would end the run midway."""
    failures: list[tuple[int, HarnessError]] = []

    doing = f"samples of input '{feed.port.name}'"

    pictures = feed.files.paths if feed.files and feed.has_pictures else []

    def read(samples: range) -> None:
        for sample in samples:
            progress.pause()
            progress.advance(doing, sample / feed.samples, None, f"making sure that all {feed.samples:,} can be read")
            try:
                if pictures and kind_of(pictures[sample]) == "picture":
                    with blaming(pictures[sample]):
                        require_decodable(pictures[sample])
                else:
                    feed.sample(sample)
            except HarnessError as error:
                failures.append((sample, error))

    readers = min(os.cpu_count() or 1, _MOST_READERS)
    # Each decoder sets the process's filter of warnings and puts it back, which several at once could get wrong.
    with warnings.catch_warnings():
        on_each([range(first, feed.samples, readers) for first in range(readers)], read, progress)
    progress.advance(doing, 1, None, "read")
    if failures:
        (_, error), *others = sorted(failures, key=lambda failure: failure[0])
        every_name = feed.files.names if feed.files else []
        names = [every_name[sample] for sample, _ in others if every_name]
        more = f" {list_names(names, _MOST_NAMED)} cannot be read either." if names else ""
        raise HarnessError(f"{error}{more}") from error


def _sample_files(inputs: BoundInputs) -> SampleFiles:
    feed = next((feed for feed in inputs.feeds if feed.files and feed.samples == inputs.samples), None)
    if feed is None or (files := feed.files) is None:
        raise HarnessError(
            f"--labels are for your own samples, and its inputs are made up. Give a folder with {spelt('--input')}."
        )
    folder = files.origin if files.is_folder and isinstance(files.origin, Path) else None
    names = [files.origin.name] if isinstance(files.origin, Path) and not folder else files.names
    samples = SampleFiles(inputs.samples, names, folder, inputs.model.file.path)
    if feed.has_pictures and (axes := picture_axes(feed.need.shape)):
        return replace(samples, pictures=files.paths, fit=feed.need.fit, input_size=(axes["w"], axes["h"]))
    return samples


def _as_one_class_each(
    source: LabelSource, samples: SampleFiles, clues: Clues, asked: Sequence[Named[str]], tags: Reading
) -> tuple[Recognition, Labels] | None:
    """Some classifiers end in a sigmoid. Labels that never give a sample two classes show that."""
    has_sets = False
    with suppress(HarnessError):
        sets = tags.scorer.read_labels(tags, source, samples).truths
        if any(label and len(label.classes) > 1 for label in sets):
            return None
        has_sets = True
    recognition = recognise(clues, [*asked, Named(str(tags.port.position), CLASSIFIER)])
    reading = recognition.readings[tags.port.position]
    try:
        labels = reading.scorer.read_labels(reading, source, samples)
    except HarnessError:
        if has_sets or has_several_in_a_row(source, samples, tags.classes or 0):
            return None
        raise
    return recognition.settled(reading, "--labels gives each sample one class"), labels


def bind_labels(
    source: LabelSource | None, inputs: BoundInputs, clues: Clues, asked: Sequence[Named[str]]
) -> tuple[Recognition, Labels | None, tuple[Notice, ...]]:
    """Labels can settle the task of an output, so this recognises those too."""
    recognition = recognise(clues, asked)
    if source is None:
        return recognition, None, ()
    samples = _sample_files(inputs)
    if (reading := recognition.labelled) is None:
        why = "Only a classifier, a detector or a segmenter has one; --task says what an output is."
        why = "A label is for one input, and each sample is a batch of several." if recognition.batched else why
        return recognition, None, (_no_accuracy(why),)
    may_be_classifier = reading.scorer.task == MULTI_LABEL and not is_told(reading)
    if may_be_classifier and (found := _as_one_class_each(source, samples, clues, asked, reading)):
        return *found, found[1].notices
    try:
        labels = reading.scorer.read_labels(reading, source, samples)
    except OtherTasksLabelsError as error:
        return recognition, None, (_no_accuracy(str(error)),)
    if reading.certainty != "sure":
        recognition = recognition.settled(reading, "--labels are for that")
    return recognition, labels, labels.notices
