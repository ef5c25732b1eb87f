"""tflite-harness clean"""

import click

from harness.cli.flags import device_flag, options
from harness.errors import errors_of


@click.command()
@device_flag
@options(["device_folder"])
def clean(device: tuple[str, ...], device_folder: str | None) -> None:
    """Remove everything that tflite-harness has put on devices. Your own files in a --device-folder stay."""
    from contextlib import ExitStack

    from harness.api.console import LineProgress
    from harness.report.text import printable
    from harness.targets.addresses import parse_device_folder
    from harness.targets.discovery import open_targets
    from harness.units import format_bytes

    folder = None if device_folder is None else parse_device_folder(device_folder)
    with ExitStack() as stack:
        for target in open_targets(device, LineProgress(), stack, device_folder=folder):
            with errors_of(target.facts.name):
                click.echo(printable(f"{target.facts.name}: removed {format_bytes(target.clean())}"))
