"""The figures for each cell of a stored run."""

import statistics
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harness.analysis.figures.accuracy import Accuracy, accuracy_of, chance_notices
from harness.analysis.figures.round_values import LEAST_RUNS_FOR, RoundValue, round_value
from harness.analysis.figures.stages import StageFigures, stage_figures
from harness.analysis.figures.sustained import Sustained, summarise_timeline
from harness.analysis.figures.tokens import LanguageFigures, language_figures, language_notices
from harness.analysis.warnings.caveats import round_notices
from harness.analysis.warnings.disturbance import counted_rounds, disturbance_notices, undisturbed_mean_ns
from harness.analysis.warnings.sample_coverage import count_timed, coverage_notices, why_latency_varies
from harness.notices import DATA_DEPENDENT, LABELS_OFF_BY_ONE, Notice
from harness.results.answer_files import answers_path
from harness.results.layout import Samples, StoredRun
from harness.results.metrics import COMPARABLE, METRICS
from harness.results.records.cells import CellRecord, contest_key
from harness.results.records.outcomes import Outcome, Status
from harness.results.records.rounds import RoundRecord
from harness.stats import histogram
from harness.stats.intervals import ALPHA, median, median_interval

# Tukey's fence for far outliers, in interquartile ranges above the upper quartile.
_OUTLIER_FENCE = 3
_LATENCIES = {"median_ns", "mean_ns", "p90_ns", "p99_ns"}
_TimedByRound = Mapping[int, NDArray[np.int64]]
FORKED_ROUNDS = "forked_rounds"
SAMPLES_CHANGED = Notice(
    "samples_changed", "samples.csv has changed since it was written, so these are not the measured times. Restore it."
)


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


@dataclass(frozen=True)
class CellSummary:
    cell: CellRecord
    outcome: Outcome
    status: Status
    message: str | None
    figures: Figures
    rounds: tuple[RoundRecord, ...]
    values: dict[int, RoundValue]  # of the metric, by round index
    notices: tuple[Notice, ...]
    sustained: Sustained | None
    # By field of the figures: how low one might be without the time that other programs took, where that is lower.
    undisturbed: dict[str, float] = field(default_factory=dict)
    model_bytes: int | None = None
    stages: tuple[StageFigures, ...] = ()
    language: LanguageFigures | None = None
    answers_path: Path | None = None

    @property
    def accuracy(self) -> Accuracy | None:
        """A delegate that gave way has none of its own."""
        return None if self.status in ("fallback", "unavailable") else accuracy_of(self.outcome.predictions)

    def figure(self, metric: str) -> float | None:
        if column := METRICS[metric].reply_column:
            return self.language.time_ns(column) if self.language else None
        name = METRICS[metric].field
        return self.model_bytes if name == "model_bytes" else getattr(self.figures, name)

    def is_warned_of(self, code: str) -> bool:
        return any(notice.code == code for notice in self.notices)


def _median(values: Iterable[int | None]) -> int | None:
    known = [value for value in values if value is not None]
    return round(statistics.median(known)) if known else None


def _percentile(latencies_ns: NDArray[np.int64], percent: int) -> int | None:
    return round(np.percentile(latencies_ns, percent)) if latencies_ns.size >= LEAST_RUNS_FOR[percent] else None


def _latencies(timed_ns: Sequence[NDArray[np.int64]], alpha: float) -> Figures:
    pooled_ns = np.concatenate(timed_ns)
    lower_ns, upper_ns = np.percentile(pooled_ns, [25, 75])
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


