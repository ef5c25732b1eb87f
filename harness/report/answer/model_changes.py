"""The sentences that set one model against another, or one run against an earlier one."""

from collections import Counter
from collections.abc import Sequence

from harness.analysis.compare.beside_speed import other_tokens
from harness.analysis.compare.comparisons import Comparison
from harness.report.contents import Entry, Report
from harness.report.labels import format_ratio, times_as_much, verdict_word
from harness.report.topics.perplexity import perplexity_sentence
from harness.report.topics.versions import (
    accuracy_sentence,
    agreement_sentence,
    agreement_tally,
    cause_sentence,
    is_same_version,
)
from harness.results.metrics import METRICS
from harness.results.records.answers import Agreement
from harness.units import count, list_names

_MOST_PAIRS_TOLD = 2
_LEAST_CHANGE_OF_SIZE = 0.01


def _one(report: Report, comparison: Comparison, old: str) -> str:
    new = report.entries[comparison.candidate]
    metric = new.analysis.judging.metric
    if comparison.rounds and other_tokens(report.entries[comparison.baseline].summary, new.summary, metric):
        return f"processed other numbers of tokens than {old}"
    if comparison.interval is None:
        return f"has too few rounds to be compared with {old}"
    if comparison.verdict in ("faster", "slower"):
        return times_as_much(comparison, metric, old)
    low, high = map(format_ratio, comparison.interval)
    span = f"its {METRICS[metric].label} is {low} to {high} times that one's"
    return (
        f"is the same as {old}: {span}" if comparison.verdict == "same" else f"may or may not differ from {old}: {span}"
    )


def _known_ratios(comparison: Comparison) -> Sequence[float]:
    return [comparison.ratio] if comparison.ratio else comparison.interval or ()


def _tally(comparisons: Sequence[Comparison], metric: str, noun: str) -> str:
    """As in: slower in 3 of 5 configurations (1.20 to 1.50 times as long), the same in 1 and not yet settled in 1."""
    parts: list[str] = []
    verdicts = Counter(comparison.verdict for comparison in comparisons)
    for verdict in sorted(verdicts, key=lambda verdict: (verdict == "unclear", -verdicts[verdict])):
        where = f"{verdicts[verdict]:,}"
        if not parts:
            every = f"both {noun}s" if len(comparisons) == 2 else f"all {where} {noun}s"
            where = f"{where} of {count(len(comparisons), noun)}" if verdicts.keys() - {verdict} else every
        part = f"{'not yet settled' if verdict == 'unclear' else verdict_word(verdict, metric)} in {where}"
        if verdict in ("faster", "slower"):
            alike = (comparison for comparison in comparisons if comparison.verdict == verdict)
            ratios = sorted(ratio for comparison in alike for ratio in _known_ratios(comparison))
            span = " to ".join(dict.fromkeys(map(format_ratio, (ratios[0], ratios[-1]))))
            part += f" ({span} times {METRICS[metric].as_much})"
        parts.append(part)
    return list_names(parts)


def _size(old: Entry, new: Entry) -> list[str]:
    change = new.model.size_bytes / max(old.model.size_bytes, 1) - 1
    if abs(change) < _LEAST_CHANGE_OF_SIZE:
        return []
    return [f"Its file is {min(-change, 0.99):.0%} smaller." if change < 0 else f"Its file is {change:,.0%} larger."]


def _unlike_medians(report: Report, comparisons: Sequence[Comparison]) -> list[str]:
    """A reader who divides the two medians of the table must not be left to guess which ratio holds."""
    for comparison in comparisons:
        old, new = report.entries[comparison.baseline], report.entries[comparison.candidate]
        if comparison.alternated and comparison.interval and old.figures.median_ns and new.figures.median_ns:
            (low, high), slack = comparison.interval, 1 + new.analysis.judging.margin
            if not low / slack <= new.figures.median_ns / old.figures.median_ns <= high * slack:
                return ["That comes from alternating them. Their own medians met other noise, and differ from it."]
    return []


