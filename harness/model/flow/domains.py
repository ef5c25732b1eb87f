"""The values that ops accept. Outside its domain an op fails, gives NaN or infinity, or skips its work."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from harness.model.flow.facts import holds_whole_numbers, read_constant
from harness.model.flow.forward import Forward
from harness.model.flow.spans import ANY, NOT_NEGATIVE, POSITIVE, Span, exactly
from harness.model.flow.steps import Flow, Step, Value

# An operand, and the range that it needs.
Demand = tuple[Value, Span]

_LENGTH = Span(1)
# The largest whose power of e a 16-bit float holds.
_LARGEST_EXPONENT = 11
_EXPONENTS = Span(-4, 4)
# Op: the range of each operand that has one whatever the shapes are, by its position.
_FIXED: dict[str, dict[int, Span]] = {
    **{name: {0: POSITIVE} for name in ("LOG", "SQRT", "RSQRT")},
    **{name: {1: _LENGTH} for name in ("TILE", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")},
    **{name: {1: NOT_NEGATIVE} for name in ("PAD", "PADV2", "MIRROR_PAD")},
    "EXP": {0: Span(high=_LARGEST_EXPONENT)},
    "FILL": {0: _LENGTH},
    # They must be sorted, which independent random values are only if they are equal.
    "SEGMENT_SUM": {1: exactly(0)},
}
DIVISIONS = ("DIV", "FLOOR_DIV", "FLOOR_MOD")
# Op: (the operand that indexes, the operand that is the table).
LOOKUPS = {"GATHER": (1, 0), "GATHER_ND": (1, 0), "EMBEDDING_LOOKUP": (0, 1)}
_TAKE_AN_AXIS = ("ARG_MAX", "ARG_MIN", "SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "CUMSUM", "REVERSE_V2")


def index_into(size: int | float) -> Span:
    return Span(0, max(size - 1, 0))


def indexed_sizes(step: Step) -> tuple[int, ...]:
    """Of a lookup's table: the size of each axis that it indexes."""
    indices, table = map(step.operand, LOOKUPS[step.name])
    if indices is None or table is None:
        return ()
    if step.name == "GATHER_ND":
        return table.shape[: indices.shape[-1] if indices.shape else 1]
    axis = step.operator.axis
    return (table.shape[axis],) if -len(table.shape) <= axis < len(table.shape) else ()


def _by_component(vector: Value | None, spans: Sequence[Span]) -> Iterator[Demand]:
    """For an operand whose last axis has one number for each axis of a tensor, such as [0, position, 0]."""
    if vector is None:
        return
    packing = vector.made_by
    while packing and packing.name in ("RESHAPE", "CAST"):
        source = packing.operand(0)
        if not source or not source.made_by or source.made_by.node >= packing.node:
            break
        packing = source.made_by
    parts = list(filter(None, packing.operands)) if packing and packing.name in ("PACK", "CONCATENATION") else []
    widths = [part.shape[-1] if packing and packing.name != "PACK" and part.shape else 1 for part in parts]
    if sum(widths) != len(spans):
        parts, widths = [vector], [len(spans)]
    remaining = iter(spans)
    for part, width in zip(parts, widths, strict=True):
        yield from ((part, next(remaining)) for _ in range(width))


