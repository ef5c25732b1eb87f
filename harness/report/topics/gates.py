"""Gates and their results, in words."""

from collections.abc import Iterable

from harness.analysis.gates.results import Gate, GateResult
from harness.report.contents import Entry
from harness.results.metrics import METRICS
from harness.units import format_ns

LATENCY_FIGURES = ("p99", "p90", "mean", "median")
_FLAGS = {
    "slowdown": "--fail-if-slower",
    "agreement": "--min-agreement",
    "accuracy_drop": "--max-accuracy-drop",
    "perplexity_rise": "--max-perplexity-rise",
}
_HEADERS = {
    "slowdown": "fail-if-slower",
    "agreement": "min agreement",
    "accuracy_drop": "max accuracy drop",
    "perplexity_rise": "max perplexity rise",
}


def _threshold(gate: Gate) -> str:
    """As one word, which the flag would take."""
    return METRICS[gate.figure].format(gate.threshold).replace(" ", "") if gate.figure else f"{100 * gate.threshold:g}%"


def gate_flag(gate: Gate) -> str:
    """Programs read this too, so it must not change."""
    return f"--limit {gate.figure}={_threshold(gate)}" if gate.figure else f"{_FLAGS[gate.kind]} {_threshold(gate)}"


def gate_header(gate: Gate) -> str:
    return f"{gate.figure} within {_threshold(gate)}" if gate.figure else f"{_HEADERS[gate.kind]} {_threshold(gate)}"


def gate_message(result: GateResult) -> str:
    message = f"in {result.in_run}, {result.finding.message}" if result.in_run else result.finding.message
    if result.differences:
        message += f"; the runs differ in {'; and in '.join(result.differences)}"
    if result.result != result.finding.result:
        message += ", so it cannot tell (--fail-if-unclear)"
    if result.cell is None and result.run_index is not None:
        message += f" (run {result.run_index + 1})"
    return message


def describe_fit(passed: Iterable[GateResult], best: Entry) -> str | None:
    """By the limit on its latency that leaves it the least room."""
    limits = [
        (result.gate.threshold - (best.summary.figure(figure) or 0), result.gate.threshold, figure)
        for result in passed
        if result.cell == best.id and (figure := result.gate.figure) in LATENCY_FIGURES
    ]
    if not limits:
        return None
    spare_ns, most_ns, figure = min(limits, key=lambda limit: limit[0])
    return f"it fits {format_ns(most_ns)} with {format_ns(spare_ns)} to spare, by its {METRICS[figure].label}"
