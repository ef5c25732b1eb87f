"""The tables that span a whole report: the pivot, the versions of a model, and the comparisons between runs."""

from collections.abc import Iterator, Sequence

from harness.analysis.figures.summary import SAMPLES_CHANGED
from harness.report.blocks import Block, Lines, Table
from harness.report.contents import Entry, Report, Section
from harness.report.labels import describe_ratio, format_metric
from harness.report.topics.versions import version_blocks
from harness.results.metrics import METRICS
from harness.units import list_names

_MOST_COPIES_NAMED = 3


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


def runs_table(report: Report) -> Table:
    rows = [
        [f"run {number}", own.run.label or "", own.name, own.run.started, "yes" if own.run.complete else "NO"]
        for number, own in enumerate(report.analyses, 1)
    ]
    return Table(["runs", "label", "folder", "started", "finished"], rows, 5)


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
    yield from version_blocks(report)
    yield from across_runs(report)


def unfinished_note(run_name: str) -> str:
    return f"{run_name} is unfinished: the figures are from the rounds that it completed."


def unfinished_notes(report: Report) -> list[str]:
    return [
        unfinished_note(f"Run {number}" if len(report.analyses) > 1 else "This run")
        for number, analysis in enumerate(report.analyses, 1)
        if not analysis.run.complete
    ]


def copies_note(run_name: str, copies: Sequence[str]) -> str:
    are = "are copies" if len(copies) > 1 else "is a copy"
    return f"{list_names(copies, _MOST_COPIES_NAMED)} {are} of the run in {run_name}, which counts once."


def run_notes(report: Report) -> list[str]:
    """What is wrong with a run as a whole. It stands before any answer."""
    copies = [copies_note(analysis.name, analysis.copies) for analysis in report.analyses if analysis.copies]
    return (
        copies
        + unfinished_notes(report)
        + [
            f"{analysis.name}: {SAMPLES_CHANGED.message}"
            for analysis in report.analyses
            if any(SAMPLES_CHANGED in summary.notices for summary in analysis.cells)
        ]
    )
