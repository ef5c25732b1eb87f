"""The tflite-harness command. Commands import what they need when they run, so that --help stays quick."""

import gc
import io
import os
import signal
import sys
from contextlib import suppress
from typing import Any, NoReturn

import click

from harness.cli.benchmark_model import benchmark_model
from harness.cli.clean import clean
from harness.cli.compare import compare
from harness.cli.convert import convert
from harness.cli.devices import devices
from harness.cli.doctor import doctor
from harness.cli.inspect import inspect
from harness.cli.locate import locate
from harness.cli.report import report
from harness.cli.run import run
from harness.cli.synth import synth
from harness.errors import HarnessError, reason
from harness.exit_status import BAD_USAGE, INTERRUPTED, NO_VALID_RESULT
from harness.version import __version__

_OBJECTS_BETWEEN_COLLECTIONS = 200_000


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except BrokenPipeError as error:
            # click answers this error's number with status 1, which here means that a gate failed.
            raise OSError(reason(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="tflite-harness")
def cli() -> None:
    """Benchmark TFLite and LiteRT models on Android devices, Linux boards and this machine."""


for command in (run, report, compare, locate, inspect, synth, convert, benchmark_model, devices, doctor, clean):
    cli.add_command(command)


def _fail(message: str, status: int = BAD_USAGE) -> NoReturn:
    from harness.report.text import printable

    with suppress(OSError):
        click.echo(f"error: {printable(message)}", err=True)
    sys.exit(status)


def _interrupt_on_signals() -> None:
    """A cancelled CI job and a closed terminal keep the finished rounds, as Ctrl-C does."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # nohup ignores it, so that the run goes on.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)


def _drop_unwritable_output() -> None:
    """Python would try to flush it again as it exits, and replace the exit status with its own."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def main() -> NoReturn:
    # Imports make many objects and no garbage. Searching them for cycles took a tenth of a short run.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    _interrupt_on_signals()
    # NumPy's idle thread pool spins at start-up, on the cores that are about to be measured.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(cli.main(prog_name="tflite-harness", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(BAD_USAGE)
    except click.UsageError as error:
        _fail(f"{error.format_message()} See '{error.ctx.command_path if error.ctx else 'tflite-harness'} --help'.")
    except HarnessError as error:
        # A failed gate takes precedence over whatever went wrong after the rounds.
        _fail(str(error), (error.result.exit_status or NO_VALID_RESULT) if error.result else BAD_USAGE)
    except (click.Abort, KeyboardInterrupt):
        _fail("interrupted.", INTERRUPTED)
    except MemoryError:
        _fail("This machine ran out of memory. Use smaller shapes or fewer samples.")
    except OSError as error:
        _fail(f"Cannot use {error.filename or 'the output'}: {reason(error)}. Check it and try again.", NO_VALID_RESULT)
    finally:
        _drop_unwritable_output()
        # So did the last search, as Python exits.
        gc.freeze()
