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
from harness.report.answer.model_changes import describe_change, is_no_slower, is_smaller
from harness.report.contents import Entry, Report
from harness.report.decision.candidates import Candidate, Case
from harness.report.labels import describe_deadlines
from harness.report.topics.gates import LATENCY_FIGURES, gate_flag, gate_message
from harness.results.metrics import METRICS
from harness.results.records.outcomes import ABSENT, GOLDEN_REFERENCE
from harness.units import format_ns, list_names

Outcome = Literal["do_not_ship", "cannot_tell", "ship"]
WORST_OUTCOME_FIRST: tuple[Outcome, ...] = ("do_not_ship", "cannot_tell", "ship")
_MOST_NAMED = 3
# Python and LiteRT 2's C API each add about a microsecond to an inference, which the classic C API does not.
_RUNNERS_DIFFER_BY_NS = 2_000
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
            check = entry.outcome.output_check
            # Golden outputs may be of other inputs, or of a version that should differ.
            is_golden = check is not None and GOLDEN_REFERENCE in check.references
            yield Reason(
                "do_not_ship", f"its outputs are {'not those of --expect' if is_golden else 'wrong'}", entry=entry
            )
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


def _of_stages(report: Report, case: Case, best: Entry) -> Iterator[Reason]:
    """A pipeline that ran in one mix of configurations is at its best only if each stage is."""
    stage_ids = {part.id for part in case.parts if part is not best} if len(case.entries) == 1 else set()
    for section in report.sections:
        if (ranking := section.ranking) and ranking.undecided and ranking.best in stage_ids:
            rivals = f"{list_rivals(report, ranking.undecided)} may be {as_good(best.analysis.judging.metric)}"
            clause = f"for its stage {section.entries[0].model_name}, {rivals}"
            yield Reason("cannot_tell", clause, "Measure for longer, or say what it must fit with --limit.", entry=best)


def _is_decided_by_the_runners(old: Entry, new: Entry) -> bool:
    old_ns, new_ns = old.figures.median_ns or 0, new.figures.median_ns or 0
    could_pass_the_margin = new.analysis.judging.margin * old_ns < _RUNNERS_DIFFER_BY_NS
    return old.cell.runner != new.cell.runner and could_pass_the_margin and abs(new_ns - old_ns) < _RUNNERS_DIFFER_BY_NS


def _of_a_median_that_was_not_compared(case: Case, best: Entry) -> Iterator[Reason]:
    """To be as good by another --metric is not to be as fast."""
    judging, old = best.analysis.judging, case.old_entries[0] if case.old_entries else None
    old_ns, new_ns = old.figures.interval_ns if old else None, best.figures.interval_ns
    if old and old_ns and new_ns and judging.metric != "median" and new_ns[0] > old_ns[1] * (1 + judging.margin):
        times = f"{format_ns(best.figures.median_ns)}, against {format_ns(old.figures.median_ns)}"
        clause = f"its median is {times} for {old.version_name}"
        yield Reason("cannot_tell", clause, "Say how long it may take with --limit.", entry=best)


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
    if _is_decided_by_the_runners(report.entries[at_old_best.baseline], report.entries[at_old_best.candidate]):
        yield Reason("cannot_tell", "it is so quick that the cost of each runtime's own API decides the comparison")
        return
    if is_no_slower(at_old_best, margin):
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
    yield from () if has_a_limit else _of_a_median_that_was_not_compared(case, best)
    yield from _doubts_about_times(best)
    if best.figures.missed_deadlines and not has_a_limit:
        clause = f"it missed {describe_deadlines(best.figures)} deadlines"
        yield Reason("cannot_tell", clause, "Say what it must reach with --limit.", entry=best)
    # Where it is to replace an old version or to fit a limit, it need not be shown to be the best of its own.
    if not has_old_version and not has_a_limit:
        yield from _of_ranking(report, case, best)
        yield from _of_stages(report, case, best)
