"""This machine as a target."""

import contextlib
import os
import platform
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

from harness.errors import HarnessError, reason
from harness.file_lock import FileLock
from harness.files import HashedFile
from harness.progress import Progress
from harness.results.records import Cluster, DeviceFacts
from harness.scratch import scratch_folder
from harness.targets.base import Target, Traits
from harness.targets.cores import CPU_FOLDER, parse_clusters
from harness.targets.process import Exit, Process

LOCAL = "local"
_READ_BYTES = 1 << 16
_REAP_LIMIT_S = 5
_BUSY_READINGS = 4


def _lock_path() -> Path:
    # Not TMPDIR: two users, or two CI jobs, must find the same file.
    folder = "/tmp" if os.access("/tmp", os.W_OK) else tempfile.gettempdir()
    return Path(os.environ.get("TFLITE_HARNESS_LOCK") or Path(folder, "tflite-harness.lock"))


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def local_facts() -> DeviceFacts:
    folder = Path(CPU_FOLDER)
    paths = [
        folder / "present",
        *folder.glob("cpu[0-9]*/cpufreq/cpuinfo_max_freq"),
        *folder.glob("cpu[0-9]*/cpu_capacity"),
    ]
    clusters = parse_clusters({path.as_posix(): _read(path) for path in paths})
    processor = re.search(r"^(?:model name|Model)\s*: (.+)", _read(Path("/proc/cpuinfo")), re.MULTILINE)
    machine = platform.machine().lower()
    if sys.maxsize < 2**32 and machine == "aarch64":
        # Raspberry Pi OS runs 32-bit programs on a 64-bit kernel.
        machine = "armv7l"
    return DeviceFacts(
        name=LOCAL,
        system=platform.system().lower(),
        abis=(machine,),
        soc=processor[1].strip() if processor else platform.processor() or None,
        os_version=f"{platform.system()} {platform.release()}",
        os_build=platform.version(),
        clusters=clusters or (Cluster(tuple(range(os.cpu_count() or 1)), None),),
    )


class LocalProcess(Process):
    def __init__(self, command: Sequence[str], environment: Mapping[str, str], folder: str | None = None) -> None:
        super().__init__()
        pipe = subprocess.PIPE
        # Its own session keeps Ctrl-C from reaching it, where it would look like a crash.
        # Windows has no sessions, and a process group does the same there.
        own_group = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
        self._child = subprocess.Popen(
            command,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env={**os.environ, **environment},
            cwd=folder,
            start_new_session=True,
            creationflags=own_group,
        )
        self._pump = threading.Thread(target=self._run, daemon=True)
        self._pump.start()

    def _run(self) -> None:
        stderr = threading.Thread(target=_drain, args=(self._child.stderr, self._on_stderr), daemon=True)
        stderr.start()
        _drain(self._child.stdout, self._on_stdout)
        status = self._child.wait()
        # A helper process that a delegate started may hold stderr open.
        stderr.join(1)
        self._end(Exit(status) if status >= 0 else Exit(signal=_signal_name(-status)))

    def send(self, data: bytes) -> None:
        assert self._child.stdin
        with contextlib.suppress(OSError):
            self._child.stdin.write(data)
            self._child.stdin.flush()

    def close(self) -> None:
        assert self._child.stdin
        if self._child.returncode is None:
            with contextlib.suppress(OSError):
                if sys.platform == "win32":
                    self._child.kill()
                else:
                    os.killpg(self._child.pid, signal.SIGKILL)
        with contextlib.suppress(OSError):
            self._child.stdin.close()
        self._pump.join(_REAP_LIMIT_S)


def _drain(stream: IO[bytes] | None, receive: Callable[[bytes], None]) -> None:
    assert stream
    with stream:
        while data := os.read(stream.fileno(), _READ_BYTES):
            receive(data)


def _signal_name(number: int) -> str:
    return next((entry.name for entry in signal.Signals if entry == number), f"signal {number}")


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

    def scratch_folder(self) -> str:
        return str(scratch_folder(self._folders))

    def is_busy(self) -> bool:
        # Our own threads and the last runner may still be finishing, so the load has to outlast a pause.
        for _ in range(_BUSY_READINGS):
            running = re.search(r"([0-9]+)/", _read(Path("/proc/loadavg")))
            # One of them is this thread. A large machine has room for a few others.
            if running is None or int(running[1]) - 1 < max((os.cpu_count() or 1) // 4, 1):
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
            return LocalProcess(command, environment, self._working_folder)
        except OSError as error:
            raise HarnessError(f"Cannot start {command[0]}: {reason(error)}. Check the path.") from error

    def close(self) -> None:
        with self._folders:
            self._lock.release()
