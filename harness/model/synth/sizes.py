"""Refuse a recipe's sizes before anything is allocated."""

from harness.errors import HarnessError
from harness.limits import MAX_SYNTH_VALUES


def require_room(*values: int) -> None:
    """Each number counts the values of the weights, or of the largest arrays that building or running needs."""
    if max(values) > MAX_SYNTH_VALUES:
        raise HarnessError(
            f"it needs {max(values):,} values at once, and the limit is {MAX_SYNTH_VALUES:,}. Use smaller sizes."
        )
