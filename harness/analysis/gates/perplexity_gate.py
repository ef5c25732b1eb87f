"""The gate on a language model's quality: --max-perplexity-rise.

It fails as soon as the text breaks it, and passes only if the text is long enough to show that more would not.
"""

from collections.abc import Sequence

from harness.analysis.compare.comparisons import Comparison
from harness.analysis.compare.twins import Twins
from harness.analysis.figures.summary import CellSummary
from harness.analysis.gates.results import Finding, Gate, GateResult, check_twins, gate_alpha, worst_for_each_cell
from harness.analysis.rightness.perplexity import NoPerplexity
from harness.results.records.judging import Judging
from harness.stats.intervals import ALPHA
from harness.units import format_ratio

_LONGER_TEXT = "Give a longer text with --score-text"


def _rise(old: CellSummary, new: CellSummary, comparison: Comparison, most: float) -> Finding:
    change = comparison.rightness.perplexity
    if change is None:
        why = comparison.rightness.why_no_perplexity or NoPerplexity.NOT_SCORED
        return Finding("fail", f"their perplexities were not compared, because {why.value}")
    against = f" with {old.cell.configuration.delegate}" if comparison.kind == "configuration" else ""
    found = f"perplexity {change.describe(against)}"
    if change.ratio > 1 + most:
        return Finding("fail", found)
    if not change.new.is_read_whole:
        return Finding("unclear", f"{found}, but it cannot read all of the text", "Give another with --score-text")
    if (interval := change.interval(gate_alpha(ALPHA, 1))) is None:
        return Finding("unclear", f"{found}, but so short a text shows nothing of others", _LONGER_TEXT)
    # No text could show that there is never a rise, so 0% is asked of this one alone.
    if most and interval[1] > 1 + most:
        worst = format_ratio(interval[1])
        return Finding("unclear", f"{found}, but on more text it may be {worst} times as high", _LONGER_TEXT)
    return Finding("pass", found)


def is_of_language_models(twins: Twins) -> bool:
    return any(side.summary.cell.kind == "language" for side in (twins.old, twins.new) if side)


def _share_their_scores(twins: Twins) -> bool:
    """Two configurations of one model that were scored once, for both, cannot differ."""
    arithmetics = {side.summary.cell.configuration.arithmetic for side in (twins.old, twins.new) if side}
    return twins.comparison is not None and len(arithmetics) == 1


def check_perplexity(pairs: Sequence[Twins], configurations: Sequence[Twins], judging: Judging) -> list[GateResult]:
    """`pairs` are versions of a model. A back end can lose quality too, so `configurations` has those of one model."""
    if judging.max_perplexity_rise is None:
        return []
    every = [*pairs, *(twins for twins in configurations if not _share_their_scores(twins))]
    gate = Gate("perplexity_rise", judging.max_perplexity_rise)
    return worst_for_each_cell(check_twins(gate, list(filter(is_of_language_models, every)), _rise, judging))
