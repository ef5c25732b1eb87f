"""What speaks against shipping a candidate. One against which nothing speaks has the evidence for "ship".

A gate that the user set is their own bar, and takes the place of the rule here on the same subject.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Literal

from harness.analysis.compare.comparisons import Comparison
from harness.analysis.figures.summary import SAMPLES_CHANGED
from harness.analysis.gates.results import MEASURE_TOGETHER, GateResult
from harness.record import Record
from harness.report.answer.answers import as_good, list_rivals, what_would_settle
from harness.report.answer.model_changes import describe_change, is_smaller
from harness.report.contents import Entry, Report
from harness.report.decision.candidates import Candidate, Case
from harness.report.labels import describe_deadlines
from harness.report.topics.gates import LATENCY_FIGURES, gate_flag, gate_message
from harness.results.metrics import METRICS
from harness.results.records.outcomes import ABSENT
from harness.units import list_names

Outcome = Literal["do_not_ship", "cannot_tell", "ship"]
WORST_OUTCOME_FIRST: tuple[Outcome, ...] = ("do_not_ship", "cannot_tell", "ship")
_MOST_NAMED = 3
# Warnings under which a time is not that of the real thing, each with a clause. The warning itself says what to do.
_DOUBTS_ABOUT_TIMES = {
    "emulator": "it was timed on an emulator",
    "software_gpu": "it was timed on a GPU that the CPU emulates",
    "nnapi_on_cpu": "its time may be the CPU's",
    "placement_unknown": "nothing shows that the delegate ran it",
    "backend_unconfirmed": "nothing shows that this back end ran it",
    "shapes_differ": "it ran at other input shapes than the old version",
    "data_dependent": "its time depends on its inputs, and these may not be typical",
}


class Reason(Record):
    outcome: Outcome
    clause: str  # it follows a colon
    advice: str = ""  # whole sentences
    # What it has quoted, so that the rest of the opening does not repeat it: a kind of gate, or "ranking".
    subject: str | None = None
    entry: Entry | None = None  # the configuration that it is about
    gate: GateResult | None = None


def _of_gate(report: Report, candidate: Candidate, gate: GateResult) -> Reason:
    entry = None if gate.cell is None else report.entries[gate.cell]
    flag = gate_flag(gate.gate)
    if entry and not any(entry is own for own in candidate.entries):
        flag += f" for {entry.subject}"
        entry = None
    advice = f"{gate.finding.advice}." if gate.finding.advice else ""
    message = gate_message(replace(gate, result=gate.finding.result))
    if gate.finding.result == "fail":
        return Reason("do_not_ship", f"it fails {flag}, because {message}", advice, gate.gate.kind, entry, gate)
    return Reason("cannot_tell", f"it may not meet {flag}, because {message}", advice, gate.gate.kind, entry, gate)


def of_gates(report: Report, candidate: Candidate) -> Iterator[Reason]:
    """Those on the configurations that one would ship come first."""
    bests = {best.id for best in candidate.bests}
    for gate in sorted(candidate.gates, key=lambda gate: gate.cell not in bests):
        if gate.result != "pass":
            yield _of_gate(report, candidate, gate)


def of_the_run(candidate: Candidate) -> Reason | None:
    """Where its figures are no evidence for anything."""
    if any(SAMPLES_CHANGED in entry.summary.notices for entry in candidate.entries):
        return Reason("cannot_tell", "its stored times have been changed", "Measure it again.")
    return None


def of_what_is_missing(candidate: Candidate) -> Iterator[Reason]:
    if not all(entry.analysis.run.complete for entry in candidate.entries):
        yield Reason("cannot_tell", "the run is unfinished", "Finish it with run --resume.")
    if candidate.unmatched:
        names = list_names(list(dict.fromkeys(old.subject for old in candidate.unmatched)), _MOST_NAMED)
        yield Reason("cannot_tell", f"nothing new was measured in the place of {names}", "Check that it is not needed.")


def _has_failed(entry: Entry) -> bool:
    """By its own fault, and not because the device went away or the run was stopped."""
    return entry.outcome.status in ("failed", "timeout", *ABSENT) and not entry.outcome.unfinished


def of_no_result(case: Case) -> Iterator[Reason]:
    """Where it has none at all, or none in the configuration that the old version would have shipped in."""
    suspects = [] if case.best else list(case.entries)
    old, new = case.twins[0] if case.twins else (None, None)
    has_lost_its_place = old and new and old.summary.status == "ok" and new.summary.status != "ok"
    for entry in [new, *suspects] if new and has_lost_its_place else suspects:
        if entry.summary.status == "mismatch":
            yield Reason("do_not_ship", "its outputs are wrong", entry=entry)
        elif entry.summary.status == "crashed":
            yield Reason("do_not_ship", "it crashes", entry=entry)
        elif entry is new and has_lost_its_place and _has_failed(entry):
            yield Reason("do_not_ship", "it has no result where the old version was at its best", entry=entry)
    if not case.best or has_lost_its_place:
        yield Reason("cannot_tell", "it has no valid result", entry=new if case.best else case.entries[0])
    elif case.old_entries and case.old_entries[0] is not old:
        yield Reason("cannot_tell", f"it was not measured with {case.old_entries[0].label}, the old version's best")


def _doubts_about_times(best: Entry) -> list[Reason]:
    doubts = (clause for code, clause in _DOUBTS_ABOUT_TIMES.items() if best.summary.is_warned_of(code))
    return [Reason("cannot_tell", clause, entry=best) for clause in doubts]


def _of_ranking(report: Report, case: Case, best: Entry) -> Iterator[Reason]:
    ranking, metric = case.section.ranking, best.analysis.judging.metric
    if ranking is None and sum(entry.summary.status == "ok" for entry in case.entries) > 1:
        clause = f"too few runs gave the {METRICS[metric].label} to rank by it"
        yield Reason("cannot_tell", clause, "Measure for longer.", entry=best)
    elif ranking and ranking.has_no_leader:
        clause = "other programs took too much time to tell which configuration is best"
        yield Reason("cannot_tell", clause, "Stop them, and run it again.")
    elif ranking and ranking.undecided and ranking.best == best.id:
        clause = f"{list_rivals(report, ranking.undecided)} may be {as_good(metric)}"
        yield Reason("cannot_tell", clause, what_would_settle(report, ranking.undecided), "ranking", best)


def _is_no_slower(comparison: Comparison, margin: float) -> bool:
    return comparison.interval is not None and comparison.interval[1] <= 1 + margin


def _gives_something_back(report: Report, comparison: Comparison) -> bool:
    old, new, rightness = (
        report.entries[comparison.baseline],
        report.entries[comparison.candidate],
        comparison.rightness,
    )
    is_better = (rightness.drop and rightness.drop.drop < 0) or (
        rightness.perplexity and rightness.perplexity.ratio < 1
    )
    is_another_model = (
        not new.kind.needs_sentences and rightness.agreement and rightness.agreement.result == "not_compared"
    )
    return is_smaller(old, new) or bool(is_better or is_another_model)


def _of_a_slowdown(report: Report, case: Case, best: Entry) -> Iterator[Reason]:
    """Its best is no slower than the old best if it is no slower in the old best's own configuration.

    It is slower if it is slower in its own best configuration, in which the old version was at most at its best.
    """
    margin = best.analysis.judging.margin
    at_old_best = report.version_comparisons.get(case.twins[0][1].id) if case.twins else None
    if at_old_best is None:
        yield Reason("cannot_tell", "the old version has no result there to compare it with", entry=best)
        return
    if any(twins.differences for twins in report.unpaired if twins.comparison == at_old_best):
        yield Reason("cannot_tell", "its run differs from that of the old version", f"{MEASURE_TOGETHER}.")
        return
    if _is_no_slower(at_old_best, margin):
        return
    own = report.version_comparisons.get(best.id)
    is_slower = own is not None and own.interval is not None and own.interval[0] > 1 + margin
    comparison = own if own and is_slower else at_old_best
    entry = report.entries[comparison.candidate]
    clause = describe_change(report, comparison)
    advice = "Say how much slower it may be with --fail-if-slower."
    if is_slower and not _gives_something_back(report, comparison) and not _doubts_about_times(best):
        yield Reason("do_not_ship", clause, advice, "slowdown", entry)
    elif comparison.verdict == "unclear" and (comparison.interval or comparison.rounds_needed):
        yield Reason("cannot_tell", clause, what_would_settle(report, [comparison]), "slowdown", entry)
    else:
        yield Reason("cannot_tell", clause, advice if comparison.interval else "", "slowdown", entry)


def of_speed(report: Report, case: Case, has_old_version: bool, passed: Collection[GateResult]) -> Iterator[Reason]:
    assert case.best
    best = case.best
    has_a_limit = any(gate.gate.figure in LATENCY_FIGURES and gate.cell == best.id for gate in passed)
    has_a_bar = has_a_limit or any(gate.gate.kind == "slowdown" and gate.cell == best.id for gate in passed)
    if has_old_version and not has_a_bar:
        yield from _of_a_slowdown(report, case, best)
    yield from _doubts_about_times(best)
    if best.figures.missed_deadlines and not has_a_limit:
        clause = f"it missed {describe_deadlines(best.figures)} deadlines"
        yield Reason("cannot_tell", clause, "Say what it must reach with --limit.", entry=best)
    # Where it is to replace an old version or to fit a limit, it need not be shown to be the best of its own.
    if not has_old_version and not has_a_limit:
        yield from _of_ranking(report, case, best)
