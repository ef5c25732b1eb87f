"""Speed, rightness and size, in a line each. None repeats what the decision has quoted."""

from collections import Counter
from collections.abc import Iterator, Sequence

from harness.analysis.compare.comparisons import Comparison
from harness.report.answer import answers, model_changes
from harness.report.contents import Entry, Report
from harness.report.decision.candidates import Case
from harness.report.decision.deciding import Decision
from harness.report.labels import describe_check
from harness.report.topics.perplexity import perplexity_sentence
from harness.report.topics.versions import (
    accuracy_sentence,
    agreement_sentence,
    agreement_tally,
    answers_differ,
    cause_sentence,
    is_same_version,
)
from harness.results.records.outcomes import OWN_REFERENCE, OutputCheck
from harness.units import count, format_bytes, list_names, significant

_MOST_WINNERS_NAMED = 2
_MOST_CASES_TOLD = 2


def _after(opening: str, sentence: str) -> str:
    return f"{opening}, {sentence[0].lower()}{sentence[1:]}" if opening else sentence


def _cases(decisions: Sequence[Decision]) -> list[Case]:
    return [case for decision in decisions for case in decision.candidate.cases]


def _comparisons(report: Report, entries: Sequence[Entry]) -> list[Comparison]:
    return [report.version_comparisons[entry.id] for entry in entries if entry.id in report.version_comparisons]


def _has_quoted(decisions: Sequence[Decision], subject: str, entries: Sequence[Entry]) -> bool:
    reason = decisions[0].reason
    return len(decisions) == len(entries) == 1 and reason.subject == subject and reason.entry is entries[0]


def _speed_of_one(report: Report, decision: Decision, case: Case, best: Entry, place: str) -> Iterator[str]:
    is_at_old_best = not case.twins or case.twins[0][1] is best
    is_named = decision.configuration is best and not place and is_at_old_best
    opening = "" if is_named else f"With {best.label}{place}"
    own = report.version_comparisons.get(best.id)
    if own and not _has_quoted([decision], "slowdown", [best]):
        change = model_changes.describe_change(report, own)
        yield _after(opening, f"{change[0].upper()}{change[1:]}.")
        yield from [answers.figure_sentence(best)] if best.kind.needs_sentences else ()
    else:
        yield _after(opening, answers.figure_sentence(best))
    yield from model_changes.unlike_medians(report, own) if own else ()
    yield from cause_sentence(own) if own else ()
    yield from answers.over_time_sentences(best)
    if case.twins:
        yield from model_changes.in_other_configurations(report, own, case.twins)
        if lost := case.lost:
            yield f"It has no result in {count(len(lost), 'configuration')} in which {lost[0].version_name} has one."
    elif (ranking := case.section.ranking) and ranking.best == best.id:
        yield from answers.rival_sentences(report, ranking, not _has_quoted([decision], "ranking", [best]))


def _winners(cases: Sequence[Case]) -> Iterator[str]:
    def of_all(number: int) -> str:
        return "every case" if number == len(cases) else f"{number:,} of {len(cases):,} cases"

    winners = Counter(case.best.label for case in cases if case.best and case.best.id in case.section.leaders)
    if winners:
        (label, number), *others = winners.most_common()
        wins = [f"{label} is best in {of_all(number)}", *(f"{label} in {number:,}" for label, number in others)]
        yield f"{list_names(wins, _MOST_WINNERS_NAMED)}."
    if alone := sum(sum(entry.summary.status == "ok" for entry in case.entries) == 1 for case in cases):
        yield f"In {of_all(alone)}, only one configuration has a result."
    if undecided := sum(bool(case.section.contenders) for case in cases):
        yield f"In {of_all(undecided)}, the rounds cannot yet tell which configuration is best."


def _speed(report: Report, decisions: Sequence[Decision]) -> Iterator[str]:
    cases = _cases(decisions)
    measured = [(case, case.best) for case in cases if case.best]
    if len(decisions) == 1 and len(cases) <= _MOST_CASES_TOLD:
        for case, best in measured:
            is_by_device = len({other.entries[0].device_name for other in cases}) > 1
            place = f" on {best.short_device_name}" if is_by_device else f" for {best.model_name}"
            yield from _speed_of_one(report, decisions[0], case, best, place if len(cases) > 1 else "")
    elif comparisons := _comparisons(report, [best for _, best in measured]):
        yield model_changes.tally_sentence(report, comparisons)
    else:
        yield from _winners(cases)
    yield from model_changes.between_runs(report, [best for _, best in measured])
    if missing := len(cases) - len(measured):
        yield (
            "No configuration has a valid time."
            if len(cases) == 1
            else f"In {missing:,} of {len(cases):,} cases, there is no valid result."
        )


