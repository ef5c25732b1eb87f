"""A set of samples with their true classes. It can be far larger than what timing needs, or than a device can hold."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.errors import HarnessError
from harness.flag_spelling import spelt
from harness.inputs.even_order import even_order
from harness.inputs.feeding.bound_inputs import BoundInputs
from harness.inputs.feeding.feeds import Feed, some_of
from harness.inputs.labels.class_names import Labels
from harness.inputs.request import LabelSource
from harness.notices import Notice
from harness.outputs.scorers.interface import Reading, SampleFiles
from harness.progress import Progress
from harness.targets.parallel import on_each
from harness.units import list_names

_MOST_TIMED_BYTES = 64_000_000
_LEAST_TIMED = 6
_MOST_READERS = 8
_MOST_NAMED = 5
_NO_CLASS_SCORES = Notice(
    "no_class_scores",
    "This model has no output that is one score for each class, so --labels gives it no accuracy. To see whether a "
    "new version is still right, run it beside the old one: their agreement needs no labels.",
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

    def read(samples: range) -> None:
        for sample in samples:
            progress.pause()
            try:
                feed.sample(sample)
            except HarnessError as error:
                failures.append((sample, error))

    readers = min(os.cpu_count() or 1, _MOST_READERS)
    # Each decoder sets the process's filter of warnings and puts it back, which several at once could get wrong.
    with warnings.catch_warnings():
        on_each([range(first, feed.samples, readers) for first in range(readers)], read, progress)
    if failures:
        (_, error), *others = sorted(failures, key=lambda failure: failure[0])
        every_name = feed.files.names if feed.files else []
        names = [every_name[sample] for sample, _ in others if every_name]
        more = f" {list_names(names, _MOST_NAMED)} cannot be read either." if names else ""
        raise HarnessError(f"{error}{more}") from error


def bind_labels(
    source: LabelSource | None, inputs: BoundInputs, reading: Reading | None
) -> tuple[Labels | None, tuple[Notice, ...]]:
    if source is None:
        return None, ()
    files = next((feed.files for feed in inputs.feeds if feed.files and feed.samples == inputs.samples), None)
    if files is None:
        raise HarnessError(
            f"--labels are for your own samples, and its inputs are made up. Give a folder with {spelt('--input')}."
        )
    if reading is None:
        return None, (_NO_CLASS_SCORES,)
    folder = files.origin if files.is_folder and isinstance(files.origin, Path) else None
    names = [files.origin.name] if isinstance(files.origin, Path) and not folder else files.names
    labels = reading.scorer.read_labels(
        reading, source, SampleFiles(inputs.samples, names, folder), inputs.model.file.path
    )
    return labels, labels.notices
