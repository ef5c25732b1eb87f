"""How much of a folder of inputs a cell timed, and whether that matters."""

from collections.abc import Iterator, Sequence

import numpy as np

from harness.flag_spelling import spelt
from harness.notices import DATA_DEPENDENT, Notice
from harness.results.layout import Samples
from harness.results.records.cells import CellRecord

# A kind of sample that makes up 1% of a folder is missed by this many one time in twenty.
_ENOUGH_SAMPLES = 300
_LEAST_REPEATED = 10
_LEAST_CORRELATION = 0.8
_LEAST_SPREAD = 1.25


def count_timed(cell: CellRecord, rounds: Sequence[Samples]) -> int | None:
    """None for a run stored by version 0.1, which did not record it."""
    timed = [samples.sample[samples.timed] for samples in rounds if samples.sample is not None]
    return np.unique(np.concatenate(timed)).size if timed else cell.samples


def _repeats_agree(rounds: Sequence[Samples]) -> bool:
    """Samples that were timed twice differ clearly, and in the same way both times."""
    known = [(samples.sample[samples.timed], samples.timed_ns) for samples in rounds if samples.sample is not None]
    if not known:
        return False
    numbers = np.concatenate([of_round for of_round, _ in known])
    # Against its round's median, so that a slow spell of the machine does not pass for slow samples.
    relative = np.concatenate([latency_ns / max(np.median(latency_ns), 1) for _, latency_ns in known])
    _, first = np.unique(numbers, return_index=True)
    last = numbers.size - 1 - np.unique(numbers[::-1], return_index=True)[1]
    twice = first != last
    if twice.sum() < _LEAST_REPEATED:
        return False
    timings = np.log(np.maximum([relative[first[twice]], relative[last[twice]]], 1e-9))
    low, high = np.percentile(timings.min(axis=0), [10, 90])
    return bool(high - low > np.log(_LEAST_SPREAD) and np.corrcoef(timings)[0, 1] > _LEAST_CORRELATION)


def why_latency_varies(cell: CellRecord, rounds: Sequence[Samples]) -> str | None:
    """The evidence that it depends on the sample, from the graph or from the times."""
    for entry in cell.inputs:
        if entry.steers and (entry.samples or 1) > 1:
            return f"input '{entry.name}' steers {entry.steers}"
    return "some took longer each time" if (cell.samples or 1) > 1 and _repeats_agree(rounds) else None


def coverage_notices(cell: CellRecord, timed: int | None, cause: str | None) -> Iterator[Notice]:
    enough = min(cell.samples or 1, _ENOUGH_SAMPLES)
    if cause and timed and timed < enough:
        yield Notice(
            DATA_DEPENDENT,
            f"Latency depends on the sample ({cause}), and only {timed:,} of {cell.samples:,} were timed, so slow "
            f"ones may have been missed. Time {enough:,}: raise {spelt('--runs')}, --rounds or --budget.",
        )