def _lost(report: Report, old: Entry, new: Entry) -> list[str]:
    """A model that has lost its fastest delegate can be the same in every configuration that is left."""

    def working(like: Entry) -> set[object]:
        return {
            (entry.cell.device, like.analysis.versions.shared_by_twins(entry.cell))
            for entry in report.entries
            if entry.analysis is like.analysis and entry.version == like.version and entry.summary.status == "ok"
        }

    lost = len(working(old) - working(new))
    return [f"It has no result in {count(lost, 'configuration')} in which {old.version_name} has one."] if lost else []


def _agreements(comparisons: Sequence[Comparison]) -> list[Agreement]:
    return [comparison.rightness.agreement for comparison in comparisons if comparison.rightness.agreement]


def _beside_speed(report: Report, comparisons: Sequence[Comparison]) -> list[str]:
    """No sentence on a new model's speed stands without one on its answers."""
    old, new = report.entries[comparisons[0].baseline], report.entries[comparisons[0].candidate]
    if is_same_version(old, new):
        return []
    # The layers are told for the configuration that one would ship.
    explained = filter(cause_sentence, comparisons)
    fastest = min(explained, key=lambda pair: report.entries[pair.candidate].figures.median_ns or 0, default=None)
    causes = cause_sentence(fastest) if fastest else []
    if fastest and causes and len(comparisons) > 1:
        causes = [f"With {report.entries[fastest.candidate].label}: {causes[0]}"]
    views = [comparison.rightness for comparison in comparisons]
    answers = perplexity_sentence(report, comparisons) if new.cell.reply else agreement_sentence(views)
    return [*causes, *_size(old, new), answers, *accuracy_sentence(report, comparisons)]


def _pair(report: Report, comparisons: Sequence[Comparison]) -> str:
    old, new = report.entries[comparisons[0].baseline], report.entries[comparisons[0].candidate]
    old_name, new_name = (
        entry.version_name + (f" (run {entry.run_index + 1})" if len(report.analyses) > 1 else "")
        for entry in (old, new)
    )
    if len(comparisons) > 1:
        tally = _tally(comparisons, new.analysis.judging.metric, "configuration")
        is_unsettled = all(comparison.verdict == "unclear" for comparison in comparisons)
        subject = f"the speed of {new_name}" if is_unsettled else new_name
        speed = f"Against {old_name}, {subject} is {tally}."
    elif comparisons[0].paired:
        speed = f"With {new.label}, {new_name} {_one(report, comparisons[0], old_name)}."
    else:
        speed = f"{new.name} {_one(report, comparisons[0], old.name)}."
    if not comparisons[0].paired:
        told = [twins for twins in report.unpaired if twins.comparison in comparisons]
        differences = dict.fromkeys(text for twins in told for text in twins.differences)
        differ = f", and differ in {'; and in '.join(differences)}" if differences else ""
        return " ".join([speed, f"These runs are not paired{differ}.", *_beside_speed(report, comparisons)])
    return " ".join(
        [speed, *_unlike_medians(report, comparisons), *_lost(report, old, new), *_beside_speed(report, comparisons)]
    )


def model_changes(report: Report, brief: bool = False) -> list[str]:
    """A passage for each pair of models. If `brief`, many pairs get one sentence together."""
    pairs: dict[object, list[Comparison]] = {}
    for comparison in report.comparisons:
        if comparison.kind != "configuration":
            sides = report.entries[comparison.baseline], report.entries[comparison.candidate]
            pairs.setdefault(tuple((entry.run_index, entry.version) for entry in sides), []).append(comparison)
    if not brief or len(pairs) <= _MOST_PAIRS_TOLD:
        return [_pair(report, comparisons) for comparisons in pairs.values()]
    every = [comparison for comparisons in pairs.values() for comparison in comparisons]
    olds = {report.entries[comparison.baseline].version_name for comparison in every}
    against = olds.pop() if len(olds) == 1 and not report.unpaired else "their counterparts"
    tally = _tally(every, report.entries[every[0].candidate].analysis.judging.metric, "comparison")
    languages = [comparison for comparison in every if report.entries[comparison.candidate].cell.reply]
    others = _agreements([comparison for comparison in every if not report.entries[comparison.candidate].cell.reply])
    answers = filter(None, [agreement_tally(others) if others else "", perplexity_sentence(report, languages)])
    return [" ".join([f"Against {against}, the other models are {tally}.", *answers])]
