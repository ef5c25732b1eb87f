"""What speaks against a candidate's answers: against the old version's, and against those of other kernels."""

from collections.abc import Collection, Iterator

from harness.analysis.compare.comparisons import Comparison
from harness.analysis.rightness.agreement import by_share, differs_for_want_of_inputs, has_enough_inputs
from harness.notices import (
    LABELS_IN_OTHER_ORDER,
    LABELS_OFF_BY_ONE,
    NEAR_CHANCE,
    NO_TEXT,
    RANDOM_CALIBRATION,
    SAMPLES_LOST,
)
from harness.report.contents import Entry, Report
from harness.report.decision.reasons import Outcome, Reason
from harness.report.topics.perplexity import perplexity_sentence
from harness.report.topics.versions import answers_differ, describe_accuracy_change, describe_evidence, is_same_version
from harness.results.records.outcomes import OWN_REFERENCE
from harness.runtimes.delegates import Delegate
from harness.stats.intervals import ALPHA

# What may be lost where no gate says. These are choices, and docs/decision.md states them.
MOST_ACCURACY_DROP = 0.02
MOST_PERPLEXITY_RATIO = 1.05
_GIVE_REAL_INPUTS = "Give real inputs with --input."
# Warnings under which its answers show little, each with a clause. The warning itself says what to do.
_DOUBTS_ABOUT_ANSWERS = {
    "non_finite_output": "an output has NaN or infinity",
    "empty_output": "an output is empty",
    NO_TEXT: "it wrote no text",
    NEAR_CHANCE: "its accuracy may be no better than guessing",
    LABELS_OFF_BY_ONE: "its labels seem to be off by one",
    LABELS_IN_OTHER_ORDER: "its labels seem to be in another order",
    SAMPLES_LOST: "some of the samples could not be read",
    RANDOM_CALIBRATION: "it was calibrated on random values",
    "inputs_differ": "the versions did not get the same inputs",
    "language_decoder": "only one token of this language model was checked",
}


def _as_clause(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:].removesuffix(".")


def _of_accuracy(comparison: Comparison, entry: Entry) -> Iterator[Reason]:
    if (drop := comparison.rightness.drop) is None or drop.interval[1] <= MOST_ACCURACY_DROP:
        return
    assert comparison.rightness.new
    clause = f"its {comparison.rightness.new.measure.in_full} {describe_accuracy_change(comparison.rightness)}"
    allowed = f"--max-accuracy-drop sets how much you accept, which is otherwise {100 * MOST_ACCURACY_DROP:g} points."
    if drop.interval[0] > MOST_ACCURACY_DROP:
        yield Reason("do_not_ship", clause, allowed, "accuracy_drop", entry)
    else:
        yield Reason("cannot_tell", clause, f"More inputs would narrow that. {allowed}", "accuracy_drop", entry)


def _of_agreement(comparison: Comparison, entry: Entry, passed: Collection[str]) -> Iterator[Reason]:
    agreement, drop = comparison.rightness.agreement, comparison.rightness.drop
    assert agreement
    if agreement.result == "not_compared":
        yield Reason(
            "cannot_tell",
            f"its answers were not compared with the old version's, because {agreement.message}",
            "",
            "agreement",
            entry,
        )
    elif not agreement.real_inputs:
        clause = "its answers were compared with the old version's on made-up inputs only"
        yield Reason("cannot_tell", clause, _GIVE_REAL_INPUTS, entry=entry)
    elif (
        agreement.result == "inconclusive"
        or differs_for_want_of_inputs(agreement)
        or (agreement.result == "agree" and not has_enough_inputs(agreement))
    ):
        clause = "these inputs cannot show whether its answers agree with the old version's"
        yield Reason("cannot_tell", clause, "Give more with --input, or set the bar with --min-agreement.", entry=entry)
    elif agreement.result == "differ":
        # A retrained model should differ. Labels can then speak for its answers, but not for what its scores mean.
        is_covered = len(agreement.outputs) == 1 and not agreement.class_names_changed
        keeps_its_scores = is_covered and agreement.outputs[0].by_values == "agree"
        if keeps_its_scores and "accuracy_drop" in passed:
            return
        is_as_accurate = "accuracy_drop" in passed or (drop is not None and drop.interval[0] <= MOST_ACCURACY_DROP)
        outcome: Outcome = "cannot_tell" if is_covered and is_as_accurate else "do_not_ship"
        advice = "If it was retrained, let --max-accuracy-drop decide." if keeps_its_scores and is_as_accurate else ""
        yield Reason(outcome, describe_evidence(agreement), advice, "agreement", entry)


