"""Ship, do not ship, or cannot tell yet: for each candidate, with the reason and what was not checked."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.outputs.scorers.by_task import SCORERS
from harness.record import Record
from harness.report.contents import Entry, Report
from harness.report.decision import reasons
from harness.report.decision.candidates import Candidate, find_candidates
from harness.report.decision.reasons import WORST_OUTCOME_FIRST, Outcome, Reason
from harness.report.decision.rightness_reasons import of_rightness
from harness.report.topics.gates import LATENCY_FIGURES, describe_fit
from harness.report.topics.versions import is_same_version
from harness.results.metrics import METRICS
from harness.units import list_names

_MOST_NAMED = 2
VERBS: dict[Outcome, str] = {
    "ship": "Ship",
    "do_not_ship": "Do not ship",
    "cannot_tell": "Cannot tell yet whether to ship",
}


class Decision(Record):
    candidate: Candidate
    reason: Reason
    configuration: Entry | None  # the one that its sentence names
    place: str  # that configuration and its device, to follow the candidate's name
    not_checked: Sequence[str]

    @property
    def outcome(self) -> Outcome:
        return self.reason.outcome

    @property
    def verdict(self) -> str:
        return f"{VERBS[self.outcome]} {self.candidate.name}{self.place}:"

    @property
    def explanation(self) -> str:
        return f"{self.reason.clause}. {self.reason.advice}".strip()

    @property
    def sentence(self) -> str:
        return f"{self.verdict} {self.explanation}"


def _against(report: Report, candidate: Candidate) -> Iterator[Reason]:
    """Of equally bad reasons, the first is told."""
    has_old_version = candidate.old_name is not None
    passed = [gate for gate in candidate.gates if gate.result == "pass"]
    yield from reasons.of_gates(report, candidate)
    yield from reasons.of_what_is_missing(candidate)
    for case in candidate.cases:
        yield from reasons.of_no_result(case)
    for part in candidate.parts:
        yield from of_rightness(
            report, part, has_old_version, {gate.gate.kind for gate in passed if gate.cell == part.id}
        )
    for case in candidate.cases:
        if case.best:
            yield from reasons.of_speed(report, case, has_old_version, passed)


def _for_a_new_version(report: Report, candidate: Candidate) -> Iterator[str]:
    pairs = [report.version_comparisons[part.id] for part in candidate.parts]
    if all(is_same_version(report.entries[pair.baseline], report.entries[pair.candidate]) for pair in pairs):
        yield f"it is the same file as {candidate.old_name}"
    elif candidate.bests[0].cell.reply:
        yield f"it predicts a text about as well as {candidate.old_name}"
    else:
        yield f"its answers agree with those of {candidate.old_name}"
    at_old_best = [report.version_comparisons[case.twins[0][1].id] for case in candidate.cases]
    is_faster = all(pair.verdict == "faster" for pair in at_old_best)
    if (metric := candidate.bests[0].analysis.judging.metric) == "median":
        yield "it is faster" if is_faster else "it is no slower"
    else:
        yield f"its {METRICS[metric].label} is {'lower' if is_faster else 'no higher'}"


def _in_favour(report: Report, candidate: Candidate) -> str:
    """Where nothing is against it. Under gates, the rules that they replaced have shown nothing."""
    first = candidate.cases[0]
    assert first.best
    if candidate.gates:
        fit = describe_fit(candidate.gates, first.best) if len(candidate.cases) == 1 else None
        has_others = len({gate.gate for gate in candidate.gates}) > 1
        return f"{fit}, and passes every gate" if fit and has_others else fit or "it passes every gate"
    if candidate.old_name:
        return ", and ".join(_for_a_new_version(report, candidate))
    checked = "its outputs pass the check"
    if len(candidate.cases) > 1:
        return f"{checked} in each best configuration"
    if first.best.id in first.section.leaders:
        tied = ", in a tie" if len(first.section.leaders) > 1 else ""
        return f"it {METRICS[first.best.analysis.judging.metric].best}{tied}, and {checked}"
    return checked


def _inputs_left_out(report: Report, entry: Entry) -> int:
    comparison, check = report.version_comparisons.get(entry.id), entry.outcome.output_check
    if comparison and comparison.rightness.agreement:
        return comparison.rightness.agreement.left_out
    if check and check.real_inputs and check.own_samples and not entry.summary.accuracy:
        return max((entry.cell.samples or 0) - check.own_samples, 0)
    return 0


def _not_checked(report: Report, candidate: Candidate) -> Iterator[str]:
    entries = candidate.parts or candidate.entries
    if entries[0].cell.reply:
        if not all(entry.analysis.run.settings.get("score_text") for entry in entries):
            yield "your own text (--score-text)"
        yield "the sense of its replies"
    else:
        if not all(entry.cell.samples_sha256 or _had_real_inputs(entry) for entry in entries):
            yield "real inputs (--input)"
        if left_out := max(_inputs_left_out(report, entry) for entry in entries):
            yield f"{left_out:,} of your inputs"
        if not all(entry.summary.accuracy for entry in entries):
            tasks = {task.task for entry in entries for task in entry.cell.tasks}
            yield (
                "accuracy (--labels)"
                if any(scorer.measure and scorer.task in tasks for scorer in SCORERS)
                else "accuracy"
            )
    if entries[0].analysis.judging.metric not in LATENCY_FIGURES:
        yield "speed (--metric median)"
    if all(entry.cell.device == "local" for entry in entries):
        yield "a phone or board (--device)"
    elif not any(entry.summary.sustained for entry in candidate.entries):
        yield "a warm device (--sustain)"
    if any(best.cell.stages for best in candidate.bests):
        yield "the app's own code between the stages"


def _had_real_inputs(entry: Entry) -> bool:
    """Runs before version 0.3 have no hash of their samples."""
    check = entry.outcome.output_check
    return entry.outcome.predictions is not None or (check is not None and check.real_inputs)


def _named_configuration(candidate: Candidate, reason: Reason) -> Entry | None:
    """A reason that holds for a model wherever it runs, such as other answers, is not narrowed to where it was seen."""
    entry = reason.entry
    if reason.outcome == "ship":
        return candidate.bests[0] if len({best.label for best in candidate.bests}) == 1 else None
    if (
        entry is None
        or entry.model.is_stage
        or (entry.summary.status != "ok" and reason.outcome == "cannot_tell" and not reason.gate)
    ):
        return None
    is_of_the_model = reason.subject in ("agreement", "accuracy_drop", "perplexity_rise")
    return None if is_of_the_model and len(candidate.cases) == 1 and entry is candidate.cases[0].best else entry


def _place(candidate: Candidate, reason: Reason, named: Entry | None) -> str:
    about = (
        [reason.entry] if reason.entry and len(candidate.cases) > 1 else [case.entries[0] for case in candidate.cases]
    )
    words = []
    if len(about) == 1 and about[0].model_name != candidate.name:
        words.append(f"for {about[0].model_name}")
    if named:
        words.append(f"with {named.label}")
    # Only where a device is what the words are limited to. The table has them all.
    devices = list(dict.fromkeys(entry.short_device_name for entry in about))
    if devices != ["local"] and len(devices) <= 2:
        words.append(f"on {list_names(devices)}")
    return "".join(f" {word}" for word in words)


def _where_else(candidate: Candidate, told: Reason, every: Sequence[Reason]) -> str:
    """An answer that names one device must not pass for good news of the others."""
    alike = {reason.entry.id for reason in every if reason.entry and reason.outcome == told.outcome}
    others = []
    for case in candidate.cases:
        ids = {entry.id for entry in (*case.entries, *case.parts)}
        if told.entry and told.entry.id not in ids and ids & alike:
            others.append(case.section.subject)
    return f"The answer is the same for {list_names(others, _MOST_NAMED)}." if others else ""


def _decide(report: Report, candidate: Candidate) -> Decision:
    every = list(_against(report, candidate))
    worst = min(every, key=lambda reason: WORST_OUTCOME_FIRST.index(reason.outcome), default=None)
    reason = reasons.of_the_run(candidate) or worst or Reason("ship", _in_favour(report, candidate))
    reason = replace(reason, advice=f"{_where_else(candidate, reason, every)} {reason.advice}".strip())
    named = _named_configuration(candidate, reason)
    return Decision(candidate, reason, named, _place(candidate, reason, named), list(_not_checked(report, candidate)))


def decide(report: Report) -> list[Decision]:
    """The worst first."""
    decisions = [_decide(report, candidate) for candidate in find_candidates(report)]
    return sorted(decisions, key=lambda decision: WORST_OUTCOME_FIRST.index(decision.outcome))
