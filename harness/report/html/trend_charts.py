"""A chart for each figure of each trend, with a run for each point from left to right."""

from collections.abc import Iterator

import numpy as np

from harness.analysis.compare.twins import Side
from harness.analysis.runs.trends import Figure, Trend, value_at
from harness.report.contents import Report
from harness.report.html.canvas import Chart, Scale
from harness.report.topics.history import FORMATS, run_name, trend_name

_HEIGHTS_PX: dict[Figure, int] = {"median": 170, "memory": 100, "size": 100, "accuracy": 100}
_RUNS_NAMED = 3
_LONGEST_NAME = 14
_MOST_STEPS_NAMED = 5


def _interval(point: Side, figure: Figure) -> tuple[float, float] | None:
    if figure == "accuracy":
        return accuracy.interval if (accuracy := point.summary.accuracy) else None
    return point.summary.figures.interval_ns if figure == "median" else None


def _chart(report: Report, trend: Trend, figure: Figure) -> Chart | None:
    values = np.array([value_at(point, figure) for point in trend.points], float)
    if (known := ~np.isnan(values)).sum() < 2:
        return None
    chart = Chart(f"{trend_name(report, trend)}: {figure}", _HEIGHTS_PX[figure])
    ends = np.array(
        [_interval(point, figure) or (value, value) for point, value in zip(trend.points, values, strict=True)]
    )[known]
    low, high = ends.min(), ends.max()
    room = max(high - low, 0.1 * high, 1e-9)
    across, up = Scale(-0.1 * len(values), 1.1 * len(values) - 1), Scale(max(low - room / 4, 0), high + room / 2)
    named = np.unique(np.linspace(0, len(values) - 1, _RUNS_NAMED).round()).tolist()
    chart.axis(across, lambda at: run_name(trend.points[int(at)].summary)[:_LONGEST_NAME], named)
    chart.levels(up, FORMATS[figure])
    shares, tops_px = across.share(np.arange(len(values))), chart.tops_px(up, values)
    chart.strokes("spread timed", shares[known], *chart.tops_px(up, ends.T))
    chart.strokes("dot small timed", shares[known], tops_px[known], tops_px[known])
    places = {point.id: at for at, point in enumerate(trend.points)}
    steps = [step for step in trend.steps if step.figure == figure]
    chart.strokes("limit", across.share([places[step.cell] - 0.5 for step in steps]), 0, chart.height_px)
    for step in steps[-_MOST_STEPS_NAMED:]:
        before, after = map(FORMATS[figure], (step.before, step.after))
        chart.legend.append(("limit", f"{run_name(report.entries[step.cell].summary)}: from {before} to {after}"))
    return chart


def trend_charts(report: Report) -> Iterator[Chart | None]:
    return (_chart(report, trend, figure) for figure in _HEIGHTS_PX for trend in report.trends)
