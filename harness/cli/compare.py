"""tflite-harness compare"""

from pathlib import Path
from typing import Any

import click

from harness.cli import exit_status
from harness.cli.judging import judging_options, parse_judging, parse_percent


@click.command()
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
@click.option("--drift", metavar="10%", help="Allowance for drift between runs, where too few measure it.")
@judging_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
def compare(old: Path, new: Path, drift: str | None, as_json: bool, **flags: Any) -> int:
    """Compare stored runs. OLD and NEW are each a run, or a folder of runs, which measure the drift."""
    from harness.report.gates import gate_lines
    from harness.report.run_comparison import cell_names, render_comparison_json, render_comparison_table
    from harness.results.store import load_runs
    from harness.stats.analysis import lack_a_result
    from harness.stats.separate_runs import DEFAULT_DRIFT, compare_runs

    allowance = DEFAULT_DRIFT if drift is None else parse_percent("--drift", drift)
    result = compare_runs(load_runs(old), load_runs(new), parse_judging(flags), allowance)
    click.echo(render_comparison_json(result) if as_json else render_comparison_table(result))
    for line in gate_lines([gate for gate in result.gates if gate.result != "pass"], cell_names(result)):
        click.echo(line, err=True)
    sides = result.cells[: result.first_new], result.cells[result.first_new :]
    return exit_status.judged(result.failed_a_gate, any(map(lack_a_result, sides)))
