"""The one interface through which measuring reaches a machine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from harness.errors import HarnessError
from harness.progress import Progress
from harness.record import Record
from harness.results.records.devices import Condition, DeviceFacts
from harness.storage.files import HashedFile
from harness.targets.process import Process

T = TypeVar("T")
# A model that restarts the phone would otherwise be tried for ever.
_MOST_DROPS = 3


class DeviceLostError(HarnessError):
    """The connection to a device broke. What was under way can be repeated if it returns."""


class DeviceGoneError(HarnessError):
    """A lost device did not return."""


class RepeatedDropError(HarnessError):
    """The device is back, but one piece of work keeps losing it."""


class DeviceBusyError(HarnessError):
    """Another run kept the device for longer than this one would wait."""


class Patience(Record):
    """The longest waits, in seconds."""

    lock_s: float = 3600
    reconnect_s: float = 60
    cooling_s: float = 300


class Traits(Record):
    """How measuring differs from one kind of target to another."""

    is_host: bool = False  # it is where this program runs, so it has our Python and shares our cores
    runs_android_libraries: bool = False  # so the default runtime can be downloaded for it
    ramp_ns: int = 0  # how long a new process takes to reach its full speed
    dsp_folders: str = ""  # where a DSP's loader looks by default


class Target(ABC):
    traits: Traits
    facts: DeviceFacts
    boot_id: str | None = None

    def __init__(self, progress: Progress) -> None:
        self.progress = progress

    @property
    def key(self) -> str:
        """The same for every connection to one device. Cheap devices share serial numbers, but not boot ids."""
        return f"{self.facts.identity}/{self.boot_id}" if self.facts.identity or self.boot_id else self.facts.name

    @abstractmethod
    def try_lock(self) -> bool:
        """Take the target for this run alone. The lock ends with close, or with this process.

        Asking again while it is held changes nothing.
        """

    @abstractmethod
    def stage(self, files: Sequence[HashedFile]) -> list[str]:
        """Make the files readable on the target, and return their paths there. Cheap when repeated."""

    @abstractmethod
    def find_python(self, where: str) -> str | None:
        """`where` is a command, an interpreter or a virtual environment on the target."""

    @abstractmethod
    def python_runner(self) -> str:
        """The path on the target that a Python there runs."""

    @abstractmethod
    def sha256_of(self, path: str) -> str:
        """Of a file on the target."""

    @abstractmethod
    def scratch_folder(self) -> str:
        """A new, empty folder on the target that lasts until close."""

    @abstractmethod
    def is_empty(self, folder: str) -> bool: ...

    @abstractmethod
    def start(self, command: Sequence[str], environment: Mapping[str, str]) -> Process: ...

    @abstractmethod
    def close(self) -> None: ...

    def expect(self, bundles: Sequence[Sequence[HashedFile]]) -> None:  # noqa: B027 - only remote targets act
        """Say what will be staged, so that none of it is evicted to make room for the rest."""

    def unstage(self, files: Sequence[HashedFile]) -> None:  # noqa: B027 - only remote targets act
        """Free the room of files that will not be needed again."""

    def clean(self) -> int:
        """Remove what runs have left on the target, and return the bytes freed."""
        return 0

    def condition(self) -> Condition | None:
        """Heat and power, where the target can tell."""
        return None

    def kernel_files(self, pid: int | None) -> Mapping[str, str] | None:
        """The answer to the script of shell/readings.py, by section, where the target can run it."""
        return None

    def fix_clocks(self) -> str | None:
        """Hold its clocks steady for as long as this run has its lock. Return why not, if it will not."""
        return "only Android has that mode"

    def available_memory_bytes(self) -> int | None:
        """What new programs could take without swapping, where the target can tell."""
        return None

    def is_busy(self) -> bool:
        """Whether other programs are using the processor at this moment, where the target can tell."""
        return False

    def gpu_driver(self) -> str | None:
        """Its name and version, where the target can tell."""
        return None

    def system_log(self, pid: int | None) -> str:
        """What the system logged about a process that failed."""
        return ""

    def require_reachable(self) -> None:  # noqa: B027 - only remote targets act
        """Raise DeviceLostError unless the target answers."""

    def reconnect(self) -> None:  # noqa: B027 - only remote targets act
        """One try at reaching the target again. It raises DeviceLostError, or leaves the lock to be taken anew."""

    def lock(self, limit_s: float) -> None:
        for attempt in self.progress.attempts(limit_s, every_s=1):
            if self.try_lock():
                return
            if attempt == 0:
                self.progress.say(f"{self.facts.name}: another run is measuring here; waiting for it to finish")
        raise DeviceBusyError(f"another run was still measuring after {limit_s:g} s. Try later, or raise --lock-wait.")

    def visit(self) -> None:
        """For a dry run, which times nothing and so need not wait for another run's lock."""
        if not self.try_lock():
            self.progress.say(f"{self.facts.name}: another run is measuring here, and a real run would wait for it")
            self._start_without_lock()

    def _start_without_lock(self) -> None:  # noqa: B027 - only remote targets act
        """Let processes start beside the run that holds the lock."""

    def persist(self, work: Callable[[], T], patience: Patience) -> T:
        """Do the work, and again after each drop from which the device returns. Raise DeviceGoneError if not."""
        drops = 0
        while True:
            try:
                return work()
            except DeviceLostError as error:
                drops += 1
                self.progress.say(f"{self.facts.name}: lost ({error}); waiting up to {patience.reconnect_s:g} s for it")
                self._await_return(patience)
                if drops == _MOST_DROPS:
                    raise RepeatedDropError(
                        f"the device dropped {drops} times at this step ({error}). Either its link is poor, or this "
                        "restarts it."
                    ) from error

    def _await_return(self, patience: Patience) -> None:
        cause = None
        for _ in self.progress.attempts(patience.reconnect_s, every_s=0.5):
            try:
                self.reconnect()
                self.lock(patience.lock_s)
            except DeviceLostError as error:
                cause = error
            except DeviceBusyError as error:
                raise DeviceGoneError(str(error)) from error
            else:
                self.progress.say(f"{self.facts.name}: it is back")
                return
        raise DeviceGoneError(f"the device was lost and did not return within {patience.reconnect_s:g} s ({cause}).")
