"""The sentences that set the speed and size of one version against another's."""

from collections import Counter
from collections.abc import Iterator, Sequence

from harness.analysis.compare.beside_speed import other_tokens
from harness.analysis.compare.comparisons import Comparison
from harness.report.answer.answers import as_good
from harness.report.contents import Entry, Report
from harness.report.labels import times_as_much, verdict_word
from harness.results.metrics import METRICS
from harness.units import count, format_ratio, list_names

_LEAST_CHANGE_OF_SIZE = 0.01


def _old_name(report: Report, comparison: Comparison) -> str:
    old = report.entries[comparison.baseline]
    return old.version_name + ("" if comparison.paired else f" in run {old.run_index + 1}")


def is_no_slower(comparison: Comparison, margin: float) -> bool:
    return comparison.interval is not None and comparison.interval[1] <= 1 + margin


def describe_change(report: Report, comparison: Comparison) -> str:
    """A clause, as in: it takes 1.90 times as long as old.tflite (1.87 to 1.93)."""
    old, new = report.entries[comparison.baseline], report.entries[comparison.candidate]
    metric, old_name = new.analysis.judging.metric, _old_name(report, comparison)
    if comparison.rounds and other_tokens(old.summary, new.summary, metric):
        return f"it processed other numbers of tokens than {old_name}"
    if comparison.interval is None:
        return f"it has too few rounds for its {METRICS[metric].label} to be compared with that of {old_name}"
    clause = f"{new.kind.one_run if metric == 'median' else 'it'} {times_as_much(comparison, metric, old_name)}"
    if comparison.verdict == "unclear" and is_no_slower(comparison, new.analysis.judging.margin):
        return f"{clause}, so it is no {verdict_word('slower', metric)}, within {100 * new.analysis.judging.margin:g}%"
    if comparison.verdict == "unclear":
        return f"{clause}, so it may be {verdict_word('faster', metric)} or {verdict_word('slower', metric)}"
    return f"{clause}, so it is {as_good(metric)}" if comparison.verdict == "same" else clause


def _span(comparisons: Sequence[Comparison], metric: str) -> str:
    ratios = sorted(ratio for pair in comparisons for ratio in ([pair.ratio] if pair.ratio else pair.interval or ()))
    return f"{' to '.join(dict.fromkeys(map(format_ratio, (ratios[0], ratios[-1]))))} times {METRICS[metric].as_much}"


def _tally(comparisons: Sequence[Comparison], metric: str, noun: str) -> str:
    """As in: is slower in 3 of 5 cases (1.20 to 1.50 times as long), and may be faster or slower in 2."""
    verdicts = Counter(comparison.verdict for comparison in comparisons)
    parts: list[str] = []
    for verdict in sorted(verdicts, key=lambda verdict: (verdict == "unclear", -verdicts[verdict])):
        where = f"{verdicts[verdict]:,}"
        if not parts:
            where = (
                f"{where} of {count(len(comparisons), noun)}" if len(verdicts) > 1 else count(len(comparisons), noun)
            )
        if verdict == "unclear":
            parts.append(f"may be {verdict_word('faster', metric)} or {verdict_word('slower', metric)} in {where}")
        elif verdict == "same":
            parts.append(f"is {as_good(metric)} in {where}")
        else:
            alike = [comparison for comparison in comparisons if comparison.verdict == verdict]
            parts.append(f"is {verdict_word(verdict, metric)} in {where} ({_span(alike, metric)})")
    return list_names(parts)


def tally_sentence(report: Report, comparisons: Sequence[Comparison]) -> str:
    olds = {_old_name(report, comparison) for comparison in comparisons}
    tally = _tally(comparisons, report.entries[comparisons[0].candidate].analysis.judging.metric, "case")
    return f"Against {olds.pop() if len(olds) == 1 else 'the old one'}, the new version {tally}."


def in_other_configurations(
    report: Report, told: Comparison | None, twins: Sequence[tuple[Entry, Entry]]
) -> Iterator[str]:
    """Where they say something else than the one that was told. `twins` has the old entries, best first."""
    first, *others = (report.version_comparisons.get(new.id) for _, new in twins)
    # A gain over the old version where it was weak must not pass for a gain over its best.
    if first and told and first != told and first.interval:
        old = twins[0][0]
        change = times_as_much(first, old.analysis.judging.metric)
        yield f"{old.version_name} leads with {twins[0][1].label}, and there the new version {change}."
    else:
        others.append(first)
    unlike = [pair for pair in others if pair and pair.verdict not in ("unclear", "same", told and told.verdict)]
    if len(unlike) == 1:
        entry = report.entries[unlike[0].candidate]
        yield f"With {entry.label}, it {times_as_much(unlike[0], entry.analysis.judging.metric)}."
    elif unlike:
        yield f"It {_tally(unlike, twins[0][1].analysis.judging.metric, 'other configuration')}."


def unlike_medians(report: Report, comparison: Comparison) -> Iterator[str]:
    """A reader who divides the two medians of the table must not be left to guess which ratio holds."""
    old, new = report.entries[comparison.baseline], report.entries[comparison.candidate]
    if comparison.alternated and comparison.interval and old.figures.median_ns and new.figures.median_ns:
        (low, high), slack = comparison.interval, 1 + new.analysis.judging.margin
        if not low / slack <= new.figures.median_ns / old.figures.median_ns <= high * slack:
            yield "The versions took turns for their ratio, so it is more exact than the table's medians."


def between_runs(report: Report, entries: Sequence[Entry]) -> Iterator[str]:
    """What a merged report must add, of the comparisons whose new side is one of these."""
    ids = {entry.id for entry in entries}
    told = [twins for twins in report.unpaired if twins.comparison and twins.comparison.candidate in ids]
    of_one_file = [
        pair for twins in told if (pair := twins.comparison) and pair not in report.version_comparisons.values()
    ]
    if len(of_one_file) == 1:
        run_number = report.entries[of_one_file[0].candidate].run_index + 1
        yield f"In run {run_number}, {describe_change(report, of_one_file[0])}."
    elif of_one_file:
        yield f"Against an earlier run, it {_tally(of_one_file, entries[0].analysis.judging.metric, 'case')}."
    if told:
        differences = dict.fromkeys(text for twins in told for text in twins.differences)
        differ = f", and differ in {'; and in '.join(differences)}" if differences else ""
        yield f"These runs were not measured together{differ}."


def _change_of_size(old: Entry, new: Entry) -> float:
    return new.model.size_bytes / max(old.model.size_bytes, 1) - 1


def is_smaller(old: Entry, new: Entry) -> bool:
    return _change_of_size(old, new) <= -_LEAST_CHANGE_OF_SIZE


def describe_size(old: Entry, new: Entry) -> str:
    if abs(change := _change_of_size(old, new)) < _LEAST_CHANGE_OF_SIZE:
        return "about as large as before"
    if change >= 1:
        return f"{format_ratio(1 + change)} times as large"
    return f"{min(-change, 0.99):.0%} smaller" if change < 0 else f"{change:.0%} larger"
