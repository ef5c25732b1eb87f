"""What a remote target's connection offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from harness.files import HashedFile
from harness.targets.process import Process


class Shell(ABC):
    """Each method raises DeviceLostError if the connection breaks."""

    name: str  # the device's, for messages

    @abstractmethod
    def run(self, script: str, limit_s: float = 30) -> str:
        """Return its stdout. A script that fails raises HarnessError."""

    @abstractmethod
    def start(self, script: str) -> Process: ...

    @abstractmethod
    def push(self, file: HashedFile, destination: str, report: Callable[[int], None]) -> None:
        """`report` is told the bytes sent so far."""
