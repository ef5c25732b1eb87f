"""Ranges of real numbers, and arithmetic on them."""

import math
from collections.abc import Callable, Iterable

from harness.record import Record


class Span(Record):
    """Both ends are included."""

    low: float = -math.inf
    high: float = math.inf

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)

    @property
    def is_empty(self) -> bool:
        return not self.low <= self.high

    def holds(self, other: "Span") -> bool:
        return self.low <= other.low and other.high <= self.high

    def __and__(self, other: "Span") -> "Span":
        return Span(max(self.low, other.low), min(self.high, other.high))

    def __neg__(self) -> "Span":
        return Span(-self.high, -self.low)

    def __add__(self, other: "Span") -> "Span":
        return around([self.low + other.low, self.high + other.high])

    def __mul__(self, other: "Span") -> "Span":
        # An end is a limit that no value reaches, so nothing times an infinite end is nothing.
        return around(a * b if a and b else 0 for a in (self.low, self.high) for b in (other.low, other.high))

    def inverse(self) -> "Span":
        return ANY if self.low <= 0 <= self.high else Span(1 / self.high, 1 / self.low)

    def magnitude(self) -> "Span":
        return Span(max(self.low, -self.high, 0), max(-self.low, self.high))

    def through(self, rising: Callable[[float], float]) -> "Span":
        """An infinite end stays as it is."""
        return Span(*(rising(end) if math.isfinite(end) else end for end in (self.low, self.high)))

    def whole_numbers(self) -> "Span":
        return Span(self.through(math.ceil).low, self.through(math.floor).high)


ANY = Span()
# Stands for "above 0", which a range with included ends cannot say.
JUST_ABOVE_ZERO = 1e-9
POSITIVE = Span(JUST_ABOVE_ZERO)
NOT_NEGATIVE = Span(0)


def exactly(number: float) -> Span:
    return Span(number, number)


def around(numbers: Iterable[float]) -> Span:
    listed = list(numbers)
    return ANY if not listed or any(map(math.isnan, listed)) else Span(min(listed), max(listed))


def covering(spans: Iterable[Span]) -> Span:
    return around(end for span in spans for end in (span.low, span.high))
