"""What sets two versions of a model apart beside their speed: their answers, their accuracy, and their layers."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from harness.analysis.compare.causes import Cause
from harness.analysis.compare.comparisons import Comparison
from harness.analysis.gates.answer_gates import describe_if_so, describe_inputs, describe_worst_share
from harness.analysis.rightness.agreement import LEAST_SHARE, WORST_FIRST, differs_for_want_of_inputs, has_enough_inputs
from harness.analysis.rightness.view import Rightness
from harness.model.layer_names import group_repeats, short_name
from harness.notices import RANDOM_CALIBRATION
from harness.outputs.scorers.by_task import share_interval_of
from harness.outputs.scorers.interface import AccuracyDrop
from harness.report.blocks import Block, Lines, Table
from harness.report.contents import Entry, Report, Section
from harness.report.labels import describe_error, describe_ratio, ratio_header
from harness.report.topics.details import flagged_label
from harness.report.topics.tasks import describe_interval, floor_sentence, worst_inputs_sentence
from harness.results.records.answers import CLASSIFIER, VALUES, Agreement, AgreementResult, OutputAgreement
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
_SHOWN_AS_ALL = 0.999


def is_same_version(old: Entry, new: Entry) -> bool:
    """As a file is that was given twice, or measured again."""
    return old.model.sha256 == new.model.sha256 and (old.run_index != new.run_index or old.model is not new.model)


def answers_differ(comparison: Comparison) -> bool:
    return comparison.rightness.agreement is not None and comparison.rightness.agreement.result == "differ"


def shown_share(agreement: Agreement | None) -> float | None:
    """On made-up values the answers are nearly tied, so it would say little."""
    if agreement and agreement.share and agreement.real_inputs and agreement.samples >= _LEAST_FOR_A_SHARE:
        return agreement.share.value
    return None


def agreement_word(agreement: Agreement | None) -> str:
    return UNKNOWN if agreement is None else answers_word(agreement).removeprefix("were ")


def _doubted(agreement: Agreement) -> list[OutputAgreement]:
    """The outputs that would not agree in the task that they perhaps have."""
    shares = ((output, output.agreement_if_so) for output in agreement.outputs)
    return [output for output, share in shares if share is not None and share < LEAST_SHARE]


def _is_good_so_far(agreement: Agreement) -> bool:
    """Nothing speaks against it, but its inputs are too few to be sure."""
    if agreement.result == "agree":
        return agreement.real_inputs and not has_enough_inputs(agreement)
    share = shown_share(agreement)
    outputs_agree = all(output.by_values == "agree" for output in agreement.outputs) and not _doubted(agreement)
    return agreement.result == "inconclusive" and share is not None and share >= LEAST_SHARE and outputs_agree


def answers_word(agreement: Agreement) -> str:
    """To follow "their answers"."""
    return "agree so far" if _is_good_so_far(agreement) else ANSWER_WORDS[agreement.result]


def _describe_figure(agreement: Agreement) -> str:
    assert agreement.share
    is_certain = agreement.share.task == CLASSIFIER or share_interval_of(agreement.share)[0] >= _SHOWN_AS_ALL
    return describe_worst_share(agreement) + (
        "" if is_certain else f" (95% interval {describe_interval(agreement.share)})"
    )


def describe_evidence(agreement: Agreement) -> str:
    samples, share = describe_inputs(agreement), shown_share(agreement)
    if agreement.class_names_changed:
        return "the class names that are packed in the model have changed"
    faults = [output for output in agreement.outputs if output.by_values == agreement.result and output.message]
    # Objects and the like are counted in the sentence, so a few inputs mislead nobody.
    is_told = agreement.share and agreement.real_inputs and (share is not None or agreement.share.task != CLASSIFIER)
    if faults and (share is None or share >= LEAST_SHARE or faults[0].task == VALUES):
        fault = f"output '{faults[0].name}' {faults[0].message}"
        is_worth_telling = is_told and agreement.share and agreement.share.task != CLASSIFIER
        return f"{fault}; that apart, {_describe_figure(agreement)}" if is_worth_telling else f"on {samples}, {fault}"
    unsure = _doubted(agreement)
    if agreement.real_inputs and unsure and (share is None or share >= LEAST_SHARE):
        return describe_if_so(unsure[0], agreement)
    if is_told and differs_for_want_of_inputs(agreement) and agreement.max_abs_error:
        apart = f"their outputs are up to {describe_error(agreement.max_abs_error)} apart"
        return f"{_describe_figure(agreement)}, but those are few, and {apart}"
    if is_told:
        return _describe_figure(agreement)
    if agreement.max_abs_error is None:
        return f"that is on {samples}"
    if not agreement.max_abs_error:
        return f"their outputs are equal on {samples}"
    return f"their outputs are up to {describe_error(agreement.max_abs_error)} apart on {samples}"


def agreement_sentence(views: Sequence[Rightness], with_evidence: bool = True) -> str:
    """Of the configurations of one pair of models, the worst speaks."""
    floors = [(view.agreement, view.floor) for view in views if view.agreement]

    def severity(agreement: Agreement) -> tuple[int, float, float]:
        share = agreement.share.value if agreement.share else 0
        return WORST_FIRST.index(agreement.result), share, -(agreement.max_abs_error or 0)

    worst, floor = min(floors, key=lambda entry: severity(entry[0]))
    alike = sum(agreement.result == worst.result for agreement, _ in floors)
    where = f" in {alike:,} of {len(floors):,} cases" if alike < len(floors) else ""
    if worst.result == "not_compared":
        return f"Their answers were not compared{where}" + (f", because {worst.message}." if with_evidence else ".")
    evidence = f": {describe_evidence(worst)}" if with_evidence else ""
    sentences = [f"Their answers {answers_word(worst)}{where}{evidence}.", *floor_sentence(floor)]
    is_worth_a_look = worst.result != "agree" or (worst.share and worst.share.task not in (CLASSIFIER, VALUES))
    if worst.real_inputs and is_worth_a_look:
        sentences += worst_inputs_sentence(worst.share)
    if worst.real_inputs and (unsure := next((output for output in worst.outputs if output.may_be), None)):
        sentences.append(f"Output '{unsure.name}' was taken for plain values, which is a guess; see --task.")
    return " ".join([*sentences, *([worst.message] if worst.message and worst.result != "agree" else [])])


def agreement_tally(agreements: Sequence[Agreement]) -> str:
    results = Counter(agreement.result for agreement in agreements)
    parts = [f"{word} in {results[result]:,}" for result, word in ANSWER_WORDS.items() if results[result]]
    return f"Their answers {list_names(parts)} of {count(len(agreements), 'case')}."


def describe_drop(drop: AccuracyDrop | None) -> str:
    if drop is None:
        return UNKNOWN
    return f"{format_points(drop.drop)} ({100 * drop.interval[0]:.1f} to {100 * drop.interval[1]:.1f})"


def describe_accuracy_change(rightness: Rightness) -> str:
    """To follow the measure's name."""
    old, new, drop = rightness.old, rightness.new, rightness.drop
    assert old
    assert new
    assert drop
    if drop.drop < 0:
        low, high = drop.interval
        change = f"a gain of {format_points(-drop.drop)} ({-100 * high:.1f} to {-100 * low:.1f})"
    else:
        change = f"a drop of {describe_drop(drop)}"
    if drop.samples < new.samples:
        change += f" on the {count(drop.samples, 'input')} that differ from each other"
    return f"goes from {format_share(old.value)} to {format_share(new.value)}, {change}"