def _against_old_versions(report: Report, decisions: Sequence[Decision], parts: Sequence[Entry]) -> Iterator[str]:
    comparisons = [
        comparison
        for comparison in _comparisons(report, parts)
        if not is_same_version(report.entries[comparison.baseline], report.entries[comparison.candidate])
    ]
    languages = [comparison for comparison in comparisons if report.entries[comparison.candidate].cell.reply]
    others = [comparison for comparison in comparisons if not report.entries[comparison.candidate].cell.reply]
    if languages:
        yield perplexity_sentence(report, languages, not _has_quoted(decisions, "perplexity_rise", parts))
    if others and len(decisions) > 1:
        yield agreement_tally([pair.rightness.agreement for pair in others if pair.rightness.agreement])
    elif others:
        yield agreement_sentence([pair.rightness for pair in others], not _has_quoted(decisions, "agreement", parts))
        yield from () if _has_quoted(decisions, "accuracy_drop", parts) else accuracy_sentence(report, others)
        yield from _worse_elsewhere(report, decisions[0], others)


def _worse_elsewhere(report: Report, decision: Decision, told: Sequence[Comparison]) -> Iterator[str]:
    worse = list(filter(answers_differ, _comparisons(report, decision.candidate.entries)))
    if worse and not any(map(answers_differ, told)):
        labels = dict.fromkeys(report.entries[comparison.candidate].label for comparison in worse)
        yield f"With {list_names(list(labels), _MOST_WINNERS_NAMED)}, their answers differ."


def _on_which_inputs(entry: Entry, check: OutputCheck) -> str:
    if entry.cell.reply or not check.samples:
        return ""
    if not check.real_inputs:
        return f" on {count(check.samples, 'made-up input')}"
    samples = entry.cell.samples or 1
    share = f"{check.own_samples:,} of " if check.own_samples and check.own_samples < samples else ""
    return f" on {share}your {count(samples, 'input') if samples > 1 else 'input'}"


def _own_check(entry: Entry) -> Iterator[str]:
    check = entry.outcome.output_check
    if scored := entry.outcome.scored_text:
        yield f"Its perplexity is {significant(scored.perplexity())} on {count(sum(scored.tokens), 'token')}."
    if check is None:
        yield "Its outputs were not checked."
    elif check.result == "match":
        is_its_own = check.references == [entry.cell.configuration.delegate]
        reference = "its own in another process" if is_its_own else f"those of {check.described_references}"
        yield f"Its outputs match {reference}{_on_which_inputs(entry, check)}."
    elif check != OWN_REFERENCE:
        yield "The check of its outputs is inconclusive."


def _rightness(report: Report, decisions: Sequence[Decision]) -> Iterator[str]:
    parts = [part for decision in decisions for part in decision.candidate.parts]
    if sentences := list(_against_old_versions(report, decisions, parts)):
        yield from sentences
    elif len(parts) == 1:
        yield from _own_check(parts[0])
        yield from answers.own_accuracy_sentence(parts[0])
    elif parts:
        matching = sum(describe_check(part.outcome.output_check) == "match" for part in parts)
        noun = "stage" if parts[0].model.is_stage else "case"
        passed = f"The outputs pass the check in {matching:,} of {count(len(parts), noun)}"
        rest = ", and nothing confirms the rest" if matching < len(parts) else ""
        yield f"{passed}{rest}." if matching else "No check confirms that the outputs are right."
    else:
        yield "No configuration gave valid outputs."


def _size(report: Report, decisions: Sequence[Decision]) -> Iterator[str]:
    cases = _cases(decisions)
    sizes = sorted({case.entries[0].model.size_bytes for case in cases})
    if len(sizes) > 1:
        yield f"The files are of {format_bytes(sizes[0])} to {format_bytes(sizes[-1])}."
    else:
        old, new = next((case.twins[0] for case in cases if case.twins), (None, cases[0].entries[0]))
        change = f", which is {model_changes.describe_size(old, new)}" if old and len(decisions) == 1 else ""
        subject = "Its files come to" if new.cell.stages else "Its file is" if len(decisions) == 1 else "Each file is"
        yield f"{subject} {format_bytes(sizes[0])}{change}."
    if peak_bytes := max((case.best.figures.peak_rss_bytes or 0 for case in cases if case.best), default=0):
        at_most = "up to " if len(cases) > 1 else ""
        yield f"With its runtime, it took {at_most}{format_bytes(peak_bytes)} of memory."


def three_lines(report: Report, decisions: Sequence[Decision]) -> list[tuple[str, str]]:
    """Each one's name and text. They are about the best configurations of these candidates together."""
    lines = {"Speed": _speed, "Rightness": _rightness, "Size": _size}
    return [(name, " ".join(sentences(report, decisions))) for name, sentences in lines.items()]
