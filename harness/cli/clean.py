"""tflite-harness clean"""

import click


@click.command()
@click.option("--device", metavar="all|SERIAL", multiple=True, default=["all"], show_default=True, help="Repeatable.")
def clean(device: tuple[str, ...]) -> None:
    """Remove everything that tflite-harness has put on devices."""
    from contextlib import closing

    from harness.api.console import LineProgress
    from harness.errors import HarnessError
    from harness.report.text import printable
    from harness.targets.discovery import open_targets
    from harness.units import format_bytes

    for target in open_targets(device, LineProgress()):
        with closing(target):
            try:
                click.echo(printable(f"{target.facts.name}: removed {format_bytes(target.clean())}"))
            except HarnessError as error:
                raise HarnessError(f"{target.facts.name}: {error}") from error
