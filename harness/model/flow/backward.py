"""Carry the ranges that ops need backwards through the graph, to the inputs."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from harness.model.flow.domains import DIVISIONS, LOOKUPS, Demand, Domains, index_into, indexed_sizes
from harness.model.flow.facts import CLIPS, WEIGHTED_SUMS, count_terms, holds_whole_numbers, moved_operands
from harness.model.flow.forward import Forward
from harness.model.flow.spans import ANY, JUST_ABOVE_ZERO, NOT_NEGATIVE, POSITIVE, Span, around, exactly
from harness.model.flow.steps import LOOP_VARIABLE, Flow, Step, Value

_LARGEST_EXPONENT = 700
_ROUNDING = ("FLOOR", "CEIL", "ROUND", "CAST")
_ARITHMETIC = ("ADD", "SUB", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD", "MINIMUM", "MAXIMUM", "RANGE")
_ONE_OPERAND = (*_ROUNDING, *CLIPS, *WEIGHTED_SUMS, "NEG", "ABS", "SQUARE", "SQRT", "EXP", "LOG", "SUM", "CUMSUM")
# Saved outputs do not hold their inputs, so these two tables settle which values those had, and must not change.
_DIRECT_POSITIVE = {**dict.fromkeys(DIVISIONS, 1), **dict.fromkeys(("LOG", "SQRT", "RSQRT", "POW"), 0)}
_DIRECT_PATH = {
    **dict.fromkeys(("RESHAPE", "CAST", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "SLICE", "STRIDED_SLICE"), slice(1)),
    **dict.fromkeys(("TILE", "BROADCAST_TO", "UNPACK", "SPLIT_V", "PAD", "PADV2", "REVERSE_V2", "GATHER"), slice(1)),
    **dict.fromkeys(("QUANTIZE", "DEQUANTIZE", "FLOOR", "ROUND", "ABS", LOOP_VARIABLE), slice(1)),
    **dict.fromkeys(("CONCATENATION", "PACK", "MINIMUM", "MAXIMUM", "SELECT", "SELECT_V2"), slice(None)),
    "SPLIT": slice(1, 2),
}


def _carry(
    flow: Flow, demands_of: Callable[[Step], Iterable[Demand]], passed_on: Callable[[Step, Span], Iterable[Demand]]
) -> dict[int, Span]:
    """By input position. Of two needs that exclude each other, the one found first holds."""
    needs: dict[Value, Span] = {}
    for step in reversed(flow.steps):
        demands = list(demands_of(step))
        demands += [demand for result in step.results if result in needs for demand in passed_on(step, needs[result])]
        for value, span in demands:
            if not (both := needs.get(value, ANY) & span).is_empty:
                needs[value] = both
    return {position: needs[value] for position, value in enumerate(flow.inputs) if value in needs}


def direct_needs(flow: Flow) -> dict[int, Span]:
    """For the inputs that are themselves indices, divisors and the like. These set the range to start from."""

    def demands_of(step: Step) -> Iterator[Demand]:
        if step.name in _DIRECT_POSITIVE and (operand := step.operand(_DIRECT_POSITIVE[step.name])):
            yield operand, POSITIVE
        if step.name in LOOKUPS and (indices := step.operand(LOOKUPS[step.name][0])):
            yield from ((indices, index_into(size)) for size in indexed_sizes(step))

    def passed_on(step: Step, need: Span) -> Iterator[Demand]:
        return ((operand, need) for operand in step.operands[_DIRECT_PATH.get(step.name, slice(0))] if operand)

    return _carry(flow, demands_of, passed_on)


def unmet_needs(flow: Flow, ranges: Mapping[int, Span], adjustable: Collection[int]) -> dict[int, Span]:
    """What the `adjustable` inputs must be narrowed to, where these ranges can take an op outside its domain."""
    forward = Forward(flow, ranges)
    solver, domains = _Solver(flow, forward, adjustable), Domains(flow, forward)

    def unmet(demands: Iterable[Demand]) -> Iterator[Demand]:
        for value, span in demands:
            span = span.whole_numbers() if holds_whole_numbers(value) else span
            if solver.can_adjust(value) and not span.holds(forward[value]):
                yield value, span

    return _carry(flow, lambda step: unmet(domains.of(step)), lambda step, need: unmet(solver.passed_on(step, need)))


def _divided(need: Span, factor: Span) -> Span:
    """The numbers that give a product within `need` with every factor."""
    if not factor.is_bounded:
        return need if factor.low >= 0 and need.high == math.inf and 0 <= need.low <= JUST_ABOVE_ZERO else ANY
    result = ANY
    for end in filter(None, (factor.low, factor.high)):
        result &= around([need.low / end, need.high / end])
    return result


def _less(need: Span, term: Span) -> Span:
    """The numbers that give a sum within `need` with every term."""
    low = need.low - term.low if need.low > -math.inf else need.low
    high = need.high - term.high if need.high < math.inf else need.high
    return ANY if low == math.inf or high == -math.inf else Span(low, high)


def _unclipped(need: Span, clip: Span) -> Span:
    """A side on which the clip already keeps the value inside asks nothing more."""
    return Span(-math.inf if clip.low >= need.low else need.low, math.inf if clip.high <= need.high else need.high)


def _solvable_operands(step: Step) -> list[Value | None]:
    if step.name in _ARITHMETIC:
        return step.operands[:2]
    return step.operands[:1] if step.name in _ONE_OPERAND else list(moved_operands(step))


class _Solver:
    """Finds, for a step, ranges of its operands that keep its result inside a range."""

    def __init__(self, flow: Flow, forward: Forward, adjustable: Collection[int]) -> None:
        self._flow = flow
        self._forward = forward
        self._adjustable = {flow.inputs[position] for position in adjustable}
        for step in flow.steps:
            # A loop's counter is bounded by the limit that it is compared with.
            if step.name == LOOP_VARIABLE or self._adjustable.intersection(_solvable_operands(step)):
                self._adjustable.update(step.results)

    def can_adjust(self, value: Value) -> bool:
        return value in self._adjustable

    def passed_on(self, step: Step, need: Span) -> Iterator[Demand]:
        first, second = step.operand(0), step.operand(1)
        if step.operator.activation in CLIPS:
            need = _unclipped(need, CLIPS[step.operator.activation])
        if step.name == LOOP_VARIABLE and first:
            # How far the loop will move it is not known, so it starts as low as it may.
            yield first, exactly(need.low) if need.is_bounded else need
            yield from self._loop_limits(step.results[0], need)
        elif moved := self._forward.live_operands(step):
            yield from ((operand, need) for operand in moved)
        elif first and (step.name in _ONE_OPERAND or (step.name == "MUL" and first is second)):
            yield first, self._one_operand(step, first, need)
        elif first and second and step.name in _ARITHMETIC:
            yield from self._two_operands(step.name, first, second, need)

    def _loop_limits(self, counter: Value, need: Span) -> Iterator[Demand]:
        for step in counter.used_by:
            if step.name not in ("LESS", "LESS_EQUAL") or step.operand(0) is not counter:
                continue
            users = {user.name for result in step.results for user in result.used_by}
            if users & {"WHILE", "LOGICAL_AND"} and (limit := step.operand(1)):
                yield limit, Span(high=need.high + 1 if step.name == "LESS" else need.high)

    def _one_operand(self, step: Step, operand: Value, need: Span) -> Span:
        name = step.name
        if name in _ROUNDING:
            keeps_fractions = name == "CAST" and not holds_whole_numbers(step.results[0])
            return need if keeps_fractions else need.whole_numbers()
        if name in CLIPS:
            return _unclipped(need, CLIPS[name])
        if name in ("SUM", "CUMSUM"):
            return _divided(need, count_terms(self._flow, step))
        if name in WEIGHTED_SUMS:
            only_a_sign = need.high == math.inf and self._forward[step.operand(1)].low >= 0
            return POSITIVE if only_a_sign else ANY
        if name == "NEG":
            return -need
        if name == "EXP":
            return Span(*(math.log(end) if end > JUST_ABOVE_ZERO else -math.inf for end in (need.low, need.high)))
        if name == "LOG":
            return need.through(lambda end: math.exp(min(end, _LARGEST_EXPONENT)))
        # What is left are a magnitude, its square and its root.
        power = {"ABS": 1, "SQRT": 2}.get(name, 0.5)
        low, high = (min(max(end, 0), 1e150) ** power for end in (need.low, need.high))
        high = high if math.isfinite(need.high) else math.inf
        # A random fraction is never exactly 0, so it may keep its sign.
        clear_of_zero = need.low > (0 if holds_whole_numbers(operand) else JUST_ABOVE_ZERO)
        return Span(low if clear_of_zero or name == "SQRT" else -high, high)

    def _two_operands(self, name: str, first: Value, second: Value, need: Span) -> Iterator[Demand]:
        a, b = self._forward[first], self._forward[second]
        both = self.can_adjust(first) and self.can_adjust(second)
        if name in ("MINIMUM", "MAXIMUM"):
            for operand, other in ((first, b), (second, a)):
                yield operand, _unclipped(need, Span(high=other.high) if name == "MINIMUM" else Span(other.low))
        elif name == "RANGE":
            yield first, need
            yield second, Span(high=need.high + 1)
        elif name == "ADD":
            half = need * exactly(0.5)
            yield first, half if both else _less(need, b)
            yield second, half if both else _less(need, a)
        elif name == "SUB":
            yield from self._difference(first, second, need, both)
        elif name == "FLOOR_MOD":
            # A remainder is never more than what was divided.
            yield first, need & NOT_NEGATIVE
        elif name in ("MUL", "DIV") and both and need.high == math.inf and 0 <= need.low <= JUST_ABOVE_ZERO:
            yield from ((first, POSITIVE), (second, POSITIVE))
        elif name != "MUL" and not self.can_adjust(first):
            if a.low > 0 and need.high > 0:
                yield second, Span(a.high / need.high + JUST_ABOVE_ZERO, a.low / need.low if need.low > 0 else math.inf)
        elif name == "MUL" and both:
            root = Span(max(need.low, 0), need.high).through(lambda end: math.sqrt(max(end, 0)))
            yield from ((first, root), (second, root))
        elif name == "MUL":
            yield from ((first, _divided(need, b)), (second, _divided(need, a)))
        elif name == "FLOOR_DIV" and holds_whole_numbers(first) and b.low == b.high and b.low > 0:
            yield first, Span(need.low * b.low, (need.high + 1) * b.low - 1)
        else:
            yield first, _divided(need, b.inverse())

    def _difference(self, first: Value, second: Value, need: Span, both: bool) -> Iterator[Demand]:
        a, b = self._forward[first], self._forward[second]
        if not both:
            yield from ((first, _less(need, -b)), (second, -_less(need, a)))
        # Two values of one input, as in x - min(x), move together, so no range of that input keeps them apart.
        elif not first.inputs & second.inputs:
            if need.is_bounded and b.is_bounded:
                b = Span(b.low, min(b.high, b.low + (need.high - need.low) // 2))
                yield second, b
            yield first, _less(need, -b)
