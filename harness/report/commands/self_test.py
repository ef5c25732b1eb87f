"""The report of `doctor`: what a maintainer needs to understand a device that they cannot hold."""

import platform
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from harness.analysis.run_analysis import Analysis
from harness.report.commands.devices import describe_readings, device_heading
from harness.report.contents import make_report
from harness.report.formats.layout import terminal_blocks, wrap
from harness.report.formats.table_format import render_table
from harness.report.labels import configuration_labels
from harness.report.text import printable
from harness.version import __version__


def _details(analysis: Analysis) -> Iterator[str]:
    for device in analysis.run.devices:
        heading = device_heading(device, None)
        runtimes = [
            ("runtime", f"{own.label}, version {own.version or 'unknown'}, {own.runner} runner, {own.sha256[:12]}")
            for own in analysis.run.runtimes
            if own.device == device.name
        ]
        facts = [*heading.facts, ("build", str(device.os_build)), *runtimes]
        yield terminal_blocks([replace(heading, facts=facts)]).rstrip()
    # That the profiler worked is worth a line, and its tables are not.
    brief = [replace(entry, outcome=replace(entry.outcome, profile=None)) for entry in analysis.cells]
    yield "\n" + render_table(make_report([replace(analysis, cells=brief)])).rstrip()
    yield f"\nProfiled {sum(bool(entry.outcome.profile) for entry in analysis.cells)} of {len(brief)} configurations."
    labels = configuration_labels(analysis.run.cells)
    for entry in analysis.cells:
        if entry.rounds and (readings := entry.rounds[-1].readings):
            yield wrap(f"{labels[entry.cell.id]} on {entry.cell.device}: {describe_readings(readings)}")
    for entry in analysis.cells:
        if entry.outcome.evidence:
            yield f"\nLogs of {labels[entry.cell.id]} on {printable(entry.cell.device)}:"
            yield from map(printable, entry.outcome.evidence.splitlines())


def render_self_test(analysis: Analysis | None, error: str | None) -> str:
    """Devices are numbered and the home folder is shortened, so that it can be posted."""
    lines = [f"tflite-harness {__version__}, Python {platform.python_version()}, {platform.platform()}\n"]
    if analysis:
        names = {device.name: f"device {number}" for number, device in enumerate(analysis.run.devices, 1)}
        run = replace(
            analysis.run,
            cells=[replace(cell, device=names[cell.device]) for cell in analysis.run.cells],
            devices=[replace(device, name=names[device.name]) for device in analysis.run.devices],
            runtimes=[replace(runtime, device=names[runtime.device]) for runtime in analysis.run.runtimes],
        )
        cells = [replace(entry, cell=run.cells[entry.cell.id]) for entry in analysis.cells]
        lines += _details(replace(analysis, run=run, cells=cells))
    failed = analysis is None or analysis.lacks_a_result
    lines.append(
        "\n" + wrap(f"FAILED: {error or 'see the rows above.'}" if failed else "PASSED: the whole path works.")
    )
    return "\n".join(lines).replace(f"{Path.home()}/", "~/")
