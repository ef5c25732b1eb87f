"""The report of `doctor`: what a maintainer needs to understand a device that they cannot hold."""

import platform
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from harness.analysis.run_analysis import Analysis, analyse, lacking_a_result
from harness.report.assembly import make_report
from harness.report.commands.devices import describe_readings, device_heading
from harness.report.formats.layout import Screen, terminal_blocks, wrap
from harness.report.formats.table_format import render_table
from harness.report.labels import configuration_labels
from harness.report.text import printable
from harness.results.layout import StoredRun
from harness.version import __version__


def _details(analysis: Analysis, screen: Screen) -> Iterator[str]:
    for device in analysis.run.devices:
        heading = device_heading(device, None)
        runtimes = [
            ("runtime", f"{used.label}, version {used.version or 'unknown'}, {used.runner} runner, {used.sha256[:12]}")
            for used in analysis.run.runtimes
            if used.device == device.name
        ]
        facts = [*heading.facts, ("build", str(device.os_build)), *runtimes]
        yield terminal_blocks([replace(heading, facts=facts)], screen).rstrip()
    # That the profiler worked is worth a line, and its tables are not.
    brief = [replace(entry, outcome=replace(entry.outcome, profile=None)) for entry in analysis.cells]
    yield "\n" + render_table(make_report([replace(analysis, cells=brief)]), screen).rstrip()
    yield f"\nProfiled {sum(bool(entry.outcome.profile) for entry in analysis.cells)} of {len(brief)} configurations."
    labels = configuration_labels(analysis.run.cells)
    for entry in analysis.cells:
        if entry.rounds and (readings := entry.rounds[-1].readings):
            yield wrap(f"{labels[entry.cell.id]} on {entry.cell.device}: {describe_readings(readings)}", screen)
    for entry in analysis.cells:
        if entry.outcome.evidence:
            yield f"\nLogs of {labels[entry.cell.id]} on {printable(entry.cell.device)}:"
            yield from (wrap(line, screen) for line in entry.outcome.evidence.splitlines())


def _with_numbered_devices(stored: StoredRun) -> StoredRun:
    run = stored.run
    names = {device.name: f"device {number}" for number, device in enumerate(run.devices, 1)}
    numbered = replace(
        run,
        cells=[replace(cell, device=names[cell.device]) for cell in run.cells],
        devices=[replace(device, name=names[device.name]) for device in run.devices],
        runtimes=[replace(runtime, device=names[runtime.device]) for runtime in run.runtimes],
        stopped_at_look={names[device]: look for device, look in run.stopped_at_look.items()},
    )
    return replace(stored, run=numbered)


def render_self_test(stored: StoredRun | None, error: str | None) -> tuple[str, bool]:
    """The report, and whether it passed. Devices are numbered and the home folder shortened, so it can be posted."""
    screen = Screen(Screen.of_stdout().width)
    lines = [
        wrap(f"tflite-harness {__version__}, Python {platform.python_version()}, {platform.platform()}", screen),
        "",
    ]
    analysis = analyse(_with_numbered_devices(stored)) if stored else None
    lines += _details(analysis, screen) if analysis else ()
    failed = analysis is None or any(lacking_a_result(analysis.cells))
    lines.append(
        "\n" + wrap(f"FAILED: {error or 'see the rows above.'}" if failed else "PASSED: the whole path works.", screen)
    )
    return "\n".join(lines).replace(f"{Path.home()}/", "~/"), not failed
