"""What sets two versions of a model apart beside their speed: their answers, their accuracy, and their layers."""

from collections import Counter
from collections.abc import Iterator, Sequence

from harness.analysis.compare.causes import Cause
from harness.analysis.compare.comparisons import Comparison
from harness.analysis.figures.accuracy import AccuracyDrop
from harness.analysis.gates.answer_gates import describe_inputs
from harness.analysis.rightness.agreement import LEAST_TOP1, WORST_FIRST
from harness.model.layer_changes import short_name
from harness.notices import RANDOM_CALIBRATION
from harness.report.blocks import Block, Lines, Table
from harness.report.contents import Entry, Report
from harness.report.labels import describe_error, describe_ratio
from harness.report.topics.details import flagged_label
from harness.results.records.answers import Agreement, AgreementResult
from harness.units import UNKNOWN, count, format_bytes, format_ns, format_points, format_share, list_names

ANSWER_WORDS: dict[AgreementResult, str] = {
    "differ": "differ",
    "inconclusive": "may differ",
    "not_compared": "were not compared",
    "agree": "agree",
}
# Of fewer samples, 100% would read as accuracy and show nothing.
_LEAST_FOR_A_SHARE = 10
_MOST_CAUSES_LISTED = 10
# With no more classes than this, every answer is among the first five.
_CLASSES_IN_TOP_5 = 5


def shown_top1(agreement: Agreement | None) -> float | None:
    """On made-up values the classes are nearly tied, so it would say little."""
    return agreement.top1 if agreement and agreement.real_inputs and agreement.samples >= _LEAST_FOR_A_SHARE else None


def agreement_word(agreement: Agreement | None) -> str:
    return UNKNOWN if agreement is None else ANSWER_WORDS[agreement.result].removeprefix("were ")


def _evidence(agreement: Agreement) -> str:
    samples, top1 = describe_inputs(agreement), shown_top1(agreement)
    if agreement.class_names_changed:
        return "the class names that are packed in the model have changed"
    faults = [output for output in agreement.outputs if output.apart_from_top1 == agreement.result and output.message]
    if faults and (top1 is None or top1 >= LEAST_TOP1):
        return f"on {samples}, output '{faults[0].name}' {faults[0].message}"
    if top1 is not None:
        return f"top-1 is the same for {format_share(top1)} of {samples}"
    kept = min((output.same_largest for output in agreement.outputs if output.same_largest is not None), default=1)
    if agreement.real_inputs and kept < LEAST_TOP1:
        return f"their outputs are close, but the largest value moved for {format_share(1 - kept)} of {samples}"
    if agreement.max_abs_error is None:
        return f"that is on {samples}"
    if not agreement.max_abs_error:
        return f"their outputs are equal on {samples}"
    return f"their outputs are up to {describe_error(agreement.max_abs_error)} apart on {samples}"


def agreement_sentence(agreements: Sequence[Agreement]) -> str:
    """Of the configurations of one pair of models, the worst speaks."""
    worst = min(agreements, key=lambda own: (WORST_FIRST.index(own.result), own.top1 or 0, -(own.max_abs_error or 0)))
    alike = sum(own.result == worst.result for own in agreements)
    where = f" in {alike:,} of {len(agreements):,} configurations" if alike < len(agreements) else ""
    if worst.result == "not_compared":
        return f"Their answers were not compared{where}, because {worst.message}."
    advice = " Give real ones with --input." if worst.result != "agree" and not worst.real_inputs else ""
    remark = f" {worst.message}" if worst.message and worst.result != "agree" else ""
    return f"Their answers {ANSWER_WORDS[worst.result]}{where}: {_evidence(worst)}.{advice}{remark}"


def agreement_tally(agreements: Sequence[Agreement]) -> str:
    results = Counter(own.result for own in agreements)
    parts = [f"{word} in {results[result]:,}" for result, word in ANSWER_WORDS.items() if results[result]]
    return f"Their answers {list_names(parts)}."


def describe_drop(drop: AccuracyDrop | None) -> str:
    if drop is None:
        return UNKNOWN
    return f"{format_points(drop.drop)} ({100 * drop.interval[0]:.1f} to {100 * drop.interval[1]:.1f})"


def accuracy_sentence(report: Report, comparisons: Sequence[Comparison]) -> list[str]:
    """For the configuration that loses the most."""
    drops = [(own, own.accuracy_drop) for own in comparisons if own.accuracy_drop]
    if not drops:
        return []
    worst, drop = max(drops, key=lambda entry: entry[1].drop)
    old, new = (report.entries[at].summary.accuracy for at in (worst.baseline, worst.candidate))
    assert old
    assert new
    where = f" with {report.entries[worst.candidate].label}" if len({own.drop for _, own in drops}) > 1 else ""
    if drop.drop < 0:
        low, high = drop.interval
        change = f"a gain of {format_points(-drop.drop)} ({-100 * high:.1f} to {-100 * low:.1f})"
    else:
        change = f"a drop of {describe_drop(drop)}"
    if drop.samples < new.samples:
        change += f" on the {count(drop.samples, 'input')} that differ from each other"
    return [f"Top-1 accuracy{where} goes from {format_share(old.top1)} to {format_share(new.top1)}, {change}."]


