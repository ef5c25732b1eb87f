"""What the operating system knows of this process. Unknown is None."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import sys
import time
from pathlib import Path

_PR_SET_PDEATHSIG = 1
# Linux's number for it. Some builds of Python lack the name.
_CLOCK_BOOTTIME = 7


def die_with_parent() -> None:
    """The lifeline thread cannot run while a runtime holds the interpreter lock; this signal needs no thread."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def hide_stdin() -> None:
    """On Windows, a DLL asks about standard input as it loads, and hangs if a thread is waiting to read that."""
    if sys.platform == "win32":
        sys.stdin = os.fdopen(os.dup(0))
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)


def _status(key: str) -> int | None:
    if sys.platform != "linux":
        # Wine has this file, and it is about another process.
        return None
    with contextlib.suppress(OSError):
        for line in Path("/proc/self/status").read_bytes().splitlines():
            if line.startswith(key.encode() + b":"):
                return int(line.split()[1])
    return None


def thread_count() -> int | None:
    return _status("Threads")


def peak_rss_bytes() -> int | None:
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux ru_maxrss starts from the parent's peak.
    return memory_bytes("VmHWM")


def memory_bytes(key: str) -> int | None:
    kibibytes = _status(key)
    return None if kibibytes is None else kibibytes * 1024


def suspended_ns() -> int:
    """Time asleep since boot: one of these clocks counts it and the other does not."""
    return time.clock_gettime_ns(_CLOCK_BOOTTIME) - time.monotonic_ns() if sys.platform == "linux" else 0
