"""Draw charts as SVG. Matplotlib is slow to import, so only the page imports this."""

import io
import re
from collections.abc import Sequence

import numpy as np
from matplotlib import rc_context
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D

from harness.report.html.canvas import Chart

_WIDTH = 1000
_POINTS_IN_AN_INCH = 72


def draw(charts: Sequence[Chart]) -> None:
    """Give each chart its SVG. All are drawn on one figure, because a figure costs more than the marks on it."""
    marks = [(chart, style, points) for chart in charts for style, points in chart.paths().items()]
    height_px = max((chart.height_px for chart in charts), default=1)
    figure = Figure((_WIDTH / _POINTS_IN_AN_INCH, height_px / _POINTS_IN_AN_INCH), _POINTS_IN_AN_INCH, frameon=False)
    text = io.StringIO()
    # Simplifying a path would drop its dots.
    with rc_context({"path.simplify": False, "path.snap": False, "path.sketch": None, "path.effects": []}):
        # Tenths of a pixel are enough, and halve the file.
        lines = [np.round(points * (_WIDTH, 1), 1) for _, _, points in marks]
        downwards = Affine2D().scale(1, -1).translate(0, height_px)
        figure.add_artist(LineCollection(lines, transform=downwards, clip_on=False, linestyles="solid"))
        # Not savefig, which obeys the user's own settings for cropping and padding.
        FigureCanvasSVG(figure).print_svg(text)  # type: ignore[no-untyped-call]
    for (chart, style, _), steps in zip(marks, re.findall(r'<path d="([^"]*)"', text.getvalue()), strict=True):
        compact = steps.replace(" \n", "").replace("M ", "M").replace("L ", "L")
        chart.svg += f'<path class="{style}" d="{compact}"/>'
    for chart in charts:
        frame = f'viewBox="0 0 {_WIDTH} {chart.height_px}" preserveAspectRatio="none" aria-hidden="true"'
        chart.svg = f"<svg {frame}>{chart.svg}</svg>"
