"""Progress on stderr: bars on a terminal, and plain lines in a log."""

import math
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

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
        from rich import console, progress, table

        self._bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(20),
            progress.TaskProgressColumn(),
            progress.TextColumn(
                "{task.fields[detail]}", markup=False, table_column=table.Column(ratio=1, no_wrap=True)
            ),
            console=console.Console(stderr=True),
            # A thread that redraws would take a core from the model.
            auto_refresh=False,
            transient=True,
            expand=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._tasks: dict[str, progress.TaskID] = {}

    def say(self, message: str) -> None:
        with suppress(OSError):
            self._bars.console.out(printable(message), highlight=False)

    def _show(self, name: str, done: float, detail: str) -> None:
        if name not in self._tasks:
            self._bars.start()
            self._tasks[name] = self._bars.add_task(name, total=1, detail=detail)
        self._bars.update(self._tasks[name], completed=done, detail=detail, refresh=True)
        if done >= 1:
            self._bars.remove_task(self._tasks.pop(name))
        if not self._tasks:
            self.close()

    def close(self) -> None:
        if self._bars.live.is_started:
            self._bars.stop()


@contextmanager
def open_progress() -> Iterator[Progress]:
    progress = _BarProgress() if sys.stderr and sys.stderr.isatty() else LineProgress()
    try:
        yield progress
    finally:
        with suppress(OSError):
            progress.close()
