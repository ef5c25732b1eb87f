"""This machine as a target."""

import contextlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.errors import HarnessError, reason
from harness.progress import Progress
from harness.results.records.devices import Cluster, DeviceFacts
from harness.storage.file_lock import FileLock
from harness.storage.files import HashedFile, hash_file
from harness.storage.scratch import scratch_folder
from harness.targets.base import Target, Traits
from harness.targets.cores import CPU_FOLDER, parse_clusters
from harness.targets.local_process import start_process
from harness.targets.platforms import python_runner
from harness.targets.process import Process
from harness.targets.shell.readings import parse_available_memory

LOCAL = "local"
_BUSY_READINGS = 4


def _lock_path() -> Path:
    # Not TMPDIR: two users, or two CI jobs, must find the same file.
    folder = "/tmp" if os.access("/tmp", os.W_OK) else tempfile.gettempdir()
    return Path(os.environ.get("TFLITE_HARNESS_LOCK") or Path(folder, "tflite-harness.lock"))


def python_at(path: Path) -> str | None:
    # A path forgets its "./", and would then be looked for on the PATH before it is looked for here.
    for candidate in (path.absolute(), path, path / "bin" / "python", path / "Scripts" / "python.exe"):
        # Links are not resolved: a virtual environment is known by the link's own place.
        if found := shutil.which(candidate):
            return str(Path(found).absolute())
    return None


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def _ask(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=5).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""


def _processor() -> str | None:
    if platform.system() == "Darwin":
        # Python's own answer is only "arm", by which all Macs would be one machine.
        return _ask("sysctl", "-n", "machdep.cpu.brand_string").strip() or None
    named = re.search(r"^(?:model name|Model)\s*: (.+)", _read(Path("/proc/cpuinfo")), re.MULTILINE)
    return named[1].strip() if named else platform.processor() or None


def _running_now() -> int | None:
    """How many want a core, with the one that asks. The load's average would count our own last minute."""
    if platform.system() == "Darwin":
        return sum(state.startswith("R") for state in _ask("ps", "-A", "-o", "state=").split()) or None
    running = re.search(r"([0-9]+)/", _read(Path("/proc/loadavg")))
    return int(running[1]) if running else None


def local_facts() -> DeviceFacts:
    folder = Path(CPU_FOLDER)
    paths = [
        folder / "present",
        *folder.glob("cpu[0-9]*/cpufreq/cpuinfo_max_freq"),
        *folder.glob("cpu[0-9]*/cpu_capacity"),
    ]
    clusters = parse_clusters({path.as_posix(): _read(path) for path in paths})
    machine = platform.machine().lower()
    if sys.maxsize < 2**32 and machine == "aarch64":
        # Raspberry Pi OS runs 32-bit programs on a 64-bit kernel.
        machine = "armv7l"
    return DeviceFacts(
        name=LOCAL,
        system=platform.system().lower(),
        abis=(machine,),
        soc=_processor(),
        os_version=f"{platform.system()} {platform.release()}",
        os_build=platform.version(),
        clusters=clusters or (Cluster(tuple(range(os.cpu_count() or 1)), None),),
    )


class LocalTarget(Target):
    traits = Traits(is_host=True)

    def __init__(self, progress: Progress, working_folder: str | None = None) -> None:
        super().__init__(progress)
        self._working_folder = working_folder
        self.facts = local_facts()
        self._lock = FileLock(_lock_path())
        self._folders = contextlib.ExitStack()

    def try_lock(self) -> bool:
        try:
            return self._lock.try_acquire()
        except OSError as error:
            raise HarnessError(
                f"Cannot lock {self._lock.path}: {reason(error)}. Set TFLITE_HARNESS_LOCK to another file."
            ) from error

    def stage(self, files: Sequence[HashedFile]) -> list[str]:
        for file in files:
            file.require_unchanged()
        return [str(file.path) for file in files]

    def find_python(self, where: str) -> str | None:
        return python_at(Path(where))

    def python_runner(self) -> str:
        return str(python_runner())

    def sha256_of(self, path: str) -> str:
        return hash_file(Path(path)).sha256

    def scratch_folder(self) -> str:
        return str(scratch_folder(self._folders))

    def available_memory_bytes(self) -> int | None:
        return parse_available_memory(_read(Path("/proc/meminfo")))

    def is_busy(self) -> bool:
        # Our own threads and the last runner may still be finishing, so the load has to outlast a pause.
        for _ in range(_BUSY_READINGS):
            running = _running_now()
            # A large machine has room for a few others.
            if running is None or running - 1 < max((os.cpu_count() or 1) // 4, 1):
                return False
            time.sleep(0.001)
        return True

    def is_empty(self, folder: str) -> bool:
        return not any(Path(folder).iterdir())

    def start(self, command: Sequence[str], environment: Mapping[str, str]) -> Process:
        # The user's own libraries, such as a GPU driver's, must stay reachable.
        if "LD_LIBRARY_PATH" in environment and (inherited := os.environ.get("LD_LIBRARY_PATH")):
            environment = {**environment, "LD_LIBRARY_PATH": f"{environment['LD_LIBRARY_PATH']}:{inherited}"}
        try:
            return start_process(command, environment, self._working_folder)
        except OSError as error:
            raise HarnessError(f"Cannot start {command[0]}: {reason(error)}. Check the path.") from error

    def close(self) -> None:
        with self._folders:
            self._lock.release()
