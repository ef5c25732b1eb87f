"""The page's tables, each of which spans the whole report."""

import shlex
from collections.abc import Callable, Iterator
from pathlib import PurePath

from harness.report.answer.remarks import all_remarks
from harness.report.blocks import Heading, Table
from harness.report.contents import Entry, Report, Section
from harness.report.html.charts import ratio_with_interval
from harness.report.labels import (
    describe_device,
    describe_error,
    describe_placement,
    list_leftovers,
    ratio_header,
)
from harness.report.topics.details import (
    comparison_sides,
    same_as_reference,
    samples_checked,
    section_facts,
)
from harness.report.topics.profiles import SLOWEST_OPS_HEADERS, slowest_op_rows
from harness.runtimes.delegate_kinds import kind_of
from harness.units import UNKNOWN, format_bytes, format_core_list, format_share


def stacked(report: Report, table_of: Callable[[Section], Table], first_header: str = "configuration") -> Table:
    """One table from each section's, with a column that names the section where there are several."""
    tables = [(section.subject, table_of(section)) for section in report.sections]
    first = tables[0][1]
    headers = [first_header, *first.headers[1:]]
    if len(tables) == 1:
        return Table(headers, first.rows, first.text_columns)
    rows = [[subject, *row] for subject, table in tables for row in table.rows]
    return Table(["model and device", *headers], rows, first.text_columns + 1)


def _by_cell(
    report: Report, headers: list[str], text_columns: int, rows_of: Callable[[Entry], list[list[str]]]
) -> Table:
    def table_of(section: Section) -> Table:
        rows = [[entry.label, *row] for entry in section.entries for row in rows_of(entry)]
        return Table(["", *headers], rows, 1 + text_columns)

    return stacked(report, table_of)


def comparisons(report: Report) -> Table:
    by_candidate: dict[int, list[list[str]]] = {}
    for comparison in report.comparisons:
        against = comparison_sides(report, comparison)[1] + ("" if comparison.paired else ", not paired")
        row = [against, comparison.verdict, ratio_with_interval(comparison)]
        by_candidate.setdefault(comparison.candidate, []).append(row)
    ratios = dict.fromkeys(ratio_header(analysis.judging.metric) for analysis in report.analyses)
    headers = ["against", "verdict", f"{' or '.join(ratios)}, with a 95% interval"]
    return _by_cell(report, headers, 2, lambda entry: by_candidate.get(entry.id, []))


def placements(report: Report) -> Table:
    def rows(entry: Entry) -> list[list[str]]:
        placement = entry.outcome.placement
        if not kind_of(entry.cell.configuration.delegate).delegates or not (placement or entry.figures.runs):
            return []
        if placement is None:
            return [["unknown", "", UNKNOWN, UNKNOWN, UNKNOWN]]
        counts = [
            UNKNOWN if number is None else str(number) for number in (placement.partitions, placement.left_to_xnnpack)
        ]
        return [
            [
                list_leftovers(placement) or ("unknown" if placement.left_on_cpu is None else "none"),
                placement.reason or "",
                describe_placement(placement),
                *counts,
            ]
        ]

    return _by_cell(
        report, ["ops not delegated", "reason", "nodes delegated", "partitions", "left to XNNPACK"], 2, rows
    )


def output_errors(report: Report) -> Table:
    def rows(entry: Entry) -> list[list[str]]:
        if (check := entry.outcome.output_check) is None:
            return [["", "", "not checked", *[UNKNOWN] * 5]] if entry.figures.runs else []
        # The check has the agreement of its worst output, which is that of each only where they are read together.
        is_one_answer = len(check.outputs) == 1 or {task.task for task in entry.cell.tasks} == {"detector"}
        return [
            [
                output.name,
                check.described_references,
                output.result,
                samples_checked(entry),
                *map(describe_error, (output.max_abs_error, output.tolerance)),
                UNKNOWN if output.cosine_similarity is None else f"{output.cosine_similarity:.5f}",
                format_share(check.agreement.value if check.agreement and is_one_answer else output.top1_agreement),
            ]
            for output in check.outputs
        ]

    return _by_cell(
        report,
        [
            "output",
            "against",
            "result",
            "samples",
            "largest error",
            "allowed",
            "cosine",
            same_as_reference(report.entries),
        ],
        3,
        rows,
    )


def slowest_ops(report: Report) -> Table:
    def rows(entry: Entry) -> list[list[str]]:
        return slowest_op_rows(entry.profile) if entry.profile else []

    return _by_cell(report, SLOWEST_OPS_HEADERS, 3, rows)


def warnings(report: Report) -> Table:
    rows = [[about or "all", kind, text] for kind, about, text in all_remarks(report)]
    return Table(["about", "kind", "message"], rows, 3)


def conditions(report: Report) -> Table:
    rows = [
        [section.subject, *fact]
        for section in report.sections
        for fact in section_facts(section)
        if fact[0] != "device"
    ]
    return Table(["model and device", "what", "was"], rows, 3)


def provenance(report: Report) -> Iterator[Heading]:
    for number, analysis in enumerate(report.analyses, 1):
        run = analysis.run
        folder = analysis.stored.directory.name
        facts = [
            ("command", shlex.join(["tflite-harness", *run.command])),
            ("started", f"{run.started}, with tflite-harness {run.harness_version}; stored as {folder}"),
        ]
        for model in run.models:
            source = f", from {model.source}" if model.source not in (None, model.label) else ""
            facts.append(("model", f"{model.label}, {format_bytes(model.size_bytes)}{source}, SHA-256 {model.sha256}"))
        for device in run.devices:
            cores = " and ".join(format_core_list(cluster.cores) for cluster in device.clusters) or "unknown"
            build = f"{', '.join(device.abis)}; cores {cores}; build {device.os_build or 'unknown'}"
            facts.append(("device", f"{describe_device(device)}; {build}"))
        for runtime in run.runtimes:
            where = f"{runtime.label} on {runtime.device}, {runtime.runner} runner"
            facts.append(
                ("runtime", f"{where}: {PurePath(runtime.path).name} {runtime.version}, SHA-256 {runtime.sha256}")
            )
        for name, sha256 in dict.fromkeys(item for cell in run.cells for item in cell.libraries.items()):
            facts.append(("library", f"{name}, SHA-256 {sha256}"))
        for model_index, digest in dict.fromkeys(
            (cell.model, cell.inputs_sha256) for cell in run.cells if cell.inputs_sha256
        ):
            facts.append(("inputs", f"of {run.models[model_index].label}, SHA-256 {digest}"))
        yield Heading(f"Run {number}" if len(report.analyses) > 1 else "", facts)
