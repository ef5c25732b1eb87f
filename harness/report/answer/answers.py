"""For each model and device: which configuration is best, how long it takes, and how sure that is."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

from harness.analysis.compare.comparisons import Comparison
from harness.analysis.compare.ranking import Ranking
from harness.analysis.figures.summary import SAMPLES_CHANGED
from harness.analysis.gates.results import MEASURE_LONGER, MEASURE_TOGETHER
from harness.limits import MAX_ROUNDS
from harness.notices import DISTURBED
from harness.record import Record
from harness.report.contents import Entry, Report, Section
from harness.report.labels import describe_deadlines, describe_placement, times_as_much
from harness.report.topics.timeline import throttling_sentences
from harness.report.topics.versions import answers_word, is_same_version
from harness.results.metrics import METRICS
from harness.units import count, format_ns, format_share, list_names

_MOST_RIVALS_NAMED = 3
_GATE_DOUBTS = {"fail": ", but fails a gate", "unclear": ", but a gate cannot tell"}


class Answer(Record):
    section: Section
    standing: Literal["decided", "open", "none"]
    sentences: Sequence[str]  # the first follows the section's subject
    best: Entry | None = None

    @property
    def text(self) -> str:
        return f"{self.section.subject}: {' '.join(self.sentences)}"


def what_would_settle(report: Report, unclear: Sequence[Comparison]) -> str:
    entries = [report.entries[cell] for pair in unclear for cell in (pair.baseline, pair.candidate)]
    if not all(pair.paired for pair in unclear):
        return f"{MEASURE_TOGETHER}."
    if any(pair.has_only_bounds for pair in unclear) or any(entry.summary.is_warned_of(DISTURBED) for entry in entries):
        return "Other programs took too much time to tell, so stop them."
    if any((pair.rounds_needed or 0) > MAX_ROUNDS for pair in unclear):
        return "They are too close to tell apart through the noise."
    if report.rounds_to_settle is None:
        return f"{MEASURE_LONGER}."
    metric = entries[0].analysis.judging.metric
    flag = f" --metric {metric}" if METRICS[metric].needs_new_processes else ""
    return f"A run with --rounds {report.rounds_to_settle}{flag} should settle it."


def as_good(metric: str) -> str:
    return "just as fast" if METRICS[metric].is_time and metric != "cpu" else "just as good"


def list_rivals(report: Report, comparisons: Sequence[Comparison]) -> str:
    return list_names([report.entries[other.candidate].label for other in comparisons], _MOST_RIVALS_NAMED)


def rival_sentences(report: Report, ranking: Ranking, with_undecided: bool = True) -> Iterator[str]:
    judging = report.entries[ranking.best].analysis.judging
    metric = METRICS[judging.metric]
    behind, tied = ([other for other in ranking.others if other.verdict == verdict] for verdict in ("slower", "same"))
    if tied:
        are = "are" if len(tied) > 1 else "is"
        yield f"{list_rivals(report, tied)} {are} {as_good(judging.metric)}, within {100 * judging.margin:g}%."
    if unknown := [other for other in ranking.others if other.ratio is None and not other.disturbed]:
        yield f"{list_rivals(report, unknown)} could not be compared, for want of a {metric.label} in the same rounds."
    undecided = [other for other in ranking.undecided if other not in unknown]
    if undecided and with_undecided:
        yield f"{list_rivals(report, undecided)} may be {as_good(judging.metric)}."
        yield what_would_settle(report, undecided)
    elif behind:
        yield f"{list_rivals(report, behind[:1])} {times_as_much(behind[0], judging.metric)}."
    if judging.metric in ("startup", "first"):
        yield from _first_result_elsewhere(report, ranking)


def _first_result_elsewhere(report: Report, ranking: Ranking) -> Iterator[str]:
    """Work can be put off from loading to the first run, so to lead in either is not to answer first."""
    best = report.entries[ranking.best]
    entries = [best, *(report.entries[other.candidate] for other in ranking.others)]
    soonest = min(entries, key=lambda entry: entry.figures.cold_ns or math.inf)
    if soonest is not best and best.figures.cold_ns is not None:
        yield (
            f"But its first result came {format_ns(best.figures.cold_ns)} after loading began, and that of "
            f"{soonest.label} after {format_ns(soonest.figures.cold_ns)}: --metric cold compares those."
        )


def figure_sentence(best: Entry) -> str:
    """With what must be said wherever a configuration is recommended."""
    text = best.kind.figure(best)
    if best.partly_delegated:
        text += f", with {describe_placement(best.outcome.placement)} nodes delegated"
    if mode := best.cell.configuration.npu_mode:
        text += f", with the NPU's mode set to {mode}"
    if best.has_other_threads:
        text += ", though the runtime did not use that thread count"
    return f"{text}."


def over_time_sentences(best: Entry) -> Iterator[str]:
    if best.figures.missed_deadlines is not None:
        yield f"It missed {describe_deadlines(best.figures)} deadlines."
    if best.summary.sustained:
        yield best.kind.over_time(best, best.summary.sustained)
        yield from throttling_sentences(best.summary.sustained)


def own_accuracy_sentence(best: Entry) -> Iterator[str]:
    if accuracy := best.summary.accuracy:
        low, high = map(format_share, accuracy.interval)
        inputs = count(accuracy.samples, "input")
        yield f"Its {accuracy.measure.in_full} is {format_share(accuracy.value)} ({low} to {high}) on {inputs}."


def _rightness(report: Report, section: Section, best: Entry) -> Iterator[str]:
    yield from own_accuracy_sentence(best)
    for comparison in section.comparisons:
        old, agreement = report.entries[comparison.baseline], comparison.rightness.agreement
        if comparison.candidate != best.id or not agreement or is_same_version(old, best):
            continue
        if best.cell.reply:
            change = comparison.rightness.perplexity
            yield f"Against {old.version_name}, perplexity {change.describe() if change else 'was not compared'}."
        else:
            yield f"Against {old.version_name}, its answers {answers_word(agreement)}."


def _advice(report: Report, section: Section, best: Entry) -> str:
    results = {gate.result for gate in report.gates if gate.cell == best.id}
    but = next((words for result, words in _GATE_DOUBTS.items() if result in results), "")
    if section.ranking is None:
        only = f"only {best.label} {'gave a result' if len(section.entries) > 1 else 'was measured'}"
        return f"{best.kind.alone(best) or only}{but}."
    if section.ranking.has_no_leader:
        return f"other programs took too much time to tell which is best. It may be {best.label}{but}."
    if section.ranking.undecided:
        return f"{best.label} leads so far{but}."
    return f"{best.label} {METRICS[best.analysis.judging.metric].best}{but}."


def answer_for(report: Report, section: Section) -> Answer:
    ranking, ok = section.ranking, [entry for entry in section.entries if entry.summary.status == "ok"]
    if not ok:
        return Answer(section, "none", ["there is no valid result."])
    if any(SAMPLES_CHANGED in entry.summary.notices for entry in ok):
        return Answer(section, "none", ["there is no answer, because the samples were changed."])
    if ranking is None and len(ok) > 1:
        label = METRICS[ok[0].analysis.judging.metric].label
        return Answer(section, "open", [f"too few runs gave the {label} to rank by it. Measure for longer."])
    best = report.entries[ranking.best] if ranking else ok[0]
    sentences = [_advice(report, section, best), figure_sentence(best), *_rightness(report, section, best)]
    sentences += [*over_time_sentences(best), *best.kind.caveat]
    if ranking is None:
        return Answer(section, "decided", sentences, best)
    sentences += rival_sentences(report, ranking)
    return Answer(section, "open" if ranking.undecided else "decided", sentences, best)


def all_answers(report: Report) -> list[Answer]:
    """A pipeline answers for its stages."""
    return [answer_for(report, section) for section in report.sections if not section.is_stage]
