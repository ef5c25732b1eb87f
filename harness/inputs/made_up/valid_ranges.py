"""Choose each made-up input's range: the usual one for its type, narrowed until every op can take it."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from harness.inputs.casting import dequantise, quantise
from harness.inputs.need import Need
from harness.inputs.request import ValueRange
from harness.model.flow.backward import direct_needs, unmet_needs
from harness.model.flow.roles import find_masks
from harness.model.flow.spans import ANY, Span
from harness.model.flow.steps import Flow

_FLOATS = ValueRange(-1, 1)
# Wide integers are ids, counts or sizes, which large values would break.
_WIDE_INTEGERS = ValueRange(0, 99)
_WORD_LENGTHS = ValueRange(3, 12)
# Results grow without bound at the edge of a domain, so floats keep this share of their range away from it.
_MARGIN = 0.1
# A random float is never exactly at its range's end, so an end that passes a domain by this little stays.
_NEGLIGIBLE = 1e-8
# Narrowing one input changes what the ops ask of the others.
_MOST_PASSES = 3


def real_span(need: Need, stored: ValueRange) -> Span:
    if need.dtype.is_string or need.dtype.numpy.kind == "c":
        return ANY
    if not need.dtype.is_integer or not need.quantisation:
        return Span(stored.low, stored.high)
    if len(need.quantisation.scales) > 1:
        return ANY
    return Span(*dequantise(np.array([stored.low, stored.high]), need.quantisation).tolist())


def as_stored(real: ValueRange, need: Need) -> ValueRange:
    if not need.dtype.is_integer or not need.quantisation or len(need.quantisation.scales) > 1:
        return real
    low, high = quantise(np.array([real.low, real.high], np.float64), need.quantisation)
    return ValueRange(int(low), int(high))


def usual_range(need: Need) -> ValueRange:
    """In stored values, both ends included. For strings, their length."""
    if need.dtype.is_string:
        return _WORD_LENGTHS
    if not need.dtype.is_integer:
        return _FLOATS
    return _WIDE_INTEGERS if need.dtype.bits > 8 and not need.quantisation else ValueRange(*need.dtype.limits)


def _within_type(need: Need, low: float, high: float) -> ValueRange:
    least, most = need.dtype.limits if need.dtype.is_integer else (-math.inf, math.inf)
    return ValueRange(min(max(low, least), most), max(min(high, most), least))


def _whole_table(need: Need, rows: Span) -> ValueRange:
    """Indices go over all of their table, as real ones do."""
    stored = as_stored(ValueRange(math.ceil(rows.low), int(rows.high)), need)
    return _within_type(need, stored.low, stored.high)


def _moved_into(current: Span, needed: Span, least_width: float) -> Span:
    """The part of the range that is inside, or else as wide a range at the near end of what is needed."""
    both, width = current & needed, current.high - current.low
    if both.high - both.low >= least_width:
        return both
    return needed & (Span(high=needed.low + width) if needed.low > current.low else Span(needed.high - width))


def narrowed(need: Need, current: ValueRange, needed: Span) -> ValueRange:
    """`needed` is in real values."""
    if need.dtype.is_string or needed.low == math.inf or needed.high == -math.inf:
        return current
    if quantisation := need.integer_quantisation:
        scale, zero_point = max(quantisation.scales), max(quantisation.zero_points)
        needed = needed.through(lambda end: end / scale + zero_point)
    span = Span(current.low, current.high)
    if need.dtype.is_integer or current.whole:
        limits = Span(*need.dtype.limits) if need.dtype.is_integer else ANY
        if (needed := needed.whole_numbers() & limits).is_empty:
            return current
        moved = _moved_into(span, needed, 0)
        return replace(current, low=int(moved.low), high=int(moved.high))
    cut_low, cut_high = needed.low > span.low + _NEGLIGIBLE, needed.high < span.high - _NEGLIGIBLE
    if not cut_low and not cut_high:
        return current
    moved = _moved_into(span, needed, _MARGIN * (span.high - span.low))
    margin = _MARGIN * (moved.high - moved.low)
    low, high = moved.low, moved.high
    if low == needed.low and low != span.low:
        low += margin
    if high == needed.high and high != span.high:
        high -= margin
    low, high = (end if isinstance(end, int) else float(f"{end:.6g}") for end in (low, high))
    return ValueRange(low, high)


def starting_ranges(flow: Flow, needs: Mapping[int, Need]) -> dict[int, ValueRange]:
    """By position. These are also the ranges that version 0.1 used, and that the outputs it saved were made from."""
    direct = direct_needs(flow)
    ranges = {}
    for position, need in needs.items():
        needed = direct.get(position, ANY)
        is_index = needed.is_bounded and not need.dtype.is_string
        ranges[position] = _whole_table(need, needed) if is_index else narrowed(need, usual_range(need), needed)
    return ranges


def valid_ranges(
    flow: Flow, needs: Mapping[int, Need], start: Mapping[int, ValueRange], given: Mapping[int, Span]
) -> dict[int, ValueRange]:
    """Narrow the ranges of `start`. `given` has those of the other inputs, which are the user's."""
    ranges = dict(start)
    for position in find_masks(flow) & ranges.keys():
        need = needs[position]
        if not need.quantisation and not need.dtype.is_string:
            ranges[position] = ValueRange(0, 1, whole=not need.dtype.is_integer)
    needed = dict.fromkeys(ranges, ANY) | direct_needs(flow)
    for _ in range(_MOST_PASSES):
        before = dict(ranges)
        spans = {**given, **{position: real_span(needs[position], bounds) for position, bounds in ranges.items()}}
        for position, span in unmet_needs(flow, spans, ranges.keys()).items():
            if not (needed[position] & span).is_empty:
                needed[position] &= span
                ranges[position] = narrowed(needs[position], ranges[position], needed[position])
        if ranges == before:
            break
    return ranges
