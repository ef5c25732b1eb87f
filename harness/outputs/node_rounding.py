"""Judge one node that ran alone, on the reference's own operands. Its rounding then has nothing to compound with."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from harness.inputs.dtypes import Array
from harness.model.dataflow import Dataflow
from harness.outputs.comparison import finite_parts, peak
from harness.outputs.rounding import ChannelPeaks, one_rounding, scales_of, share_changed
from harness.outputs.rules import FP16_LARGEST, FP16_LAST_BIT, FP16_SMALLEST, Rules
from harness.outputs.traits import MOVING
from harness.record import Record
from harness.results.records.located import Cause, WrongValue

# These sum nothing, so each result is as exact as its own size allows. A sum errs by a share of its largest terms.
_WITHOUT_SUMS = {*MOVING, "NEG", "ABS", "MUL", "DIV", "SQUARE", "SQRT", "RSQRT", "MAXIMUM", "MINIMUM"}
# The terms of these are their operands, which may cancel and be far larger than any result.
_SUMMING_OPERANDS = ("ADD", "SUB", "ADD_N", "SUM", "CUMSUM", "MEAN", "AVERAGE_POOL_2D")
# Of a value, by whether it has 16 bits.
_LAST_BIT = {False: 2.0**-23, True: FP16_LAST_BIT}


class NodeFault(Record):
    node: int
    tensor: int  # its result that is wrong
    cause: Cause = "wrong_result"
    value: WrongValue | None = None  # None where the result has another shape, or is text
    unfit: float | None = None  # the value that fp16 cannot hold, behind an overflow or an underflow
    is_inherited: bool = False  # that value is an earlier node's result, so this one is not to blame


class NodeValues(Record):
    """Real values, for each sample."""

    node: int
    tensor: int
    operands: Mapping[int, Sequence[Array]]  # by tensor
    expected: Sequence[Array]
    got: Sequence[Array]


def largest_of(samples: Sequence[Array]) -> float:
    return max(
        (peak(np.nan_to_num(sample, posinf=0, neginf=0)) for sample in samples if sample.dtype != object), default=0
    )


def worst_value(expected: Sequence[Array], got: Sequence[Array], allowed: Array | float = 0) -> WrongValue | None:
    """None if all are within what is allowed."""
    worst, found = 0.0, None
    for want, have in map(finite_parts, expected, got):
        with np.errstate(all="ignore"):
            past = np.nan_to_num(np.abs(have - want) - allowed, nan=np.inf)
        if past.max(initial=0) > worst:
            worst, place = past.max(), np.unravel_index(past.argmax(), past.shape)
            found = WrongValue(float(want[place].real), float(have[place].real), tuple(map(int, place)))
    return found


def _tiny_operand(values: NodeValues, wrong: WrongValue) -> float | None:
    """One that fp16 takes for 0, at the place of the wrong value."""
    for samples in values.operands.values():
        for operand, expected in zip(samples, values.expected, strict=True):
            is_the_sample = operand.shape == expected.shape and expected[wrong.place] == wrong.expected
            if is_the_sample and 0 < abs(operand[wrong.place]) < FP16_SMALLEST:
                return float(operand[wrong.place].real)
    return None


def with_fp16_cause(flow: Dataflow, values: NodeValues, fault: NodeFault) -> NodeFault:
    """The reference's values show it. The delegate's need not: an overflow may read as 65,504, or as 0 a node later."""
    for tensor, samples in values.operands.items():
        if (largest := largest_of(samples)) > FP16_LARGEST:
            return replace(fault, cause="overflow", unfit=largest, is_inherited=tensor in flow.producer)
    if fault.value and (tiny := _tiny_operand(values, fault.value)):
        return replace(fault, cause="underflow", unfit=tiny)
    if (largest := flow.largest_constant(fault.node)) > FP16_LARGEST:
        return replace(fault, cause="overflow", unfit=largest)
    largest = largest_of(values.expected)
    if flow.operators[fault.node].name in ("MEAN", "AVERAGE_POOL_2D") and values.operands:
        # It adds its terms up before it divides.
        largest *= next(iter(values.operands.values()))[0].size / max(values.expected[0].size, 1)
    if largest > FP16_LARGEST:
        return replace(fault, cause="overflow", unfit=largest)
    if 0 < largest < FP16_SMALLEST:
        return replace(fault, cause="underflow", unfit=largest)
    return fault


def _picks_a_tie(operand: Array, expected: Array, got: Array) -> bool:
    """For ARG_MAX or ARG_MIN: whether every place that it gave holds as large a value as the right one, in 16 bits."""
    for axis, length in enumerate(operand.shape):
        shape = (*operand.shape[:axis], 1, *operand.shape[axis + 1 :])
        if math.prod(shape) != got.size or not all(0 <= side.min() <= side.max() < length for side in (expected, got)):
            continue
        right, picked = (np.take_along_axis(operand, side.reshape(shape).astype(int), axis) for side in (expected, got))
        # The axis is an operand of the node, so it is known here only by the right result.
        is_the_axis = any(np.array_equal(right, best(operand, axis, keepdims=True)) for best in (np.max, np.min))
        if is_the_axis and np.allclose(picked, right, rtol=2 * FP16_LAST_BIT, atol=FP16_SMALLEST):
            return True
    return False


def judge_node(flow: Dataflow, rules: Rules, values: NodeValues) -> NodeFault | None:
    """`rules` are those of the node's own arithmetic."""
    fault, scales = NodeFault(values.node, values.tensor), scales_of(values.expected)
    pairs = list(zip(values.expected, values.got, strict=True))
    op = flow.operators[values.node].name
    if op in ("ARG_MAX", "ARG_MIN") and values.operands:
        samples = zip(next(iter(values.operands.values())), values.expected, values.got, strict=True)
        return (
            None
            if all(np.array_equal(want, have) or _picks_a_tie(operand, want, have) for operand, want, have in samples)
            else fault
        )
    if rules.traits.behind or any(want.shape != have.shape or want.dtype == object for want, have in pairs):
        # A discontinuous op may break ties in its own way, or round its operands first. That changes few values.
        changed = np.mean([share_changed(rules, scales, *pair) for pair in pairs])
        return fault if changed > (0.5 if rules.traits.behind else 0) else None
    allowed: Array | float
    if op in _WITHOUT_SUMS:
        allowed = one_rounding(rules, scales, pairs[0][0].shape)
    else:
        terms = map(largest_of, values.operands.values()) if op in _SUMMING_OPERANDS else ()
        allowed = rules.allowed_error(max([scales.of_all, *terms]))
    if (wrong := worst_value(values.expected, values.got, allowed)) is None:
        return None
    fault = replace(fault, value=wrong)
    return with_fp16_cause(flow, values, fault) if rules.traits.half_precision else fault


def rounding_in(rules: Rules, scales: ChannelPeaks, errors: Array) -> Array:
    """The part of a node's errors that is surely rounding. A fault in a small channel must not pass for that."""
    allowed = one_rounding(rules, scales, errors.shape)
    return np.asarray(np.clip(np.nan_to_num(errors), -allowed, allowed))


def other_rounding(rules: Rules, expected: Array, random: np.random.Generator) -> Array:
    """Random errors of the size of the last bit. In the whole model, a node need not round as it does alone.

    It may be fused with the next, which skips a rounding, or be left to other kernels. A ReLU's 0 stays exact.
    """
    draws = 2 * random.random(expected.shape, np.float32) - 1
    if rules.step:
        # Rounded to whole steps, this moves a quarter of the values. So does a skipped rounding, in the next result.
        return np.asarray(2 / 3 * rules.step * draws * (expected != 0))
    return np.asarray(_LAST_BIT[rules.traits.half_precision] * draws * np.nan_to_num(expected, posinf=0, neginf=0))
