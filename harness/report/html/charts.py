"""The charts that have a row for each cell. Each function returns None where it has nothing to show."""

from collections.abc import Callable, Sequence

import numpy as np

from harness.analysis.compare.comparisons import Comparison
from harness.analysis.figures.round_figures import Figures
from harness.analysis.gates.limits import applies
from harness.report.contents import Entry, Report, Section
from harness.report.html.canvas import Caption, Chart, Scale
from harness.report.labels import describe_placement, describe_ratio, ratio_header
from harness.report.topics.details import flagged_label
from harness.report.topics.profiles import describe_kernels_of
from harness.results.metrics import METRICS
from harness.results.records.judging import Limit
from harness.results.records.rounds import Startup
from harness.units import count, format_bytes, format_ns, format_tick_bytes, format_tick_ns

_ROW_PX = 42
_MARK_PX = 29
_HUMP_PX = 9
_HUMP_BINS = 40
# A distribution is drawn between these percentiles, so that one stray run does not flatten it.
_DRAWN_PERCENTILES = (1, 99)
STYLES = ("first", "second", "third", "fourth")


def _rows(title: str, captions: Sequence[tuple[str, str]]) -> Chart:
    chart = Chart(title, _ROW_PX * len(captions), in_rows=True)
    chart.captions = [Caption(row * _ROW_PX, *texts) for row, texts in enumerate(captions)]
    return chart


def _limits(section: Section, *figures: str) -> list[Limit]:
    first = section.entries[0]
    limits = first.analysis.judging.limits
    return [limit for limit in limits if limit.figure in figures and applies(limit, first.cell, section.is_stage)]


def _draw_limits(chart: Chart, scale: Scale, limits: Sequence[Limit]) -> None:
    chart.strokes("limit", scale.share([limit.most for limit in limits]), 0, chart.height_px)
    for limit in sorted(limits, key=lambda limit: limit.most):
        metric = METRICS[limit.figure]
        chart.legend.append(("limit", f"limit on {metric.label}: {metric.format(limit.most)}"))


def ratio_with_interval(comparison: Comparison) -> str:
    ratio, interval = describe_ratio(comparison)
    return f"{ratio} ({interval})" if comparison.interval else ratio


def ratios(report: Report, title: str, comparisons: Sequence[Comparison]) -> Chart | None:
    shown = [(comparison, comparison.ratio) for comparison in comparisons if comparison.ratio]
    if not shown:
        return None
    captions, ends = [], [0.97, 1.03]
    for comparison, ratio in shown:
        entry = report.entries[comparison.candidate]
        captions.append((entry.label, f"{ratio_with_interval(comparison)}, {comparison.verdict}"))
        ends += comparison.interval or [ratio]
    chart, scale = _rows(f"{title}: {ratio_header(entry.analysis.judging.metric)}", captions), Scale.around(ends)
    chart.axis(scale, lambda value: f"{float(f'{value:.3g}'):,g}")
    chart.strokes("unity", scale.share([1]), 0, chart.height_px)
    for row, (comparison, ratio) in enumerate(shown):
        top_px = row * _ROW_PX + _MARK_PX
        if comparison.interval:
            shares = scale.share(list(comparison.interval))
            chart.line(f"whisker {comparison.verdict}", shares, top_px)
            chart.strokes(f"whisker {comparison.verdict}", shares, top_px - 5, top_px + 5)
        chart.strokes(f"dot {comparison.verdict}", scale.share([ratio]), top_px, top_px)
    return chart


def _timed_ns(entry: Entry) -> np.ndarray:
    rounds = entry.summary.rounds
    return np.concatenate([entry.analysis.stored.samples[entry.cell.id, record.index].timed_ns for record in rounds])


def _draw_hump(chart: Chart, scale: Scale, timed_ns: np.ndarray, span_ns: np.ndarray, top_px: int) -> None:
    """A histogram, mirrored about its row."""
    low, high = scale.share(span_ns)
    bins = int(np.clip(min(np.sqrt(timed_ns.size), (high - low) * 150), 1, _HUMP_BINS))
    if timed_ns.size > 100:
        timed_ns = timed_ns[(timed_ns >= span_ns[0]) & (timed_ns <= span_ns[1])]
    shares = scale.share(timed_ns)
    counts, edges = np.histogram(shares, bins, (shares.min() - 1e-3, shares.max() + 1e-3))
    across, heights_px = np.repeat(edges, 2)[1:-1], np.repeat(counts, 2) * _HUMP_PX / counts.max()
    outline_px = top_px + np.r_[-heights_px, heights_px[::-1], -heights_px[0]]
    chart.line("hump", np.r_[across, across[::-1], across[0]], outline_px)


