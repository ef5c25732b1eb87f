"""Progress on stderr: bars on a terminal, and plain lines in a log."""

import math
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

import click

from harness.progress import Progress
from harness.report.text import printable
from harness.units import format_bytes

_LOG_EVERY_S = 5
_DRAW_EVERY_S = 0.2


class LineProgress(Progress):
    _every_s: float = _LOG_EVERY_S

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._shown_at: dict[str, float] = {}

    def say(self, message: str) -> None:
        # Nobody may be listening any more, which is no reason to lose the run.
        with suppress(OSError):
            click.echo(printable(message), err=True)

    def advance(self, device: str, done: float, seconds_left: float | None, doing: str) -> None:
        left = "" if seconds_left is None else f"about {timedelta(seconds=round(seconds_left))} left, "
        self._update(device, done, left + doing)

    def transfer(self, name: str, done_bytes: int, total_bytes: int | None) -> None:
        done = done_bytes / total_bytes if total_bytes else 0
        self._update(name, done, f"{format_bytes(done_bytes)} of {format_bytes(total_bytes)}")

    def _update(self, name: str, done: float, detail: str) -> None:
        with self._lock:
            now = time.monotonic()
            if done >= 1 or now - self._shown_at.get(name, -math.inf) >= self._every_s:
                self._shown_at[name] = now
                with suppress(OSError):
                    self._show(printable(name), min(done, 1), printable(detail))

    def _show(self, name: str, done: float, detail: str) -> None:
        if done < 1:
            self.say(f"{name}: {done:.0%}, {detail}")

    def close(self) -> None:
        pass


class _BarProgress(LineProgress):
    _every_s = _DRAW_EVERY_S

    def __init__(self) -> None:
        super().__init__()
        # Slow to import, and a log has no use for it.
        from tqdm import tqdm

        self._tqdm = tqdm
        self._bars: dict[str, tqdm[Any]] = {}

    def say(self, message: str) -> None:
        with suppress(OSError):
            self._tqdm.write(printable(message), file=sys.stderr)

    def _show(self, name: str, done: float, detail: str) -> None:
        if name not in self._bars:
            # Some terminals report no size, and tqdm then draws nothing.
            columns, rows = os.get_terminal_size(sys.stderr.fileno())
            self._bars[name] = self._tqdm(
                total=1,
                desc=name,
                leave=False,
                ncols=columns or 80,
                nrows=rows or 24,
                bar_format="{l_bar}{bar:20}|{postfix}",
            )
        self._bars[name].n = done
        self._bars[name].set_postfix_str(detail)
        if done >= 1:
            self._bars.pop(name).close()

    def close(self) -> None:
        for bar in self._bars.values():
            bar.close()


@contextmanager
def open_progress() -> Iterator[Progress]:
    progress = _BarProgress() if sys.stderr and sys.stderr.isatty() else LineProgress()
    try:
        yield progress
    finally:
        with suppress(OSError):
            progress.close()
