"""tflite-harness benchmark-model"""

import sys
from contextlib import nullcontext
from functools import partial

import click

from harness import exit_status
from harness.cli.head_start import head_start
from harness.errors import HarnessError


# The flags follow benchmark_model's grammar, which is not click's.
@click.command("benchmark-model", context_settings={"ignore_unknown_options": True, "help_option_names": []})
@click.argument("arguments", metavar="--graph=FILE [--name=value...]", nargs=-1, type=click.UNPROCESSED)
@click.pass_context
def benchmark_model(context: click.Context, /, arguments: tuple[str, ...]) -> int:
    """Stand in for TFLite's benchmark_model.

    It takes that program's flags and prints its lines. A mistyped flag, or a delegate that takes nothing, is an error.
    """
    with head_start(any(argument.startswith(("--device", "--runtime")) for argument in arguments)):
        return _answer(context, arguments)


def _answer(context: click.Context, arguments: tuple[str, ...]) -> int:
    from harness.benchmark_model.session import BenchmarkFailedError
    from harness.report.text import printable

    try:
        return _carry_out(context, arguments)
    except (BenchmarkFailedError, HarnessError) as failure:
        for line in (*failure.args, "Benchmarking failed."):
            click.echo(f"ERROR: {printable(line)}", err=True)
        return exit_status.BAD_USAGE if isinstance(failure, HarnessError) else exit_status.NO_VALID_RESULT


def _carry_out(context: click.Context, arguments: tuple[str, ...]) -> int:
    from harness.api.console import open_progress
    from harness.benchmark_model.flags import HONOURED, OURS, parse_flags
    from harness.benchmark_model.session import InfoLines, Session

    flags = parse_flags(arguments)
    if flags["help"] or not arguments:
        click.echo(f"{context.get_help()}\n\nFlags, with their defaults (docs/benchmark-model.md has the rest):")
        for name, default in HONOURED.items():
            click.echo(f"  --{name}={'true|false' if name == 'use_xnnpack' else str(default).lower()}")
        click.echo(click.wrap_text(f"And, as for run: {', '.join(f'--{name}' for name in OURS)}."))
        return exit_status.DONE if arguments else exit_status.BAD_USAGE
    write = partial(click.echo, nl=False)
    with open_progress() if sys.stderr and sys.stderr.isatty() else nullcontext(InfoLines(write)) as progress:
        Session(flags, arguments, progress, write).run()
    return exit_status.DONE