def accuracy_sentence(report: Report, comparisons: Sequence[Comparison]) -> list[str]:
    """For the configuration that loses the most."""
    drops = {comparison.candidate: drop.drop for comparison in comparisons if (drop := comparison.rightness.drop)}
    if not drops:
        return []
    worst = max(comparisons, key=lambda comparison: drops.get(comparison.candidate, -math.inf))
    assert worst.rightness.new
    measure = worst.rightness.new.measure
    where = f" with {report.entries[worst.candidate].label}" if len(set(drops.values())) > 1 else ""
    return [f"{measure.title}{measure.ending}{where} {describe_accuracy_change(worst.rightness)}."]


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


def _with_repeats_together(causes: Sequence[Cause]) -> list[Cause]:
    def total_ns(times_ns: list[int | None]) -> int | None:
        return None if None in times_ns else sum(filter(None, times_ns))

    together = [
        Cause(
            name if len(group) == 1 else f"{name} ({count(len(group), 'layer')})",
            group[0].change,
            total_ns([cause.old_ns for cause in group]),
            total_ns([cause.new_ns for cause in group]),
            sum(cause.share for cause in group),
        )
        for name, group in group_repeats(causes, lambda cause: cause.name, lambda cause: cause.change)
    ]
    return sorted(together, key=lambda cause: -cause.share)


