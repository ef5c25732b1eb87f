"""The sentences that say how the gates went."""

from collections import Counter
from collections.abc import Mapping, Sequence

from harness.analysis.gates.results import WORST_RESULT_FIRST, GateResult
from harness.report.blocks import Lines
from harness.report.contents import Report
from harness.report.topics.gates import gate_flag, gate_message
from harness.report.topics.overview import unfinished_notes
from harness.units import count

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


def alerts(report: Report) -> list[str]:
    return gate_sentences([gate for gate in report.gates if gate.result != "pass"], report.names)


def sides_answer(report: Report) -> Lines:
    """For `compare`."""
    return Lines([*unfinished_notes(report), *gate_sentences(report.gates, report.names)])


def _only_others_fail_limits(report: Report) -> bool:
    best = {section.ranking.best for section in report.sections if section.ranking}
    ranked = {entry.id for section in report.sections if section.ranking for entry in section.entries}
    failed = (gate for gate in report.gates if gate.result == "fail")
    return all(gate.gate.kind == "limit" and gate.cell in ranked - best for gate in failed)


def gate_line(report: Report, with_example: bool = True) -> Lines:
    """One sentence for them all. A check is one gate on one configuration."""
    if not report.gates:
        return Lines([])
    results = Counter(gate.result for gate in report.gates)
    checks = count(len(report.gates), "check")
    if results["pass"] == len(report.gates):
        gates = ", ".join(dict.fromkeys(gate_flag(gate.gate) for gate in report.gates))
        return Lines([f"Gates passed: {results['pass']:,} of {checks} ({gates})."])
    worst = min(report.gates, key=lambda gate: WORST_RESULT_FIRST.index(gate.result))
    line = f"{_HEADINGS[worst.result]}: {results[worst.result]:,} of {checks}"
    if worst.result == "fail" and results["unclear"]:
        line += f", and {results['unclear']:,} cannot tell"
    names = report.names if len(report.sections) > 1 else {entry.id: entry.label for entry in report.entries}
    line += f"{', such as' if results[worst.result] > 1 else ':'} {_finding(worst, names)}" if with_example else "."
    if worst.result == "unclear":
        return Lines([line + _advice(worst)], "warning")
    if with_example:
        line += _advice(worst)
        # A member that was renamed is missing under one name and new under the other, and both must be told.
        unclear = [gate for gate in report.gates if gate.result == "unclear"]
        line += f" It cannot tell for {_finding(unclear[0], names)}" if unclear else ""
    if _only_others_fail_limits(report):
        line += " No best configuration is among them: --limit-scope best checks only those."
    return Lines([line], "alert")
