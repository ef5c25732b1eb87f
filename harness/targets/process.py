"""A running process on a target, as streams that can be read with a deadline."""

import queue
import threading
from abc import ABC, abstractmethod

from harness.record import Record

# The end of stderr explains a failure, and a runtime can print without limit.
STDERR_KEPT_BYTES = 32 * 1024


class Exit(Record):
    status: int | None = None
    signal: str | None = None  # such as SIGSEGV

    @property
    def known(self) -> bool:
        """False when the connection was cut before the process was seen to end."""
        return self.status is not None or self.signal is not None


class Process(ABC):
    """Subclasses feed it from threads of their own, and call _end once both streams are drained."""

    def __init__(self) -> None:
        self._stdout: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._stderr = bytearray()
        self.stderr_kept_bytes = STDERR_KEPT_BYTES
        self._stderr_lock = threading.Lock()
        self.exit: Exit | None = None

    @abstractmethod
    def send(self, data: bytes) -> None:
        """Write to stdin. A process that has gone shows as the end of its output, never as an error here."""

    @abstractmethod
    def close(self) -> None:
        """End the process if it still runs, and release the connection."""

    def read(self, timeout_s: float) -> bytes | None:
        """The next piece of stdout: None if none came in time, and empty at the end, when `exit` is set."""
        try:
            data = self._stdout.get(timeout=timeout_s)
        except queue.Empty:
            return None
        if not data:
            self._stdout.put(b"")
        return data

    def take_stderr(self) -> str:
        with self._stderr_lock:
            data, self._stderr = self._stderr, bytearray()
        return data.decode(errors="replace")

    def _on_stdout(self, data: bytes) -> None:
        if data:
            self._stdout.put(data)

    def _on_stderr(self, data: bytes) -> None:
        with self._stderr_lock:
            self._stderr += data
            del self._stderr[: -self.stderr_kept_bytes]

    def _end(self, exit: Exit) -> None:
        self.exit = exit
        self._stdout.put(b"")
