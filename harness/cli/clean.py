"""tflite-harness clean"""

import click

from harness.cli.flags import device_flag
from harness.errors import errors_of


@click.command()
@device_flag
def clean(device: tuple[str, ...]) -> None:
    """Remove everything that tflite-harness has put on devices."""
    from contextlib import ExitStack

    from harness.api.console import LineProgress
    from harness.report.text import printable
    from harness.targets.discovery import open_targets
    from harness.units import format_bytes

    with ExitStack() as stack:
        for target in open_targets(device, LineProgress(), stack):
            with errors_of(target.facts.name):
                click.echo(printable(f"{target.facts.name}: removed {format_bytes(target.clean())}"))
