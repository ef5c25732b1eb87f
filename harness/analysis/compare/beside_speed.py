"""Add to a comparison of speed what else its two cells show: their agreement, accuracy, and the layers behind it."""

from dataclasses import replace

from harness.analysis.compare.causes import Cause, Profiled, find_causes
from harness.analysis.compare.comparisons import Comparison
from harness.analysis.figures.accuracy import accuracy_drop
from harness.analysis.figures.summary import CellSummary
from harness.analysis.rightness.same_labels import why_not_comparable
from harness.analysis.rightness.stored_agreement import between_runs, with_class_names, within_a_run
from harness.notices import Notice
from harness.results.records.answers import Agreement
from harness.results.records.run import Run

Side = tuple[Run, CellSummary]


def _profiled(summary: CellSummary) -> Profiled | None:
    profile, median_ns = summary.outcome.profile, summary.figures.median_ns
    if profile is None or median_ns is None or not profile.layers:
        return None
    return Profiled(profile.whole(median_ns), summary.outcome.placement, median_ns)


def _causes(comparison: Comparison, old: Side, new: Side, metric: str) -> tuple[Cause, ...] | None:
    before, after = _profiled(old[1]), _profiled(new[1])
    if before is None or after is None or metric != "median" or comparison.has_only_bounds:
        return None
    contents = {(run.models[own.cell.model].sha256, repr(own.cell.configuration)) for run, own in (old, new)}
    # Without a verdict there is nothing to explain, and a file against itself can differ only by noise.
    if comparison.verdict not in ("faster", "slower") or not comparison.ratio or len(contents) == 1:
        return ()
    return find_causes(before, after, comparison.ratio)


def other_tokens(old: CellSummary, new: CellSummary, metric: str) -> Notice | None:
    """A language model that wrote less has not written faster."""
    if not old.language or not new.language or metric in ("decode", "startup"):
        return None
    before, after = ((own.prefill_tokens, own.decode_tokens) for own in (old.language, new.language))
    if before == after:
        return None
    return Notice(
        "tokens_differ",
        "It read {:,} tokens and wrote {:,}, against {:,} and {:,}, so their times are not compared. Give both a "
        "--prefill and a --decode that fit, or use --metric decode.".format(*after, *before),
    )


def beside_speed(comparison: Comparison, old: Side, new: Side, metric: str) -> Comparison:
    before, after = old[1].outcome.predictions, new[1].outcome.predictions
    if other_tokens(old[1], new[1], metric):
        comparison = replace(
            comparison, ratio=None, interval=None, verdict="unclear", rounds_needed=None, disturbed=False
        )
    drop = accuracy_drop(before, after) if before and after and not why_not_comparable(old[1], new[1]) else None
    comparison = replace(comparison, accuracy_drop=drop)
    if comparison.kind == "configuration":
        return comparison
    if new[1].cell.stages or new[1].cell.reply:
        message = "that is done for .tflite models, and not for pipelines or language models"
        return replace(comparison, agreement=Agreement("not_compared", message=message))
    agreement = within_a_run(old[1], new[1]) if comparison.paired else between_runs(old[1], new[1])
    agreement = with_class_names(agreement, *(run.models[summary.cell.model] for run, summary in (old, new)))
    return replace(comparison, agreement=agreement, causes=_causes(comparison, old, new, metric))
