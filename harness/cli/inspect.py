"""tflite-harness inspect"""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from harness import exit_status
from harness.cli import flags
from harness.cli.printing import print_blocks, print_report
from harness.errors import HarnessError
from harness.progress import Progress


def _locate(text: str, folder: Path, progress: Progress) -> tuple[Path, str | None]:
    """Its file, and its name where that is not the file's."""
    from harness.model.bundles import bundle_around, find_member
    from harness.model.saved_model import is_saved_model
    from harness.model.sources import materialise, parse_source, source_name

    path = materialise(source := parse_source(text), folder, progress.transfer)
    if is_saved_model(path):
        raise HarnessError(f"{path} is a SavedModel. Make a .tflite file first: tflite-harness convert {path}")
    if bundle := bundle_around(path):
        member = find_member(path, bundle, folder / "members")
        return member.path or path, f"{bundle.name}/{member.name}"
    return path, source_name(source)


def _show_container(path: Path, name: str, as_json: bool, folder: Path) -> None:
    from harness.model.bundles import unpack
    from harness.model.language_model import is_language_model, read_language_model
    from harness.outputs.scorers.recognition import inspect_with_tasks
    from harness.report.commands import container_inspection as shown

    size_bytes = path.stat().st_size
    if is_language_model(path):
        model = read_language_model(path, name)
        text, blocks = shown.language_json(name, size_bytes, model), shown.language_blocks(name, size_bytes, model)
    else:
        members = unpack(path, name, folder)
        contents = (
            name,
            size_bytes,
            members,
            [inspect_with_tasks(member.path, f"{name}/{member.name}") for member in members if member.path],
        )
        text, blocks = shown.bundle_json(*contents), shown.bundle_blocks(*contents)
    if as_json:
        print_report(text, "json")
    else:
        print_blocks(blocks)


@click.command()
@click.argument("model")
@click.argument("new", metavar="[NEW]", required=False)
@click.option("--nodes", is_flag=True, help="List every node with its layer, or with NEW every one that changed.")
@flags.many("--delegate", "LIST", "Also start the model on these, and show which nodes each takes.")
@flags.groups("targets", "signature", "shape")
@flags.as_json
def inspect(model: str, new: str | None, nodes: bool, as_json: bool, **options: Any) -> int:
    """Describe a model from its file, or show what changed in a NEW version, without running anything.

    MODEL is a .tflite, .task or .litertlm file, synth:RECIPE or URL#sha256=DIGITS. The flags from --delegate to
    --shape are for placement.
    """
    from harness.api.console import open_progress
    from harness.model.bundles import is_bundle
    from harness.model.language_model import is_language_model
    from harness.outputs.scorers.recognition import inspect_with_tasks
    from harness.report.commands.inspection import inspection_blocks, render_inspection_json
    from harness.report.commands.layer_tables import change_blocks, node_table, render_changes_json
    from harness.storage.scratch import scratch_folder

    options = flags.given(options)
    if options and not {"delegate", "device", "runtime"} & options.keys():
        raise click.UsageError("--signature and --shape are for placement. Add --delegate.")
    if new is not None and options:
        raise click.UsageError("Placement is for one model. Inspect each by itself.")
    with ExitStack() as stack:
        folder, progress = scratch_folder(stack), stack.enter_context(open_progress())
        path, name = _locate(model, folder / "model", progress)
        if is_bundle(path) or is_language_model(path):
            if new or nodes or options:
                raise HarnessError(
                    f"{model} holds several files, and that is for one .tflite model. Name one of a bundle as "
                    "BUNDLE.task/MODEL.tflite."
                )
            _show_container(path, name or path.name, as_json, folder / "members")
            return exit_status.DONE
        inspection = inspect_with_tasks(path, name)
        other = None if new is None else inspect_with_tasks(*_locate(new, folder / "new", progress))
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
        print_blocks(change_blocks(inspection, other, nodes))
    else:
        print_blocks([*inspection_blocks(inspection, placed), node_table(inspection.nodes if nodes else ())])
    # That a delegate takes nothing is an answer here, and so is one that auto found absent.
    answered = placed is None or all(
        outcome.status in ("ok", "fallback") or (cell.automatic and outcome.status == "unavailable")
        for cell, outcome in zip(placed.cells, placed.outcomes, strict=True)
    )
    return exit_status.DONE if answered else exit_status.NO_VALID_RESULT