def _figures(
    rounds: Sequence[RoundRecord], counted: Sequence[RoundRecord], timed_ns: _TimedByRound, alpha: float
) -> Figures:
    new = [record for record in rounds if not record.forked]
    watched = any(record.wait_ns is not None for record in rounds)
    return replace(
        _latencies([timed_ns[record.index] for record in counted], alpha),
        rounds=len(rounds),
        runs=sum(own.size for own in timed_ns.values()),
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


def _undisturbed(
    rounds: Sequence[RoundRecord], counted: Sequence[RoundRecord], samples: Mapping[int, Samples]
) -> dict[str, float]:
    least = {}
    for name in COMPARABLE:
        own = rounds if METRICS[name].needs_new_processes else counted
        values = [value for record in own if (value := round_value(name, record, samples[record.index]))]
        if not all(value.is_clean for value in values):
            least[METRICS[name].field] = statistics.median(value.least for value in values)
    if any(record.disturbed for record in counted):
        # These are over all runs, so one disturbed round can move them.
        timed_ns = {record.index: samples[record.index].timed_ns for record in counted}
        clean = [timed_ns[record.index] for record in counted if not record.disturbed]
        figures = _latencies(clean, ALPHA) if clean else Figures()
        mean_ns = statistics.median(undisturbed_mean_ns(own, float(timed_ns[own.index].mean())) for own in counted)
        least |= {name: getattr(figures, name) or mean_ns for name in ("mean_ns", "p90_ns", "p99_ns")}
    return least


def _over_whole_timelines(figures: Figures, rounds: Sequence[RoundRecord], alpha: float) -> Figures:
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


def _summarise_cell(
    stored: StoredRun, cell: CellRecord, rounds: Sequence[RoundRecord], metric: str, alpha: float
) -> CellSummary:
    run = stored.run
    outcome = run.outcomes[cell.id]
    status, message = outcome.status, outcome.message
    if not rounds:
        if status == "ok":
            status, message = "failed", "the run stopped before this configuration finished a round."
        return CellSummary(cell, outcome, status, message, Figures(), (), {}, outcome.notices, None)
    samples = [stored.samples[cell.id, record.index] for record in rounds]
    by_index = {record.index: own for record, own in zip(rounds, samples, strict=True)}
    timed_ns = {index: own.timed_ns for index, own in by_index.items()}
    counted = counted_rounds(rounds, run.replaces_disturbed, alpha)
    figures = _over_whole_timelines(_figures(rounds, counted, timed_ns, alpha), rounds, alpha)
    figures = replace(figures, samples_timed=count_timed(cell, samples))
    if run.pacing and run.pacing.period_ns:
        figures = replace(figures, missed_deadlines=sum(record.missed_deadlines for record in rounds))
    values = {
        record.index: value
        for record, own in zip(rounds, samples, strict=True)
        if (value := round_value(metric, record, own))
    }
    device = run.device_of(cell)
    varies = why_latency_varies(cell, samples)
    found = [
        *disturbance_notices(rounds, counted),
        *round_notices(cell, device, rounds, [timed_ns[own.index] for own in counted], varies_by_sample=bool(varies)),
        *coverage_notices(cell, figures.samples_timed, varies),
        *language_notices(cell, rounds),
        *outcome.notices,
    ]
    # One of each code. Made-up values and a folder can each steer the same model, and both must be told.
    notices = {notice.code: notice for notice in found}
    if steering := [notice.message for notice in found if notice.code == DATA_DEPENDENT]:
        notices[DATA_DEPENDENT] = Notice(DATA_DEPENDENT, " ".join(steering))
    if LABELS_OFF_BY_ONE not in notices:
        notices |= {notice.code: notice for notice in chance_notices(outcome.predictions)}
    if any(record.total_ns not in (None, own.latency_ns.sum()) for record, own in zip(rounds, samples, strict=True)):
        notices[SAMPLES_CHANGED.code] = SAMPLES_CHANGED
    if METRICS[metric].needs_new_processes and (forks := sum(record.forked for record in rounds)):
        notices[FORKED_ROUNDS] = Notice(
            FORKED_ROUNDS,
            f"Only {len(rounds) - forks} of its {len(rounds)} rounds were new processes, and only those give this "
            f"metric. Measure again with run --metric {metric}, which makes them all new.",
        )
    sustained = summarise_timeline(rounds[0].timeline) if rounds[0].timeline else None
    undisturbed = _undisturbed(rounds, counted, by_index) if figures.disturbed_rounds else {}
    summary = CellSummary(
        cell, outcome, status, message, figures, tuple(rounds), values, tuple(notices.values()), sustained, undisturbed
    )
    if not cell.part_columns:
        return summary
    own = [(record, by_index[record.index]) for record in counted]
    return replace(summary, stages=tuple(stage_figures(cell, own)), language=language_figures(cell, own, alpha))


def _with_thread_floors(summaries: Sequence[CellSummary]) -> Iterator[CellSummary]:
    """However long they waited, N threads take at least an Nth of the time that one thread needs."""
    alike: dict[Hashable, list[CellSummary]] = {}
    keys = [(contest_key(entry.cell), repr(replace(entry.cell.configuration, threads=1))) for entry in summaries]
    for key, summary in zip(keys, summaries, strict=True):
        alike.setdefault(key, []).append(summary)
    for key, summary in zip(keys, summaries, strict=True):
        least, threads = dict(summary.undisturbed), summary.cell.configuration.threads
        for other in (
            other for other in alike[key] if other.cell.configuration.threads < threads and other.status == "ok"
        ):
            for name in least.keys() & _LATENCIES:
                other_ns = other.undisturbed.get(name) or getattr(other.figures, name) or 0
                least[name] = max(least[name], other_ns * other.cell.configuration.threads / threads)
        yield replace(summary, undisturbed=least) if least else summary


def summarise(stored: StoredRun, metric: str, alphas: Sequence[float]) -> list[CellSummary]:
    """`alphas` has the level of each cell's intervals."""
    run = stored.run
    rounds: dict[int, list[RoundRecord]] = {cell.id: [] for cell in run.cells}
    for record in run.rounds:
        # A delegate that gave way in a later round cannot be credited with the earlier ones either.
        if run.outcomes[record.cell].status not in ("fallback", "unavailable"):
            rounds[record.cell].append(record)
    # A round that an interrupt cut short stands only until a whole one has been taken.
    rounds = {cell: [record for record in own if not record.cut_short] or own[-1:] for cell, own in rounds.items()}
    summaries = [_summarise_cell(stored, cell, rounds[cell.id], metric, alphas[cell.id]) for cell in run.cells]
    return [
        replace(
            summary,
            model_bytes=run.models[summary.cell.model].size_bytes,
            answers_path=answers_path(stored.directory, summary.cell.id) if summary.outcome.answers else None,
        )
        for summary in _with_thread_floors(summaries)
    ]
