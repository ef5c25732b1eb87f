"""The output check's verdict on one output, before and after its model's nodes have run alone."""

from collections.abc import Sequence
from dataclasses import replace

from harness.outputs.comparison import MATCH, TOO_STEADY, Comparison, Verdict
from harness.outputs.rounding import worst_places

# An error under this share of the gap between two samples' answers leaves each answer nearest to its own reference.
_HALF_WAY = 0.5
# For floats the reference is the truth. An output this far from it is of no use, even if rounding took it there.
_FAR_SHARE = 0.1
# The fixed tolerances hold all their samples at once, several times over.
_MOST_VALUES_AT_ONCE = 8_000_000


def _is_discerning(comparison: Comparison) -> bool:
    rules = comparison.rules
    gap = comparison.signal_rms if rules.golden else comparison.variation
    return comparison.error_rms <= _HALF_WAY * gap or bool(rules.golden and rules.tolerance)


def plain_verdict(comparison: Comparison, excesses: Sequence[float]) -> Verdict | None:
    """From the outputs alone. None leaves it in doubt. `excesses` has each sample's error over one node's rounding."""
    rules = comparison.rules
    if comparison.evident:
        may_be_jumps = comparison.evident[0] == "inconclusive" and max(excesses) > 1
        return None if may_be_jumps else comparison.evident
    if max(excesses) <= 1:
        return MATCH if _is_discerning(comparison) else TOO_STEADY
    if comparison.largest <= comparison.tolerance:
        return None
    is_far = (comparison.figures.max_rel_error or 1) > _FAR_SHARE
    if is_far and not rules.exact and (symptom := comparison.symptom()):
        return "mismatch", symptom
    is_ruined = not rules.traits.quantised and comparison.error_rms > _FAR_SHARE * comparison.signal_rms
    if not rules.allows_jumps and (rules.exact or rules.tolerance or is_ruined):
        return "mismatch", comparison.off
    return None


def when_explained(comparison: Comparison) -> Verdict:
    """Every node is right, and their rounding can move the output as far as it moved."""
    if comparison.rules.allows_jumps or _is_discerning(comparison):
        return MATCH
    return "inconclusive", "is within rounding, but varies too little between inputs to rule out a stale answer"


def of_a_decoder(comparison: Comparison) -> Verdict:
    """For an output in doubt. Caches that no text led to make a sound quantised decoder magnify its rounding."""
    if comparison.error_rms >= comparison.signal_rms:
        return "mismatch", "is further from the reference than zeros would be"
    return (
        "inconclusive",
        f"is off by up to {comparison.largest:.3g}, which in a language model's decoder may be rounding",
    )


def when_not_examined(comparison: Comparison, excesses: Sequence[float], why: str) -> Verdict:
    """Only the fixed tolerances are left. They can show a fault, but not that there is none."""
    # Few runs come to this.
    from harness.outputs.fixed_tolerances import by_fixed_tolerances

    most = max(_MOST_VALUES_AT_ONCE // max(comparison.reference[0].size, 1), 1)
    worst = comparison.of_samples(worst_places([excesses], most))
    result, reason = by_fixed_tolerances(
        Comparison(replace(worst.rules, between_versions=True), worst.reference, worst.candidate)
    )
    if result == "mismatch":
        return result, reason
    off = (
        comparison.evident[1]
        if comparison.evident
        else f"is off by up to {comparison.largest:.3g}, which rounding might explain"
    )
    return "inconclusive", f"{off}. The model's nodes were not checked alone, because {why}"
