"""tflite-harness run"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import harness
from harness import exit_status
from harness.api.interrupted import Interrupted
from harness.cli import flags
from harness.cli.head_start import head_start
from harness.cli.printing import print_alerts, print_report
from harness.errors import HarnessError, reason
from harness.options.table import FOR_RUNS
from harness.report.formats import format_of


@click.command()
@click.argument("models", metavar="MODEL...", nargs=-1)
@flags.options(FOR_RUNS)
@click.option("--dry-run", is_flag=True, help="List the cells and the time they will take, and measure nothing.")
@flags.formats()
@click.option(
    "--report",
    "reports",
    metavar="FILE",
    type=flags.PATH,
    multiple=True,
    help="Also write .html, .md, .csv, .json or .xml.",
)
def run(
    models: tuple[str, ...], dry_run: bool, format_name: Any, as_json: bool, reports: tuple[Path, ...], **options: Any
) -> int:
    """Benchmark models, and store the run.

    A MODEL is a .tflite file, a folder of them, a SavedModel, synth:RECIPE, URL#sha256=DIGITS, or a suite.toml, whose
    keys the flags override. NAME is an input's name or index. Counts that are not given are chosen by measuring.
    """
    format_name, options = flags.chosen_format(format_name, as_json), flags.given(options)
    _check_reports(reports)
    if dry_run and reports:
        raise click.UsageError("--dry-run has no results to write. Leave out --report.")
    if dry_run:
        return _dry_run(models, options, format_name)

    try:
        with head_start(bool(options.keys() & {"device", "runtime", "resume"}), not options.get("no_check")):
            result = harness.run(*models, progress=True, **options)
    except Interrupted as interrupt:
        try:
            _deliver(interrupt.result, format_name, reports)
        except HarnessError as error:
            # After a hang-up there is no terminal to print on, and the run was still interrupted.
            print_alerts([f"error: {error}"], shown=False)
        return exit_status.INTERRUPTED
    except HarnessError as error:
        if error.result is not None:
            _deliver(error.result, format_name, reports)
        raise
    _deliver(result, format_name, reports)
    return result.exit_status


def _deliver(result: "harness.Result", format_name: Any, reports: Sequence[Path]) -> None:
    """Write every report and print the result. One that fails does not cost the others."""
    failures = []
    for path in reports:
        try:
            result.save(path)
        except HarnessError as error:
            failures.append(str(error))
    try:
        print_report(result.report(format_name or "table"), format_name)
    except OSError as error:
        failures.append(f"Cannot use the output: {reason(error)}. Print the run again with: tflite-harness report DIR")
    print_alerts(result.alerts, shown=format_name in (None, "table"))
    if failures:
        failure = HarnessError(" ".join(failures))
        failure.result = result
        raise failure


def _check_reports(paths: Sequence[Path]) -> None:
    from harness.files import require_writable
    from harness.results.writer import require_no_part_of_a_run

    for path in paths:
        format_of(path)
        require_no_part_of_a_run(path)
        require_writable(path)


def _dry_run(models: Sequence[str], options: dict[str, Any], format_name: str | None) -> int:
    from harness.api.console import open_progress
    from harness.api.running import settings_for
    from harness.plan.dry_run import plan_dry_run
    from harness.report.dry_run import dry_run_blocks, render_dry_run_json
    from harness.report.markdown import markdown_blocks
    from harness.report.terminal import terminal_blocks

    if "resume" in options or format_name not in (None, "table", "markdown", "json"):
        raise click.UsageError("--dry-run prints a new run's plan, as a table, Markdown or JSON.")
    with open_progress() as progress:
        plan = plan_dry_run(settings_for(models, options), progress)
    if format_name == "json":
        text = render_dry_run_json(plan.run, plan.forecasts)
    else:
        text = (markdown_blocks if format_name == "markdown" else terminal_blocks)(
            dry_run_blocks(plan.run, plan.forecasts)
        )
    print_report(text, format_name)
    return exit_status.DONE
