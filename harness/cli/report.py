"""tflite-harness report"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harness.cli import exit_status
from harness.cli.judging import baseline_option, judging_options, parse_judging

if TYPE_CHECKING:
    from harness.stats.analysis import Analysis


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--format", "format_name", type=click.Choice(["table", "json"]), default="table", show_default=True)
@baseline_option
@judging_options
def report(directory: Path, format_name: str, **flags: Any) -> int:
    """Print a stored run again, with no device and no model. Only a gate given here sets the exit status."""
    from harness.results.store import load_run
    from harness.stats.analysis import analyse

    stored = load_run(directory)
    analysis = analyse(stored, parse_judging(flags, stored.run.judging))
    print_analysis(analysis, format_name == "json")
    gated = flags["fail_if_slower"] or flags["fail_if_unclear"] or flags["limit"]
    return exit_status.judged(analysis.failed_a_gate, analysis.lacks_a_result) if gated else exit_status.DONE


def print_analysis(analysis: "Analysis", as_json: bool) -> None:
    from harness.report.conclusions import gate_names
    from harness.report.gates import gate_lines
    from harness.report.json_format import render_json
    from harness.report.table import render_table

    click.echo(render_json(analysis) if as_json else render_table(analysis))
    # On stderr as well, so that a redirected report cannot hide them. A terminal has just shown them.
    if as_json or not sys.stdout.isatty():
        for line in gate_lines([gate for gate in analysis.gates if gate.result != "pass"], gate_names(analysis)):
            click.echo(line, err=True)
