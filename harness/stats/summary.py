"""The figures for each cell of a stored run."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from harness.notices import Notice
from harness.results.records import CellRecord, DeviceFacts, Outcome, RoundRecord, Status
from harness.results.store import Samples, StoredRun
from harness.stats.caveats import round_notices
from harness.stats.intervals import median_interval

# With fewer, the percentile is the largest sample or an extrapolation towards it.
_LEAST_RUNS_FOR = {90: 10, 99: 100}
# Tukey's fence for far outliers, in interquartile ranges above the upper quartile.
_OUTLIER_FENCE = 3


@dataclass(frozen=True)
class Figures:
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
    init_ns: int | None = None
    load_ns: int | None = None
    delegate_ns: int | None = None
    allocate_ns: int | None = None
    first_ns: int | None = None
    peak_rss_bytes: int | None = None
    baseline_rss_bytes: int | None = None


@dataclass(frozen=True)
class CellSummary:
    cell: CellRecord
    outcome: Outcome
    status: Status
    message: str | None
    figures: Figures
    rounds: tuple[RoundRecord, ...]
    round_medians_ns: dict[int, float]  # by round index
    notices: tuple[Notice, ...]


def _median(values: Iterable[int | None]) -> int | None:
    known = [value for value in values if value is not None]
    return round(statistics.median(known)) if known else None


def _percentile(latencies_ns: NDArray[np.int64], percent: int) -> int | None:
    return round(np.percentile(latencies_ns, percent)) if latencies_ns.size >= _LEAST_RUNS_FOR[percent] else None


def _figures(rounds: Sequence[RoundRecord], timed_ns: Sequence[NDArray[np.int64]], medians_ns: list[float]) -> Figures:
    if not rounds:
        return Figures()
    pooled_ns = np.concatenate(timed_ns)
    lower_ns, upper_ns = np.percentile(pooled_ns, [25, 75])
    interval_ns = median_interval(medians_ns)
    mean_ns = float(pooled_ns.mean())
    new = [record for record in rounds if not record.forked]
    return Figures(
        rounds=len(rounds),
        runs=pooled_ns.size,
        median_ns=round(statistics.median(medians_ns)),
        interval_ns=(round(interval_ns[0]), round(interval_ns[1])) if interval_ns else None,
        mean_ns=round(mean_ns),
        min_ns=int(pooled_ns.min()),
        p90_ns=_percentile(pooled_ns, 90),
        p99_ns=_percentile(pooled_ns, 99),
        throughput_per_s=1e9 / mean_ns if mean_ns else None,
        outliers=int(np.count_nonzero(pooled_ns > upper_ns + _OUTLIER_FENCE * (upper_ns - lower_ns))),
        init_ns=_median(record.startup.init_ns for record in new),
        load_ns=_median(record.startup.load_ns for record in new),
        delegate_ns=_median(record.startup.delegate_ns for record in new),
        allocate_ns=_median(record.startup.allocate_ns for record in new),
        first_ns=_median(record.startup.first_ns for record in new),
        peak_rss_bytes=_median(record.peak_rss_bytes for record in new),
        baseline_rss_bytes=_median(record.baseline_rss_bytes for record in new),
    )


def _summarise_cell(
    cell: CellRecord, outcome: Outcome, device: DeviceFacts, rounds: Sequence[RoundRecord], samples: Sequence[Samples]
) -> CellSummary:
    status, message = outcome.status, outcome.message
    if status == "ok" and not rounds:
        status, message = "failed", "the run stopped before this cell finished a round."
    timed_ns = [entry.latency_ns[entry.timed] for entry in samples]
    medians_ns = {record.index: float(np.median(timed)) for record, timed in zip(rounds, timed_ns, strict=True)}
    notices = (*outcome.notices, *(round_notices(cell, device, rounds) if rounds else ()))
    figures = _figures(rounds, timed_ns, list(medians_ns.values()))
    return CellSummary(cell, outcome, status, message, figures, tuple(rounds), medians_ns, notices)


def summarise(stored: StoredRun) -> list[CellSummary]:
    run = stored.run
    devices = {device.name: device for device in run.devices}
    rounds: dict[int, list[RoundRecord]] = {cell.id: [] for cell in run.cells}
    for record in run.rounds:
        # A delegate that gave way in a later round cannot be credited with the earlier ones either.
        if run.outcomes[record.cell].status not in ("fallback", "unavailable"):
            rounds[record.cell].append(record)
    return [
        _summarise_cell(
            cell,
            run.outcomes[cell.id],
            devices[cell.device],
            rounds[cell.id],
            [stored.samples[cell.id, record.index] for record in rounds[cell.id]],
        )
        for cell in run.cells
    ]
