"""tflite-harness inspect"""

from contextlib import ExitStack
from typing import Any

import click

from harness import exit_status
from harness.cli import flags
from harness.cli.printing import print_blocks, print_report
from harness.errors import HarnessError


@click.command()
@click.argument("model")
@flags.many("--delegate", "LIST", "Also start the model on these, and show which nodes each takes.")
@flags.groups("targets", "signature", "shape")
@flags.as_json
def inspect(model: str, as_json: bool, **options: Any) -> int:
    """Describe a model from its file, without running it.

    MODEL is a .tflite file, synth:RECIPE or URL#sha256=DIGITS. The flags other than --json are for placement alone.
    """
    from harness.api.console import open_progress
    from harness.model.inspection import inspect_model
    from harness.model.saved_model import is_saved_model
    from harness.model.sources import materialise, parse_source, source_name
    from harness.report.inspection import inspection_blocks, render_inspection_json
    from harness.scratch import scratch_folder

    source, options = parse_source(model), flags.given(options)
    if options and not {"delegate", "device", "runtime"} & options.keys():
        raise click.UsageError("--signature and --shape are for placement. Add --delegate.")
    with ExitStack() as stack:
        folder, progress = scratch_folder(stack), stack.enter_context(open_progress())
        path = materialise(source, folder, progress.transfer)
        if is_saved_model(path):
            raise HarnessError(f"{path} is a SavedModel. Make a .tflite file first: tflite-harness convert {path}")
        inspection = inspect_model(path, source_name(source))
        placed = None
        if options:
            from harness.api.running import settings_for
            from harness.measure.engine import start_cells

            placed = start_cells(settings_for([path], options), folder / "run", progress)
    if as_json:
        print_report(render_inspection_json(inspection, placed), "json")
    else:
        print_blocks(inspection_blocks(inspection, placed))
    # That a delegate takes nothing is an answer here, and so is one that auto found absent.
    answered = placed is None or all(
        outcome.status in ("ok", "fallback") or (cell.automatic and outcome.status == "unavailable")
        for cell, outcome in zip(placed.cells, placed.outcomes, strict=True)
    )
    return exit_status.DONE if answered else exit_status.NO_VALID_RESULT
