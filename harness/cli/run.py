"""tflite-harness run"""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harness import exit_status
from harness.api.interrupted import Interrupted
from harness.cli import flags
from harness.cli.grouped_help import GroupedCommand
from harness.cli.head_start import head_start
from harness.cli.printing import print_alerts, print_blocks, print_errors, print_report, print_result
from harness.errors import HarnessError, reason
from harness.options.table import FOR_RUNS
from harness.report.formats.by_name import FOR_A_TERMINAL, format_of

if TYPE_CHECKING:
    from harness.api.result import Result

_FLAGS_BY_TASK = {
    "Choose where and how it runs": "device delegate threads cores runtime custom_ops fixed_clocks device_folder",
    "Give it inputs": "input labels signature shape range normalize resize tokenizer seed",
    "Prompt a language model": "prefill decode prompt no_template score_text",
    "Compare models and configurations": "against versions baseline metric margin unrelated",
    "Pass or fail a build": (
        "limit limit_scope fail_if_slower min_agreement max_accuracy_drop max_perplexity_rise fail_if_unclear "
        "require_full_delegation"
    ),
    "Check the outputs": "task no_check tolerance expect save_outputs",
    "Report and store": "verbose format_name as_json reports no_pictures profile label out resume dry_run",
    "Measure for more or less time": "quick rigorous budget precision rounds runs warmup",
    "Run it as an app would": "rate delay sustain",
    "Convert a SavedModel": "convert tag converter",
    "Wait for devices": "timeout lock_wait device_wait cool_wait",
}


@click.command(cls=GroupedCommand, groups=_FLAGS_BY_TASK)
@click.argument("models", metavar="MODEL...", nargs=-1)
@flags.options(FOR_RUNS)
@click.option(
    "--dry-run", is_flag=True, help="List the configurations and the time that they will take, and measure nothing."
)
@flags.formats()
@click.option(
    "--report",
    "reports",
    metavar="FILE",
    type=flags.PATH,
    multiple=True,
    help="Also write .html, .md, .csv, .json or .xml.",
)
def run(models: tuple[str, ...], dry_run: bool, reports: tuple[Path, ...], **options: Any) -> int:
    """Benchmark models, and store the run.

    \b
    Examples:
      Which delegate is fastest, and is it right?
        tflite-harness run model.tflite
      The same on every phone, with a page to send:
        tflite-harness run model.tflite --device all --report report.html
      Does it fit a frame?
        tflite-harness run model.tflite --limit p90=33ms --limit-scope best
      Did a change make it slower, and in which layer?
        tflite-harness run model.tflite --against main --profile
      Is the quantised model still right?
        tflite-harness run float.tflite int8.tflite --input photos
      How fast is a language model?
        tflite-harness run model.litertlm --device all --prefill 32,256
      Is its int4 version still good?
        tflite-harness run int8.litertlm int4.litertlm --max-perplexity-rise 5%

    A MODEL is a .tflite, .task or .litertlm file, a folder of .tflite files, a SavedModel, synth:RECIPE,
    URL#sha256=DIGITS, or a suite.toml, whose keys the flags override. NAME is an input's name or index. A
    configuration is a delegate with its threads and cores.
    """
    format_name = flags.take_format(options) or "summary"
    options = flags.given(options)
    _check_reports(reports)
    if dry_run and reports:
        raise click.UsageError("--dry-run has no results to write. Leave out --report.")
    if dry_run:
        return _dry_run(models, options, format_name)

    try:
        with head_start(bool(options.keys() & {"device", "runtime", "resume"}), not options.get("no_check")):
            from harness.api.running import run_and_load

            # The summary ends in the folder's name.
            result = run_and_load(models, options, progress=True, says_folder=format_name != "summary")
    except Interrupted as interrupt:
        try:
            _deliver(interrupt.result, format_name, reports)
        except HarnessError as error:
            # After a hang-up there is no terminal to print on, and the run was still interrupted.
            print_errors([f"error: {error}"])
        return exit_status.INTERRUPTED
    except HarnessError as error:
        if error.result is not None:
            _deliver(error.result, format_name, reports)
        raise
    _deliver(result, format_name, reports)
    return result.exit_status


def _deliver(result: "Result", format_name: Any, reports: Sequence[Path]) -> None:
    """Write every report and print the result. One that fails does not cost the others."""
    failures = []
    for path in reports:
        try:
            result.save(path)
        except HarnessError as error:
            failures.append(str(error))
    try:
        print_result(result, format_name)
    except OSError as error:
        again = f"tflite-harness report {shlex.quote(str(result.directory))}"
        failures.append(f"Cannot use the output: {reason(error)}. Print the run again with: {again}")
    print_alerts(result, shown=format_name in FOR_A_TERMINAL)
    if failures:
        failure = HarnessError(" ".join(failures))
        failure.result = result
        raise failure


def _check_reports(paths: Sequence[Path]) -> None:
    from harness.results.writer import require_no_part_of_a_run
    from harness.storage.files import require_writable

    for path in paths:
        format_of(path)
        require_no_part_of_a_run(path)
        require_writable(path)


def _dry_run(models: Sequence[str], options: dict[str, Any], format_name: str) -> int:
    from harness.api.console import open_progress
    from harness.api.running import settings_for
    from harness.plan.dry_run import plan_dry_run
    from harness.report.commands.dry_run import dry_run_blocks, render_dry_run_json
    from harness.report.formats.markdown import markdown_blocks

    if "resume" in options or format_name not in (*FOR_A_TERMINAL, "markdown", "json"):
        raise click.UsageError("--dry-run prints a new run's plan, as a table, Markdown or JSON.")
    with open_progress() as progress:
        plan = plan_dry_run(settings_for(models, options), progress)
    if format_name == "json":
        print_report(render_dry_run_json(plan.run, plan.forecasts), format_name)
    elif format_name == "markdown":
        print_report(markdown_blocks(dry_run_blocks(plan.run, plan.forecasts)), format_name)
    else:
        print_blocks(dry_run_blocks(plan.run, plan.forecasts))
    return exit_status.DONE
