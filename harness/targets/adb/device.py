"""An adb device as a target."""

import contextlib
import re
import secrets
import threading
import time
from collections.abc import Mapping, Sequence
from shlex import join, quote

from harness.errors import HarnessError
from harness.files import HashedFile
from harness.progress import InterruptError, Progress
from harness.results.records import Condition, DeviceFacts
from harness.targets.adb.link import Link, Server
from harness.targets.base import DeviceBusyError, DeviceLostError, Target, Traits
from harness.targets.platforms import c_runner, platforms_of
from harness.targets.process import Process
from harness.targets.shell.condition import condition_script, parse_condition, parse_thermal_service
from harness.targets.shell.facts import FACTS_SCRIPT, parse_boot_id, parse_facts, parse_sections
from harness.targets.shell.file_cache import DeviceCache
from harness.targets.shell.readings import readings_script

_QUICK_LIMIT_S = 5
_LOCK_LIMIT_S = 30
_LOCK_BEAT_S = 5
_LOCK_SILENCE_MS = 30_000
# A dumpsys that hung will hang again, and each try costs the whole limit.
_REST_AFTER_HANG_S = 60
_LOG_LINES = 60
_TIMESTAMP_LENGTH = len("01-01 00:00:00.000")
_CRASH_TAGS = re.compile(r"\b(DEBUG|lowmemorykiller|lmkd|linker|tflite|litert)\b")
ADDRESS = re.compile(r"[\w.\[\]:-]+:[0-9]+")
_ANDROID = Traits(
    runs_android_libraries=True,
    # A phone takes tenths of a second to move a new process to a fast core and raise its clocks, in steps that can
    # each pass for settled.
    ramp_ns=300_000_000,
    # Qualcomm's. Setting the loader's variable replaces these.
    dsp_folders="/vendor/lib/rfsa/adsp;/system/lib/rfsa/adsp;/vendor/dsp/cdsp;/dsp",
)


def _keep_alive(holder: Process) -> None:
    while holder.read(_LOCK_BEAT_S) != b"":
        holder.send(b".")


