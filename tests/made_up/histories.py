"""A folder of stored runs, one for each commit."""

import numpy as np

import harness
from harness.results.records.cells import ModelRecord
from tests.made_up.runs import cell, made_up

# Named as commits are, so that their names give no order.
COMMITS = ["f00d", "1ace", "c0de", "0b0e", "beef", "9a9a", "dead", "3c3c", "aaaa", "7e57", "b0b0", "2f2f"]
MS = 1_000_000


def history(folder, medians_ms, sizes=None, more=lambda index: ()):
    for index, (name, median_ms) in enumerate(zip(COMMITS, medians_ms, strict=False)):
        models = [ModelRecord("m.tflite", "m.tflite", str(index), sizes[index] if sizes else 1000)]
        cells = [cell(median_ms * MS * np.linspace(0.99, 1.01, 9)), *more(index)]
        made_up(
            *cells,
            folder=folder / name,
            models=models,
            started=f"2026-03-{index + 1:02}T10:00:00+00:00",
            label=f"v-{name}",
        )
    return harness.load(folder)
