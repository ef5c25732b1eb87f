"""tflite-harness clean"""

import click

from harness.cli.flags import device_flag


@click.command()
@device_flag
def clean(device: tuple[str, ...]) -> None:
    """Remove everything that tflite-harness has put on devices."""
    from contextlib import ExitStack

    from harness.api.console import LineProgress
    from harness.errors import HarnessError
    from harness.report.text import printable
    from harness.targets.discovery import open_targets
    from harness.units import format_bytes

    with ExitStack() as stack:
        for target in open_targets(device, LineProgress(), stack):
            try:
                click.echo(printable(f"{target.facts.name}: removed {format_bytes(target.clean())}"))
            except HarnessError as error:
                raise HarnessError(f"{target.facts.name}: {error}") from error
