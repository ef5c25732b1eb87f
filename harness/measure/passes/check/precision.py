"""What a cell's outputs show of the precision in which it really computed."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from harness.inputs.dtypes import Array
from harness.measure.passes.check.kernels import Answers
from harness.notices import Notice
from harness.results.records.outcomes import OutputDifference

# Rounding to fp16 alone errs by up to 5e-4 of a value.
_TOO_CLOSE_FOR_FP16 = 1e-5
_LEAST_VALUES_FOR_A_FACTOR = 4
FP16_NOT_APPLIED = Notice(
    "precision_not_applied",
    "fp16 was asked for, but the outputs are as exact as fp32's and do not fit in 16 bits. The driver has no fp16, so "
    "this is an fp32 time.",
)


def needs_more_than_fp16(tensors: Iterable[Array | None]) -> bool:
    """Whether any float32 value among them would change if it were stored in 16 bits."""
    floats = (values for values in tensors if values is not None and values.dtype == np.float32)
    with np.errstate(over="ignore"):
        return any(not np.array_equal(values.astype(np.float16), values, equal_nan=True) for values in floats)


def shows_fp32(got: Answers, differences: Mapping[int, OutputDifference]) -> bool:
    """For a model that is delegated whole. Closeness alone proves nothing: a saturated softmax is exact in fp16."""
    errors = [difference.max_rel_error for difference in differences.values()]
    if not errors or any(error is None or error > _TOO_CLOSE_FOR_FP16 for error in errors):
        return False
    return needs_more_than_fp16(values for answer in got for values in answer)


def _is_one_factor(expected: Answers, got: Answers, position: int) -> bool:
    """Rounding errs differently on each value. The same factor on all of them is a fault, however near to 1."""
    pairs = [(want[position], have[position]) for want, have in zip(expected, got, strict=False)]
    floats = [
        (a, b) for a, b in pairs if a is not None and b is not None and a.dtype.kind == "f" and a.shape == b.shape
    ]
    if not floats:
        return False
    wanted = np.concatenate([want.ravel() for want, _ in floats])
    given = np.concatenate([have.ravel() for _, have in floats])
    usable = np.isfinite(wanted) & (wanted != 0)
    enough = np.unique(np.abs(wanted[usable])).size >= _LEAST_VALUES_FOR_A_FACTOR
    return bool(enough and np.ptp(given[usable].astype(np.float64) / wanted[usable]) < _TOO_CLOSE_FOR_FP16)


def allow_for_fp16(
    strict: Mapping[int, OutputDifference], as_fp16: Mapping[int, OutputDifference], expected: Answers, got: Answers
) -> dict[int, OutputDifference]:
    """For a delegate whose precision is unknown, an error that fp16 explains is neither right nor wrong."""
    advice = "That is within fp16's rounding. Say which the delegate uses, with computes=fp16 or computes=fp32."
    differences = dict(strict)
    for position, difference in strict.items():
        fits_only_fp16 = difference.result == "mismatch" and as_fp16[position].result != "mismatch"
        if fits_only_fp16 and not _is_one_factor(expected, got, position):
            differences[position] = replace(difference, result="inconclusive", message=f"{difference.message} {advice}")
    return differences
