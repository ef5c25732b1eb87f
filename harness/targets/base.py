"""The one interface through which measuring reaches a machine."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from harness.errors import HarnessError
from harness.files import HashedFile
from harness.results.records import Condition, DeviceFacts
from harness.targets.process import Process


class InterruptError(Exception):
    """The run was asked to stop."""


class DeviceLostError(HarnessError):
    """The connection to a device broke. What was under way can be repeated if it returns."""


@dataclass(frozen=True)
class Watch:
    """How long work talks to the user, and learns that it should stop."""

    say: Callable[[str], None] = lambda _: None
    stop: threading.Event = field(default_factory=threading.Event)

    def pause(self, seconds: float = 0) -> None:
        if self.stop.wait(seconds):
            raise InterruptError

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


class Target(ABC):
    facts: DeviceFacts

    def __init__(self, watch: Watch) -> None:
        self.watch = watch

    @abstractmethod
    def try_lock(self) -> bool:
        """Take the target for this run alone. The lock ends with close, or with this process."""

    @abstractmethod
    def stage(self, files: Sequence[HashedFile]) -> list[str]:
        """Make the files readable on the target, and return their paths there. Cheap when repeated."""

    @abstractmethod
    def scratch_folder(self) -> str:
        """A new, empty folder on the target that lasts until close."""

    @abstractmethod
    def start(self, command: Sequence[str], environment: Mapping[str, str]) -> Process: ...

    @abstractmethod
    def close(self) -> None: ...

    def expect(self, bundles: Sequence[Sequence[HashedFile]]) -> None:  # noqa: B027 - only remote targets act
        """Say what will be staged, so that none of it is evicted to make room for the rest."""

    def condition(self) -> Condition | None:
        """Heat and power, where the target can tell."""
        return None

    def system_log(self, pid: int | None) -> str:
        """What the system logged about a process that failed."""
        return ""

    def require_reachable(self) -> None:  # noqa: B027 - only remote targets act
        """Raise DeviceLostError unless the target answers."""

    def reconnect(self) -> bool:
        """One try at reaching the target again after a DeviceLostError. The lock must then be taken again."""
        return True

    def lock(self, limit_s: float) -> None:
        for attempt in self.watch.attempts(limit_s, every_s=0.5):
            if self.try_lock():
                return
            if attempt == 0:
                self.watch.say(f"{self.facts.name}: another run is measuring here; waiting for it to finish")
        raise HarnessError(
            f"{self.facts.name}: another run was still measuring after {limit_s:g} s. Try later, or raise --lock-wait."
        )
