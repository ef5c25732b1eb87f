"""Draw marks with Matplotlib, as SVG that stretches to any width.

The page sets all text, colours and line widths. So labels keep their size on a phone, the theme and the printer can
restyle a chart, and no user's text passes through the plotting library.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

_MOST_TICKS = 5
_CAPTION_PX = 20


@dataclass(frozen=True)
class Scale:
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
        # Slow to import, and the text formats have no use for it.
        from matplotlib import ticker

        locators: list[ticker.Locator] = [ticker.MaxNLocator(_MOST_TICKS, steps=[1, 2, 5, 10])]
        if self.log and self.high > 5 * self.low:
            locators = [ticker.LogLocator(subs=subs, numticks=99) for subs in ((1, 2, 5), (1, 3), (1,))]
        for locator in locators:
            ticks = [float(tick) for tick in locator.tick_values(self.low, self.high) if self.low <= tick <= self.high]
            if len(ticks) <= _MOST_TICKS + 1:
                break
        return ticks[:: math.ceil(len(ticks) / (_MOST_TICKS + 1)) or 1]


@dataclass(frozen=True)
class Caption:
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
    svg: str = ""  # set by draw
    _paths: defaultdict[str, list[NDArray[np.float64]]] = field(default_factory=lambda: defaultdict(list))

    def line(self, style: str, shares: ArrayLike, tops_px: ArrayLike) -> None:
        """`style` is a class of report.css. NaN breaks the line."""
        points = np.full((max(np.size(shares), np.size(tops_px)) + 1, 2), np.nan)
        points[:-1, 0], points[:-1, 1] = shares, tops_px
        self._paths[style].append(points)

    def strokes(self, style: str, shares: NDArray[np.float64], from_px: ArrayLike, to_px: ArrayLike) -> None:
        """Upright lines. One of no length shows as a dot."""
        if shares.size:
            points = np.full((shares.size, 3, 2), np.nan)
            points[:, :2, 0], points[:, 0, 1], points[:, 1, 1] = shares[:, None], from_px, to_px
            self._paths[style].append(points.reshape(-1, 2))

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

    def paths(self) -> dict[str, NDArray[np.float64]]:
        return {style: np.concatenate(parts) for style, parts in self._paths.items()}