class Domains:
    def __init__(self, flow: Flow, forward: Forward) -> None:
        self._flow = flow
        self._forward = forward
        self._rules: dict[str, Callable[[Step], Iterator[Demand]]] = {
            **dict.fromkeys(DIVISIONS, self._divisor),
            **dict.fromkeys(LOOKUPS, self._lookup),
            **dict.fromkeys(("SCATTER_ND", "SPARSE_TO_DENSE"), self._scatter),
            **dict.fromkeys(("SLICE", "STRIDED_SLICE", "DYNAMIC_UPDATE_SLICE"), self._slice),
            **dict.fromkeys(("TOPK_V2", "REVERSE_SEQUENCE", *_TAKE_AN_AXIS), self._within_shape),
            **dict.fromkeys(("ONE_HOT", *(f"UNSORTED_SEGMENT_{n}" for n in ("SUM", "PROD", "MAX", "MIN"))), self._ids),
            **dict.fromkeys(("LESS", "GREATER"), self._sequence_length),
            "POW": self._power,
            "SPLIT_V": self._split,
            "RESHAPE": self._reshape,
            "RANGE": self._range,
        }

    def of(self, step: Step) -> list[Demand]:
        if step.name in self._rules:
            return list(self._rules[step.name](step))
        fixed = _FIXED.get(step.name, {})
        return [(operand, span) for position, span in fixed.items() if (operand := step.operand(position))]

    def _is_mostly_negative(self, value: Value) -> bool:
        return self._forward[value].high < -self._forward[value].low

    def _divisor(self, step: Step) -> Iterator[Demand]:
        if divisor := step.operand(1):
            yield divisor, -POSITIVE if self._is_mostly_negative(divisor) else POSITIVE

    def _power(self, step: Step) -> Iterator[Demand]:
        base, exponent = step.operand(0), step.operand(1)
        if base and exponent:
            constant = read_constant(self._flow, exponent)
            if constant is None or (constant < 0).any() or (constant != np.floor(constant)).any():
                yield base, POSITIVE
            # The runtime refuses a negative power of a whole number.
            yield exponent, _EXPONENTS & (NOT_NEGATIVE if holds_whole_numbers(exponent) else ANY)

    def _lookup(self, step: Step) -> Iterator[Demand]:
        yield from _by_component(step.operand(LOOKUPS[step.name][0]), list(map(index_into, indexed_sizes(step))))

    def _scatter(self, step: Step) -> Iterator[Demand]:
        indices, sizes = step.operand(0), read_constant(self._flow, step.operand(2 if step.name == "SCATTER_ND" else 1))
        if indices and step.results:
            shape = step.results[0].shape if sizes is None else sizes.tolist()
            axes = indices.shape[-1] if len(indices.shape) > 1 or (indices.shape and step.name == "SCATTER_ND") else 1
            yield from _by_component(indices, list(map(index_into, shape[:axes])))

    def _slice(self, step: Step) -> Iterator[Demand]:
        whole, second, third = map(step.operand, range(3))
        if whole is None or second is None:
            return
        if step.name == "DYNAMIC_UPDATE_SLICE":
            starts = [Span(0, max(size - update, 0)) for size, update in zip(whole.shape, second.shape, strict=False)]
            yield from _by_component(third, starts)
        elif step.name == "STRIDED_SLICE":
            # It may name fewer axes than there are, and counts a negative place from the end.
            sizes = whole.shape[: second.shape[0] if second.shape else 1]
            if third and second.inputs and third.inputs and not second.inputs & third.inputs:
                # Each gets half of the axis, which keeps them in order.
                yield from _by_component(second, [index_into(size // 2) for size in sizes])
                yield from _by_component(third, [Span(max(size // 2, 1), size) for size in sizes])
                return
            yield from _by_component(second, [Span(-size, size - 1) for size in sizes])
            # An end of 0 leaves nothing.
            for end, span in _by_component(third, [Span(1, size) for size in sizes]):
                yield end, Span(1 - span.high, -1) if self._is_mostly_negative(end) else span
        else:
            yield from self._slice_by_size(whole.shape, second, third)

    def _slice_by_size(self, shape: Sequence[int], begin: Value, size: Value | None) -> Iterator[Demand]:
        begins, sizes = read_constant(self._flow, begin), read_constant(self._flow, size)
        if sizes is not None:
            room = [whole - max(length, 1) for whole, length in zip(shape, sizes.tolist(), strict=False)]
        else:
            # Where both vary, each gets half of the axis.
            room = [whole // 2 for whole in shape] if begins is None else begins.tolist()
            yield from _by_component(size, [Span(1, whole - used) for whole, used in zip(shape, room, strict=False)])
        yield from _by_component(begin, [Span(0, most) for most in room])

    def _within_shape(self, step: Step) -> Iterator[Demand]:
        """The second operand is k, a length or an axis of the first."""
        data, number = step.operand(0), step.operand(1)
        if data and number and data.shape:
            if step.name in _TAKE_AN_AXIS:
                yield number, Span(-len(data.shape), len(data.shape) - 1)
            else:
                axis = -1 if step.name == "TOPK_V2" else step.operator.axis
                yield number, Span(1, data.shape[axis % len(data.shape)])

    def _split(self, step: Step) -> Iterator[Demand]:
        whole, lengths, axis = step.operand(0), step.operand(1), read_constant(self._flow, step.operand(2))
        if whole and whole.shape and axis is not None and axis.size:
            size = whole.shape[int(axis[0]) % len(whole.shape)]
            yield from _by_component(lengths, [Span(1, size - len(step.results) + 1)] * len(step.results))

    def _reshape(self, step: Step) -> Iterator[Demand]:
        """Beside a -1, a size must divide the number of values, and only 1 always does."""
        sizes = step.operand(1)
        parts = list(filter(None, sizes.made_by.operands)) if sizes and sizes.inputs and sizes.made_by else []
        if any(self._forward[part] == exactly(-1) for part in parts):
            yield from ((part, exactly(1)) for part in parts)

    def _ids(self, step: Step) -> Iterator[Demand]:
        """An id, and then how many there are."""
        ids, number = map(step.operand, (0, 1) if step.name == "ONE_HOT" else (1, 2))
        if ids and number:
            yield number, _LENGTH
            yield ids, index_into(self._forward[number].low)

    def _range(self, step: Step) -> Iterator[Demand]:
        start, limit = step.operand(0), step.operand(1)
        if limit and self._forward[step.operand(2)].low > 0 and self._forward[start].is_bounded:
            yield limit, Span(self._forward[start].high + 1)

    def _sequence_length(self, step: Step) -> Iterator[Demand]:
        """A mask is made as 0, 1, 2, ... < length."""
        places, length = map(step.operand, (0, 1) if step.name == "LESS" else (1, 0))
        counted = read_constant(self._flow, places) if length and length.inputs else None
        if length and counted is not None and counted.size > 1 and np.array_equal(counted, np.arange(counted.size)):
            yield length, Span(1, counted.size)
