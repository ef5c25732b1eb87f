"""The sentences that say which configuration is best, and how the gates went."""

import math
from collections.abc import Mapping, Sequence

from harness.analysis.comparisons import Comparison
from harness.analysis.gates import MEASURE_LONGER, GateResult
from harness.analysis.ranking import Ranking
from harness.limits import MAX_ROUNDS
from harness.report.contents import Entry, Report
from harness.report.labels import describe_placement, format_metric
from harness.results.metrics import METRICS
from harness.units import format_ns

_GATE_HEADINGS = {"pass": "gate passed", "fail": "GATE FAILED", "unclear": "GATE CANNOT TELL"}
_UNCLEAR_ADVICE = f" {MEASURE_LONGER}; --fail-if-unclear makes this a failure."


def rivals(report: Report, ranking: Ranking, told: int | None = None) -> list[str]:
    """How the others stand against the best. Its lead over the cell `told` has been given already."""
    judging = report.entries[ranking.best].analysis.judging
    behind, tied = ([other for other in ranking.others if other.verdict == verdict] for verdict in ("slower", "same"))

    def listed(comparisons: Sequence[Comparison]) -> str:
        return ", ".join(report.entries[comparison.candidate].label for comparison in comparisons)

    sentences = [f"Tied with it, within {100 * judging.margin:g}%: {listed(tied)}."] if tied else []
    if unknown := [other for other in ranking.others if other.ratio is None]:
        sentences.append(f"Not compared, for want of a {judging.metric} in the same rounds: {listed(unknown)}.")
    if open_ := [other for other in ranking.undecided if other.ratio is not None]:
        needed = max(other.rounds_needed or 0 for other in open_)
        metric = f" --metric {judging.metric}" if METRICS[judging.metric].needs_new_processes else ""
        advice = f"try --rounds {needed}{metric}" if needed <= MAX_ROUNDS else "too close for this machine's noise"
        sentences.append(f"Not yet told from it: {listed(open_)} ({advice}).")
    if behind and (nearest := behind[0]).ratio and nearest.interval and nearest.candidate != told:
        low, high = nearest.interval
        amount = "long" if METRICS[judging.metric].is_time else "much"
        sentences.append(
            f"{listed([nearest])} takes {nearest.ratio:.2f} times as {amount} "
            f"({low:.2f} to {high:.2f}){'; the others take more' if behind[1:] else ''}."
        )
    if judging.metric in ("startup", "first"):
        sentences += _first_result_elsewhere(report, ranking)
    return sentences


def _first_result_elsewhere(report: Report, ranking: Ranking) -> list[str]:
    """Work can be put off from loading to the first run, so to lead in either is not to answer first."""
    best = report.entries[ranking.best]
    cells = [best, *(report.entries[other.candidate] for other in ranking.others)]
    soonest = min(cells, key=lambda entry: entry.figures.cold_ns or math.inf)
    if soonest is best or best.figures.cold_ns is None:
        return []
    return [
        f"But its first result came {format_ns(best.figures.cold_ns)} after loading began, and that of "
        f"{soonest.label} after {format_ns(soonest.figures.cold_ns)}: --metric cold compares those."
    ]


def qualifications(best: Entry) -> str:
    """What must be said wherever a cell is recommended."""
    partly = f", with {describe_placement(best.outcome.placement)} nodes delegated" if best.partly_delegated else ""
    return f"{partly}, though the runtime did not use that thread count" if best.has_other_threads else partly


def conclude(report: Report, ranking: Ranking) -> str:
    best = report.entries[ranking.best]
    metric = best.analysis.judging.metric
    figure = format_metric(metric, best.summary) + qualifications(best)
    claim = "leads so far" if ranking.undecided else METRICS[metric].best
    return " ".join([f"{best.subject}: {best.label} {claim} ({figure}).", *rivals(report, ranking)])


def conclusions(report: Report) -> list[str]:
    return [conclude(report, section.ranking) for section in report.sections if section.ranking]


def gate_sentences(gates: Sequence[GateResult], names: Mapping[int, str]) -> list[str]:
    return [
        f"{_GATE_HEADINGS[gate.result]}: {gate.gate}{'' if gate.cell is None else ', ' + names[gate.cell]}: "
        f"{gate.message}.{_UNCLEAR_ADVICE if gate.result == 'unclear' else ''}"
        for gate in gates
    ]


def alerts(gates: Sequence[GateResult], names: Mapping[int, str]) -> list[str]:
    return gate_sentences([gate for gate in gates if gate.result != "pass"], names)
