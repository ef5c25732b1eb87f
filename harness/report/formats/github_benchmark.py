"""The file that github-action-benchmark reads as its tool `customSmallerIsBetter`."""

import json
from collections.abc import Iterator
from typing import Any

from harness.report.assembly import make_report
from harness.report.contents import Entry, Report
from harness.units import count


def _device(entry: Entry) -> str:
    # A phone's serial differs between USB and Wi-Fi, so its model names it where that is enough.
    is_alone = sum(device.model == entry.device.model for device in entry.analysis.run.devices) == 1
    return entry.device.model if entry.device.model and is_alone else entry.device.name


def _subject(entry: Entry) -> str:
    return f"{entry.model_name} on {_device(entry)}"


def _results(entry: Entry) -> Iterator[dict[str, Any]]:
    """That tool follows a name from run to run and never converts a unit, so neither may depend on a figure."""
    figures, name = entry.figures, f"{_subject(entry)}, {entry.terse_label}"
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
        error_percent = round(100 * (1 - accuracy.value), 6)
        yield {"name": f"{name}: {accuracy.measure.name} error", "unit": "%", "value": error_percent}
    yield {"name": f"{entry.model.label}: size", "unit": "MB", "value": entry.model.size_bytes / 1e6}


def render_github_benchmark(report: Report) -> str:
    """Each configuration's latest run gives its values, and gives none unless it is ok."""
    latest: dict[tuple[str, str], Entry] = {}  # by subject and configuration
    for analysis in sorted(report.analyses, key=lambda analysis: analysis.run.measured_at):
        sections = make_report([analysis]).sections
        # A device or a model that failed early does not list what it would have had, and a model may have a new name.
        failed = {
            _device(section.entries[0])
            for section in sections
            if all(entry.summary.status != "ok" for entry in section.entries)
        }
        latest = {key: entry for key, entry in latest.items() if _device(entry) not in failed}
        latest |= {(_subject(entry), entry.terse_label): entry for section in sections for entry in section.entries}
    entries = [entry for entry in latest.values() if entry.summary.status == "ok"]
    entries.sort(key=lambda entry: entry.analysis.run.measured_at)
    by_name = {result["name"]: result for entry in entries for result in _results(entry)}
    return json.dumps(list(by_name.values()), indent=1) + "\n"