def _of_perplexity(report: Report, comparison: Comparison, entry: Entry) -> Iterator[Reason]:
    change = comparison.rightness.perplexity
    if change is None:
        yield Reason("cannot_tell", _as_clause(perplexity_sentence(report, [comparison])), "", "perplexity_rise", entry)
        return
    interval, clause = change.interval(ALPHA), f"its perplexity {change.describe()}"
    # A byte's perplexity moves less than a token's.
    most = MOST_PERPLEXITY_RATIO ** (sum(change.old.tokens) / change.units)
    advice = f"--max-perplexity-rise sets how much you accept, which is otherwise {MOST_PERPLEXITY_RATIO - 1:.0%}."
    if interval and interval[0] > most:
        yield Reason("do_not_ship", clause, advice, "perplexity_rise", entry)
    elif not interval or interval[1] > most or not change.new.is_read_whole:
        yield Reason(
            "cannot_tell", clause, f"A longer --score-text would narrow that. {advice}", "perplexity_rise", entry
        )


def _against_the_old_version(report: Report, entry: Entry, passed: Collection[str]) -> Iterator[Reason]:
    if (comparison := report.version_comparisons.get(entry.id)) is None:
        clause = f"the answers of {entry.model_name} were not compared with an old version's"
        yield Reason("cannot_tell", clause, entry=entry)
    elif is_same_version(report.entries[comparison.baseline], entry) and not answers_differ(comparison):
        # One file can answer otherwise, where its pictures were fitted or scaled differently.
        return
    elif entry.cell.reply:
        yield from () if "perplexity_rise" in passed else _of_perplexity(report, comparison, entry)
    else:
        yield from () if "agreement" in passed else _of_agreement(comparison, entry, passed)
        yield from () if "accuracy_drop" in passed else _of_accuracy(comparison, entry)


def _against_other_kernels(entry: Entry, has_old_version: bool) -> Iterator[Reason]:
    check, setting = entry.outcome.output_check, entry.cell.configuration
    if check is None:
        yield Reason("cannot_tell", "its outputs were not checked", "Leave out --no-check.", entry=entry)
    elif check == OWN_REFERENCE:
        if not has_old_version:
            advice = "Add the version that it was made from, as the first model."
            yield Reason("cannot_tell", "nothing was compared with what it writes", advice, entry=entry)
    elif check.result == "inconclusive":
        if not (check.real_inputs and check.agreement and by_share(check.agreement, "inconclusive") == "agree"):
            advice = "" if check.real_inputs or entry.cell.reply else _GIVE_REAL_INPUTS
            yield Reason("cannot_tell", "the check of its outputs is inconclusive", advice, entry=entry)
    elif (
        not check.real_inputs
        and not entry.cell.reply
        and Delegate(setting.delegate, setting.options).precision == "fp16"
    ):
        yield Reason(
            "cannot_tell", "it computes in 16 bits, which real inputs may not fit", _GIVE_REAL_INPUTS, entry=entry
        )


def of_rightness(report: Report, entry: Entry, has_old_version: bool, passed: Collection[str]) -> Iterator[Reason]:
    """`passed` has the kinds of gate that this configuration passed."""
    if has_old_version:
        yield from _against_the_old_version(report, entry, passed)
    yield from _against_other_kernels(entry, has_old_version)
    for code, clause in _DOUBTS_ABOUT_ANSWERS.items():
        if entry.summary.is_warned_of(code):
            yield Reason("cannot_tell", clause, entry=entry)
