"""tflite-harness run: the flags. run_settings.py checks them."""

import sys
from pathlib import Path
from typing import Any

import click

from harness.cli import exit_status
from harness.limits import MAX_ROUNDS, MAX_RUNS_PER_ROUND


@click.command()
@click.argument("models", metavar="MODEL...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--delegate",
    metavar="LIST",
    multiple=True,
    help="builtin, xnnpack, reference. Default: auto, all that the target has but reference.",
)
@click.option("--threads", metavar="1,2,4", multiple=True, help="Thread counts. Default: 1.")
@click.option(
    "--runtime", metavar="SPEC", multiple=True, help="litert, tflite-runtime, tensorflow or python:PATH. Repeatable."
)
@click.option("--signature", metavar="KEY", multiple=True, help="Default: each signature is measured.")
@click.option("--shape", metavar="NAME=1,224,224,3", multiple=True, help="Resize an input. Repeat it to sweep shapes.")
@click.option(
    "--input",
    metavar="[NAME=]FILE",
    multiple=True,
    help=".npy, .npz, raw bytes, CSV, text, JSON, a picture, a sound, or a folder of samples. Default: random values.",
)
@click.option("--range", metavar="NAME=LOW,HIGH", multiple=True, help="Bounds for an input's random values.")
@click.option(
    "--normalize",
    metavar="[NAME=]HOW",
    multiple=True,
    help="For pictures: 0..1, -1..1, 0..255, imagenet or MEAN,DEVIATION. Default: 0..1; pixels for 8-bit inputs.",
)
@click.option("--seed", metavar="N", type=click.IntRange(0, 2**32 - 1), default=0, help="For inputs and cell order.")
@click.option("--rounds", metavar="N", type=click.IntRange(1, MAX_ROUNDS), help="Fresh processes for each cell.")
@click.option("--runs", metavar="N", type=click.IntRange(1, MAX_RUNS_PER_ROUND), help="Timed runs in each round.")
@click.option("--warmup", metavar="N", type=click.IntRange(0, MAX_RUNS_PER_ROUND), help="Untimed runs in each round.")
@click.option("--budget", metavar="SECONDS", help="Measuring time on each device.")
@click.option("--timeout", metavar="SECONDS", default="60", show_default=True, help="Limit for one step of a runner.")
@click.option("--lock-wait", metavar="SECONDS", default="3600", show_default=True, help="Wait for another run.")
@click.option("--out", metavar="DIR", type=click.Path(path_type=Path), help="Default: reports/<time>-<model>.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
def run(as_json: bool, **flags: Any) -> int:
    """Benchmark models: .tflite files, or folders of them.

    NAME is an input's name or index. Counts that are not given are chosen by measuring.
    """
    from harness.cli.progress import open_progress
    from harness.cli.run_settings import check_settings
    from harness.measure.engine import measure
    from harness.report.json_format import render_json
    from harness.report.labels import printable
    from harness.report.table import render_table
    from harness.results.store import load_run
    from harness.stats.analysis import analyse

    settings = check_settings(flags)
    with open_progress() as progress:
        measured = measure(settings, sys.argv[1:], progress)
    click.echo(printable(f"Stored in {measured.directory}"), err=True)
    analysis = analyse(load_run(measured.directory))
    click.echo(render_json(analysis) if as_json else render_table(analysis))
    if measured.interrupted:
        return exit_status.INTERRUPTED
    if measured.storage_error:
        click.echo(printable(f"error: {measured.storage_error}"), err=True)
    return exit_status.NO_VALID_RESULT if measured.storage_error or analysis.lacks_a_result else exit_status.DONE
