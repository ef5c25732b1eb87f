"""tflite-harness doctor"""

import click

from harness import exit_status
from harness.cli.flags import device_flag, options


@click.command()
@device_flag
@click.option("--runtime", metavar="SPEC", multiple=True, help="As for run.")
@options(["device_folder"])
def doctor(device: tuple[str, ...], runtime: tuple[str, ...], device_folder: str | None) -> int:
    """Check the whole path on a device, and print a report to send to the maintainers."""
    from harness.api.console import open_progress
    from harness.measure.self_test import run_self_test
    from harness.report.commands.self_test import render_self_test
    from harness.runtimes.specs import parse_runtime
    from harness.targets.addresses import parse_device_folder

    folder = None if device_folder is None else parse_device_folder(device_folder)
    with open_progress() as progress:
        outcome = run_self_test(device, tuple(map(parse_runtime, runtime)), folder, progress)
    report, passed = render_self_test(outcome.stored, outcome.error)
    click.echo(report)
    return exit_status.DONE if passed else exit_status.NO_VALID_RESULT
