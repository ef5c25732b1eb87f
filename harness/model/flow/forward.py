"""The range that each value can have, given those of the inputs. A range may be too wide, and is never too narrow."""

import math
import operator
from collections.abc import Callable, Mapping

from harness.model.flow.facts import (
    CLIPS,
    WEIGHTED_SUMS,
    constant_span,
    count_terms,
    holds_whole_numbers,
    moved_operands,
    sizes_at_most,
)
from harness.model.flow.spans import ANY, NOT_NEGATIVE, Span, around, covering, exactly
from harness.model.flow.steps import LOOP_VARIABLE, Flow, Step, Value

_LARGEST_EXPONENT = 700
_FIXED = {
    **dict.fromkeys(("SOFTMAX", "LOGISTIC"), Span(0, 1)),
    **dict.fromkeys(("TANH", "SIN", "COS", "SIGN", "L2_NORMALIZATION"), Span(-1, 1)),
    **dict.fromkeys(("RSQRT", "ARG_MAX", "ARG_MIN", "WHERE"), NOT_NEGATIVE),
}
_COMPARISONS = {"LESS": operator.lt, "LESS_EQUAL": operator.le, "GREATER": operator.gt, "GREATER_EQUAL": operator.ge}
_UNARY: dict[str, Callable[[Span], Span]] = {
    "NEG": lambda x: -x,
    "ABS": Span.magnitude,
    "SQUARE": lambda x: x.magnitude() * x.magnitude(),
    "SQRT": lambda x: clip(x, NOT_NEGATIVE).through(math.sqrt),
    "EXP": lambda x: Span(
        math.exp(min(x.low, _LARGEST_EXPONENT)), math.exp(x.high) if x.high < _LARGEST_EXPONENT else math.inf
    ),
    "LOG": lambda x: x.through(math.log) if x.low > 0 else ANY,
    "FLOOR": lambda x: x.through(math.floor),
    "CEIL": lambda x: x.through(math.ceil),
    "ROUND": lambda x: x.through(round),
}
_BINARY: dict[str, Callable[[Span, Span], Span]] = {
    "ADD": lambda a, b: a + b,
    "SUB": lambda a, b: a + -b,
    "MUL": lambda a, b: a * b,
    "DIV": lambda a, b: a * b.inverse(),
    "FLOOR_DIV": lambda a, b: (a * b.inverse()).through(math.floor),
    "FLOOR_MOD": lambda _, b: Span(0, b.high) if b.low > 0 else ANY,
    "SQUARED_DIFFERENCE": lambda a, b: _UNARY["SQUARE"](a + -b),
    "MINIMUM": lambda a, b: Span(min(a.low, b.low), min(a.high, b.high)),
    "MAXIMUM": lambda a, b: Span(max(a.low, b.low), max(a.high, b.high)),
    "POW": lambda a, b: NOT_NEGATIVE if a.low >= 0 or (b.low == b.high and b.low % 2 == 0) else ANY,
    "RANGE": lambda start, limit: covering([start, limit + exactly(-1) if limit.low > start.high else limit]),
}


def clip(span: Span, to: Span) -> Span:
    return Span(*(min(max(end, to.low), to.high) for end in (span.low, span.high)))


class Forward:
    def __init__(self, flow: Flow, inputs: Mapping[int, Span]) -> None:
        """An input that is not in `inputs` may hold anything."""
        self._flow = flow
        self._spans = {value: inputs.get(position, ANY) for position, value in enumerate(flow.inputs)}
        for step in flow.steps:
            for result in step.results:
                self._spans[result] = self._truth(step) if result.tensor.dtype == "bool" else self._result(step, result)

    def __getitem__(self, value: Value | None) -> Span:
        if value is None:
            return ANY
        if value not in self._spans:
            self._spans[value] = constant_span(self._flow, value)
        return self._spans[value]

    def _truth(self, step: Step) -> Span:
        """1 for a comparison that always holds, 0 for one that never does."""
        if step.name not in _COMPARISONS:
            return Span(0, 1)
        a, b, holds = self[step.operand(0)], self[step.operand(1)], _COMPARISONS[step.name]
        return around([float(holds(a.low, b.high)), float(holds(a.high, b.low))])

    def live_operands(self, step: Step) -> list[Value]:
        """Those that it moves, less the side of a selection that is never chosen."""
        moved = moved_operands(step)
        if step.name in ("SELECT", "SELECT_V2"):
            condition = self[step.operand(0)]
            if condition.low == condition.high:
                return moved[:1] if condition.low else moved[1:]
        return moved

    def _result(self, step: Step, result: Value) -> Span:
        span = self._before_activation(step)
        if activation := step.operator.activation:
            span = clip(span, CLIPS[activation]) if activation in CLIPS else Span(-1, 1)
        return span.through(math.trunc) if holds_whole_numbers(result) else span

    def _before_activation(self, step: Step) -> Span:
        name, first, second = step.name, step.operand(0), step.operand(1)
        if name in _FIXED:
            return _FIXED[name]
        if name == LOOP_VARIABLE or first is None:
            return ANY
        if moved := self.live_operands(step):
            padding = [self[step.operand(2)] if step.operand(2) else exactly(0)] if name in ("PAD", "PADV2") else []
            return covering([*(self[operand] for operand in moved), *padding])
        if name == "SHAPE":
            return around([*first.shape, *sizes_at_most(self._flow, first)])
        if name in ("SUM", "CUMSUM"):
            return self[first] * count_terms(self._flow, step)
        if name in WEIGHTED_SUMS:
            # Such as a filter bank over a spectrum.
            bias = self[step.operand(2)] if step.operand(2) else exactly(0)
            return Span(bias.low) if self[first].low >= 0 and self[second].low >= 0 else ANY
        return self._elementwise(name, first, second)

    def _elementwise(self, name: str, first: Value, second: Value | None) -> Span:
        if name == "MUL" and first is second:
            name = "SQUARE"
        if name == "CAST":
            return self[first]
        if name in CLIPS:
            return clip(self[first], CLIPS[name])
        if name in _UNARY:
            return _UNARY[name](self[first])
        if name == "FLOOR_MOD" and holds_whole_numbers(first) and self[second].low > 0:
            return Span(0, self[second].high - 1)
        return _BINARY[name](self[first], self[second]) if name in _BINARY else ANY
