"""tflite-harness compare"""

import shlex
from pathlib import Path
from typing import Any

import click

from harness import exit_status
from harness.cli import flags
from harness.cli.printing import print_alerts, print_report
from harness.errors import HarnessError
from harness.report.formats import FOR_A_TERMINAL


@click.command()
@click.argument("old", type=flags.PATH)
@click.argument("new", type=flags.PATH)
@flags.groups("stored runs", "judging")
@flags.formats((*FOR_A_TERMINAL, "markdown", "json", "junit"))
def compare(old: Path, new: Path, **options: Any) -> int:
    """Compare stored runs, and gate on the difference.

    OLD and NEW are each a run, or a folder of runs, which measure the drift. To compare two models, give both to `run`.
    """
    from harness.analysis.separate_runs import DEFAULT_DRIFT, compare_runs
    from harness.options.judging import make_judging
    from harness.options.parsing import parse_options, spell_options
    from harness.options.table import FOR_REPORTS
    from harness.report.gate_lines import alerts
    from harness.report.layout import Screen
    from harness.report.run_comparison import cell_names, render_comparison, unfinished_notes
    from harness.results.reader import load_runs

    format_name = flags.take_format(options) or "summary"
    if any(path.suffix.lower() == ".tflite" and not path.is_dir() for path in (old, new)):
        command = shlex.join(["tflite-harness", "run", str(old), str(new)])
        raise HarnessError(f"compare takes the folders of stored runs. To compare two models, measure both: {command}")
    checked = parse_options(spell_options(flags.given(options), FOR_REPORTS))
    result = compare_runs(load_runs(old), load_runs(new), make_judging(checked), checked.get("drift", DEFAULT_DRIFT))
    print_report(render_comparison(result, format_name, Screen.of_stdout()), format_name)
    print_alerts(
        [*unfinished_notes(result), *alerts(result.gates, cell_names(result))], shown=format_name in FOR_A_TERMINAL
    )
    return exit_status.judged(result.failed_a_gate, bool(result.lacking_a_result or result.unfinished))
