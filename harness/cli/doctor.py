"""tflite-harness doctor"""

import click

from harness import exit_status
from harness.cli.flags import device_flag


@click.command()
@device_flag
@click.option("--runtime", metavar="SPEC", multiple=True, help="As for run.")
def doctor(device: tuple[str, ...], runtime: tuple[str, ...]) -> int:
    """Check the whole path on a device, and print a report to send to the maintainers."""
    from harness.analysis.run_analysis import analyse
    from harness.api.console import open_progress
    from harness.measure.self_test import run_self_test
    from harness.report.commands.self_test import render_self_test
    from harness.runtimes.specs import parse_runtime

    with open_progress() as progress:
        outcome = run_self_test(device, tuple(map(parse_runtime, runtime)), progress)
    analysis = analyse(outcome.stored) if outcome.stored else None
    click.echo(render_self_test(analysis, outcome.error))
    return exit_status.DONE if analysis and not analysis.lacks_a_result else exit_status.NO_VALID_RESULT
