"""Add to a comparison of speed what else its two cells show: their agreement, accuracy, and the layers behind it."""

from dataclasses import replace

from harness.analysis.compare.causes import Cause, Profiled, find_causes
from harness.analysis.compare.comparisons import Comparison
from harness.analysis.figures.summary import CellSummary
from harness.analysis.rightness.view import of_scores, of_versions
from harness.flag_spelling import spelt
from harness.notices import PERPLEXITY_ROSE, Notice
from harness.stats.intervals import ALPHA
from harness.units import format_ratio

# Any quantisation raises it a little, which the report shows without a warning.
_MOST_USUAL_PERPLEXITY_RATIO = 1.1


def _profiled(summary: CellSummary) -> Profiled | None:
    profile, median_ns = summary.outcome.profile, summary.figures.median_ns
    if profile is None or median_ns is None or not profile.layers:
        return None
    return Profiled(profile.whole(median_ns), summary.outcome.placement, median_ns)


def _causes(comparison: Comparison, old: CellSummary, new: CellSummary, metric: str) -> tuple[Cause, ...] | None:
    before, after = _profiled(old), _profiled(new)
    if before is None or after is None or metric != "median" or comparison.has_only_bounds:
        return None
    contents = {(side.model.sha256, repr(side.cell.configuration)) for side in (old, new)}
    # Without a verdict there is nothing to explain, and a file against itself can differ only by noise.
    if comparison.verdict not in ("faster", "slower") or not comparison.ratio or len(contents) == 1:
        return ()
    return find_causes(before, after, comparison.ratio)


def other_tokens(old: CellSummary, new: CellSummary, metric: str) -> Notice | None:
    """A language model that wrote less has not written faster."""
    if not old.parts.language or not new.parts.language or metric in ("decode", "startup"):
        return None
    before, after = ((side.prefill_tokens, side.decode_tokens) for side in (old.parts.language, new.parts.language))
    if before == after:
        return None
    return Notice(
        "tokens_differ",
        "It read {:,} tokens and wrote {:,}, against {:,} and {:,}, so their times are not compared. Give both a "
        "--prefill and a --decode that fit, or use --metric decode.".format(*after, *before),
    )


def other_warm_ups(old: CellSummary, new: CellSummary) -> Notice | None:
    """A language model's long reply gets no warm-up, and a short one does."""
    warmed_up = {side.rounds[-1].warmups > 0 for side in (old, new) if side.rounds}
    if not new.cell.reply or warmed_up != {True, False}:
        return None
    return Notice(
        "warm_ups_differ",
        "Of it and what it is compared with, only one warmed up, which may favour that one. Give both "
        f"{spelt('--warmup')} 1.",
    )


def perplexity_notice(comparison: Comparison, old_name: str, is_gated: bool) -> Notice | None:
    change = comparison.rightness.perplexity
    if not change or not (interval := change.interval(ALPHA)) or interval[0] <= 1:
        return None
    if change.ratio_for_each_old_token <= _MOST_USUAL_PERPLEXITY_RATIO:
        return None
    return Notice(
        PERPLEXITY_ROSE,
        f"Its perplexity for each {change.unit} is {format_ratio(change.ratio)} times as high as that of {old_name}, "
        "so expect worse replies, even if a simple one looks right."
        + ("" if is_gated else " --max-perplexity-rise makes a gate of this."),
    )


def beside_speed(comparison: Comparison, old: CellSummary, new: CellSummary, metric: str) -> Comparison:
    if other_tokens(old, new, metric):
        comparison = replace(
            comparison, ratio=None, interval=None, verdict="unclear", rounds_needed=None, disturbed=False
        )
    if comparison.kind == "configuration":
        if old.cell.reply and old.cell.configuration.arithmetic == new.cell.configuration.arithmetic:
            # They were scored once, for both.
            return comparison
        return replace(comparison, rightness=of_scores(old, new))
    rightness = of_versions(old, new, in_one_run=comparison.paired)
    return replace(comparison, rightness=rightness, causes=_causes(comparison, old, new, metric))
