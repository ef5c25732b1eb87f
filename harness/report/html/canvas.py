"""Draw marks with Matplotlib, as SVG that stretches to any width.

The page sets all text, colours and line widths. So labels keep their size on a phone, the theme and the printer can
restyle a chart, and no user's text passes through the plotting library.
"""

import io
import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib import rc_context, ticker
from matplotlib.artist import Artist
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike, NDArray

_WIDTH = 1000
_POINTS_IN_AN_INCH = 72
_MOST_TICKS = 5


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
        points = np.clip(np.append(np.asarray(values, float), [self.low, self.high]), self.low, self.high)
        points = np.log(points) if self.log else points
        return np.asarray((points[:-2] - points[-2]) / (points[-1] - points[-2] or 1))

    def ticks(self) -> list[float]:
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
    in_rows: bool = False  # where there is room, its captions stand beside their marks
    _paths: defaultdict[str, list[NDArray[np.float64]]] = field(default_factory=lambda: defaultdict(list))

    def line(self, style: str, shares: ArrayLike, tops_px: ArrayLike) -> None:
        """`style` is a class of report.css. NaN breaks the line."""
        points = np.column_stack(np.broadcast_arrays(np.asarray(shares, float), np.asarray(tops_px, float)))
        self._paths[style] += [points, np.full((1, 2), np.nan)]

    def strokes(self, style: str, shares: ArrayLike, from_px: ArrayLike, to_px: ArrayLike) -> None:
        """Upright lines. One of no length shows as a dot."""
        across, start, end = np.broadcast_arrays(*(np.atleast_1d(part) for part in (shares, from_px, to_px)))
        self.line(style, np.repeat(across, 3), np.column_stack([start, end, start * np.nan]).ravel())

    def axis(self, scale: Scale, label: Callable[[float], str], ticks: Sequence[float] | None = None) -> None:
        ticks = scale.ticks() if ticks is None else ticks
        self.ticks = list(zip(scale.share(ticks).tolist(), map(label, ticks), strict=True))
        self.strokes("grid", scale.share(ticks), 0, self.height_px)

    def paths(self) -> dict[str, NDArray[np.float64]]:
        return {style: np.concatenate(parts) for style, parts in self._paths.items()}


class Canvas:
    """One figure for all of a report's charts, because making a figure costs more than drawing on it."""

    def __init__(self) -> None:
        self._figure = Figure(dpi=_POINTS_IN_AN_INCH, frameon=False)
        self._canvas = FigureCanvasSVG(self._figure)

    def draw(self, chart: Chart) -> str:
        figure, height_px = self._figure, chart.height_px
        figure.set_size_inches(_WIDTH / _POINTS_IN_AN_INCH, height_px / _POINTS_IN_AN_INCH)
        lines: list[Artist] = []
        for style, points in chart.paths().items():
            line = Line2D(points[:, 0], 1 - points[:, 1] / height_px, gid=style, marker="none", linestyle="-")
            line.set(clip_on=False, snap=False, path_effects=[], sketch_params=None)
            lines.append(figure.add_artist(line))
        text = io.StringIO()
        # Not savefig, which obeys the user's own settings for cropping and padding.
        # Simplifying a path would drop its dots.
        with rc_context({"path.simplify": False}):
            self._canvas.print_svg(text)  # type: ignore[no-untyped-call]
        for drawn in lines:
            drawn.remove()
        paths = re.findall(r'<g id="([\w -]+)">\s*<path d="([^"]*)"', text.getvalue())
        # Tenths of a pixel are enough, and halve the file.
        marks = "".join(
            '<path class="{}" d="{}"/>'.format(style, re.sub(r"(?<=\.\d)\d+| \n|(?<=[ML]) ", "", steps))
            for style, steps in paths
        )
        return f'<svg viewBox="0 0 {_WIDTH} {height_px}" preserveAspectRatio="none" aria-hidden="true">{marks}</svg>'
