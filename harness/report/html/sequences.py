"""The charts whose axis is an order: every run as it came, and thread counts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from harness.report.contents import Entry, Section
from harness.report.html.canvas import Caption, Chart, Scale
from harness.report.html.charts import STYLES
from harness.report.topics.details import flagged_label
from harness.results.records.devices import Condition
from harness.units import count, format_interval_ns, format_ratio

_LANE_PX = 78
_LANE_TOP_PX, _LANE_BOTTOM_PX = 22, 72
_MOST_ROUND_MARKS = 60
# A lane's height covers its timed runs up to this percentile. Slower runs lie on its top edge.
_TOP_PERCENTILE = 99.9
_LEAST_CELSIUS_SHOWN = 5
_SENSORS = {"cpu_celsius": "CPU", "skin_celsius": "skin", "battery_celsius": "battery"}
_SCALING_PX = 170


def _lane_px(shares: NDArray[np.float64], lane: int) -> NDArray[np.float64]:
    return lane * _LANE_PX + _LANE_BOTTOM_PX - shares * (_LANE_BOTTOM_PX - _LANE_TOP_PX)


def _draw_runs(
    chart: Chart, style: str, across: NDArray[np.float64], tops_px: NDArray[np.float64], columns: int
) -> None:
    """Runs that share a column become one stroke from the fastest to the slowest, with a dot at their median."""
    if not across.size:
        return
    column = (across * columns).astype(int)
    starts = np.flatnonzero(np.diff(column, prepend=-1))
    ends = np.append(starts[1:], column.size) - 1
    # One sort orders each column's runs, and is much faster than lexsort.
    offsets_px = column * float(chart.height_px)
    ordered_px = np.sort(tops_px + offsets_px) - offsets_px
    middles, several = (across[starts] + across[ends]) / 2, ends > starts
    chart.strokes(f"spread {style}", middles[several], ordered_px[starts][several], ordered_px[ends][several])
    chart.strokes(f"speck {style}", middles, ordered_px[(starts + ends) // 2], ordered_px[(starts + ends) // 2])


def _draw_heat(chart: Chart, lane: int, edges: NDArray[np.float64], conditions: Sequence[Condition | None]) -> str:
    """Each condition covers the width from one edge to the next. Return the caption."""
    for sensor, name in _SENSORS.items():
        readings = np.array([getattr(condition, sensor, None) for condition in conditions], float)
        known = ~np.isnan(readings)
        if known.any():
            celsius, spans = readings[known], np.column_stack([edges[:-1], edges[1:]])[known]
            low, high = celsius.min(), celsius.max()
            shares = Scale(low, max(high, low + _LEAST_CELSIUS_SHOWN)).share(np.repeat(celsius, 2))
            chart.line("heat", spans.ravel(), _lane_px(shares, lane))
            return f", {name} {'-'.join(dict.fromkeys(f'{end:.0f}' for end in (low, high)))} \N{DEGREE SIGN}C"
    return ""


def _draw_seconds(chart: Chart, lane: int, entry: Entry, columns: int) -> str:
    """A sustained run's samples may end long before it does, so it is drawn from each second's summary."""
    seconds = [second for record in entry.summary.rounds for second in record.timeline]
    values = np.array([(second.min_ns, second.median_ns, second.max_ns) for second in seconds]).clip(1)
    scale = Scale.around([values.min(), values.max()])
    edges = np.linspace(0, 1, len(seconds) + 1)
    across = np.repeat((edges[:-1] + edges[1:]) / 2, 3)
    _draw_runs(chart, "timed", across, _lane_px(scale.share(values.ravel()), lane), columns)
    heat = _draw_heat(chart, lane, edges, [second.condition for second in seconds])
    return f"{format_interval_ns((values.min(), values.max()))}, {len(seconds):,} s{heat}"


def _draw_rounds(chart: Chart, lane: int, entry: Entry, columns: int) -> str:
    rounds = entry.summary.rounds
    by_round = [entry.analysis.stored.samples[entry.cell.id, record.index] for record in rounds]
    latency_ns = np.concatenate([samples.latency_ns for samples in by_round])
    timed = np.concatenate([samples.timed for samples in by_round])
    span_ns = np.percentile(latency_ns[timed], (0, _TOP_PERCENTILE)).clip(1)
    tops_px = _lane_px(Scale.around(list(span_ns)).share(latency_ns), lane)
    across = (np.arange(timed.size) + 0.5) / timed.size
    edges = np.cumsum([0, *(samples.timed.size for samples in by_round)]) / timed.size
    marked = edges if len(rounds) <= _MOST_ROUND_MARKS else edges[[0, -1]]
    chart.strokes("grid", marked, *_lane_px(np.array([0, 1]), lane))
    _draw_runs(chart, "timed", across[timed], tops_px[timed], columns)
    _draw_runs(chart, "warmup", across[~timed], tops_px[~timed], columns)
    heat = _draw_heat(chart, lane, edges, [record.condition for record in rounds])
    return f"{format_interval_ns((span_ns[0], span_ns[1]))}, {count(len(rounds), 'round')}{heat}"


def every_run(section: Section, columns: int) -> Chart | None:
    chart = Chart(section.subject, _LANE_PX * len(section.measured))
    for lane, entry in enumerate(section.measured):
        for edge_px in _lane_px(np.array([0, 1]), lane):
            chart.line("grid", [0, 1], edge_px)
        figures = (_draw_seconds if entry.summary.sustained else _draw_rounds)(chart, lane, entry, columns)
        chart.captions.append(Caption(lane * _LANE_PX, flagged_label(entry), figures))
    return chart if section.measured else None


def _scaling_chart(title: str, series: Sequence[dict[int, Entry]]) -> Chart:
    chart = Chart(title, _SCALING_PX)
    threads = sorted({number for entries in series for number in entries})
    across = Scale.around(threads)
    chart.axis(across, lambda number: count(round(number), "thread"), threads[:: len(threads) // 5 + 1])
    lines = []
    for entries in series:
        medians_ns = np.array([entries[number].figures.median_ns or 1 for number in sorted(entries)])
        lines.append((sorted(entries), medians_ns / medians_ns[0]))
    up = Scale(0, 1.3 * max(ratios.max() for _, ratios in lines))
    chart.levels(up, lambda ratio: f"{ratio:g}")
    chart.line("unity", [0, 1], chart.tops_px(up, [1])[0])
    for style, entries, (numbers, ratios) in zip(STYLES, series, lines, strict=False):
        shares, tops_px = across.share(numbers), chart.tops_px(up, ratios)
        chart.line(f"series {style}", shares, tops_px)
        chart.strokes(f"dot small {style}", shares, tops_px, tops_px)
        most = entries[numbers[-1]]
        ratio = f"{format_ratio(ratios[-1])} times as long as with {count(numbers[0], 'thread')}"
        chart.legend.append((f"series {style}", f"{most.label}: {ratio}"))
    return chart


def thread_scaling(section: Section) -> Iterator[Chart]:
    by_setting: dict[str, dict[int, Entry]] = {}
    for entry in section.measured:
        if entry.summary.status == "ok" and not entry.has_other_threads:
            setting = entry.cell.configuration
            by_setting.setdefault(repr(replace(setting, threads=0)), {})[setting.threads] = entry
    series = [entries for entries in by_setting.values() if len(entries) > 1]
    for first in range(0, len(series), len(STYLES)):
        yield _scaling_chart(section.subject, series[first : first + len(STYLES)])
