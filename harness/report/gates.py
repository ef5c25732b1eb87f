"""Gates, in words."""

from collections.abc import Iterator, Mapping, Sequence

from harness.report.text import wrap
from harness.stats.gates import GateResult

_HEADINGS = {"pass": "gate passed", "fail": "GATE FAILED", "unclear": "GATE CANNOT TELL"}
_UNCLEAR_ADVICE = " Measure for longer (--rigorous, --budget); --fail-if-unclear makes this a failure."


def gate_lines(gates: Sequence[GateResult], names: Mapping[int, str]) -> Iterator[str]:
    for gate in gates:
        about = "" if gate.cell is None else f", {names[gate.cell]}"
        advice = _UNCLEAR_ADVICE if gate.result == "unclear" else ""
        yield wrap(f"{_HEADINGS[gate.result]}: {gate.gate}{about}: {gate.message}.{advice}")
