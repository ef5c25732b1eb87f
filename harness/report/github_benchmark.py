"""The file that github-action-benchmark reads as its tool `customSmallerIsBetter`."""

import json
from collections.abc import Iterator
from typing import Any

from harness.report.contents import Entry, Report, make_report
from harness.units import count


def _results(entry: Entry) -> Iterator[dict[str, Any]]:
    """That tool follows a name from run to run and never converts a unit, so neither may depend on a figure."""
    figures = entry.figures
    # A phone's serial differs between USB and Wi-Fi, so its model names it where that is enough.
    is_alone = sum(own.model == entry.device.model for own in entry.analysis.run.devices) == 1
    device = entry.device.model if entry.device.model and is_alone else entry.device.name
    name = f"{entry.model_name} on {device}, {entry.terse_label}"
    notes = [f"{count(figures.rounds, 'round')}", *(f"warning: {notice.message}" for notice in entry.summary.notices)]
    median = {
        "name": f"{name}: median",
        "unit": "ms",
        "value": (figures.median_ns or 0) / 1e6,
        "extra": "\n".join(notes),
    }
    if figures.interval_ns:
        median["range"] = "{:g} to {:g}".format(*(end_ns / 1e6 for end_ns in figures.interval_ns))
    yield median
    if figures.peak_rss_bytes:
        yield {"name": f"{name}: peak memory", "unit": "MB", "value": figures.peak_rss_bytes / 1e6}
    if accuracy := entry.summary.accuracy:
        yield {"name": f"{name}: top-1 error", "unit": "%", "value": round(100 * (1 - accuracy.top1), 6)}
    yield {"name": f"{entry.model.label}: size", "unit": "MB", "value": entry.model.size_bytes / 1e6}


def render_github_benchmark(report: Report) -> str:
    """Only what is ok has a value. Of several runs, the latest gives each one."""
    runs = sorted(report.analyses, key=lambda analysis: analysis.run.measured_at)
    entries = (entry for run in runs for entry in make_report([run]).entries if entry.summary.status == "ok")
    by_name = {result["name"]: result for entry in entries for result in _results(entry)}
    return json.dumps(list(by_name.values()), indent=1) + "\n"
