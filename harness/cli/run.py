"""tflite-harness run: the flags. run_settings.py checks them."""

import os
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from harness.cli import exit_status
from harness.cli.judging import Command, baseline_option, judging_options
from harness.cli.report import print_analysis
from harness.errors import HarnessError, reason
from harness.limits import MAX_ROUNDS, MAX_RUNS_PER_ROUND

if TYPE_CHECKING:
    from harness.measure.settings import Settings

_PATH = click.Path(path_type=Path)
_BESIDE_RESUME = ("resume", "as_json", "lock_wait", "device_wait", "cool_wait")


def _many(name: str, metavar: str, text: str) -> Callable[[Command], Command]:
    return click.option(name, metavar=metavar, multiple=True, help=text)


def _seconds(name: str, default: str | None, text: str) -> Callable[[Command], Command]:
    return click.option(name, metavar="SECONDS", default=default, show_default=True, help=text)


@click.command()
@click.argument("models", metavar="MODEL...", nargs=-1, type=_PATH)
@_many("--device", "local|all|SERIAL", "Repeatable. all is every adb device. Default: local.")
@_many(
    "--delegate",
    "LIST",
    "builtin, xnnpack, reference, gpu, nnapi, npu, external; options as gpu:precision=fp16. "
    "Default: auto, all that the target has but reference.",
)
@_many("--threads", "1,2,4", "Thread counts. Default: 1.")
@_many("--cores", "big|little|all|LIST", "Pin to these cores. Repeatable. Default: not pinned.")
@_many(
    "--runtime", "SPEC", "Repeatable: litert, tflite-runtime, tensorflow, python:PATH, or a .so, .aar, .apk or .whl."
)
@click.option("--custom-ops", metavar="LIBRARY", type=click.Path(exists=True, dir_okay=False), help="Registers ops.")
@_many("--signature", "KEY", "Default: each signature is measured.")
@_many("--shape", "NAME=1,224,224,3", "Resize an input. Repeat it to sweep shapes.")
@_many("--input", "[NAME=]FILE", ".npy, .npz, raw bytes, text, JSON, a picture, a sound, or a folder. Default: random.")
@_many("--range", "NAME=LOW,HIGH", "Bounds for an input's random values.")
@_many("--normalize", "[NAME=]HOW", "For pictures: 0..1, -1..1, 0..255, imagenet or MEAN,DEVIATION.")
@click.option("--seed", metavar="N", type=click.IntRange(0, 2**32 - 1), default=0, help="For inputs and cell order.")
@click.option("--rounds", metavar="N", type=click.IntRange(1, MAX_ROUNDS), help="Fresh processes for each cell.")
@click.option("--runs", metavar="N", type=click.IntRange(1, MAX_RUNS_PER_ROUND), help="Timed runs in each round.")
@click.option("--warmup", metavar="N", type=click.IntRange(0, MAX_RUNS_PER_ROUND), help="Untimed runs in each round.")
@_seconds("--budget", None, "Measuring time on each device.")
@click.option("--precision", metavar="1%", help="Stop once every interval is this narrow.")
@click.option("--quick", is_flag=True, help="A quarter of the default time.")
@click.option("--rigorous", is_flag=True, help="Ten times the default time.")
@click.option("--rate", metavar="PER_SECOND", type=click.FloatRange(0.001, 1e6), help="Pace the runs, like a camera.")
@_seconds("--delay", None, "Wait between runs.")
@click.option("--sustain", metavar="10m", help="Run one process this long, and show latency and heat over time.")
@baseline_option
@judging_options
@_seconds("--timeout", "60", "Limit for one step of a runner.")
@click.option("--require-full-delegation", is_flag=True, help="Fail a delegate that leaves nodes on the CPU.")
@click.option("--no-check", is_flag=True, help="Do not check outputs against the builtin kernels.")
@click.option("--tolerance", metavar="0.001|2%", help="Largest output error allowed. Default: by type and precision.")
@_many("--expect", "[NAME=]FILE", "Check against these outputs, in place of the builtin kernels'.")
@click.option("--save-outputs", is_flag=True, help="Write each cell's outputs as .npz into the run folder.")
@click.option("--profile", is_flag=True, help="Time each op, in a separate pass.")
@_seconds("--lock-wait", "3600", "Wait for another run to finish.")
@_seconds("--device-wait", "60", "Wait for a device that dropped.")
@_seconds("--cool-wait", "300", "Wait for a hot device.")
@click.option("--out", metavar="DIR", type=_PATH, help="Default: reports/<time>-<model>.")
@click.option("--resume", metavar="DIR", type=_PATH, help="Finish an interrupted run.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
@click.pass_context
def run(context: click.Context, /, as_json: bool, resume: Path | None, **flags: Any) -> int:
    """Benchmark models: .tflite files, or folders of them.

    NAME is an input's name or index. Counts that are not given are chosen by measuring.
    """
    from harness.cli.run_settings import check_settings

    if resume:
        resume = resume.absolute()
        return measure_and_print(_stored_settings(context, resume), as_json, resume)
    if not flags["models"]:
        raise click.UsageError("Name a model.", context)
    return measure_and_print(check_settings(flags), as_json)


def _stored_settings(context: click.Context, directory: Path) -> "Settings":
    from harness.cli.run_settings import check_settings, parse_patience
    from harness.results.store import read_run

    for name, value in context.params.items():
        if value and name not in _BESIDE_RESUME and context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise click.UsageError("--resume uses the run's own models and flags: give only --json and waits.", context)
    stored = read_run(directory)
    try:
        # The stored command's paths are relative to it.
        os.chdir(stored.working_directory)
    except OSError as error:
        raise HarnessError(
            f"The run was started in {stored.working_directory}: {reason(error)}. Start anew."
        ) from error
    settings = check_settings(run.make_context("run", stored.command[1:]).params)
    return replace(settings, patience=parse_patience(context.params))


def measure_and_print(settings: "Settings", as_json: bool, resume: Path | None = None) -> int:
    from harness.cli.progress import open_progress
    from harness.measure.engine import measure

    with open_progress() as progress:
        measured = measure(settings, sys.argv[1:], progress, resume)

    from harness.report.text import printable
    from harness.results.store import load_run
    from harness.stats.analysis import analyse

    click.echo(printable(f"Stored in {measured.directory}"), err=True)
    analysis = analyse(load_run(measured.directory))
    print_analysis(analysis, as_json)
    if measured.interrupted:
        return exit_status.INTERRUPTED
    if measured.storage_error:
        click.echo(printable(f"error: {measured.storage_error}"), err=True)
    return exit_status.judged(analysis.failed_a_gate, bool(measured.storage_error) or analysis.lacks_a_result)
