"""A target that is reached through a shell: what adb devices and boards over SSH have in common."""

import contextlib
import posixpath
import secrets
import threading
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from shlex import join, quote

from harness.errors import HarnessError
from harness.progress import InterruptError
from harness.results.records.devices import DeviceFacts
from harness.storage.files import HashedFile
from harness.targets.base import DeviceBusyError, DeviceLostError, Target
from harness.targets.platforms import zipped_python_runner
from harness.targets.process import Process
from harness.targets.shell.facts import facts_script, parse_boot_id, parse_facts, parse_sections
from harness.targets.shell.file_cache import DeviceCache
from harness.targets.shell.interface import Shell
from harness.targets.shell.readings import parse_available_memory, readings_script

# Not the name of a clone, or of the host's cache, either of which a board may have too.
SUBFOLDER = "tflite-harness-device"
QUICK_LIMIT_S = 5
# When Wi-Fi drops, the device can keep the dead connection open, and only the silence shows it.
LOCK_SILENCE_S = 30
_LOCK_BEAT_S = 5
_LOCK_LIMIT_S = 30
_FACTS_LIMIT_S = 10


def keep_alive(holder: Process) -> None:
    while holder.read(_LOCK_BEAT_S) != b"":
        holder.send(b".\n")


class ShellTarget(Target):
    def __init__(self, shell: Shell, folder_command: str, chosen_folder: str | None) -> None:
        """`folder_command` prints the usual folder for our files. `chosen_folder` may hold the user's too."""
        super().__init__(shell.progress)
        self.shell = shell
        self._facts_script = facts_script(folder_command)
        self.facts, sections = self._ask_facts()
        self.boot_id = parse_boot_id(sections)
        # It is what `clean` removes, so an answer that was cut short must not stand for it.
        self._usual_folder = sections.get("folder", "").strip()
        if not self._usual_folder.startswith("/"):
            raise HarnessError("it named no folder for our files. Check that its user has a home folder.")
        folder = posixpath.join(chosen_folder, SUBFOLDER) if chosen_folder else self._usual_folder
        self.cache = DeviceCache(shell, folder)
        self._lock: Process | None = None
        self._is_visiting = False
        self._scratch = f"{folder}/scratch"
        self._own_scratch = f"{self._scratch}/{secrets.token_hex(4)}"

    @abstractmethod
    def _lock_script(self) -> str:
        """It prints `locked` or `busy`, and holds the lock until its input ends or falls silent."""

    @property
    def _holds_lock(self) -> bool:
        return self._lock is not None and self._lock.exit is None

    def _ask_facts(self) -> tuple[DeviceFacts, dict[str, str]]:
        sections = parse_sections(self.shell.run(self._facts_script, _FACTS_LIMIT_S))
        return parse_facts(self.shell.name, sections), sections

    def is_also(self, other: "ShellTarget") -> bool:
        """Whether two connections lead to one device. Copies of one emulator or one card agree in all their facts."""
        if self.key != other.key:
            return False
        name = secrets.token_hex(8)
        with contextlib.closing(self.shell.start(f"exec sh -c 'echo; read line' {name}")) as witness:
            witness.read(QUICK_LIMIT_S)
            # The brackets keep the search from finding itself.
            search = f"grep -l '[{name[0]}]{name[1:]}' /proc/[0-9]*/cmdline"
            return bool(other.shell.try_run(search, QUICK_LIMIT_S).stdout)

    def try_lock(self) -> bool:
        # A run that returns after a drop has the lock again before it repeats the step that was taking it.
        if self._holds_lock:
            return True
        holder = self.shell.start(self._lock_script())
        answer = holder.read(_LOCK_LIMIT_S)
        if answer == b"locked\n":
            self._lock = holder
            threading.Thread(target=keep_alive, args=(holder,), daemon=True).start()
            self.cache.refresh(owner=True)
            return True
        exit = holder.exit
        holder.close()
        if answer == b"busy\n":
            return False
        if answer is None or (exit and not exit.known):
            raise DeviceLostError("it did not answer")
        cause = (answer.decode(errors="replace") + holder.take_stderr()).strip() or (exit and exit.signal)
        raise HarnessError(f"the runner cannot start or take its lock: {cause}. Try `tflite-harness clean`.")

    def _start_without_lock(self) -> None:
        self._is_visiting = True
        self.cache.refresh(owner=False)

    def expect(self, bundles: Sequence[Sequence[HashedFile]]) -> None:
        self.cache.expect(bundles)

    def stage(self, files: Sequence[HashedFile]) -> list[str]:
        return self.cache.stage(files)

    def unstage(self, files: Sequence[HashedFile]) -> None:
        self.cache.unstage(files)

    def find_python(self, where: str) -> str | None:
        path = '"$HOME"/' + quote(where[2:]) if where.startswith("~/") else quote(where)
        search = f'for p in {path}/bin/python {path}; do [ ! -d "$p" ] && command -v "$p" && break; done; true'
        return self.shell.run(search).strip() or None

    def python_runner(self) -> str:
        return self.stage([zipped_python_runner()])[0]

    def sha256_of(self, path: str) -> str:
        return self.shell.run(f"sha256sum <{quote(path)}").split()[0]

    def scratch_folder(self) -> str:
        folder = f"{self._own_scratch}/{secrets.token_hex(4)}"
        # A killed run leaves its scratch behind.
        others = f'for d in {quote(self._scratch)}/*; do [ "$d" = {quote(self._own_scratch)} ] || rm -rf "$d"; done'
        self.shell.run(f"{others}; mkdir -p {quote(folder)}")
        return folder

    def is_empty(self, folder: str) -> bool:
        return not self.shell.run(f"ls {quote(folder)}").strip()

    def start(self, command: Sequence[str], environment: Mapping[str, str]) -> Process:
        # If the device dropped and came back between rounds, another run may hold it now.
        if not self._holds_lock and not self._is_visiting:
            raise DeviceLostError("the connection broke")
        exports = "".join(f"export {quote(f'{name}={value}')}; " for name, value in environment.items())
        return self.shell.start(f"{exports}exec {join(command)}")

    def clean(self) -> int:
        try:
            if not self.try_lock():
                raise DeviceBusyError("a run is using it. Try again when that has finished.")
        except (DeviceBusyError, DeviceLostError):
            raise
        except HarnessError as error:
            # A broken runner or a full disk is the very reason to clean, and no run can be under way then.
            self.progress.say(f"{self.facts.name}: cleaning without the lock, because {error}")
        return self.cache.clean()

    def kernel_files(self, pid: int | None) -> Mapping[str, str]:
        return parse_sections(self.shell.try_run(readings_script(pid), QUICK_LIMIT_S).stdout)

    def available_memory_bytes(self) -> int | None:
        return parse_available_memory(self.shell.try_run("cat /proc/meminfo", QUICK_LIMIT_S).stdout)

    def require_reachable(self) -> None:
        self.shell.run("true", QUICK_LIMIT_S)

    def reconnect(self) -> None:
        self._release()
        self.shell.reconnect()
        facts = self._ask_facts()[0]
        if (facts.identity, facts.os_build) != (self.facts.identity, self.facts.os_build):
            raise DeviceLostError("what answers now is another device, or another build")

    def _release(self) -> None:
        if self._lock:
            self._lock.close()
        self._lock = None

    def close(self) -> None:
        with contextlib.closing(self.shell), contextlib.ExitStack() as stack:
            stack.callback(self._release)
            if self._holds_lock:
                with contextlib.suppress(HarnessError, InterruptError):
                    tidy = f"rm -rf {quote(self._scratch)}; {self.cache.mark_used_script()}; true"
                    self.shell.run(tidy, QUICK_LIMIT_S)
