"""The time that this process has spent on a core, and the time that it has waited for one."""

from __future__ import annotations

import sys
import time
from typing import NamedTuple

from channel import LIFELINE_IDS
from threads import thread_ids


class Reading(NamedTuple):
    wait_ns: int | None
    cpu_ns: int
    clock_ns: int


def _thread_clock(thread_id: int) -> int:
    """Linux's number for it, as pthread_getcpuclockid gives."""
    return ~thread_id << 3 | 6


def _wait_ns() -> int | None:
    if sys.platform != "linux":
        return None
    total_ns = 0
    try:
        # The lifeline waits for the model's core, and the model does not wait for it.
        for thread_id in thread_ids() - LIFELINE_IDS:
            # The process's clock lags by up to a tick for each running thread whose own has not been read.
            time.clock_gettime_ns(_thread_clock(thread_id))
            with open(f"/proc/self/task/{thread_id}/schedstat", "rb", buffering=0) as stream:  # noqa: PTH123
                total_ns += int(stream.read().split()[1])
    except OSError:
        return None
    return total_ns


def read() -> Reading:
    return Reading(_wait_ns(), time.process_time_ns(), time.perf_counter_ns())


def spent_since(before: Reading, counted_from: int) -> dict[str, int | None]:
    """The fields of a samples event."""
    after = read()
    # Windows counts processor time in ticks of 16 ms.
    if sys.platform == "win32":
        return {}
    return {
        "counted_from": counted_from,
        "span_ns": after.clock_ns - before.clock_ns,
        "cpu_ns": after.cpu_ns - before.cpu_ns,
        # A thread that ends takes its count with it.
        "wait_ns": None if before.wait_ns is None or after.wait_ns is None else max(after.wait_ns - before.wait_ns, 0),
    }
