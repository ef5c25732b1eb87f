"""What a remote target's connection offers."""

import contextlib
import time
from abc import ABC, abstractmethod
from collections.abc import Callable

from harness.errors import HarnessError
from harness.progress import Progress
from harness.record import Record
from harness.storage.files import HashedFile
from harness.targets.base import DeviceLostError
from harness.targets.process import Exit, Process

# Linux's numbers, whatever the host is.
_SIGNALS = {1: "HUP", 2: "INT", 4: "ILL", 5: "TRAP", 6: "ABRT", 7: "BUS", 8: "FPE", 9: "KILL", 11: "SEGV", 15: "TERM"}


def exit_of(status: int) -> Exit:
    """A shell, and adbd too, reports a signal as 128 plus its number."""
    number = status - 128
    if not 0 < number <= 64:
        return Exit(status)
    return Exit(signal=f"SIG{_SIGNALS[number]}" if number in _SIGNALS else f"signal {number}")


class Answer(Record):
    stdout: str
    stderr: str
    exit: Exit | None  # None if the deadline came first

    @property
    def last_words(self) -> str:
        exit = self.exit or Exit()
        return (self.stderr.strip().splitlines() or [exit.signal or f"status {exit.status}"])[-1]


class Shell(ABC):
    """Each method raises DeviceLostError if the connection breaks."""

    file_mode: str  # of what is pushed, for chmod

    def __init__(self, name: str, progress: Progress) -> None:
        self.name = name  # the device's, as --device takes it
        self.progress = progress

    @abstractmethod
    def start(self, script: str) -> Process: ...

    @abstractmethod
    def push(self, file: HashedFile, destination: str, report: Callable[[int], None]) -> None:
        """`report` is told the bytes sent so far."""

    @abstractmethod
    def reconnect(self) -> None:
        """One try at restoring a connection that broke."""

    def close(self) -> None:  # noqa: B027 - adb's server keeps the connection
        pass

    def try_run(self, script: str, limit_s: float) -> Answer:
        return self.await_answer(self.start(script), limit_s)

    def await_answer(self, process: Process, limit_s: float) -> Answer:
        deadline = time.monotonic() + limit_s
        stdout = bytearray()
        with contextlib.closing(process):
            while (data := process.read(0.1)) != b"" and time.monotonic() < deadline:
                self.progress.pause()
                stdout += data or b""
            exit = process.exit if data == b"" else None
        if exit and not exit.known:
            raise DeviceLostError("the connection broke")
        return Answer(stdout.decode(errors="replace"), process.take_stderr(), exit)

    def run(self, script: str, limit_s: float = 30, advice: str = "Check its storage, or restart it.") -> str:
        """Return its stdout. A script that fails raises HarnessError."""
        answer = self.try_run(script, limit_s)
        if answer.exit is None:
            raise DeviceLostError(f"it did not answer within {limit_s:g} s")
        if answer.exit.status != 0:
            raise HarnessError(f"a command failed on the device: {answer.last_words}. {advice}")
        return answer.stdout
