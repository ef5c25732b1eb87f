"""An adb device as a target."""

import re
import threading
import time
from contextlib import closing, suppress
from shlex import join, quote

from harness.errors import HarnessError
from harness.progress import Progress
from harness.results.records.devices import Condition
from harness.targets.adb import fixed_clocks
from harness.targets.adb.link import Link, Server
from harness.targets.base import DeviceLostError, Traits
from harness.targets.platforms import c_runner, platforms_of
from harness.targets.process import Process
from harness.targets.shell.condition import condition_script, parse_condition, parse_thermal_service
from harness.targets.shell.facts import parse_sections
from harness.targets.shell.target import LOCK_SILENCE_S, QUICK_LIMIT_S, ShellTarget, keep_alive

# A dumpsys that hung will hang again, and each try costs the whole limit.
_REST_AFTER_HANG_S = 60
_CLOCKS_LIMIT_S = 10
_LOG_LINES = 60
_TIMESTAMP_LENGTH = len("01-01 00:00:00.000")
_CRASH_TAGS = re.compile(r"\b(DEBUG|lowmemorykiller|lmkd|linker|tflite|litert)\b")
# A Linux board that runs adbd may lack Android's folder.
_FOLDER_COMMAND = "if [ -d /data/local/tmp ]; then d=/data/local/tmp; else d=/var/tmp; fi; echo $d/tflite-harness"
_ANDROID = Traits(
    runs_android_libraries=True,
    # A phone takes tenths of a second to move a new process to a fast core and raise its clocks, in steps that can
    # each pass for settled.
    ramp_ns=300_000_000,
    # Qualcomm's. Setting the loader's variable replaces these.
    dsp_folders="/vendor/lib/rfsa/adsp;/system/lib/rfsa/adsp;/vendor/dsp/cdsp;/dsp",
)


class AdbTarget(ShellTarget):
    def __init__(self, server: Server, serial: str, progress: Progress, chosen_folder: str | None) -> None:
        link = Link(server, serial, progress)
        if not link.has_shell_v2():
            raise HarnessError("its adbd cannot report exit statuses. Use a device with Android 7 or later.")
        super().__init__(link, _FOLDER_COMMAND, chosen_folder)
        self.traits = _ANDROID if self.facts.system == "android" else Traits()
        self._needs_zones = True
        self._zones_are_useless = False
        self._rest_until = 0.0
        self._clocks: Process | None = None  # the shell that holds them fixed
        self._common_folder = self._find_common_folder()

    def _find_common_folder(self) -> str:
        """For the lock and the mark of fixed clocks, which every run must find, wherever it keeps its files."""
        usual = quote(self._usual_folder)
        if self.cache.root == self._usual_folder or self.shell.run(
            f"mkdir -p {usual} && [ -w {usual} ] && echo y; true"
        ):
            return self._usual_folder
        return self.cache.root

    def _lock_script(self) -> str:
        if not (platforms := platforms_of(self.facts)):
            raise HarnessError(
                f"there is no runner for {self.facts.system} on {self.facts.abis[0]}. Use another device."
            )
        self.cache.refresh(owner=False)
        (runner,) = self.cache.stage([c_runner(platforms[0])])
        # The kernel drops the lock when this process ends, and it ends when its connection does.
        return f"exec {join([runner, '--lock', f'{self._common_folder}/lock', str(1000 * LOCK_SILENCE_S)])}"

    @property
    def _holds_lock(self) -> bool:
        """No round may start once the clocks are free again, so that counts as a drop too."""
        return super()._holds_lock and (self._clocks is None or self._clocks.exit is None)

    def try_lock(self) -> bool:
        if self._holds_lock:
            return True
        if not super().try_lock():
            return False
        if self._clocks is None:
            self.shell.try_run(fixed_clocks.leftover_script(self._common_folder), QUICK_LIMIT_S)
        elif refusal := self._hold_clocks():
            # The drop ended the mode, and rounds with free clocks must not join those with fixed ones.
            self._release()
            raise DeviceLostError(f"it no longer accepts fixed performance mode: {refusal}")
        return True

    def fix_clocks(self) -> str | None:
        if self.facts.system != "android":
            return super().fix_clocks()
        return None if self._clocks else self._hold_clocks()

    def _hold_clocks(self) -> str | None:
        holder = self.shell.start(fixed_clocks.holder_script(self._common_folder, LOCK_SILENCE_S))
        answer = holder.read(_CLOCKS_LIMIT_S)
        if answer != fixed_clocks.ACCEPTED:
            holder.close()
            self.require_reachable()
            return (answer or b"it did not answer").decode(errors="replace").splitlines()[0]
        if self._clocks:
            self._clocks.close()
        self._clocks = holder
        threading.Thread(target=keep_alive, args=(holder,), daemon=True).start()
        return None

    def _free_clocks(self, holder: Process) -> None:
        """While this run still has the lock, so that the next finds them free."""
        with closing(holder):
            holder.send(b"end\n")
            deadline = time.monotonic() + _CLOCKS_LIMIT_S
            while holder.exit is None and time.monotonic() < deadline:
                time.sleep(0.01)
            if holder.exit is None or holder.exit.status != 0:
                with suppress(OSError):
                    self.progress.say(
                        f"{self.facts.name}: it could not confirm that its clocks are free again. It frees them by "
                        f"itself, or the next run does. To be sure, run: adb shell {fixed_clocks.TURN_OFF}"
                    )

    def close(self) -> None:
        try:
            holder, self._clocks = self._clocks, None
            if holder:
                self._free_clocks(holder)
        finally:
            super().close()

    def condition(self) -> Condition | None:
        if time.monotonic() < self._rest_until:
            return Condition()
        answer = self.shell.try_run(condition_script(self._needs_zones and not self._zones_are_useless), QUICK_LIMIT_S)
        sections = parse_sections(answer.stdout)
        if answer.exit is None:
            self._rest_until = time.monotonic() + _REST_AFTER_HANG_S
        condition = parse_condition(sections)
        # SELinux logs each denial, so zones that gave nothing are not asked again.
        self._zones_are_useless |= "zones" in sections and condition.cpu_celsius is None
        self._needs_zones = parse_thermal_service(sections.get("thermal", "")).cpu_celsius is None
        return condition

    def gpu_driver(self) -> str | None:
        """SurfaceFlinger has a line with OpenGL ES's vendor, renderer and version."""
        text = self.shell.try_run("dumpsys SurfaceFlinger | grep '^GLES: '", QUICK_LIMIT_S).stdout
        return text.partition("\n")[0].removeprefix("GLES: ").strip() or None

    def system_log(self, pid: int | None) -> str:
        try:
            text = self.shell.try_run("logcat -d -v threadtime -t 2000", QUICK_LIMIT_S).stdout
        except DeviceLostError:
            return ""
        # The log is the owner's and may be private: keep the lines about our process, and crash reports from then on.
        # A runner that died before its hello has no known pid, but the linker and SELinux name its path.
        about_us = re.compile(rf"\b{pid}\b" if pid else "/tflite-harness(-device)?/")
        kept: list[str] = []
        for line in text.splitlines():
            if about_us.search(line[_TIMESTAMP_LENGTH:]) or (kept and _CRASH_TAGS.search(line)):
                kept.append(line)
        # A crash report's head has the signal and the abort message.
        return "\n".join(kept if len(kept) <= 2 * _LOG_LINES else [*kept[:_LOG_LINES], "...", *kept[-_LOG_LINES:]])
