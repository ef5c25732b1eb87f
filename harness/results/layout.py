"""The files of a run folder, and a run as it is held in memory."""

from collections.abc import Mapping
from dataclasses import field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harness.record import Record
from harness.results.records.run import Run

RUN_FILE = "run.json"
SAMPLES_FILE = "samples.csv"
JOURNAL_FILE = "journal.jsonl"
COLUMNS = ["cell", "round", "phase", "index", "start_ns", "latency_ns"]
# After those, in a run where any cell has several samples of input.
SAMPLE_COLUMN = "sample"


class Samples(Record):
    """One round's inferences, in the order in which they ran."""

    timed: NDArray[np.bool_]
    start_ns: NDArray[np.int64]
    latency_ns: NDArray[np.int64]
    sample: NDArray[np.int64] | None = None  # which of the cell's inputs each had, where there are several
    parts_ns: Mapping[str, NDArray[np.int64]] = field(default_factory=dict)  # by the cell's part_columns

    @property
    def timed_ns(self) -> NDArray[np.int64]:
        return self.latency_ns[self.timed]


class StoredRun(Record):
    directory: Path  # absolute, so that it outlasts a change of working directory
    name: str  # the folder as it was given
    run: Run
    samples: dict[tuple[int, int], Samples]  # by cell and round
    copies: tuple[str, ...] = ()  # other folders that hold the same run, and were left out
