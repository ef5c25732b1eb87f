"""The chart of accuracy, or agreement, against latency."""

from collections.abc import Collection, Hashable, Iterator, Sequence

from harness.outputs.scorers.by_task import share_interval_of
from harness.record import Record
from harness.report.contents import Entry, Report
from harness.report.html.canvas import Chart, Scale
from harness.report.topics.versions import shown_share
from harness.units import format_ns, format_share, format_tick_ns

_HEIGHT_PX = 220
_LEAST_SPAN = 0.02
_Share = tuple[float, tuple[float, float]]  # with its interval


class _Point(Record):
    entry: Entry
    median_ns: int
    share: float
    share_interval: tuple[float, float]

    def is_known_to_escape(self, other: "_Point", faster: Collection[tuple[int, int]]) -> bool:
        """Whether it is known to be faster than the other, or better. `faster` has the ids of each such verdict."""
        times_ns, other_times_ns = self.entry.figures.interval_ns, other.entry.figures.interval_ns
        is_apart = times_ns is not None and other_times_ns is not None and times_ns[1] < other_times_ns[0]
        is_faster = is_apart or (self.entry.id, other.entry.id) in faster
        return is_faster or self.share_interval[0] > other.share_interval[1]


def _faster_pairs(report: Report) -> set[tuple[int, int]]:
    rankings = (section.ranking for section in report.sections if section.ranking)
    every = [*report.comparisons, *(other for ranking in rankings for other in ranking.others)]
    of_medians = [pair for pair in every if report.entries[pair.candidate].analysis.judging.metric == "median"]
    return {(pair.candidate, pair.baseline) for pair in of_medians if pair.verdict == "faster"} | {
        (pair.baseline, pair.candidate) for pair in of_medians if pair.verdict == "slower"
    }


def _chart(title: str, points: Sequence[_Point], faster: Collection[tuple[int, int]]) -> Chart:
    chart = Chart(title, _HEIGHT_PX)
    points = sorted(points, key=lambda point: point.median_ns)
    shares = [point.share for point in points]
    room = 0.2 * max(max(shares) - min(shares), _LEAST_SPAN)
    across, up = Scale.around([point.median_ns for point in points]), Scale(min(shares) - room, max(shares) + room)
    chart.axis(across, format_tick_ns)
    chart.levels(up, lambda share: f"{100 * share:g}%" if 0 <= share <= 1 else "")
    unbeaten = [
        point for point in points if all(other is point or point.is_known_to_escape(other, faster) for other in points)
    ]
    if unbeaten:
        medians_ns, tops_px = [point.median_ns for point in unbeaten], chart.tops_px(up, [p.share for p in unbeaten])
        chart.line("series faster", across.share(medians_ns), tops_px)
    for number, point in enumerate(points, 1):
        is_unbeaten = any(point is other for other in unbeaten)
        share, top_px = across.share([point.median_ns]), chart.tops_px(up, [point.share])
        chart.strokes("dot faster" if is_unbeaten else "dot small same", share, top_px, top_px)
        chart.tags.append((float(share[0]), float(top_px[0]), str(number)))
        figures = f"{format_share(point.share)} in {format_ns(point.median_ns)}"
        text = f"{number}: {point.entry.model_name}, {point.entry.label}, {figures}"
        chart.legend.append(("point faster", f"{text}, unbeaten") if is_unbeaten else ("point same", text))
    return chart


def _agreements(report: Report) -> dict[int, _Share]:
    """By entry. The old model is what the others are compared with."""
    shares: dict[int, _Share] = {}
    for comparison in report.comparisons:
        agreement = comparison.rightness.agreement
        if comparison.kind == "model" and agreement and agreement.share and shown_share(agreement) is not None:
            shares.setdefault(comparison.baseline, (1.0, (1.0, 1.0)))
            shares[comparison.candidate] = agreement.share.value, share_interval_of(agreement.share)
    return shares


def charts(report: Report) -> Iterator[Chart]:
    accuracies = {
        entry.id: (accuracy.value, accuracy.interval)
        for entry in report.entries
        if (accuracy := entry.summary.accuracy)
    }
    shares = accuracies or _agreements(report)
    groups: dict[Hashable, list[_Point]] = {}
    for entry in (report.entries[cell] for cell in shares):
        if entry.summary.status == "ok" and entry.figures.median_ns:
            model = entry.cell.model if entry.analysis.judging.unrelated else None
            key = entry.device_name, entry.cell.sweep_step, model
            groups.setdefault(key, []).append(_Point(entry, entry.figures.median_ns, *shares[entry.id]))
    title = report.measure.title + report.measure.ending if accuracies else f"Agreement ({report.agreed_on})"
    faster = _faster_pairs(report)
    for points in groups.values():
        if len(points) > 1:
            yield _chart(f"{title} on {points[0].entry.device_name}", points, faster)
