"""The Python runner: python python_runner [--fork RUNTIME | --load RUNTIME] < job

It needs only NumPy and one runtime, and imports nothing from the harness. docs/protocol.md is its contract.
"""

import os
import sys
import traceback

# That of Coral's Mendel Linux.
if sys.version_info < (3, 7):  # noqa: UP036 - python:PATH can name any Python
    sys.exit("the runner needs Python 3.7 or later.")

# Before NumPy loads: its thread pool would compete with the model's, and a process with threads cannot fork.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from channel import Events, RunnerError
from serve import serve_forked, serve_job, serve_loaded
from system import die_with_parent


def main() -> int:
    events = Events()
    die_with_parent()
    try:
        if sys.argv[1:2] == ["--fork"]:
            serve_forked(events, sys.argv[2])
        if sys.argv[1:2] == ["--load"]:
            serve_loaded(events, sys.argv[2])
        serve_job(events)
    except RunnerError as error:
        events.emit("error", kind=error.kind, message=str(error))
        return 1
    except Exception as error:
        # Left to Python, it would shut the runtime down, which can abort and so pass for the runtime's crash.
        traceback.print_exc()
        events.emit("error", kind="runner", message=f"{type(error).__name__}: {error}")
        return 1
    return 0


# No clean-up: a runtime that crashes or hangs while it shuts down must not spoil a finished round.
os._exit(main())
