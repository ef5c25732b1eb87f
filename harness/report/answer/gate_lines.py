"""The sentences that say how the gates went."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from harness.analysis.gates.results import WORST_RESULT_FIRST, GateResult
from harness.report.blocks import Lines
from harness.report.contents import Report
from harness.report.topics.gates import gate_flag, gate_message
from harness.report.topics.overview import unfinished_notes
from harness.units import count, list_names

_HEADINGS = {"pass": "gate passed", "fail": "GATE FAILED", "unclear": "GATE CANNOT TELL"}


def _advice(gate: GateResult) -> str:
    advice = gate.finding.advice
    if gate.result == "unclear":
        return f" {advice}; --fail-if-unclear makes this a failure."
    return f" {advice}." if advice else ""


def _finding(gate: GateResult, names: Mapping[int, str]) -> str:
    about = "" if gate.cell is None else f", {names[gate.cell]}"
    return f"{gate_flag(gate.gate)}{about}: {gate_message(gate)}."


def gate_sentences(gates: Sequence[GateResult], names: Mapping[int, str]) -> list[str]:
    return [f"{_HEADINGS[gate.result]}: {_finding(gate, names)}{_advice(gate)}" for gate in gates]


def other_gate_sentences(gates: Sequence[GateResult], quoted: Sequence[GateResult], report: Report) -> list[str]:
    """Those that the decision has not quoted. Configurations with the same finding share a sentence."""
    quotes = {(gate.gate, gate.finding) for gate in quoted}
    alike: dict[Hashable, list[GateResult]] = {}
    for gate in gates:
        if (gate.gate, gate.finding) not in quotes:
            subject = None if gate.cell is None else report.entries[gate.cell].subject
            alike.setdefault((subject, replace(gate, cell=None)), []).append(gate)
    sentences = []
    for first, *others in alike.values():
        labels = [report.entries[gate.cell].label for gate in others if gate.cell is not None]
        names = {} if first.cell is None else {first.cell: list_names([report.entries[first.cell].name, *labels])}
        sentences += gate_sentences([first], names)
    return sentences


def alerts(report: Report) -> list[str]:
    return gate_sentences([gate for gate in report.gates if gate.result != "pass"], report.names)


def brief_alerts(report: Report) -> list[str]:
    """For beside a report that has the findings."""
    results = dict.fromkeys((gate.result, gate_flag(gate.gate)) for gate in report.gates if gate.result != "pass")
    return [f"{_HEADINGS[result]}: {flag}. The report says why." for result, flag in results]


def sides_answer(report: Report) -> Lines:
    """For `compare`."""
    return Lines([*unfinished_notes(report), *gate_sentences(report.gates, report.names)])


def _only_others_fail_limits(report: Report) -> bool:
    best = {section.ranking.best for section in report.sections if section.ranking}
    ranked = {entry.id for section in report.sections if section.ranking for entry in section.entries}
    failed = (gate for gate in report.gates if gate.result == "fail")
    return all(gate.gate.kind == "limit" and gate.cell in ranked - best for gate in failed)


def gate_line(report: Report, quoted: Sequence[GateResult] = (), with_example: bool = True) -> Lines:
    """One sentence for them all. A check is one gate on one configuration. It does not repeat those in `quoted`."""
    if not report.gates:
        return Lines([])
    worst = min((gate.result for gate in report.gates), key=WORST_RESULT_FIRST.index)
    results = Counter(gate.result for gate in report.gates)
    flags = ", ".join(dict.fromkeys(gate_flag(gate.gate) for gate in report.gates if gate.result == worst))
    tally = f"{results[worst]:,} of {count(len(report.gates), 'check')} ({flags})"
    if worst == "pass":
        return Lines([f"Gates passed: {tally}."])
    line = f"{_HEADINGS[worst]}: {tally}"
    line += f", and {results['unclear']:,} cannot tell." if worst == "fail" and results["unclear"] else "."
    names = report.names if len(report.sections) > 1 else {entry.id: entry.label for entry in report.entries}
    # A member that was renamed is missing under one name and new under the other, and both must be told.
    for result, opening in (("fail", "One that failed is"), ("unclear", "One that cannot tell is")):
        told = {gate.gate for gate in quoted if gate.result == result}
        example = next((gate for gate in report.gates if gate.result == result and gate.gate not in told), None)
        if example and with_example:
            line += f" {opening} {_finding(example, names)}"
            line += f" {example.finding.advice}." if example.finding.advice else ""
    if worst == "unclear":
        return Lines([f"{line} --fail-if-unclear makes this a failure."], "warning")
    if any(gate.result != gate.finding.result for gate in quoted):
        line += " --fail-if-unclear made a failure of what it cannot tell."
    if _only_others_fail_limits(report):
        line += " No best configuration is among them: --limit-scope best checks only those."
    return Lines([line], "alert")
