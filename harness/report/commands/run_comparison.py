"""The output of `compare`."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from harness.analysis.figures.summary import CellSummary
from harness.analysis.runs.separate_runs import RunComparison
from harness.report.answer.gate_lines import gate_sentences
from harness.report.blocks import Block, Lines, Table
from harness.report.formats.json_format import comparison_entry
from harness.report.formats.junit import Case, cell_case, gate_case, write_suites
from harness.report.formats.layout import PLAIN, Screen, terminal_blocks
from harness.report.formats.markdown import markdown_blocks
from harness.report.labels import accuracy_despite, configuration_labels, describe_ratio, format_metric
from harness.report.topics.overview import copies_note, unfinished_note
from harness.report.topics.versions import agreement_sentence, cause_sentence, describe_drop
from harness.results.records.run import FORMAT
from harness.units import count, format_share, list_names

_MOST_RUNS_NAMED = 2


def cell_names(result: RunComparison, terse: bool = False) -> dict[int, str]:
    """Each names only what tells it from the others on its side."""
    names = {}
    for side in (result.cells[: result.first_new], result.cells[result.first_new :]):
        cells = [summary.cell for summary in side]
        columns = [
            [result.labels[cell.id] for cell in cells],
            [cell.signature or "" for cell in cells],
            [f"shape {cell.sweep_step + 1}" for cell in cells],
            [cell.device for cell in cells],
        ]
        columns = [column for column in columns if len(set(column)) > 1]
        for at, (cell_id, label) in enumerate(configuration_labels(cells, terse).items()):
            names[cell_id] = " ".join(filter(None, [*(column[at] for column in columns), label]))
    for cell_id, runs in result.runs_by_cell.items():
        names[cell_id] += f" in {list_names(runs, _MOST_RUNS_NAMED)}"
    return names


def unfinished_notes(result: RunComparison) -> list[str]:
    return list(map(unfinished_note, result.unfinished))


def _side(result: RunComparison, summary: CellSummary) -> str:
    return "old" if summary.cell.id < result.first_new else "new"


def _answer(result: RunComparison) -> Lines:
    return Lines([*unfinished_notes(result), *gate_sentences(result.gates, cell_names(result))])


def _beside_speed(result: RunComparison) -> Iterator[str]:
    names = cell_names(result)
    compared = [(own.old, own.new, own.comparison) for own in result.twins if own.old and own.new and own.comparison]
    if agreements := [own.agreement for _, new, own in compared if own.agreement and new.cell.id in result.changed]:
        yield agreement_sentence(agreements)
    for old, new, own in compared:
        if own.accuracy_drop and old.accuracy and new.accuracy:
            shares = " to ".join(format_share(side.top1) for side in (old.accuracy, new.accuracy))
            drop = describe_drop(own.accuracy_drop)
            yield f"{names[new.cell.id]}: top-1 accuracy goes from {shares}, a drop of {drop}."
        yield from (f"{names[new.cell.id]}: {sentence}" for sentence in cause_sentence(own))


def _blocks(result: RunComparison) -> list[Block]:
    names, metric = cell_names(result), result.judging.metric

    def figure(summary: CellSummary | None) -> str:
        return (
            "missing"
            if summary is None
            else format_metric(metric, summary)
            if summary.status == "ok"
            else summary.status
        )

    rows = [
        [
            names[side.cell.id],
            figure(twins.old),
            figure(twins.new),
            *((*describe_ratio(twins.comparison), twins.comparison.verdict) if twins.comparison else ("", "", "")),
        ]
        for twins in result.twins
        if (side := twins.new or twins.old)
    ]
    compared = sum(twins.comparison is not None for twins in result.twins)
    notes = [copies_note(*entry) for entry in result.copies.items()]
    notes += [f"The runs differ in {difference}." for difference in result.differences]
    if len(result.measured_drift) < compared:
        notes.append(
            f"Separate runs drift apart in ways that their rounds cannot see, so the intervals are widened by "
            f"{100 * result.drift:g}% (--drift), or by the spread of one side's runs. Four or more runs a side measure "
            "the drift; both models in one run avoid it."
        )
    elif compared:
        notes.append("The intervals come from the differences between whole runs, so they include the drift.")
    failures = [
        f"{summary.status} ({_side(result, summary)}, {names[summary.cell.id]}): {summary.message}"
        + accuracy_despite(summary)
        for summary in result.cells
        if summary.message
    ]
    warnings = dict.fromkeys(
        f"warning ({_side(result, summary)}): {notice.message}"
        for summary in result.cells
        for notice in summary.notices
    )
    labels = result.labels[: result.first_new], result.labels[result.first_new :]
    old, new = (
        f"{', '.join(dict.fromkeys(models))} in {count(len(folders), 'run') if folders[1:] else folders[0]}"
        for models, folders in zip(labels, result.folders, strict=True)
    )
    return [
        Lines([f"{new} against {old}"]),
        Table([metric, "old", "new", "ratio", "95% interval", "verdict"], rows),
        Lines(list(_beside_speed(result))),
        Lines([*failures, *notes, *warnings]),
    ]


def _junit(result: RunComparison) -> str:
    names, lacking = cell_names(result, terse=True), result.lacking_a_result
    differences = {twins.new.cell.id: twins.differences for twins in result.twins if twins.new}
    cells = [
        cell_case(
            _side(result, summary),
            names[summary.cell.id],
            summary,
            summary.cell.id in lacking,
            [
                *(f"The runs differ in {difference}." for difference in differences.get(summary.cell.id, ())),
                *(f"warning: {notice.message}" for notice in summary.notices),
            ],
        )
        for summary in result.cells
    ]
    cells += [Case("the runs", "are finished", "error", note) for note in unfinished_notes(result)]
    return write_suites({"gates": [gate_case(gate, names) for gate in result.gates], "cells": cells})


def _json(result: RunComparison) -> str:
    document = {
        "format": FORMAT,
        "metric": result.judging.metric,
        "drift": result.drift,
        "complete": not result.unfinished,
        "differences": result.differences,
        "cells": [
            {
                "id": summary.cell.id,
                "side": _side(result, summary),
                "model": label,
                "signature": summary.cell.signature,
                "device": summary.cell.device,
                **asdict(summary.cell.configuration),
                "status": summary.status,
                "message": summary.message,
                **asdict(summary.figures),
                "accuracy": asdict(accuracy) if (accuracy := summary.accuracy) else None,
                "warnings": [asdict(notice) for notice in summary.notices],
            }
            for summary, label in zip(result.cells, result.labels, strict=True)
        ],
        "comparisons": [
            {
                **comparison_entry(twins.comparison),
                "drift_measured": twins.comparison.candidate in result.measured_drift,
            }
            for twins in result.twins
            if twins.comparison
        ],
        "gates": [asdict(gate) for gate in result.gates],
    }
    return json.dumps(document, indent=1, allow_nan=False) + "\n"


def render_comparison(result: RunComparison, format_name: str, screen: Screen = PLAIN) -> str:
    if format_name in ("json", "junit"):
        return _json(result) if format_name == "json" else _junit(result)
    if format_name == "markdown":
        return markdown_blocks([_answer(result), *_blocks(result)])
    return terminal_blocks([*_blocks(result), _answer(result)], screen)
