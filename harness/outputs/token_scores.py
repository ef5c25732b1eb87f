"""Compare the log-probabilities that two back ends of a language model give to the tokens of one text."""

import numpy as np
from numpy.typing import NDArray

from harness.results.records.outcomes import OutputCheck

# As shares of how much the tokens' scores differ from each other. Scores that have nothing to do with the reference's
# lie about 1.1 of that from them. Between the two, rounding in a quantised model cannot be told from a fault.
_MOST_FOR_A_MATCH, _LEAST_FOR_A_MISMATCH = 0.1, 0.5
_LEAST_SPREAD = 0.01
_AGAINST = "xnnpack"


def compare_scores(expected: NDArray[np.float32], got: NDArray[np.float32]) -> OutputCheck:
    if not expected.size or not np.isfinite(expected).all():
        return OutputCheck("inconclusive", against=_AGAINST, message="The CPU's own scores are not all numbers.")
    if got.shape != expected.shape or not np.isfinite(got).all():
        return OutputCheck("mismatch", against=_AGAINST, message="its scores for a text are not all numbers.")
    errors, spread = np.abs(got - expected), float(expected.std())
    share = errors.mean() / max(spread, _LEAST_SPREAD)
    found = (
        f"its log-probabilities for a text are off by {errors.mean():.2g} a token, where tokens differ by {spread:.2g}."
    )
    if share >= _LEAST_FOR_A_MISMATCH:
        return OutputCheck("mismatch", float(errors.max()), _AGAINST, found)
    if spread < _LEAST_SPREAD:
        return OutputCheck("inconclusive", float(errors.max()), _AGAINST, "The CPU gives every token the same score.")
    if share > _MOST_FOR_A_MATCH:
        return OutputCheck("inconclusive", float(errors.max()), _AGAINST, f"Against the CPU, {found}")
    return OutputCheck("match", float(errors.max()), _AGAINST)
