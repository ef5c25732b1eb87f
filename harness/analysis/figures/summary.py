"""All that a stored run shows of each cell by itself: its status, figures and warnings."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import field, replace
from functools import cached_property

from harness.analysis.figures.kinds import KIND_ANALYSIS, PartFigures
from harness.analysis.figures.round_figures import Figures, figures_of, over_whole_timelines, undisturbed_figures
from harness.analysis.figures.round_values import RoundValue, round_value
from harness.analysis.figures.sustained import Sustained, summarise_timeline
from harness.analysis.warnings.caveats import round_notices
from harness.analysis.warnings.disturbance import counted_rounds, disturbance_notices
from harness.analysis.warnings.sample_coverage import count_timed, coverage_notices, why_latency_varies
from harness.notices import DATA_DEPENDENT, LABELS_OFF_BY_ONE, Notice
from harness.outputs.scorers.by_task import scorer_for
from harness.outputs.scorers.interface import Accuracy
from harness.record import Record
from harness.results.layout import StoredRun
from harness.results.metrics import METRICS
from harness.results.records.cells import CellRecord, ModelRecord, contest_key
from harness.results.records.outcomes import ABSENT, Outcome, Status
from harness.results.records.rounds import RoundRecord
from harness.results.records.run import Run

_LATENCIES = {"median_ns", "mean_ns", "p90_ns", "p99_ns"}
FORKED_ROUNDS = "forked_rounds"
SAMPLES_CHANGED = Notice(
    "samples_changed", "samples.csv has changed since it was written, so these are not the measured times. Restore it."
)


class CellSummary(Record):
    """A cell, with the run that measured it."""

    stored: StoredRun = field(repr=False, compare=False)
    cell: CellRecord
    outcome: Outcome
    status: Status
    message: str | None
    notices: tuple[Notice, ...]
    figures: Figures = field(default_factory=Figures)
    parts: PartFigures = field(default_factory=PartFigures)
    rounds: tuple[RoundRecord, ...] = ()
    values: dict[int, RoundValue] = field(default_factory=dict)  # of the metric, by round index
    sustained: Sustained | None = None
    # By field of the figures: how low one might be without the time that other programs took, where that is lower.
    undisturbed: dict[str, float] = field(default_factory=dict)

    @property
    def run(self) -> Run:
        return self.stored.run

    @property
    def model(self) -> ModelRecord:
        return self.run.models[self.cell.model]

    @cached_property
    def accuracy(self) -> Accuracy | None:
        """A delegate that gave way has none of its own."""
        predictions = self.outcome.predictions
        return scorer_for(predictions.task).score(predictions) if predictions and self.status not in ABSENT else None

    def figure(self, metric: str) -> float | None:
        if column := METRICS[metric].reply_column:
            return self.parts.language.time_ns(column) if self.parts.language else None
        return self.model.size_bytes if metric == "size" else getattr(self.figures, METRICS[metric].field)

    def is_warned_of(self, code: str) -> bool:
        return any(notice.code == code for notice in self.notices)


def _one_of_each_code(found: Sequence[Notice]) -> dict[str, Notice]:
    """Made-up values and a folder can each steer the same model, and both must be told."""
    notices = {notice.code: notice for notice in found}
    if steering := [notice.message for notice in found if notice.code == DATA_DEPENDENT]:
        notices[DATA_DEPENDENT] = Notice(DATA_DEPENDENT, " ".join(steering))
    return notices


def _forked_rounds(rounds: Sequence[RoundRecord], metric: str) -> Iterator[Notice]:
    if METRICS[metric].needs_new_processes and (forks := sum(record.forked for record in rounds)):
        yield Notice(
            FORKED_ROUNDS,
            f"Only {len(rounds) - forks} of its {len(rounds)} rounds were new processes, and only those give this "
            f"metric. Measure again with run --metric {metric}, which makes them all new.",
        )


def _summarise_cell(
    stored: StoredRun, cell: CellRecord, rounds: Sequence[RoundRecord], metric: str, alpha: float
) -> CellSummary:
    run, kind = stored.run, KIND_ANALYSIS[cell.kind]
    outcome = kind.corrected(cell, run.outcomes[cell.id])
    unmeasured = CellSummary(stored, cell, outcome, outcome.status, outcome.message, outcome.notices)
    if not rounds and outcome.status == "ok":
        message = "the run stopped before this configuration finished a round."
        return replace(unmeasured, status="failed", message=message)
    if not rounds:
        return unmeasured

    samples = {record.index: stored.samples[cell.id, record.index] for record in rounds}
    timed_ns = {index: of_round.timed_ns for index, of_round in samples.items()}
    counted = counted_rounds(rounds, run.replaces_disturbed, alpha)
    figures = over_whole_timelines(figures_of(rounds, counted, timed_ns, alpha), rounds, alpha)
    figures = replace(figures, samples_timed=count_timed(cell, list(samples.values())))
    if run.pacing and run.pacing.period_ns:
        figures = replace(figures, missed_deadlines=sum(record.missed_deadlines for record in rounds))
    values = {record.index: round_value(metric, record, samples[record.index]) for record in rounds}

    varies = why_latency_varies(cell, list(samples.values()))
    counted_ns = [timed_ns[record.index] for record in counted]
    found = [
        *disturbance_notices(rounds, counted),
        *round_notices(cell, run.device_of(cell), rounds, counted_ns, bool(varies), has_one_pool=kind.is_one_graph),
        *coverage_notices(cell, figures.samples_timed, varies),
        *kind.notices(cell, outcome, rounds),
        *outcome.notices,
    ]
    if unmeasured.accuracy and not unmeasured.is_warned_of(LABELS_OFF_BY_ONE):
        found += unmeasured.accuracy.notices
    if any(record.total_ns not in (None, samples[record.index].latency_ns.sum()) for record in rounds):
        found.append(SAMPLES_CHANGED)
    found += _forked_rounds(rounds, metric)
    return replace(
        unmeasured,
        notices=tuple(_one_of_each_code(found).values()),
        figures=figures,
        parts=kind.part_figures(cell, outcome, [(record, samples[record.index]) for record in counted], alpha),
        rounds=tuple(rounds),
        values={index: value for index, value in values.items() if value},
        sustained=summarise_timeline(rounds[0].timeline) if rounds[0].timeline else None,
        undisturbed=undisturbed_figures(rounds, counted, samples) if figures.disturbed_rounds else {},
    )


def _with_thread_floors(summaries: Sequence[CellSummary]) -> Iterator[CellSummary]:
    """However long they waited, N threads take at least an Nth of the time that one thread needs."""
    alike: dict[Hashable, list[CellSummary]] = {}
    keys = [(contest_key(entry.cell), repr(replace(entry.cell.configuration, threads=1))) for entry in summaries]
    for key, summary in zip(keys, summaries, strict=True):
        alike.setdefault(key, []).append(summary)
    for key, summary in zip(keys, summaries, strict=True):
        least, threads = dict(summary.undisturbed), summary.cell.configuration.threads
        for other in alike[key]:
            if other.cell.configuration.threads >= threads or other.status != "ok":
                continue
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
        if run.outcomes[record.cell].status not in ABSENT:
            rounds[record.cell].append(record)
    # A round that an interrupt cut short stands only until a whole one has been taken.
    for cell_id, taken in rounds.items():
        rounds[cell_id] = [record for record in taken if not record.cut_short] or taken[-1:]
    summaries = [_summarise_cell(stored, cell, rounds[cell.id], metric, alphas[cell.id]) for cell in run.cells]
    return list(_with_thread_floors(summaries))
