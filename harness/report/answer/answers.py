"""For each model and device: what to use, how long it takes, and how sure that is."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from harness.analysis.compare.comparisons import Comparison
from harness.analysis.compare.ranking import Ranking
from harness.analysis.figures.summary import SAMPLES_CHANGED
from harness.limits import MAX_ROUNDS
from harness.notices import DISTURBED
from harness.report.contents import Entry, Report, Section
from harness.report.labels import describe_deadlines, describe_placement, format_metric, times_as_much
from harness.report.topics.language import rates_clause, sustained_rates
from harness.report.topics.pipelines import NOT_MODELLED, pipeline_opening
from harness.report.topics.versions import ANSWER_WORDS
from harness.results.metrics import METRICS
from harness.runtimes.delegates import AUTO
from harness.units import count, format_ns, format_share, list_names

_MOST_RIVALS_NAMED = 3


@dataclass(frozen=True)
class Answer:
    section: Section
    standing: Literal["decided", "open", "alone", "none"]
    sentences: Sequence[str]  # the first follows the section's subject
    best: Entry | None = None

    @property
    def text(self) -> str:
        return f"{self.section.subject}: {' '.join(self.sentences)}"


def _what_would_settle(report: Report, ranking: Ranking, undecided: Sequence[Comparison]) -> str:
    entries = [report.entries[at] for at in (ranking.best, *(other.candidate for other in undecided))]
    if ranking.has_no_leader:
        return "Stop the other programs to settle it."
    if any(entry.summary.is_warned_of(DISTURBED) for entry in entries):
        return "Other programs took too much time to tell."
    neediest = max(undecided, key=lambda other: other.rounds_needed or 0)
    if (needed := neediest.rounds_needed or 0) > MAX_ROUNDS:
        return "They are too close to tell apart through the noise."
    metric = entries[0].analysis.judging.metric
    flag = f" --metric {metric}" if METRICS[metric].needs_new_processes else ""
    return f"About {count(needed - neediest.rounds, 'more round')} would settle it (--rounds {needed}{flag})."


def _rivals(report: Report, ranking: Ranking) -> Iterator[str]:
    judging = report.entries[ranking.best].analysis.judging
    metric = METRICS[judging.metric]
    as_good = "just as fast" if metric.is_time and judging.metric != "cpu" else "just as good"
    behind, tied = ([other for other in ranking.others if other.verdict == verdict] for verdict in ("slower", "same"))

    def listed(comparisons: Sequence[Comparison]) -> str:
        return list_names([report.entries[own.candidate].label for own in comparisons], _MOST_RIVALS_NAMED)

    if tied:
        yield f"{listed(tied)} {'are' if tied[1:] else 'is'} {as_good}, within {100 * judging.margin:g}%."
    if unknown := [other for other in ranking.others if other.ratio is None and not other.disturbed]:
        yield f"{listed(unknown)} could not be compared, for want of a {metric.label} in the same rounds."
    if undecided := [other for other in ranking.undecided if other not in unknown]:
        yield f"{listed(undecided)} may be {as_good}. {_what_would_settle(report, ranking, undecided)}"
    elif behind:
        yield f"{listed(behind[:1])} {times_as_much(behind[0], judging.metric)}."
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


def _figure(best: Entry) -> str:
    """With what must be said wherever a configuration is recommended."""
    metric = best.analysis.judging.metric
    figure = format_metric(metric, best.summary)
    text = f"It takes {figure}" if metric == "median" else f"Its {METRICS[metric].label} is {figure}"
    if best.summary.language:
        text = rates_clause(best.summary.language) + ("" if metric in ("median", "decode") else f". {text}")
    elif best.cell.stages and metric == "median":
        text = f"A frame takes {figure}"
    if best.partly_delegated:
        text += f", with {describe_placement(best.outcome.placement)} nodes delegated"
    if best.has_other_threads:
        text += ", though the runtime did not use that thread count"
    return f"{text}."


def _over_time(best: Entry) -> Iterator[str]:
    if best.figures.missed_deadlines is not None:
        yield f"It missed {describe_deadlines(best.figures)} deadlines."
    if best.summary.language and best.summary.sustained:
        yield sustained_rates(best.summary.language, best.summary.sustained)
    elif sustained := best.summary.sustained:
        yield f"In its last {sustained.window_s} s, a run took {sustained.ratio:.2f} times as long as in its first."


def _rightness(report: Report, section: Section, best: Entry) -> Iterator[str]:
    if accuracy := best.summary.accuracy:
        low, high = map(format_share, accuracy.interval)
        inputs = count(accuracy.samples, "input")
        yield f"Its top-1 accuracy is {format_share(accuracy.top1)} ({low} to {high}) on {inputs}."
    for own in section.comparisons:
        old = report.entries[own.baseline].model
        if own.candidate == best.id and own.agreement and old.sha256 != best.model.sha256:
            yield f"Against {old.label}, its answers {ANSWER_WORDS[own.agreement.result]}."


def _advice(report: Report, section: Section, best: Entry) -> str:
    results = {gate.result for gate in report.gates if gate.cell == best.id}
    but = ", but fails a gate" if "fail" in results else ", but a gate cannot tell" if "unclear" in results else ""
    if section.ranking is None and best.cell.stages and best.cell.configuration.delegate == AUTO:
        return f"its stages' best configurations give {best.label}{but}."
    if section.ranking is None:
        return f"only {best.label} {'gave a result' if section.entries[1:] else 'was measured'}{but}."
    if section.ranking.has_no_leader:
        return f"other programs took too much time to tell which is best. It may be {best.label}{but}."
    if section.ranking.undecided:
        return f"{best.label} leads so far{but}."
    return f"{best.label} {METRICS[best.analysis.judging.metric].best}{but}." if but else f"use {best.label}."


def answer_for(report: Report, section: Section) -> Answer:
    ranking, ok = section.ranking, [entry for entry in section.entries if entry.summary.status == "ok"]
    if not ok:
        return Answer(section, "none", ["there is no valid result."])
    if any(SAMPLES_CHANGED in entry.summary.notices for entry in ok):
        return Answer(section, "none", ["there is no answer, because the samples were changed."])
    if ranking is None and ok[1:]:
        label = METRICS[ok[0].analysis.judging.metric].label
        return Answer(section, "open", [f"too few runs gave the {label} to rank by it. Measure for longer."])
    best = report.entries[ranking.best] if ranking else ok[0]
    sentences = [_advice(report, section, best), _figure(best), *_rightness(report, section, best), *_over_time(best)]
    if best.cell.stages:
        sentences = [*pipeline_opening(report, best, sentences[0], sentences[1]), *sentences[2:], NOT_MODELLED]
    if ranking is None:
        return Answer(section, "alone", sentences, best)
    return Answer(section, "open" if ranking.undecided else "decided", [*sentences, *_rivals(report, ranking)], best)


def all_answers(report: Report) -> list[Answer]:
    """A pipeline answers for its stages."""
    return [answer_for(report, section) for section in report.sections if not section.is_stage]