def cause_table(report: Report, comparisons: Sequence[Comparison]) -> Table:
    rows = [
        [
            report.entries[comparison.candidate].label,
            cause.name,
            cause.change,
            *map(format_ns, (cause.old_ns, cause.new_ns)),
            _share_of_change(cause),
        ]
        for comparison in comparisons
        for cause in _with_repeats_together(comparison.causes or ())[:_MOST_CAUSES_LISTED]
    ]
    return Table(["causes", "layer", "what changed", "before", "after", "share of the change"], rows, 3)


def accuracy_table(report: Report, section: Section) -> Table:
    """Every section's has the same columns."""
    drops = {pair.candidate: pair.rightness.drop for pair in section.comparisons if pair.kind == "configuration"}
    further = report.further_measures
    rows = []
    for entry in section.entries:
        if accuracy := entry.summary.accuracy:
            telling = {score.measure: score.value for score in accuracy.further if score.is_telling}
            figures = [format_share(accuracy.value), "-".join(map(format_share, accuracy.interval))]
            figures += [format_share(telling.get(measure)) for measure in further]
            rows.append([flagged_label(entry), f"{accuracy.samples:,}", *figures, describe_drop(drops.get(entry.id))])
    headers = [report.measure.name, "95% interval", *(measure.name for measure in further)]
    return Table(["accuracy", "inputs", *headers, "drop by this configuration (95%)"], rows)


def _version_row(report: Report, comparison: Comparison, with_accuracy: bool) -> list[str]:
    entry, rightness = report.entries[comparison.candidate], comparison.rightness
    return [
        entry.model_name,
        entry.label,
        agreement_word(rightness.agreement),
        format_bytes(entry.model.size_bytes),
        f"{describe_ratio(comparison)[0]}, {comparison.verdict}",
        format_share(shown_share(rightness.agreement)),
        describe_error(rightness.largest_error),
        *([describe_drop(rightness.drop)] if with_accuracy else []),
    ]


def _calibration_notes(entries: Sequence[Entry]) -> Iterator[str]:
    if int8 := next((entry for entry in entries if entry.model.precision == "int8"), None):
        random = (notice.message for notice in int8.summary.notices if notice.code == RANDOM_CALIBRATION)
        yield next(random, "int8 was calibrated on the same inputs, so unseen ones can give a larger error.")


def _worst_inputs_notes(report: Report, comparisons: Sequence[Comparison]) -> Iterator[str]:
    labels: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for comparison in comparisons:
        agreement, entry = comparison.rightness.agreement, report.entries[comparison.candidate]
        share = agreement.share if agreement and agreement.real_inputs else None
        if share and share.worst_inputs and share.value < _SHOWN_AS_ALL:
            labels.setdefault((entry.model_name, share.worst_inputs), []).append(entry.label)
    for (name, worst_inputs), configurations in labels.items():
        yield f"With {list_names(configurations)}, {name} is furthest from it on {list_names(worst_inputs)}."


def version_blocks(report: Report) -> Iterator[Block]:
    """For each old model on each device, a table of the versions that are set against it."""
    by_old: dict[str, list[Comparison]] = {}
    for comparison in (comparison for section in report.sections for comparison in section.comparisons):
        old = report.entries[comparison.baseline]
        # Language models have a table of their own.
        if comparison.kind == "model" and not old.cell.reply:
            by_old.setdefault(f"{old.subject} ({format_bytes(old.model.size_bytes)})", []).append(comparison)
    for name, comparisons in by_old.items():
        with_accuracy = any(comparison.rightness.drop for comparison in comparisons)
        same = f"same {report.agreed_on}"
        ratio = ratio_header(report.entries[comparisons[0].candidate].analysis.judging.metric)
        headers = ["version", "configuration", "answers", "size", ratio, same, "largest error"]
        yield Lines([f"Against {name}, in the same configuration and on the same inputs:"])
        rows = [_version_row(report, comparison, with_accuracy) for comparison in comparisons]
        yield Table([*headers, *(["accuracy drop (95%)"] if with_accuracy else [])], rows, 3)
        notes = _calibration_notes([report.entries[comparison.candidate] for comparison in comparisons])
        yield Lines([*_worst_inputs_notes(report, comparisons), *notes])
