"""Gates and their results, in words."""

from harness.analysis.gates.results import Gate, GateResult
from harness.results.metrics import METRICS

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