def distributions(section: Section) -> Chart | None:
    if not (entries := section.measured):
        return None
    captions = []
    for entry in entries:
        tail = "" if entry.figures.p90_ns is None else f", p90 {format_ns(entry.figures.p90_ns)}"
        captions.append((flagged_label(entry), format_ns(entry.figures.median_ns) + tail))
    chart = _rows(section.subject, captions)
    samples = [np.maximum(_timed_ns(entry), 1) for entry in entries]
    spans = [np.percentile(timed_ns, _DRAWN_PERCENTILES) for timed_ns in samples]
    limits = _limits(section, "median", "mean", "p90", "p99")
    medians_ns = [entry.figures.median_ns or 1 for entry in entries]
    scale = Scale.around([*np.concatenate(spans), *medians_ns, *(max(limit.most, 1) for limit in limits)])
    chart.axis(scale, format_tick_ns)
    _draw_limits(chart, scale, limits)
    for row, (entry, timed_ns, span_ns) in enumerate(zip(entries, samples, spans, strict=True)):
        top_px = row * _ROW_PX + _MARK_PX
        _draw_hump(chart, scale, timed_ns, span_ns, top_px)
        chart.strokes("median", scale.share([entry.figures.median_ns or 1]), top_px - _HUMP_PX, top_px + _HUMP_PX)
        if entry.figures.p90_ns:
            chart.strokes("dot small", scale.share([entry.figures.p90_ns]), top_px, top_px)
    return chart


def _stacks(
    title: str,
    rows: Sequence[tuple[str, str, dict[str, float]]],
    label: Callable[[float], str],
    limits: Sequence[Limit] = (),
) -> Chart | None:
    """Each row has two captions, and the length of each part of its bar by style."""
    if not rows:
        return None
    chart = _rows(title, [(left, right) for left, right, _ in rows])
    scale = Scale(0, max([*(sum(parts.values()) for _, _, parts in rows), *(limit.most for limit in limits)]) or 1)
    chart.axis(scale, label)
    for row, (_, _, parts) in enumerate(rows):
        ends = scale.share(np.cumsum([0, *parts.values()]))
        for index, style in enumerate(parts):
            chart.line(f"bar {style}", ends[index : index + 2], row * _ROW_PX + _MARK_PX)
    _draw_limits(chart, scale, limits)
    return chart


def start_ups(section: Section) -> Chart | None:
    rows = []
    for entry in section.measured:
        cold = entry.outcome.cold_startup
        starts: dict[str, Figures | Startup] = (
            {", cached": entry.figures, ", cache empty": cold} if cold else {"": entry.figures}
        )
        for name, start in starts.items():
            steps_ns = (start.load_ns, start.delegate_ns, start.allocate_ns, start.first_ns)
            parts = {style: float(step_ns or 0) for style, step_ns in zip(STYLES, steps_ns, strict=True)}
            figures = f"{format_ns(start.init_ns)}, then {format_ns(start.first_ns)}"
            rows.append((flagged_label(entry) + name, figures, parts))
    return _stacks(section.subject, rows, format_tick_ns, _limits(section, "startup", "first", "cold"))


def stages(section: Section) -> Chart | None:
    """Each bar is as long as the frame's median, and is parted by the stages' shares."""
    entries = [entry for entry in section.measured if entry.summary.parts.stages]
    # A class of its own keeps each stage apart from an earlier one of the same colour.
    styles = [f"{STYLES[index % len(STYLES)]} stage{index}" for index in range(len(section.entries[0].cell.stages))]
    rows = []
    for entry in entries:
        frame_ns = entry.figures.median_ns or 0
        parts = {style: stage.share * frame_ns for style, stage in zip(styles, entry.summary.parts.stages, strict=True)}
        rows.append((flagged_label(entry), format_ns(frame_ns), parts))
    limits = _limits(section, "median", "mean", "p90", "p99")
    if chart := _stacks(section.subject, rows, format_tick_ns, limits):
        named = zip(styles, entries[0].cell.stages, strict=True)
        chart.legend[:0] = [(f"swatch {style}", stage.name) for style, stage in named]
    return chart


def memory(section: Section) -> Chart | None:
    rows = []
    for entry in section.measured:
        peak, baseline = entry.figures.peak_rss_bytes, entry.figures.baseline_rss_bytes or 0
        if peak:
            parts = {"muted": float(baseline), "second": float(peak - baseline)}
            rows.append((flagged_label(entry), format_bytes(peak), parts))
    return _stacks(section.subject, rows, format_tick_bytes, _limits(section, "memory"))


def placements(section: Section) -> Chart | None:
    rows = []
    for entry in section.entries:
        if (placement := entry.outcome.placement) and entry.delegates:
            figures = describe_placement(placement)
            figures += f", {count(placement.partitions, 'partition')}" if placement.partitions else ""
            parts = {"second": float(placement.delegated), "muted": float(placement.nodes - placement.delegated)}
            rows.append((flagged_label(entry), figures, parts))
    return _stacks(section.subject, rows, lambda nodes: "" if nodes % 1 else f"{nodes:,.0f}")


def op_profile(entry: Entry, most_rows: int) -> Chart | None:
    if (profile := entry.profile) is None:
        return None
    total_ns = profile.ops_ns or 1
    rows = []
    for op, ran_on, number, spent_ns in profile.by_type()[:most_rows]:
        parts = {"third" if ran_on == "cpu" else "second": 100 * spent_ns / total_ns}
        rows.append(
            (
                f"{number} {op}, on {describe_kernels_of(ran_on)}",
                f"{format_ns(spent_ns)}, {spent_ns / total_ns:.1%}",
                parts,
            )
        )
    return _stacks(entry.name, rows, lambda percent: f"{percent:g}%")
