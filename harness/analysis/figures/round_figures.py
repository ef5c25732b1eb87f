"""A cell's latency, start-up and memory, from its rounds."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from harness.analysis.figures.round_values import LEAST_RUNS_FOR, round_value
from harness.analysis.warnings.disturbance import undisturbed_mean_ns
from harness.record import Record
from harness.results.layout import Samples
from harness.results.metrics import COMPARABLE, METRICS
from harness.results.records.rounds import RoundRecord
from harness.stats import histogram
from harness.stats.intervals import ALPHA, median, median_interval, percentile

# Tukey's fence for far outliers, in interquartile ranges above the upper quartile.
_OUTLIER_FENCE = 3
_TimedByRound = Mapping[int, NDArray[np.int64]]


class Figures(Record):
    """None is unknown, or withheld for want of samples."""

    rounds: int = 0
    runs: int = 0
    median_ns: int | None = None
    interval_ns: tuple[int, int] | None = None
    mean_ns: int | None = None
    min_ns: int | None = None
    p90_ns: int | None = None
    p99_ns: int | None = None
    throughput_per_s: float | None = None
    outliers: int | None = None
    missed_deadlines: int | None = None
    init_ns: int | None = None
    load_ns: int | None = None
    delegate_ns: int | None = None
    allocate_ns: int | None = None
    first_ns: int | None = None
    peak_rss_bytes: int | None = None
    baseline_rss_bytes: int | None = None
    cold_ns: int | None = None
    samples_timed: int | None = None  # different sets of inputs
    cpu_ns: int | None = None
    disturbed_rounds: int | None = None


def _median(values: Iterable[int | None]) -> int | None:
    known = [value for value in values if value is not None]
    return round(statistics.median(known)) if known else None


def _percentile(latencies_ns: NDArray[np.int64], percent: int) -> int | None:
    return round(percentile(latencies_ns, percent)) if latencies_ns.size >= LEAST_RUNS_FOR[percent] else None


def _latencies(timed_ns: Sequence[NDArray[np.int64]], alpha: float) -> Figures:
    pooled_ns = np.concatenate(timed_ns)
    lower_ns, upper_ns = percentile(pooled_ns, 25), percentile(pooled_ns, 75)
    medians_ns = list(map(median, timed_ns))
    interval_ns = median_interval(medians_ns, alpha)
    mean_ns = float(pooled_ns.mean())
    return Figures(
        median_ns=round(statistics.median(medians_ns)),
        interval_ns=(round(interval_ns[0]), round(interval_ns[1])) if interval_ns else None,
        mean_ns=round(mean_ns),
        min_ns=int(pooled_ns.min()),
        p90_ns=_percentile(pooled_ns, 90),
        p99_ns=_percentile(pooled_ns, 99),
        throughput_per_s=1e9 / mean_ns if mean_ns else None,
        outliers=int(np.count_nonzero(pooled_ns > upper_ns + _OUTLIER_FENCE * (upper_ns - lower_ns))),
    )


def figures_of(
    rounds: Sequence[RoundRecord], counted: Sequence[RoundRecord], timed_ns: _TimedByRound, alpha: float
) -> Figures:
    new = [record for record in rounds if not record.forked]
    watched = any(record.wait_ns is not None for record in rounds)
    return replace(
        _latencies([timed_ns[record.index] for record in counted], alpha),
        rounds=len(rounds),
        runs=sum(round_ns.size for round_ns in timed_ns.values()),
        cpu_ns=_median(record.cpu_ns for record in counted),
        disturbed_rounds=sum(record.disturbed for record in rounds) if watched else None,
        init_ns=_median(record.startup.init_ns for record in new),
        load_ns=_median(record.startup.load_ns for record in new),
        delegate_ns=_median(record.startup.delegate_ns for record in new),
        allocate_ns=_median(record.startup.allocate_ns for record in new),
        first_ns=_median(record.startup.first_ns for record in new),
        cold_ns=_median(record.startup.cold_ns for record in new),
        peak_rss_bytes=_median(record.peak_rss_bytes for record in new),
        baseline_rss_bytes=_median(record.baseline_rss_bytes for record in new),
    )


def undisturbed_figures(
    rounds: Sequence[RoundRecord], counted: Sequence[RoundRecord], samples: Mapping[int, Samples]
) -> dict[str, float]:
    least = {}
    for name in COMPARABLE:
        giving_it = rounds if METRICS[name].needs_new_processes else counted
        values = [value for record in giving_it if (value := round_value(name, record, samples[record.index]))]
        if not all(value.is_clean for value in values):
            least[METRICS[name].field] = statistics.median(value.least for value in values)
    if any(record.disturbed for record in counted):
        # These are over all runs, so one disturbed round can move them.
        timed_ns = {record.index: samples[record.index].timed_ns for record in counted}
        clean = [timed_ns[record.index] for record in counted if not record.disturbed]
        figures = _latencies(clean, ALPHA) if clean else Figures()
        means_ns = (undisturbed_mean_ns(record, float(timed_ns[record.index].mean())) for record in counted)
        mean_ns = statistics.median(means_ns)
        least |= {name: getattr(figures, name) or mean_ns for name in ("mean_ns", "p90_ns", "p99_ns")}
    return least


def over_whole_timelines(figures: Figures, rounds: Sequence[RoundRecord], alpha: float) -> Figures:
    """The samples that were kept are the early ones, before any heat, so they must not speak for the whole run."""
    seconds = [second for record in rounds for second in record.timeline]
    runs = sum(second.runs for second in seconds)
    if runs <= figures.runs:
        return figures
    # Runs stored by version 0.1 have no histogram, and so no percentiles.
    bins = [entry for record in rounds for entry in record.histogram]
    mean_ns = sum(second.mean_ns * second.runs for second in seconds) / runs
    medians_ns = [statistics.median(second.median_ns for second in record.timeline) for record in rounds]
    interval_ns = median_interval(medians_ns, alpha)
    return replace(
        figures,
        runs=runs,
        median_ns=round(statistics.median(medians_ns)),
        interval_ns=(round(interval_ns[0]), round(interval_ns[1])) if interval_ns else None,
        mean_ns=round(mean_ns),
        min_ns=min(second.min_ns for second in seconds),
        p90_ns=histogram.percentile_ns(bins, 90),
        p99_ns=histogram.percentile_ns(bins, 99),
        throughput_per_s=1e9 / mean_ns if mean_ns else None,
        outliers=None,
    )
