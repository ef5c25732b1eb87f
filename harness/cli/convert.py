"""tflite-harness convert"""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from harness.cli import flags
from harness.errors import HarnessError


@click.command()
@click.argument("directory", metavar="DIR", type=flags.PATH)
@flags.many("--to", "LIST", "float32 (the default), float16, dynamic, or int8, which is calibrated on --input.")
@click.option("-o", "--output", metavar="PATH", type=flags.PATH, help="A .tflite file, or a folder. Default: here.")
@flags.groups("conversion", "signature")
@flags.many("--shape", "NAME=1,224,224,3", "Fix the dynamic sizes of an input in the file.")
@flags.groups("inputs")
def convert(directory: Path, to: tuple[str, ...], output: Path | None, **options: Any) -> None:
    """Convert a SavedModel to .tflite files, and print their paths. It needs the tensorflow extra."""
    from harness.api.console import open_progress
    from harness.api.running import settings_for
    from harness.model.saved_model import FLOAT32, is_saved_model, parse_precisions
    from harness.plan.models import Resolver
    from harness.report.text import printable
    from harness.storage.files import new_file, require_writable, write_whole
    from harness.storage.scratch import scratch_folder

    folder = directory.parent if directory.name == "saved_model.pb" else directory
    if not is_saved_model(folder):
        raise HarnessError(
            f"{directory} is no SavedModel. Name the folder that holds saved_model.pb. "
            "Keras writes one with model.export(DIR)."
        )
    precisions = list(dict.fromkeys(name for text in to or [FLOAT32] for name in parse_precisions("--to", text)))
    (request,) = settings_for([folder], {**flags.given(options), "convert": precisions}).models
    if "int8" not in precisions and any(
        options[name] for name in ("input", "range", "normalize", "resize", "tokenizer")
    ):
        raise HarnessError("--input, --range and their like are for calibration. Add --to int8, or leave them out.")
    shapes = tuple((shape.name, shape.value) for shape in request.inputs.shapes)
    request = replace(request, conversion=replace(request.conversion, shapes=shapes))
    names = {precision: f"{folder.resolve().name}-{precision}.tflite" for precision in precisions}
    if output and output.suffix.lower() == ".tflite":
        if len(precisions) > 1:
            raise HarnessError(f"{output} cannot hold {len(precisions)} precisions. Give -o a folder.")
        paths = {precisions[0]: output}
    else:
        paths = {precision: output / name if output else new_file(name) for precision, name in names.items()}
    for path in paths.values():
        require_writable(path)
    with ExitStack() as stack:
        progress = stack.enter_context(open_progress())
        for entry in Resolver(scratch_folder(stack), progress).resolve_all([request])[0]:
            for notice in entry.notices:
                progress.say(f"warning: {notice.message}")
            if entry.precision in paths:
                write_whole(paths[entry.precision], entry.model.file.path.read_bytes())
                click.echo(printable(str(paths[entry.precision])))
