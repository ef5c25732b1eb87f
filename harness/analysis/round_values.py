"""What a comparison compares: one value for each round, and one ratio for each pair of rounds."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from harness.results.layout import Samples
from harness.results.metrics import METRICS
from harness.results.records import RoundRecord
from harness.stats import histogram
from harness.stats.intervals import median

# With fewer, the percentile is the largest sample or an extrapolation towards it.
LEAST_RUNS_FOR = {90: 10, 99: 100}


@dataclass(frozen=True)
class RoundValue:
    value: float
    # Cells with one group number were alive together, and their slices alternated.
    group: int | None = None
    slices: NDArray[np.float64] | None = None


def round_value(metric: str, record: RoundRecord, samples: Samples) -> RoundValue | None:
    """None where this round cannot give the metric."""
    if of_process := METRICS[metric].of_process:
        return RoundValue(value) if (value := of_process(record)) and not record.forked else None
    timed_ns = samples.latency_ns[samples.timed]
    if sum(second.runs for second in record.timeline) > timed_ns.size:
        # The samples that were kept are only the start of this round.
        if metric == "median":
            return RoundValue(float(np.median([second.median_ns for second in record.timeline])))
        return RoundValue(p90_ns) if (p90_ns := histogram.percentile_ns(record.histogram, 90)) else None
    if metric == "p90":
        value_ns = float(np.percentile(timed_ns, 90)) if timed_ns.size >= LEAST_RUNS_FOR[90] else 0
        return RoundValue(value_ns) if value_ns else None
    if record.group is None or timed_ns.size % record.slices or not timed_ns.all():
        return RoundValue(median_ns) if (median_ns := median(timed_ns)) else None
    return RoundValue(median(timed_ns), record.group, np.median(timed_ns.reshape(record.slices, -1), axis=1))


def _ratio(old: RoundValue, new: RoundValue) -> float:
    if old.slices is None or new.slices is None or (old.group, old.slices.size) != (new.group, new.slices.size):
        return new.value / old.value
    # Neighbouring slices met nearly the same machine, which two whole rounds often did not.
    return float(np.exp(np.median(np.log(new.slices / old.slices))))


def paired_ratios(old: Mapping[int, RoundValue], new: Mapping[int, RoundValue]) -> list[float]:
    """By round index."""
    return [_ratio(old[index], new[index]) for index in sorted(old.keys() & new.keys())]
