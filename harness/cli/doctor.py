"""tflite-harness doctor"""

import click

from harness import exit_status


@click.command()
@click.option("--device", metavar="all|SERIAL", multiple=True, default=["all"], show_default=True, help="Repeatable.")
@click.option("--runtime", metavar="FILE", multiple=True, help="As for run. Default: the downloaded runtime.")
def doctor(device: tuple[str, ...], runtime: tuple[str, ...]) -> int:
    """Check the whole path on a device, and print a report to send to the maintainers."""
    from harness.analysis.run_analysis import analyse
    from harness.api.console import open_progress
    from harness.measure.self_test import run_self_test
    from harness.report.self_test import render_self_test
    from harness.runtimes.specs import parse_runtime

    with open_progress() as progress:
        outcome = run_self_test(device, tuple(map(parse_runtime, runtime)), progress)
    analysis = analyse(outcome.stored) if outcome.stored else None
    click.echo(render_self_test(analysis, outcome.error))
    return exit_status.DONE if analysis and not analysis.lacks_a_result else exit_status.NO_VALID_RESULT
