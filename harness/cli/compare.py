"""tflite-harness compare"""

from pathlib import Path
from typing import Any

import click

from harness import exit_status
from harness.cli import flags
from harness.cli.printing import print_alerts, print_report


@click.command()
@click.argument("old", type=flags.PATH)
@click.argument("new", type=flags.PATH)
@flags.groups("stored runs", "judging")
@flags.formats(("table", "markdown", "json", "junit"))
def compare(old: Path, new: Path, format_name: Any, as_json: bool, **options: Any) -> int:
    """Compare stored runs, and gate on the difference.

    OLD and NEW are each a run, or a folder of runs, which measure the drift.
    """
    from harness.analysis.separate_runs import DEFAULT_DRIFT, compare_runs
    from harness.options.judging import make_judging
    from harness.options.parsing import parse_options, spell_options
    from harness.options.table import FOR_REPORTS
    from harness.report.conclusions import alerts
    from harness.report.run_comparison import cell_names, render_comparison, unfinished_notes
    from harness.results.reader import load_runs

    format_name = flags.chosen_format(format_name, as_json) or "table"
    checked = parse_options(spell_options(flags.given(options), FOR_REPORTS))
    result = compare_runs(load_runs(old), load_runs(new), make_judging(checked), checked.get("drift", DEFAULT_DRIFT))
    print_report(render_comparison(result, format_name), format_name)
    print_alerts([*unfinished_notes(result), *alerts(result.gates, cell_names(result))], shown=format_name == "table")
    return exit_status.judged(result.failed_a_gate, bool(result.lacking_a_result or result.unfinished))
