"""Temporary folders. They hold copies of users' inputs, so they must not outlive the process, however it ends."""

import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from harness.errors import HarnessError, reason

# It waits on its stdin, which closes when this process ends.
_REMOVE_WHEN_ORPHANED = 'trap "" HUP INT TERM; read _; rm -rf -- "$1"'


def scratch_folder(stack: ExitStack) -> Path:
    """A new folder that is removed with the stack."""
    try:
        folder = tempfile.TemporaryDirectory(prefix="tflite-harness-")
        if sys.platform != "win32":
            _start_cleaner(folder.name, stack)
        return Path(stack.enter_context(folder))
    except OSError as error:
        raise HarnessError(
            f"Cannot make a temporary folder: {reason(error)}. Free some space, or set TMPDIR."
        ) from error


def _start_cleaner(folder: str, stack: ExitStack) -> None:
    """SIGKILL cannot be handled, and a second Ctrl-C can cut the clean-up short. So another process does it."""
    cleaner = subprocess.Popen(
        ["/bin/sh", "-c", _REMOVE_WHEN_ORPHANED, "sh", folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    # A line as well as the end of stdin, because a fork of the caller's process would hold the pipe open.
    stack.callback(cleaner.communicate, b"\n")
