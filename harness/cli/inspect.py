"""tflite-harness inspect"""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harness import exit_status
from harness.cli import flags
from harness.cli.printing import print_blocks, print_report
from harness.errors import HarnessError
from harness.progress import Progress

if TYPE_CHECKING:
    from harness.model.inspection import Inspection


def _read(text: str, folder: Path, progress: Progress) -> tuple[Path, "Inspection"]:
    from harness.model.inspection import inspect_model
    from harness.model.saved_model import is_saved_model
    from harness.model.sources import materialise, parse_source, source_name

    path = materialise(source := parse_source(text), folder, progress.transfer)
    if is_saved_model(path):
        raise HarnessError(f"{path} is a SavedModel. Make a .tflite file first: tflite-harness convert {path}")
    return path, inspect_model(path, source_name(source))


@click.command()
@click.argument("model")
@click.argument("new", metavar="[NEW]", required=False)
@click.option("--nodes", is_flag=True, help="List every node, with its layer's name, shapes and multiply-adds.")
@flags.many("--delegate", "LIST", "Also start the model on these, and show which nodes each takes.")
@flags.groups("targets", "signature", "shape")
@flags.as_json
def inspect(model: str, new: str | None, nodes: bool, as_json: bool, **options: Any) -> int:
    """Describe a model from its file, or show what changed in a NEW version, without running anything.

    MODEL is a .tflite file, synth:RECIPE or URL#sha256=DIGITS. The flags from --delegate to --shape are for placement.
    """
    from harness.api.console import open_progress
    from harness.report.inspection import inspection_blocks, render_inspection_json
    from harness.report.layer_tables import change_blocks, node_table, render_changes_json
    from harness.scratch import scratch_folder

    options = flags.given(options)
    if options and not {"delegate", "device", "runtime"} & options.keys():
        raise click.UsageError("--signature and --shape are for placement. Add --delegate.")
    if new is not None and (options or nodes):
        raise click.UsageError("--nodes and placement are for one model. Inspect each by itself.")
    with ExitStack() as stack:
        folder, progress = scratch_folder(stack), stack.enter_context(open_progress())
        path, inspection = _read(model, folder / "model", progress)
        other = None if new is None else _read(new, folder / "new", progress)[1]
        placed = None
        if options:
            from harness.api.running import settings_for
            from harness.measure.engine import start_cells

            placed = start_cells(settings_for([path], options), folder / "run", progress)
    if other and other.model == inspection.model:
        inspection, other = replace(inspection, model=model), replace(other, model=new or "")
    if as_json:
        text = render_changes_json(inspection, other) if other else render_inspection_json(inspection, placed)
        print_report(text, "json")
    elif other:
        print_blocks(change_blocks(inspection, other))
    else:
        print_blocks([*inspection_blocks(inspection, placed), node_table(inspection.nodes if nodes else ())])
    # That a delegate takes nothing is an answer here, and so is one that auto found absent.
    answered = placed is None or all(
        outcome.status in ("ok", "fallback") or (cell.automatic and outcome.status == "unavailable")
        for cell, outcome in zip(placed.cells, placed.outcomes, strict=True)
    )
    return exit_status.DONE if answered else exit_status.NO_VALID_RESULT
