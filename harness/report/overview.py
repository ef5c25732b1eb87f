"""The tables that span a whole report: the pivot, conversions, and the comparisons between runs."""

from collections.abc import Hashable, Iterator, Sequence

from harness.analysis.comparisons import Comparison, contest_key
from harness.analysis.summary import SAMPLES_CHANGED
from harness.report.blocks import Block, Lines, Table
from harness.report.contents import Entry, Report, Section
from harness.report.details import flagged_label
from harness.report.labels import describe_error, describe_ratio, describe_share, format_metric
from harness.results.metrics import METRICS
from harness.results.records import RANDOM_CALIBRATION, SAVED_MODEL
from harness.units import UNKNOWN, count, format_bytes, format_ns

# Of fewer samples, 100% would read as accuracy and show nothing.
_LEAST_FOR_A_SHARE = 10


def _pivot_text(entry: Entry, section: Section, metric: str) -> str:
    if entry.summary.status != "ok":
        return entry.summary.status
    ranked = entry.analysis.judging.metric == metric
    notes = {
        "best": ranked and entry.id in section.leaders,
        "may be best": ranked and entry.id in section.contenders,
        "partly delegated": entry.partly_delegated,
        "warning": bool(entry.summary.notices),
    }
    figure, words = format_metric(metric, entry.summary), ", ".join(note for note, holds in notes.items() if holds)
    return f"{figure} ({words})" if words else figure


def pivot(report: Report) -> Table:
    """Models by configurations, with the longer list downwards. A cell that is not ok has no time here."""
    metrics = {analysis.judging.metric for analysis in report.analyses}
    metric = metrics.pop() if len(metrics) == 1 else "median"
    labels = list(dict.fromkeys(entry.label for entry in report.entries))
    rows = []
    for section in report.sections:
        texts = {entry.label: _pivot_text(entry, section, metric) for entry in section.entries}
        rows.append([section.subject, *(texts.get(label, "") for label in labels)])
    headers = [METRICS[metric].label, *labels]
    if len(labels) > len(rows):
        headers, *rows = map(list, zip(headers, *rows, strict=True))
    return Table(headers, rows)


def _conversion_row(entry: Entry, comparison: Comparison | None) -> list[str]:
    deviation = entry.outcome.deviation
    unconverted = entry.cell.configuration.delegate == SAVED_MODEL
    return [
        flagged_label(entry),
        "unconverted" if unconverted else entry.model.precision or "",
        UNKNOWN if unconverted else format_bytes(entry.model.size_bytes),
        format_ns(entry.figures.median_ns),
        f"{describe_ratio(comparison)[0]}, {comparison.verdict}" if comparison else UNKNOWN,
        describe_error(deviation.max_abs_error if deviation else None),
        describe_error(deviation.max_rel_error if deviation else None),
        describe_share(deviation.top1_agreement if deviation and deviation.samples >= _LEAST_FOR_A_SHARE else None),
    ]


def _conversion_notes(entries: Sequence[Entry]) -> Iterator[str]:
    samples = max(entry.outcome.deviation.samples if entry.outcome.deviation else 0 for entry in entries)
    yield (
        f"Against {entries[0].subject}: each ratio is to it in the same configuration. Each error is the largest "
        f"difference from what it gives on the builtin kernels, over {count(samples, 'sample')} of the run's inputs."
    )
    if int8 := next((entry for entry in entries if entry.model.precision == "int8"), None):
        random = (notice.message for notice in int8.summary.notices if notice.code == RANDOM_CALIBRATION)
        yield next(random, "int8 was calibrated on the same inputs, so unseen ones can give a larger error.")


def conversions(report: Report) -> Iterator[Block]:
    """For each SavedModel on each device, its precisions against float32."""
    families: dict[Hashable, list[Entry]] = {}
    for entry in report.entries:
        if entry.model.precision and entry.figures.runs:
            key = entry.run_index, entry.model.original, *contest_key(entry.cell)[1:]
            families.setdefault(key, []).append(entry)
    compared = {
        own.candidate: own
        for own in report.comparisons
        if own.kind == "model"
        and report.entries[own.baseline].cell.model == report.entries[own.candidate].model.original
    }
    for entries in families.values():
        if len({entry.model.precision for entry in entries}) > 1:
            labels = [entry.label for entry in entries]
            ordered = sorted(entries, key=lambda entry: labels.index(entry.label))
            yield Lines(list(_conversion_notes(entries)))
            headers = ["configuration", "precision", "size", "median", "ratio", "error", "relative", "same top-1"]
            yield Table(headers, [_conversion_row(entry, compared.get(entry.id)) for entry in ordered], 2)


def runs_table(report: Report) -> Table:
    rows = [
        [f"run {number}", analysis.name, analysis.run.started, "yes" if analysis.run.complete else "NO"]
        for number, analysis in enumerate(report.analyses, 1)
    ]
    return Table(["runs", "folder", "started", "finished"], rows, 4)


def pairing_notes(report: Report) -> list[str]:
    compared = {report.entries[entry.comparison.candidate].run_index for entry in report.unpaired}
    widened = (
        f" Those between runs are not paired, and their intervals are widened by {100 * report.drift:g}% (--drift) for "
        "the drift that rounds cannot see."
    )
    return [
        "Comparisons within a run are paired: their rounds took turns." + (widened if compared else ""),
        *(
            f"Run {index + 1} is not compared: no earlier run has the same model, shapes, metric and pace."
            for index in range(1, len(report.analyses))
            if index not in compared
        ),
        *dict.fromkeys(
            f"Runs {report.entries[entry.comparison.baseline].run_index + 1} and "
            f"{report.entries[entry.comparison.candidate].run_index + 1} differ in {difference}."
            for entry in report.unpaired
            for difference in entry.differences
        ),
    ]


def across_runs(report: Report) -> Iterator[Block]:
    if len(report.analyses) > 1:
        names = report.names
        comparisons = [entry.comparison for entry in report.unpaired]
        rows = [[names[c.candidate], names[c.baseline], *describe_ratio(c), c.verdict] for c in comparisons]
        yield runs_table(report)
        yield Table(["not paired", "with", "ratio", "95% interval", "verdict"], rows, 2)
        yield Lines(pairing_notes(report))


def overview_blocks(report: Report) -> Iterator[Block]:
    if len(report.sections) > 1:
        yield pivot(report)
    yield from conversions(report)
    yield from across_runs(report)


def unfinished_note(run_name: str) -> str:
    return f"{run_name} is unfinished: the figures are from the rounds that it completed."


def unfinished_notes(report: Report) -> list[str]:
    return [
        unfinished_note(f"Run {number}" if len(report.analyses) > 1 else "This run")
        for number, analysis in enumerate(report.analyses, 1)
        if not analysis.run.complete
    ]


def run_notes(report: Report) -> list[str]:
    """What is wrong with a run as a whole. It stands before any answer."""
    return unfinished_notes(report) + [
        f"{analysis.name}: {SAMPLES_CHANGED.message}"
        for analysis in report.analyses
        if any(SAMPLES_CHANGED in summary.notices for summary in analysis.cells)
    ]
