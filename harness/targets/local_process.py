"""A process on this machine."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import IO, Any

from harness.targets.process import Exit, Process

_READ_BYTES = 1 << 16
_REAP_LIMIT_S = 5


def _open(command: Sequence[str], environment: Mapping[str, str], folder: str | None) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, **environment},
        cwd=folder,
        # Its own session keeps Ctrl-C from reaching it, where it would look like a crash.
        start_new_session=True,
        # Windows has no sessions, and a process group does the same there.
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )


class LocalProcess(Process):
    def __init__(self, command: Sequence[str], environment: Mapping[str, str], folder: str | None = None) -> None:
        super().__init__()
        started: Future[subprocess.Popen[bytes]] = Future()
        self._pump = threading.Thread(target=self._run, args=(started, command, environment, folder), daemon=True)
        self._pump.start()
        self._child = started.result()

    def _run(self, started: "Future[subprocess.Popen[bytes]]", *arguments: Any) -> None:
        # A runner asks to die with its parent, and to Linux that is the thread that started it. This one outlives it.
        try:
            self._child = _open(*arguments)
        except Exception as error:
            started.set_exception(error)
            return
        started.set_result(self._child)
        stderr = threading.Thread(target=_drain, args=(self._child.stderr, self._on_stderr), daemon=True)
        stderr.start()
        _drain(self._child.stdout, self._on_stdout)
        status = self._child.wait()
        # A helper process that a delegate started may hold stderr open.
        stderr.join(1)
        self._end(Exit(status) if status >= 0 else Exit(signal=_signal_name(-status)))

    def send(self, data: bytes) -> None:
        assert self._child.stdin
        # Another thread may have closed it, which is a ValueError.
        with contextlib.suppress(OSError, ValueError):
            self._child.stdin.write(data)
            self._child.stdin.flush()

    def end_input(self) -> None:
        assert self._child.stdin
        with contextlib.suppress(OSError):
            self._child.stdin.close()

    def close(self) -> None:
        if self._child.returncode is None:
            with contextlib.suppress(OSError):
                if sys.platform == "win32":
                    self._child.kill()
                else:
                    os.killpg(self._child.pid, signal.SIGKILL)
        self.end_input()
        self._pump.join(_REAP_LIMIT_S)


def _drain(stream: IO[bytes] | None, receive: Callable[[bytes], None]) -> None:
    assert stream
    with stream:
        while data := os.read(stream.fileno(), _READ_BYTES):
            receive(data)


def _signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")


_started_ahead: dict[tuple[str, ...], LocalProcess] = {}


@contextlib.contextmanager
def started_ahead(command: tuple[str, ...]) -> Iterator[None]:
    """Start a process now for the first call of `start_process` that asks for it. If none does, it ends unused."""
    _started_ahead[command] = LocalProcess(command, {})
    try:
        yield
    finally:
        if unused := _started_ahead.pop(command, None):
            unused.close()


def start_process(command: Sequence[str], environment: Mapping[str, str], folder: str | None) -> LocalProcess:
    ready = None if environment or folder else _started_ahead.pop(tuple(command), None)
    return ready or LocalProcess(command, environment, folder)
