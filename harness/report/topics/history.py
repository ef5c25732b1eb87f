"""The opening of a report on a history: whether anything has changed for good, and since which run."""

from collections.abc import Iterator, Sequence

from harness.analysis.figures.summary import CellSummary
from harness.analysis.gates.results import GateResult
from harness.analysis.run_analysis import Analysis
from harness.analysis.runs.trends import Step, Trend
from harness.report.blocks import Block, Lines, Table
from harness.report.contents import Report
from harness.report.labels import describe_accuracy
from harness.units import UNKNOWN, count, format_bytes, format_interval_ns, format_ns, format_ratio, format_share

# A longer history shows only its latest run in full.
_MOST_RUNS_IN_FULL = 10
_MOST_CHANGES_TOLD = 3
_LEAST_RUNS_FOR_A_STEP = 4
_CHANGES = {
    "memory": ("has used less memory", "has used more memory"),
    "size": ("has been smaller", "has been larger"),
    "accuracy": ("has been less accurate", "has been more accurate"),
}
FORMATS = {"median": format_ns, "memory": format_bytes, "size": format_bytes, "accuracy": format_share}


def run_name(summary: CellSummary) -> str:
    return summary.run.label or summary.stored.directory.name


def latest_run(report: Report) -> Analysis:
    return max(reversed(report.analyses), key=lambda analysis: analysis.run.measured_at)


def is_long_history(report: Report) -> bool:
    return len(report.analyses) > _MOST_RUNS_IN_FULL and bool(report.trends)


def gates_in_full(report: Report) -> list[GateResult]:
    """Of the runs that are not shown in full, those that did not pass. They set the exit status too."""
    if not is_long_history(report):
        return report.gates
    latest = latest_run(report)
    return [
        gate
        for gate in report.gates
        if gate.result != "pass" or (gate.cell is not None and report.entries[gate.cell].analysis is latest)
    ]


def _names(report: Report, trend: Trend) -> list[str]:
    entry = report.entries[trend.points[-1].id]
    alike = (other for other in report.entries if other.device.model == entry.device.model)
    same_model = {other.summary.run.identity_of(other.device) for other in alike}
    device = entry.device.model if entry.device.model and len(same_model) == 1 else entry.device.name
    return [entry.model_name, device, entry.label]


def trend_name(report: Report, trend: Trend) -> str:
    return "{} on {}, {}".format(*_names(report, trend))


def _since(report: Report, cell: int) -> str:
    summary = report.entries[cell].summary
    return f"{run_name(summary)} ({summary.run.started[:10]})"


def _step_sentence(report: Report, trend: Trend, step: Step) -> str:
    before, after = map(FORMATS[step.figure], (step.before, step.after))
    if step.figure == "median":
        change = f"has taken {format_ratio(step.after / step.before)} times as long"
    else:
        change = _CHANGES[step.figure][step.after > step.before]
    differences = step.twins.differences
    also = f" That run also differs in {'; and in '.join(differences)}." if differences else ""
    return f"{trend_name(report, trend)} {change} since {_since(report, step.cell)}: from {before} to {after}.{also}"


def _newsworthiness(report: Report, step: Step) -> tuple[bool, tuple[float, float]]:
    return step.figure == "median", report.entries[step.cell].summary.run.measured_at


def _news(report: Report) -> Iterator[str]:
    """What is wrong now comes first, then steps in latency, the latest first."""
    for trend in report.trends:
        last = trend.points[-1]
        if last.summary.status != "ok":
            where = f"{run_name(last.summary)} ({last.summary.status})"
            yield f"{trend_name(report, trend)} has no valid result in {where}."
    yield from dict.fromkeys(
        f"The {change.what} changed in {_since(report, change.cell)}, so accuracy is not compared across that run."
        for trend in report.trends
        for change in trend.test_set_changes
    )
    steps = [(trend, step) for trend in report.trends for step in trend.steps]
    steps.sort(key=lambda pair: _newsworthiness(report, pair[1]), reverse=True)
    yield from (_step_sentence(report, trend, step) for trend, step in steps)
    for trend in report.trends:
        if trend.latest_jump:
            yield (
                f"{trend_name(report, trend)} took {format_ratio(trend.latest_jump)} times as long in the latest run, "
                f"{run_name(trend.points[-1].summary)}. One run cannot show whether that lasts."
            )


def history_headline(report: Report, brief: bool = True) -> str:
    news, runs = list(_news(report)), count(len(report.analyses), "run")
    if max(len(trend.points) for trend in report.trends) < _LEAST_RUNS_FOR_A_STEP:
        news.append(f"{runs} are too few to tell a step in latency from the drift between them.")
    elif not any(step.figure == "median" for trend in report.trends for step in trend.steps):
        news.insert(0, f"No lasting step in latency shows in these {runs}, beyond a drift of {100 * report.drift:g}%.")
    if brief and len(news) > _MOST_CHANGES_TOLD:
        news[_MOST_CHANGES_TOLD:] = [f"The full report has {count(len(news) - _MOST_CHANGES_TOLD, 'more change')}."]
    return " ".join(news)


def _latest_step(report: Report, trend: Trend) -> str:
    steps = [step for step in trend.steps if step.figure == "median"]
    if not steps:
        return "none" if len(trend.points) >= _LEAST_RUNS_FOR_A_STEP else UNKNOWN
    ratio = format_ratio(steps[-1].after / steps[-1].before)
    return f"{ratio} times as long from {run_name(report.entries[steps[-1].cell].summary)}"


def _figures(report: Report, ids: Sequence[int]) -> tuple[list[str], list[list[str]]]:
    """Headers, and a row for each of these cells."""
    with_accuracy = any(entry.summary.accuracy for entry in report.entries)
    headers = ["median", "95% interval", "memory", "size", *([report.measure.name] if with_accuracy else [])]
    rows = []
    for summary in (report.entries[cell].summary for cell in ids):
        known = summary.figures
        row = [format_ns(known.median_ns), format_interval_ns(known.interval_ns), format_bytes(known.peak_rss_bytes)]
        row = row if summary.status == "ok" else [summary.status, UNKNOWN, UNKNOWN]
        row.append(format_bytes(summary.model.size_bytes))
        rows.append([*row, describe_accuracy(summary)] if with_accuracy else row)
    return headers, rows


def trend_table(report: Report) -> Table:
    """With the figures of each one's latest run."""
    headers, figures = _figures(report, [trend.points[-1].id for trend in report.trends])
    rows = [
        [*_names(report, trend), _latest_step(report, trend), f"{len(trend.points):,}", *row]
        for trend, row in zip(report.trends, figures, strict=True)
    ]
    return Table(["model", "device", "configuration", "last step", "runs", *headers], rows, 4)


def run_by_run(report: Report) -> Iterator[Block]:
    for trend in report.trends:
        headers, figures = _figures(report, [point.id for point in trend.points])
        rows = []
        for point, row in zip(trend.points, figures, strict=True):
            stepped = ", ".join(step.figure for step in trend.steps if step.cell == point.id)
            rows.append([run_name(point.summary), point.summary.run.started[:16].replace("T", " "), stepped, *row])
        yield Lines([f"{trend_name(report, trend)}:"])
        yield Table(["run", "started", "step in", *headers], rows, 3)


def in_full_note(report: Report) -> list[str]:
    is_long = len(report.analyses) > _MOST_RUNS_IN_FULL
    return [f"Only the latest run, {latest_run(report).stored.name}, is shown in full."] if is_long else []
