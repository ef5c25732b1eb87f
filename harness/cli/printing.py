"""Results go to stdout, and messages to stderr."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from harness.report.formats.by_name import FOR_A_TERMINAL, render_for_stdout
from harness.report.text import printable

if TYPE_CHECKING:
    from harness.api.comparing import Compared
    from harness.api.result import Result
    from harness.report.blocks import Block


def print_report(text: str, format_name: str) -> None:
    # A document is UTF-8 wherever it is redirected. Only text for a terminal follows that one's encoding and colours.
    click.echo(text if format_name in FOR_A_TERMINAL else text.encode(), nl=False, color=True)


def print_result(result: "Result | Compared", format_name: str) -> None:
    print_report(render_for_stdout(result._report, format_name), format_name)


def print_blocks(blocks: Iterable["Block"]) -> None:
    from harness.report.formats.layout import Screen, terminal_blocks

    print_report(terminal_blocks(blocks, Screen.of_stdout()), "table")


def _one_reader_has_both_streams() -> bool:
    try:
        return sys.stdout.isatty() or os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())
    except (AttributeError, OSError):
        return False


def print_errors(lines: Iterable[str]) -> None:
    for line in lines:
        with suppress(OSError):
            click.echo(printable(line), err=True)


def print_alerts(result: "Result | Compared", shown: bool) -> None:
    """On stderr as well, so that a redirected report cannot hide them. `shown` says that stdout has had them."""
    from harness.report.answer.gate_lines import alerts, brief_alerts

    if not shown:
        print_errors(result.alerts)
    elif not _one_reader_has_both_streams():
        # A CI job's log has both streams, and would show each finding twice.
        findings = alerts(result._report)
        print_errors([*(alert for alert in result.alerts if alert not in findings), *brief_alerts(result._report)])
