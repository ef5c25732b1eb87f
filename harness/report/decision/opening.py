"""The passage that every report for people opens on."""

from collections.abc import Iterator, Sequence

from harness.analysis.gates.results import GateResult
from harness.record import Record
from harness.report.blocks import Lines
from harness.report.contents import Report
from harness.report.decision.deciding import Decision
from harness.report.decision.reasons import Outcome
from harness.report.decision.three_lines import three_lines
from harness.units import list_names

_MOST_TOLD_IN_FULL = 2
_MOST_NAMED = 3
_OTHERS: dict[Outcome, str] = {"do_not_ship": "Do not ship", "cannot_tell": "Cannot tell yet for", "ship": "Ship"}


class Opening(Record):
    """For one candidate, or for many of which it tells the worst."""

    outcome: Outcome
    verdict: str
    explanation: str
    not_checked: str
    lines: Sequence[tuple[str, str]]  # each with its name
    gate: GateResult | None = None  # that the explanation quotes

    def blocks(self, most_lines: int | None = None) -> list[Lines]:
        rest = [self.not_checked, *(f"{name}: {text}" for name, text in self.lines[:most_lines])]
        return [Lines([f"{self.verdict} {self.explanation}"], "answer"), Lines(list(filter(None, rest)), joined=True)]


def _not_checked(decisions: Sequence[Decision]) -> str:
    missing = list(dict.fromkeys(what for decision in decisions for what in decision.not_checked))
    return f"Not checked: {list_names(missing)}." if missing else ""


def _of_the_others(others: Sequence[Decision]) -> Iterator[str]:
    for outcome, verb in _OTHERS.items():
        if names := [other.candidate.name for other in others if other.outcome == outcome]:
            yield f"{verb} {list_names(names, _MOST_NAMED)}."


def opening_of(report: Report, decisions: Sequence[Decision]) -> Opening:
    """The worst of them comes first."""
    worst, *others = decisions
    verdict, explanation = worst.verdict, " ".join([worst.explanation, *_of_the_others(others)])
    if others and worst.outcome == "ship":
        verdict = f"Ship all {len(decisions):,}:"
        explanation = "each passes every check that was made, in its best configuration."
    lines = three_lines(report, decisions)
    return Opening(worst.outcome, verdict, explanation, _not_checked(decisions), lines, worst.reason.gate)


def openings(report: Report, decisions: Sequence[Decision], in_full: bool = False) -> list[Opening]:
    if in_full or len(decisions) <= _MOST_TOLD_IN_FULL:
        return [opening_of(report, [decision]) for decision in decisions]
    return [opening_of(report, decisions)]


def folded_openings(report: Report, decisions: Sequence[Decision]) -> list[Opening]:
    """Each one's own, where the report opens on them together."""
    return openings(report, decisions, in_full=True) if len(decisions) > _MOST_TOLD_IN_FULL else []


def opening_blocks(told: Sequence[Opening], most_lines: int | None = None) -> list[Lines]:
    return [block for opening in told for block in opening.blocks(most_lines)]


def quoted_gates(told: Sequence[Opening]) -> list[GateResult]:
    return [opening.gate for opening in told if opening.gate]