class AdbTarget(Target):
    def __init__(self, server: Server, serial: str, progress: Progress) -> None:
        super().__init__(progress)
        self._link = Link(server, serial, progress)
        if not self._link.has_shell_v2():
            raise HarnessError("its adbd cannot report exit statuses. Use a device with Android 7 or later.")
        self.facts, sections = self._ask_facts()
        # A Linux board can run adbd too.
        self.traits = _ANDROID if self.facts.system == "android" else Traits()
        self.boot_id = parse_boot_id(sections)
        self.cache = DeviceCache(self._link, sections.get("folder", "").strip() or "/data/local/tmp", progress)
        self._lock: Process | None = None
        self._scratch = f"{self.cache.root}/scratch"
        self._own_scratch = f"{self._scratch}/{secrets.token_hex(4)}"
        self._needs_zones = True
        self._zones_are_useless = False
        self._rest_until = 0.0

    @property
    def _holds_lock(self) -> bool:
        return self._lock is not None and self._lock.exit is None

    def _ask_facts(self) -> tuple[DeviceFacts, dict[str, str]]:
        sections = parse_sections(self._link.run(FACTS_SCRIPT))
        return parse_facts(self._link.serial, sections), sections

    def try_lock(self) -> bool:
        # A run that returns after a drop has the lock again before it repeats the step that was taking it.
        if self._holds_lock:
            return True
        platforms = platforms_of(self.facts)
        if not platforms:
            raise HarnessError(
                f"there is no runner for {self.facts.system} on {self.facts.abis[0]}. Use another device."
            )
        self.cache.refresh(owner=False)
        (runner,) = self.cache.stage([c_runner(platforms[0])])
        # The kernel drops the lock when this process ends, and it ends when its connection does.
        holder = self._link.start(f"exec {join([runner, '--lock', f'{self.cache.root}/lock', str(_LOCK_SILENCE_MS)])}")
        answer = holder.read(_LOCK_LIMIT_S)
        if answer == b"locked\n":
            self._lock = holder
            threading.Thread(target=_keep_alive, args=(holder,), daemon=True).start()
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

    def expect(self, bundles: Sequence[Sequence[HashedFile]]) -> None:
        self.cache.expect(bundles)

    def stage(self, files: Sequence[HashedFile]) -> list[str]:
        return self.cache.stage(files)

    def unstage(self, files: Sequence[HashedFile]) -> None:
        self.cache.unstage(files)

    def scratch_folder(self) -> str:
        folder = f"{self._own_scratch}/{secrets.token_hex(4)}"
        # A killed run leaves its scratch behind.
        others = f'for d in {self._scratch}/*; do [ "$d" = {self._own_scratch} ] || rm -rf "$d"; done'
        self._link.run(f"{others}; mkdir -p {folder}")
        return folder

    def is_empty(self, folder: str) -> bool:
        return not self._link.run(f"ls {quote(folder)}").strip()

    def start(self, command: Sequence[str], environment: Mapping[str, str]) -> Process:
        # If the device dropped and came back between rounds, another run may hold it now.
        if not self._holds_lock:
            raise DeviceLostError("the connection broke")
        exports = "".join(f"export {quote(f'{name}={value}')}; " for name, value in environment.items())
        return self._link.start(f"{exports}exec {join(command)}")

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

    def condition(self) -> Condition | None:
        if time.monotonic() < self._rest_until:
            return Condition()
        answer = self._link.try_shell(
            condition_script(self._needs_zones and not self._zones_are_useless), _QUICK_LIMIT_S
        )
        sections = parse_sections(answer.stdout)
        if answer.exit is None:
            self._rest_until = time.monotonic() + _REST_AFTER_HANG_S
        condition = parse_condition(sections)
        # SELinux logs each denial, so zones that gave nothing are not asked again.
        self._zones_are_useless |= "zones" in sections and condition.cpu_celsius is None
        self._needs_zones = parse_thermal_service(sections.get("thermal", "")).cpu_celsius is None
        return condition

    def kernel_files(self, pid: int | None) -> Mapping[str, str]:
        return parse_sections(self._link.try_shell(readings_script(pid), _QUICK_LIMIT_S).stdout)

    def system_log(self, pid: int | None) -> str:
        try:
            text = self._link.try_shell("logcat -d -v threadtime -t 2000", _QUICK_LIMIT_S).stdout
        except DeviceLostError:
            return ""
        lines = text.splitlines()
        # The log is the owner's and may be private: keep the lines about our process, and crash reports from then on.
        # A runner that died before its hello has no known pid, but the linker and SELinux name its path.
        about_us = re.compile(rf"\b{pid}\b" if pid else "/tflite-harness/")
        own = [bool(about_us.search(line[_TIMESTAMP_LENGTH:])) for line in lines]
        first = own.index(True) if any(own) else len(lines)
        kept = [line for line, ours in zip(lines[first:], own[first:], strict=True) if ours or _CRASH_TAGS.search(line)]
        # A crash report's head has the signal and the abort message.
        return "\n".join(kept if len(kept) <= 2 * _LOG_LINES else [*kept[:_LOG_LINES], "...", *kept[-_LOG_LINES:]])

    def require_reachable(self) -> None:
        self._link.run("true", _QUICK_LIMIT_S)

    def reconnect(self) -> None:
        self._release()
        if ADDRESS.fullmatch(self._link.serial):
            self._link.server.connect(self._link.serial)
        facts = self._ask_facts()[0]
        if (facts.identity, facts.os_build) != (self.facts.identity, self.facts.os_build):
            raise DeviceLostError("what answers now is another device, or another build")

    def _release(self) -> None:
        if self._lock:
            self._lock.close()
        self._lock = None

    def close(self) -> None:
        try:
            if self._holds_lock:
                with contextlib.suppress(HarnessError, InterruptError):
                    self._link.run(f"rm -rf {self._scratch}; {self.cache.mark_used_script()}; true", _QUICK_LIMIT_S)
        finally:
            self._release()
