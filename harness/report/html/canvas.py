"""Draw marks as SVG that stretches to any width.

The page sets all text, colours and line widths. So labels keep their size on a phone, the theme and the printer can
restyle a chart, and no user's text is in the SVG.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from harness.record import Record

_MOST_TICKS = 6
_CAPTION_PX = 20
_WIDTH = 1000


def _power_of_ten_below(value: float) -> float:
    return 10.0 ** math.floor(math.log10(value))


def _linear_ticks(low: float, high: float) -> list[float]:
    """Multiples of 1, 2 or 5 times a power of ten. Some lie beyond the ends."""
    # A narrow range far from zero is counted from a round number near it, which loses fewer digits.
    middle = (low + high) / 2
    origin = _power_of_ten_below(middle) if middle / (high - low) >= 100 else 0
    low, high = low - origin, high - origin
    least_step = (high - low) / (_MOST_TICKS - 1)
    power = _power_of_ten_below(least_step)
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least_step)
    first = low // step * step
    return [first + index * step + origin for index in range(_MOST_TICKS + 1)]


def _log_ticks(low: float, high: float, factors: Sequence[int]) -> list[float]:
    exponents = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
    return [factor * 10.0**exponent for exponent in exponents for factor in factors]


def _path(steps: str, shares: ArrayLike, tops_px: ArrayLike) -> str:
    """Fill each pair of %g in `steps` with a point. Tenths of a pixel are enough, and halve the file."""
    points = np.empty((steps.count("%") // 2, 2))
    points[:, 0], points[:, 1] = shares, tops_px
    return steps % tuple((points * (_WIDTH, 1)).round(1).ravel().tolist())


class Scale(Record):
    low: float
    high: float
    log: bool = False

    @classmethod
    def around(cls, values: Sequence[float]) -> "Scale":
        """Logarithmic, with room at both ends."""
        low, high = max(min(values), 1e-9), max(*values, 1e-9)
        room = max((high / low) ** 0.06, 1.01)
        return cls(low / room, high * room, log=True)

    def share(self, values: ArrayLike) -> NDArray[np.float64]:
        """From 0 to 1 along the axis. A value beyond an end lies on it."""
        points = np.minimum(np.maximum(np.asarray(values, float), self.low), self.high)
        if self.log:
            return np.asarray(np.log(points / self.low) / math.log(self.high / self.low))
        return np.asarray((points - self.low) / (self.high - self.low))

    def ticks(self) -> list[float]:
        if self.log and self.high > 5 * self.low:
            choices = [_log_ticks(self.low, self.high, factors) for factors in ((1, 2, 5), (1, 3), (1,))]
        else:
            choices = [_linear_ticks(self.low, self.high)]
        for choice in choices:
            ticks = [tick for tick in choice if self.low <= tick <= self.high]
            if len(ticks) <= _MOST_TICKS:
                return ticks
        return ticks[:: math.ceil(len(ticks) / _MOST_TICKS)]


class Caption(Record):
    top_px: float
    left: str
    right: str = ""


@dataclass
class Chart:
    title: str
    height_px: int
    captions: list[Caption] = field(default_factory=list)
    ticks: list[tuple[float, str]] = field(default_factory=list)  # the share of the width, and the label
    legend: list[tuple[str, str]] = field(default_factory=list)  # a style of mark, and what it means
    tags: list[tuple[float, float, str]] = field(default_factory=list)  # beside a mark: its share, top and text
    in_rows: bool = False  # where there is room, its captions stand beside their marks
    _paths: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by style

    def line(self, style: str, shares: ArrayLike, tops_px: ArrayLike) -> None:
        """`style` is a class of report.css."""
        self._paths[style].append(_path("M%g %g" + "L%g %g" * (np.size(shares) - 1), shares, tops_px))

    def strokes(self, style: str, shares: NDArray[np.float64], from_px: ArrayLike, to_px: ArrayLike) -> None:
        """Upright lines. One of no length shows as a dot."""
        if shares.size:
            ends_px = np.empty((shares.size, 2))
            ends_px[:, 0], ends_px[:, 1] = from_px, to_px
            self._paths[style].append(_path("M%g %gL%g %g" * shares.size, shares.repeat(2), ends_px.ravel()))

    def axis(self, scale: Scale, label: Callable[[float], str], ticks: Sequence[float] | None = None) -> None:
        ticks = scale.ticks() if ticks is None else ticks
        self.ticks = list(zip(scale.share(ticks).tolist(), map(label, ticks), strict=True))
        self.strokes("grid", scale.share(ticks), 0, self.height_px)

    def levels(self, scale: Scale, label: Callable[[float], str]) -> None:
        """An upright axis. Each level's label stands on its line."""
        for tick in scale.ticks():
            self.line("grid", [0, 1], top_px := float(self.tops_px(scale, [tick])[0]))
            if top_px >= _CAPTION_PX:
                self.captions.append(Caption(top_px - _CAPTION_PX, label(tick)))

    def tops_px(self, scale: Scale, values: ArrayLike) -> NDArray[np.float64]:
        return self.height_px * (1 - scale.share(values))

    def svg(self) -> str:
        paths = "".join(f'<path class="{style}" d="{"".join(parts)}"/>' for style, parts in self._paths.items())
        frame = f'viewBox="0 0 {_WIDTH} {self.height_px}" preserveAspectRatio="none" aria-hidden="true"'
        return f"<svg {frame}>{paths}</svg>"
