"""What the runner does with all the threads of its process, most of which are the runtime's."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from pathlib import Path

_POLL_S = 0.0002
# Two of Windows' ticks, in which it counts processor time.
_WATCH_S = 0.032


def thread_ids() -> set[int]:
    """On Linux."""
    return set(map(int, os.listdir("/proc/self/task")))  # noqa: PTH208 - pathlib is slower


def _confine(thread_id: int, cores: list[int]) -> None:
    """A refusal is no error: the host compares the mask in force with the one that it asked for."""
    if sys.platform == "linux":
        with contextlib.suppress(OSError, OverflowError):
            os.sched_setaffinity(thread_id, cores)


def pin(cores: list[int]) -> None:
    if cores:
        _confine(0, cores)


def move(cores: list[int]) -> None:
    for thread_id in thread_ids() if sys.platform == "linux" else ():
        _confine(thread_id, cores)


def cores_in_force() -> list[int] | None:
    return sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else None


def _wants_a_core(thread_id: int) -> bool:
    with contextlib.suppress(OSError):  # It has ended.
        return b"\nState:\tR" in Path(f"/proc/self/task/{thread_id}/status").read_bytes()
    return False


def _workers_are_idle() -> bool:
    if sys.platform == "linux":
        # This is the main thread, whose id is the process's.
        return not any(map(_wants_a_core, thread_ids() - {os.getpid()}))
    before_s = time.process_time()
    time.sleep(_WATCH_S)
    return time.process_time() - before_s < _WATCH_S / 4


def await_idle_workers(limit_ns: int) -> bool:
    """False if one is still at work at the limit."""
    deadline_ns = time.monotonic_ns() + limit_ns
    while not _workers_are_idle():
        if time.monotonic_ns() >= deadline_ns:
            return False
        time.sleep(_POLL_S)
    return True
