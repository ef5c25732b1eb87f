"""How long work tells its caller what it is doing, and learns that it should stop."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class InterruptError(Exception):
    """The run was asked to stop."""


class Progress:
    """This one shows nothing; a subclass overrides the first three methods. Each device's thread calls them."""

    def __init__(self) -> None:
        self.stop = threading.Event()
        self._this_thread = threading.local()

    def say(self, message: str) -> None:
        pass

    def advance(self, device: str, done: float, seconds_left: float | None, doing: str) -> None:
        """`done` runs from 0 to 1."""

    def transfer(self, name: str, done_bytes: int, total_bytes: int | None) -> None:
        pass

    def counting(self, device: str, samples: Sequence[int], doing: str) -> Iterator[int]:
        """Go through the samples, and show how far that has come."""
        before, parts = getattr(self._this_thread, "part", (0, 1))
        for place, sample in enumerate(samples):
            done = (before + place / len(samples)) / parts
            self.advance(device, done, None, f"{doing}, sample {place + 1:,} of {len(samples):,}")
            yield sample

    @contextmanager
    def in_part(self, device: str, before: int, parts: int, doing: str) -> Iterator[None]:
        """This thread starts one of so many equal parts of its work. What it counts meanwhile is a share of that."""
        self.advance(device, before / parts, None, doing)
        self._this_thread.part = before, parts
        try:
            yield
        finally:
            self._this_thread.part = 0, 1

    def pause(self, seconds: float = 0) -> None:
        if self.stop.wait(seconds) and not self._within_grace():
            raise InterruptError

    @contextmanager
    def allowing(self, grace_s: float) -> Iterator[None]:
        """Let this thread's work go on for a while after a request to stop, so that it can store what it has."""
        self._this_thread.grace_s, self._this_thread.deadline = grace_s, None
        try:
            yield
        finally:
            self._this_thread.grace_s = 0
        self.pause()

    def _within_grace(self) -> bool:
        thread = self._this_thread
        if not getattr(thread, "grace_s", 0):
            return False
        thread.deadline = thread.deadline or time.monotonic() + thread.grace_s
        return bool(time.monotonic() < thread.deadline)

    def attempts(self, limit_s: float, every_s: float) -> Iterator[int]:
        """Count from 0, pausing between counts, until the time is up."""
        deadline = time.monotonic() + limit_s
        attempt = 0
        while True:
            yield attempt
            if time.monotonic() >= deadline:
                return
            self.pause(min(every_s, max(deadline - time.monotonic(), 0)))
            attempt += 1
