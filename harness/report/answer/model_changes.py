"""The sentences that set one model against another, or one run against an earlier one."""

from collections import Counter
from collections.abc import Sequence

from harness.analysis.compare.comparisons import Comparison
from harness.report.contents import Entry, Report
from harness.report.labels import format_ratio, times_as_much, verdict_word
from harness.report.topics.versions import accuracy_sentence, agreement_sentence, agreement_tally, cause_sentence
from harness.results.metrics import METRICS
from harness.results.records.cells import configuration_key
from harness.units import count, list_names

_MOST_PAIRS_TOLD = 2
_LEAST_CHANGE_OF_SIZE = 0.01


def _one(comparison: Comparison, new: Entry, old: str) -> str:
    metric = new.analysis.judging.metric
    if comparison.ratio is None and new.summary.language and comparison.rounds and not comparison.disturbed:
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


def _tally(comparisons: Sequence[Comparison], metric: str, noun: str) -> str:
    """As in: slower in 3 of 5 configurations (1.20 to 1.50 times as long), the same in 1 and not yet settled in 1."""
    parts: list[str] = []
    verdicts = Counter(own.verdict for own in comparisons)
    for verdict in sorted(verdicts, key=lambda verdict: (verdict == "unclear", -verdicts[verdict])):
        where = f"{verdicts[verdict]:,}"
        if not parts:
            every = f"both {noun}s" if len(comparisons) == 2 else f"all {where} {noun}s"
            where = f"{where} of {count(len(comparisons), noun)}" if verdicts.keys() - {verdict} else every
        part = f"{'not yet settled' if verdict == 'unclear' else verdict_word(verdict, metric)} in {where}"
        if verdict in ("faster", "slower"):
            alike = (comparison for comparison in comparisons if comparison.verdict == verdict)
            ratios = sorted(end for entry in alike for end in ([entry.ratio] if entry.ratio else entry.interval or ()))
            span = " to ".join(dict.fromkeys(map(format_ratio, (ratios[0], ratios[-1]))))
            part += f" ({span} times {METRICS[metric].as_much})"
        parts.append(part)
    return list_names(parts)


def _size(old: Entry, new: Entry) -> list[str]:
    change = new.model.size_bytes / max(old.model.size_bytes, 1) - 1
    if abs(change) < _LEAST_CHANGE_OF_SIZE:
        return []
    return [
        f"Its file is {min(abs(change), 0.99) if change < 0 else change:,.0%} {'smaller' if change < 0 else 'larger'}."
    ]


def _lost(report: Report, old: Entry, new: Entry) -> list[str]:
    """A model that has lost its fastest delegate can be the same in every configuration that is left."""

    def working(like: Entry) -> set[object]:
        return {
            (entry.cell.device, configuration_key(entry.cell))
            for entry in report.entries
            if entry.model is like.model and entry.summary.status == "ok"
        }

    lost = len(working(old) - working(new))
    return [f"It has no result in {count(lost, 'configuration')} in which {old.model.label} has one."] if lost else []


def _beside_speed(report: Report, comparisons: Sequence[Comparison]) -> list[str]:
    """No sentence on a new model's speed stands without one on its answers."""
    old, new = report.entries[comparisons[0].baseline], report.entries[comparisons[0].candidate]
    if old.model.sha256 == new.model.sha256:
        return []
    # The layers are told for the configuration that one would ship.
    explained = [own for own in comparisons if own.causes is not None and own.verdict in ("faster", "slower")]
    fastest = min(explained, key=lambda own: report.entries[own.candidate].figures.median_ns or 0, default=None)
    causes = cause_sentence(fastest) if fastest else []
    if fastest and causes and comparisons[1:]:
        causes = [f"With {report.entries[fastest.candidate].label}: {causes[0]}"]
    agreements = [own.agreement for own in comparisons if own.agreement]
    return [*causes, *_size(old, new), agreement_sentence(agreements), *accuracy_sentence(report, comparisons)]


def _pair(report: Report, comparisons: Sequence[Comparison]) -> str:
    old, new = report.entries[comparisons[0].baseline], report.entries[comparisons[0].candidate]
    old_name, new_name = (
        entry.model.label + (f" (run {entry.run_index + 1})" if report.analyses[1:] else "") for entry in (old, new)
    )
    if comparisons[1:]:
        tally = _tally(comparisons, new.analysis.judging.metric, "configuration")
        subject = f"the speed of {new_name}" if tally.startswith("not yet") else new_name
        speed = f"Against {old_name}, {subject} is {tally}."
    elif comparisons[0].paired:
        speed = f"With {new.label}, {new_name} {_one(comparisons[0], new, old_name)}."
    else:
        speed = f"{new.name} {_one(comparisons[0], new, old.name)}."
    if not comparisons[0].paired:
        differences = dict.fromkeys(
            text for own in report.unpaired if own.comparison in comparisons for text in own.differences
        )
        differ = f", and differ in {'; and in '.join(differences)}" if differences else ""
        return " ".join([speed, f"These runs are not paired{differ}.", *_beside_speed(report, comparisons)])
    return " ".join([speed, *_lost(report, old, new), *_beside_speed(report, comparisons)])


def model_changes(report: Report, brief: bool = False) -> list[str]:
    """A passage for each pair of models. If `brief`, many pairs get one sentence together."""
    pairs: dict[object, list[Comparison]] = {}
    for comparison in report.comparisons:
        if comparison.kind != "configuration":
            sides = (report.entries[at] for at in (comparison.baseline, comparison.candidate))
            pairs.setdefault(tuple((entry.run_index, entry.cell.model) for entry in sides), []).append(comparison)
    if not brief or len(pairs) <= _MOST_PAIRS_TOLD:
        return [_pair(report, comparisons) for comparisons in pairs.values()]
    every = [comparison for comparisons in pairs.values() for comparison in comparisons]
    olds = {report.entries[comparison.baseline].model.label for comparison in every}
    against = olds.pop() if len(olds) == 1 and not report.unpaired else "their counterparts"
    tally = _tally(every, report.entries[every[0].candidate].analysis.judging.metric, "comparison")
    answers = agreement_tally([own.agreement for own in every if own.agreement])
    return [f"Against {against}, the other models are {tally}. {answers}"]
