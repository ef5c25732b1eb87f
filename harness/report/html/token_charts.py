"""A language model's rates: against the length of its prompt, and over a sustained run."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from harness.analysis.figures.tokens import LanguageFigures
from harness.report.contents import Entry, Report
from harness.report.html.canvas import Chart, Scale
from harness.report.html.charts import STYLES
from harness.units import format_tick_ns

_HEIGHT_PX = 150
_MOST_TICKS = 5
_Points = Sequence[tuple[float, float]]


def _rate(value: float) -> str:
    return f"{value:,g}"


_FIGURES: dict[str, tuple[Callable[[LanguageFigures], float], Callable[[float], str]]] = {
    "tokens read a second": (lambda figures: figures.prefill_tokens_per_s, _rate),
    "tokens written a second": (lambda figures: figures.decode_tokens_per_s, _rate),
    "time to the first token": (lambda figures: figures.first_token_ns, format_tick_ns),
}


def _lines(title: str, series: Mapping[str, _Points], unit: str, label: Callable[[float], str]) -> Iterator[Chart]:
    """Each has as many lines as there are styles."""
    names = [name for name, points in series.items() if len(points) > 1]
    for first in range(0, len(names), len(STYLES)):
        shown = {name: sorted(series[name]) for name in names[first : first + len(STYLES)]}
        places = sorted({place for points in shown.values() for place, _ in points})
        across = Scale(0, 1.1 * places[-1])
        up = Scale(0, 1.3 * max(value for points in shown.values() for _, value in points))
        chart = Chart(title, _HEIGHT_PX)
        chart.axis(across, lambda place: f"{place:,g} {unit}", places if len(places) <= _MOST_TICKS else None)
        chart.levels(up, label)
        for style, (name, points) in zip(STYLES, shown.items(), strict=False):
            places_of_line, values = zip(*points, strict=True)
            shares, tops_px = across.share(places_of_line), chart.tops_px(up, values)
            chart.line(f"series {style}", shares, tops_px)
            chart.strokes(f"dot small {style}", shares, tops_px, tops_px)
            chart.legend.append((f"series {style}", name))
        yield chart


def token_charts(report: Report) -> Iterator[Chart]:
    by_subject: dict[str, list[tuple[Entry, LanguageFigures]]] = {}
    for entry in report.entries:
        if entry.summary.parts.language and entry.summary.status == "ok":
            subject = f"{entry.model.label} on {entry.device_name}"
            by_subject.setdefault(subject, []).append((entry, entry.summary.parts.language))
    for subject, measured in by_subject.items():
        for name, (value_of, label) in _FIGURES.items():
            series: dict[str, list[tuple[float, float]]] = {}
            for entry, figures in measured:
                series.setdefault(entry.label, []).append((figures.prefill_tokens, value_of(figures)))
            yield from _lines(f"{subject}: {name}, by the prompt's length", series, "tokens", label)
        over_time = {
            f"{entry.label}, {figures.prefill_tokens:,}-token prompt": [
                (rates.second, rates.decode_tokens_per_s) for rates in figures.timeline
            ]
            for entry, figures in measured
        }
        yield from _lines(f"{subject}: tokens written a second, over time", over_time, "s", _rate)
