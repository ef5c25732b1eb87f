"""What a comparison compares: one value for each round, and one ratio for each pair of rounds."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from harness.analysis.warnings.disturbance import count_threads, undisturbed_mean_ns, undisturbed_share
from harness.record import Record
from harness.results.layout import Samples
from harness.results.metrics import METRICS
from harness.results.records.cells import DECODE, PREFILL
from harness.results.records.rounds import RoundRecord
from harness.stats import histogram
from harness.stats.intervals import median

# With fewer, the percentile is the largest sample or an extrapolation towards it.
LEAST_RUNS_FOR = {90: 10, 99: 100}
_NEGLIGIBLE = 0.01
_LEAST_SHARE = 1e-6
# A run that was kept waiting comes back to caches that another program has filled, and no counter shows that cost.
_COLD_CACHES = 0.05


Rounds = Sequence[tuple[RoundRecord, Samples]]


class RoundValue(Record):
    value: float
    # Cells with one group number were alive together, and their slices alternated.
    group: int | None = None
    slices: NDArray[np.float64] | None = None  # each one's median; NaN for one that other programs disturbed
    # The least share of the value that is the model's own. The rest may be time that other programs took.
    own_share: float = 1

    @property
    def is_clean(self) -> bool:
        return self.own_share == 1

    @property
    def least(self) -> float:
        return self.value * self.own_share


RoundValues = Mapping[int, RoundValue]  # one cell's, by turn


def _at_least(own_share: float) -> float:
    return own_share if own_share == 1 else own_share * (1 - _COLD_CACHES)


class PairedRatio(Record):
    measured: float
    old_share: float
    new_share: float
    alternated: bool = False  # it is that of the turn's slices, and not of its whole rounds

    @property
    def is_clean(self) -> bool:
        return self.old_share == self.new_share == 1

    @property
    def least(self) -> float:
        return self.measured * _at_least(self.new_share)

    @property
    def most(self) -> float:
        return self.measured / _at_least(self.old_share)


def _own_share(metric: str, record: RoundRecord, samples: Samples, value: float) -> float:
    if not record.disturbed or not METRICS[metric].is_time or (metric == "cpu" and count_threads(record) == 1):
        return 1
    if metric == "cpu" or METRICS[metric].needs_new_processes or METRICS[metric].reply_column:
        # Workers spin while one of them waits, and start-up met the same programs as the runs did.
        return max(undisturbed_share(record), _LEAST_SHARE)
    # Short runs mostly fit between two waits, so their median can be right in a disturbed round.
    share = undisturbed_mean_ns(record, float(samples.timed_ns.mean())) / value
    return share if share < 1 - _NEGLIGIBLE else 1


def reply_part_ns(column: str, record: RoundRecord, samples: Samples) -> float | None:
    """A round's median. Reading and writing are for one token."""
    if record.tokens is None:
        return None
    tokens = {PREFILL: record.tokens.prefill, DECODE: record.tokens.decode}.get(column, 1)
    return median(samples.parts_ns[column][samples.timed]) / tokens


def round_value(metric: str, record: RoundRecord, samples: Samples) -> RoundValue | None:
    """None where this round cannot give the metric."""
    measured = _measured_value(metric, record, samples)
    return measured and replace(measured, own_share=_own_share(metric, record, samples, measured.value))


def _measured_value(metric: str, record: RoundRecord, samples: Samples) -> RoundValue | None:
    if metric == "cpu":
        return RoundValue(record.cpu_ns) if record.cpu_ns else None
    if column := METRICS[metric].reply_column:
        return RoundValue(value_ns) if (value_ns := reply_part_ns(column, record, samples)) else None
    if of_process := METRICS[metric].of_process:
        return RoundValue(value) if (value := of_process(record)) and not record.forked else None
    timed_ns = samples.timed_ns
    if sum(second.runs for second in record.timeline) > timed_ns.size:
        # The samples that were kept are only the start of this round.
        if metric == "median":
            return RoundValue(float(np.median([second.median_ns for second in record.timeline])))
        return RoundValue(p90_ns) if (p90_ns := histogram.percentile_ns(record.histogram, 90)) else None
    if metric == "p90":
        value_ns = float(np.percentile(timed_ns, 90)) if timed_ns.size >= LEAST_RUNS_FOR[90] else 0
        return RoundValue(value_ns) if value_ns else None
    return RoundValue(median_ns, record.group, _slices(record, timed_ns)) if (median_ns := median(timed_ns)) else None


def _slices(record: RoundRecord, timed_ns: NDArray[np.int64]) -> NDArray[np.float64] | None:
    if record.slices_ns:
        return np.array(record.slices_ns, np.float64)
    # In a run of an earlier release, the timed runs were the slices, and only the whole round was marked as disturbed.
    if record.slices == 1 or record.disturbed or timed_ns.size % record.slices or not timed_ns.all():
        return None
    return np.asarray(np.median(timed_ns.reshape(record.slices, -1), axis=1))


def _of_whole_rounds(old: RoundValue, new: RoundValue) -> PairedRatio:
    return PairedRatio(new.value / old.value, old.own_share, new.own_share)


def _of_slices(old: RoundValue, new: RoundValue) -> PairedRatio | None:
    """Neighbouring slices met nearly the same machine, which two whole rounds often did not."""
    if old.slices is None or new.slices is None or (old.group, old.slices.size) != (new.group, new.slices.size):
        return None
    ratios = new.slices / old.slices
    clean = np.log(ratios[~np.isnan(ratios)]).tolist()
    return PairedRatio(math.exp(statistics.median(clean)), 1, 1, alternated=True) if clean else None


def _shared_turns(old: RoundValues, new: RoundValues) -> list[tuple[RoundValue, RoundValue]]:
    return [(old[index], new[index]) for index in sorted(old.keys() & new.keys())]


def separate_ratios(old: RoundValues, new: RoundValues) -> list[PairedRatio]:
    """For each turn, that of the two whole rounds."""
    return [_of_whole_rounds(*turn) for turn in _shared_turns(old, new)]


def paired_ratios(old: RoundValues, new: RoundValues) -> list[PairedRatio]:
    """For each turn, that of its slices if it has clean ones, or else that of the two whole rounds."""
    return [_of_slices(*turn) or _of_whole_rounds(*turn) for turn in _shared_turns(old, new)]