def _signed_ns(cause: Cause) -> str:
    change_ns = (cause.new_ns or 0) - (cause.old_ns or 0)
    return f"{'-' if change_ns < 0 else '+'}{format_ns(abs(change_ns))}"


def _share_of_change(cause: Cause) -> str:
    """Other layers can work against the change, or noise can make one seem to be more than all of it."""
    return "about all" if cause.share > 1 else f"{cause.share:.0%}"


def cause_sentence(comparison: Comparison) -> list[str]:
    if comparison.causes is None or comparison.verdict not in ("faster", "slower"):
        return []
    if not comparison.causes or (cause := comparison.causes[0]).share < 0:
        return ["No single layer explains that."]
    return [f"{short_name(cause.name)} {cause.change}: {_signed_ns(cause)}, {_share_of_change(cause)} of the change."]


def cause_table(report: Report, comparisons: Sequence[Comparison]) -> Table:
    rows = [
        [
            report.entries[own.candidate].label,
            short_name(cause.name),
            cause.change,
            *map(format_ns, (cause.old_ns, cause.new_ns)),
            _share_of_change(cause),
        ]
        for own in comparisons
        for cause in (own.causes or ())[:_MOST_CAUSES_LISTED]
    ]
    return Table(["causes", "layer", "what changed", "before", "after", "share of the change"], rows, 3)


def accuracy_table(entries: Sequence[Entry], comparisons: Sequence[Comparison]) -> Table:
    drops = {own.candidate: own.accuracy_drop for own in comparisons if own.kind == "configuration"}
    rows = []
    for entry in entries:
        if (accuracy := entry.summary.accuracy) and (predictions := entry.outcome.predictions):
            top5 = accuracy.top5 if (predictions.classes or 0) > _CLASSES_IN_TOP_5 else None
            interval = "-".join(map(format_share, accuracy.interval))
            figures = [f"{accuracy.samples:,}", format_share(accuracy.top1), interval, format_share(top5)]
            rows.append([flagged_label(entry), *figures, describe_drop(drops.get(entry.id))])
    return Table(["accuracy", "inputs", "top-1", "95% interval", "top-5", "drop by this configuration (95%)"], rows)


def _version_row(report: Report, comparison: Comparison, with_accuracy: bool) -> list[str]:
    entry, agreement = report.entries[comparison.candidate], comparison.agreement
    assert agreement
    # A conversion that the first release stored has only this.
    deviation = (
        entry.outcome.deviation if entry.model.original == report.entries[comparison.baseline].cell.model else None
    )
    error = deviation.max_abs_error if deviation else agreement.max_abs_error
    return [
        entry.model_name,
        entry.label,
        agreement_word(agreement),
        format_bytes(entry.model.size_bytes),
        f"{describe_ratio(comparison)[0]}, {comparison.verdict}",
        format_share(shown_top1(agreement)),
        describe_error(error),
        *([describe_drop(comparison.accuracy_drop)] if with_accuracy else []),
    ]


def _calibration_notes(entries: Sequence[Entry]) -> Iterator[str]:
    if int8 := next((entry for entry in entries if entry.model.precision == "int8"), None):
        random = (notice.message for notice in int8.summary.notices if notice.code == RANDOM_CALIBRATION)
        yield next(random, "int8 was calibrated on the same inputs, so unseen ones can give a larger error.")


def version_blocks(report: Report) -> Iterator[Block]:
    """For each old model on each device, a table of the versions that are set against it."""
    by_old: dict[str, list[Comparison]] = {}
    for comparison in (own for section in report.sections for own in section.comparisons if own.kind == "model"):
        old = report.entries[comparison.baseline]
        by_old.setdefault(f"{old.subject} ({format_bytes(old.model.size_bytes)})", []).append(comparison)
    for name, comparisons in by_old.items():
        with_accuracy = any(own.accuracy_drop for own in comparisons)
        headers = ["version", "configuration", "answers", "size", "times as long", "same top-1", "largest error"]
        note = f"Against {name}, in the same configuration and on the same inputs:"
        yield Lines([note])
        rows = [_version_row(report, own, with_accuracy) for own in comparisons]
        yield Table([*headers, *(["accuracy drop (95%)"] if with_accuracy else [])], rows, 3)
        yield Lines(list(_calibration_notes([report.entries[own.candidate] for own in comparisons])))
