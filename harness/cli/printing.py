"""Results go to stdout, and messages to stderr."""

import sys
from collections.abc import Iterable
from contextlib import suppress

import click

from harness.report.text import wrap


def print_report(text: str, format_name: str | None) -> None:
    # A document is UTF-8 wherever it is redirected. Only the table follows the terminal's encoding.
    click.echo(text if format_name in (None, "table") else text.encode(), nl=False)


def print_alerts(alerts: Iterable[str], shown: bool) -> None:
    """On stderr as well, so that a redirected report cannot hide them. A terminal has just shown them."""
    if not (shown and sys.stdout and sys.stdout.isatty()):
        for alert in alerts:
            with suppress(OSError):
                click.echo(wrap(alert), err=True)
