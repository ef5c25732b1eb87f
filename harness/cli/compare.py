"""tflite-harness compare"""

from pathlib import Path
from typing import Any

import click

from harness.cli import flags
from harness.cli.printing import print_alerts, print_result
from harness.report.formats.by_name import FOR_A_TERMINAL, FOR_COMPARE


@click.command()
@click.argument("old", type=flags.PATH)
@click.argument("new", type=flags.PATH)
@flags.groups("stored runs", "judging")
@flags.formats(FOR_COMPARE)
def compare(old: Path, new: Path, **options: Any) -> int:
    """Compare stored runs, and gate on the difference.

    OLD and NEW are each a run, or a folder of runs, which measure the drift. To compare two models, give both to `run`.
    """
    from harness.api import comparing

    format_name = flags.take_format(options) or "summary"
    compared = comparing.compare(old, new, **flags.given(options))
    print_result(compared, format_name)
    print_alerts(compared, shown=format_name in FOR_A_TERMINAL)
    return compared.exit_status
