"""The tables that span a whole report: the pivot, the versions of a model, and the comparisons between runs."""

import math
from collections.abc import Iterator

from harness.analysis.figures.summary import SAMPLES_CHANGED
from harness.report.blocks import Block, Lines, Table
from harness.report.contents import Entry, Report, Section
from harness.report.labels import describe_ratio, format_metric, ratio_header
from harness.report.topics.perplexity import quality_blocks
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


def _surprising_best(report: Report) -> list[str]:
    def is_surprising(section: Section) -> bool:
        metric = section.entries[0].analysis.judging.metric
        ok = [entry for entry in section.entries if entry.summary.status == "ok"]
        return min(ok, key=lambda entry: entry.summary.figure(metric) or math.inf).id not in section.leaders

    if any(section.leaders and is_surprising(section) for section in report.sections):
        return ["The best is chosen by rounds that took turns, which is more exact than to compare these figures."]
    return []


def runs_table(report: Report) -> Table:
    rows = []
    for number, analysis in enumerate(report.analyses, 1):
        run, folder = analysis.run, analysis.stored.name
        rows.append([f"run {number}", run.label or "", folder, run.started, "yes" if run.complete else "NO"])
    return Table(["runs", "label", "folder", "started", "finished"], rows, 5)


def pairing_notes(report: Report) -> list[str]:
    compared, differing = set(), []
    for twins in report.unpaired:
        old, new = (report.entries[side.id].run_index for side in (twins.old, twins.new) if side)
        compared.add(new)
        differing += [f"Runs {old + 1} and {new + 1} differ in {difference}." for difference in twins.differences]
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
        *dict.fromkeys(differing),
    ]


def across_runs(report: Report) -> Iterator[Block]:
    if len(report.analyses) > 1:
        names, comparisons = report.names, report.unpaired_comparisons
        rows = [[names[c.candidate], names[c.baseline], *describe_ratio(c), c.verdict] for c in comparisons]
        yield runs_table(report)
        yield Table(
            ["not paired", "with", ratio_header(report.analyses[0].judging.metric), "95% interval", "verdict"], rows, 2
        )
        yield Lines(pairing_notes(report))


def overview_blocks(report: Report) -> Iterator[Block]:
    # With one configuration, it would repeat the table of the best ones.
    if len(report.sections) > 1 and len({entry.label for entry in report.entries}) > 1:
        yield pivot(report)
        yield Lines(_surprising_best(report), joined=True)
    yield from version_blocks(report)
    yield from quality_blocks(report)
    yield from across_runs(report)


def unfinished_notes(report: Report) -> list[str]:
    notes = []
    for number, analysis in enumerate(report.analyses, 1):
        if not analysis.run.complete:
            name = f"Run {number}" if len(report.analyses) > 1 else "This run"
            name = analysis.stored.name if report.compared else name
            notes.append(f"{name} is unfinished: the figures are from the rounds that it completed.")
    return notes


def copies_notes(report: Report) -> list[str]:
    notes = []
    for stored in (analysis.stored for analysis in report.analyses if analysis.stored.copies):
        copies = list_names(stored.copies, _MOST_COPIES_NAMED)
        are = "are copies" if len(stored.copies) > 1 else "is a copy"
        notes.append(f"{copies} {are} of the run in {stored.name}, which counts once.")
    return list(dict.fromkeys(notes))


def run_notes(report: Report) -> list[str]:
    """What is wrong with a run as a whole. It stands before any answer."""
    changed = [
        f"{analysis.stored.name}: {SAMPLES_CHANGED.message}"
        for analysis in report.analyses
        if any(SAMPLES_CHANGED in summary.notices for summary in analysis.cells)
    ]
    return [*copies_notes(report), *unfinished_notes(report), *changed]
