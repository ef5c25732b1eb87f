"""A Linux board as a target."""

import secrets
from shlex import quote

from harness.progress import Progress
from harness.results.records.devices import Condition
from harness.targets.base import Traits
from harness.targets.shell.facts import parse_sections
from harness.targets.shell.target import LOCK_SILENCE_S, QUICK_LIMIT_S, SUBFOLDER, ShellTarget
from harness.targets.ssh.condition import CONDITION_SCRIPT, parse_condition, parse_flags
from harness.targets.ssh.link import Link

_FOLDER_COMMAND = 'echo "${XDG_CACHE_HOME:-${HOME:?}/.cache}"/' + SUBFOLDER
_LOCK_NAME = "tflite-harness-lock-"
_TICKS_OF_SILENCE = 3


class SshTarget(ShellTarget):
    traits = Traits()

    def __init__(self, name: str, progress: Progress, chosen_folder: str | None) -> None:
        self._link = Link(name, progress)
        self._link.open()
        self._flags: int | None = None
        try:
            super().__init__(self._link, _FOLDER_COMMAND, chosen_folder)
        except BaseException:
            self._link.close()
            raise

    def _lock_script(self) -> str:
        """In plain shell, since a board may have no runner that loads, and BusyBox no flock.

        The lock is a process, whose name every user can see. Each run names itself before it looks for another, so two
        can both give way but never both go on. The shell's `read` has no timeout, so a clock ticks into its input.
        """
        script = f"""
cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' '\\n' | grep '^{_LOCK_NAME}' | grep -qv "$0" && echo busy && exit
echo locked
{{ while sleep {LOCK_SILENCE_S // _TICKS_OF_SILENCE}; do echo tick; done & cat; echo end; }} | {{
    ticks=0
    while [ $ticks -le {_TICKS_OF_SILENCE} ] && read -r line && [ "$line" != end ]; do
        if [ "$line" = tick ]; then ticks=$((ticks + 1)); else ticks=0; fi
    done
    {self._link.kill_all_script()}
}}"""
        return f"exec sh -c {quote(script)} {_LOCK_NAME}{secrets.token_hex(8)}"

    def _release(self) -> None:
        # The holder of the lock ends every process of the connection, so nothing more can go through that.
        self._link.close()
        super()._release()

    def condition(self) -> Condition:
        sections = parse_sections(self.shell.try_run(CONDITION_SCRIPT, QUICK_LIMIT_S).stdout)
        condition = parse_condition(sections, self._flags)
        self._flags = parse_flags(sections)
        return condition
