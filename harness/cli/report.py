"""tflite-harness report"""

from pathlib import Path
from typing import Any

import click

from harness import exit_status
from harness.cli import flags
from harness.cli.printing import print_alerts, print_result
from harness.options.table import FOR_REPORTS
from harness.report.formats.by_name import FOR_A_TERMINAL

_GATES = (
    "fail_if_slower",
    "min_agreement",
    "max_accuracy_drop",
    "max_perplexity_rise",
    "fail_if_unclear",
    "limit",
    "limit_scope",
)


@click.command()
@click.argument("directories", metavar="DIR...", nargs=-1, required=True, type=flags.PATH)
@flags.formats()
@click.option(
    "-o", "--output", metavar="FILE", type=flags.PATH, help="Write here. Its suffix gives the default format."
)
@flags.options(FOR_REPORTS)
def report(directories: tuple[Path, ...], output: Path | None, **options: Any) -> int:
    """Report stored runs, with no device and no model.

    Several runs, or a folder of runs, merge into one report. The exit status is 0 unless a gate is given here: then
    the stored gates count too.
    """
    from harness.api.result import load

    format_name = flags.take_format(options)
    result = load(*directories, **flags.given(options))
    if output and output != Path("-"):
        result.save(output, format_name)
    else:
        format_name = format_name or "summary"
        print_result(result, format_name)
    print_alerts(result, shown=not output and format_name in FOR_A_TERMINAL)
    gated = any(options[name] for name in _GATES)
    return result.exit_status if gated else exit_status.DONE
