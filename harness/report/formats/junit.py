"""JUnit XML: a test for each gate and each cell, which fails exactly where the exit status is not 0."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

from harness.analysis.figures.summary import CellSummary
from harness.analysis.gates.results import GateResult
from harness.analysis.run_analysis import lacking_a_result
from harness.report.answer.remarks import remarks
from harness.report.contents import Entry, Report
from harness.report.labels import describe_ratio
from harness.report.text import printable
from harness.report.topics.details import comparison_sides, latency_table
from harness.report.topics.overview import unfinished_notes
from harness.report.topics.versions import agreement_sentence
from harness.units import format_share


@dataclass(frozen=True)
class Case:
    group: str
    name: str
    problem: Literal["failure", "error", "skipped"] | None = None
    message: str = ""
    output: Sequence[str] = ()


def gate_case(gate: GateResult, names: Mapping[int, str]) -> Case:
    name = "the run" if gate.cell is None else names[gate.cell]
    message = f"{gate.message}. {gate.advice}" if gate.advice else gate.message
    if gate.result == "fail":
        return Case(gate.gate, name, "failure", message)
    if gate.result == "unclear":
        return Case(gate.gate, name, "skipped", f"cannot tell: {message}")
    return Case(gate.gate, name, output=[gate.message])


def cell_case(group: str, name: str, summary: CellSummary, lacking: bool, output: Sequence[str]) -> Case:
    if summary.status == "ok":
        return Case(group, name, output=output)
    return Case(group, name, "error" if lacking else "skipped", f"{summary.status}: {summary.message}", output)


def write_suites(suites: Mapping[str, Sequence[Case]]) -> str:
    def counts(cases: Iterable[Case]) -> dict[str, str]:
        problems: list[str | None] = [case.problem for case in cases]
        tags = {"failures": "failure", "errors": "error", "skipped": "skipped"}
        return {"tests": str(len(problems)), **{name: str(problems.count(tag)) for name, tag in tags.items()}}

    root = ElementTree.Element("testsuites", counts(case for cases in suites.values() for case in cases))
    root.set("name", "tflite-harness")
    for name, cases in suites.items():
        suite = ElementTree.SubElement(root, "testsuite", counts(cases), name=name)
        for case in cases:
            # XML has no way to write most control characters.
            test = ElementTree.SubElement(suite, "testcase", classname=printable(case.group), name=printable(case.name))
            if case.problem:
                ElementTree.SubElement(test, case.problem, message=printable(case.message)).text = printable(
                    case.message
                )
            if case.output:
                ElementTree.SubElement(test, "system-out").text = "\n".join(map(printable, case.output))
    ElementTree.indent(root)
    # In ASCII, so that it is the same whatever the encoding of the stream that it is printed on.
    return str(ElementTree.tostring(root, "us-ascii", xml_declaration=True), "ascii") + "\n"


def _entry_case(entry: Entry, lacking: bool, comparisons: Sequence[str]) -> Case:
    table = latency_table([entry])
    figures = [f"{name}: {text}" for name, text in zip(table.headers[1:], table.rows[0][1:], strict=True)]
    output = [
        *(figures if entry.figures.runs else []),
        *([f"top-1 accuracy: {format_share(accuracy.top1)}"] if (accuracy := entry.summary.accuracy) else []),
        *comparisons,
        *(f"{kind}: {text}" for kind, text in remarks(entry)),
    ]
    return cell_case(entry.subject, entry.terse_label, entry.summary, lacking, output)


def render_junit(report: Report) -> str:
    compared: dict[int, list[str]] = {}
    for comparison in report.comparisons:
        compared.setdefault(comparison.candidate, []).append(
            "against {}, {}: ratio {} ({}), {}".format(
                comparison_sides(report, comparison)[1],
                "paired" if comparison.paired else "not paired",
                *describe_ratio(comparison),
                comparison.verdict,
            )
        )
        if comparison.agreement:
            compared[comparison.candidate].append(agreement_sentence([comparison.agreement]))
    lacking = [lacking_a_result(analysis.cells) for analysis in report.analyses]
    cells = [_entry_case(e, e.cell.id in lacking[e.run_index], compared.get(e.id, ())) for e in report.entries]
    cells += [Case("the run", "is finished", "error", note) for note in unfinished_notes(report)]
    names = {entry.id: entry.terse_name for entry in report.entries}
    gates = [gate_case(gate, names) for gate in report.gates]
    return write_suites({"gates": gates, "cells": cells} if gates else {"cells": cells})
