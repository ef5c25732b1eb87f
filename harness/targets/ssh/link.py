"""Shell commands and pushes through the system's ssh, over one connection where the client can share it."""

import contextlib
import re
import secrets
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import PurePosixPath
from shlex import quote

from harness.errors import HarnessError
from harness.progress import InterruptError, Progress
from harness.storage.files import HashedFile
from harness.targets.addresses import parse_ssh
from harness.targets.base import DeviceLostError
from harness.targets.local_process import LocalProcess
from harness.targets.process import Exit, Process
from harness.targets.shell.interface import Shell, exit_of
from harness.targets.ssh.refusals import explain_refusal

# None of these touches what decides whom to trust. That is left to the user's own configuration.
_OPTIONS = {
    "BatchMode": "yes",
    "ConnectTimeout": "10",
    "ServerAliveInterval": "5",
    "ServerAliveCountMax": "3",
    "LogLevel": "ERROR",
    # What a user has set up for logins would get in the way of hundreds of commands.
    "RemoteCommand": "none",
    "ClearAllForwardings": "yes",
    "PermitLocalCommand": "no",
    "ControlPersist": "no",
}
_SSH_FAILED = 255
# Through jump hosts, and with a key that must be touched.
_CONNECT_LIMIT_S = 60
_END_LIMIT_S = 2
_PUSH_CHUNK_BYTES = 256 * 1024
_PUSH_END_LIMIT_S = 120
# Whatever a banner or the user's profile prints comes before this.
_BEGIN = "@@tflite-harness begins"
_MOST_CHATTER_BYTES = 10_000
_GREET_AND_WAIT = "echo connected; read line"
# sshd signals no process whose connection ends. So each of ours has a tag in its environment, by which it is found.
_TAG = "TFLITE_HARNESS_PROCESS"


def _kill_script(tag: str) -> str:
    found = f"$(grep -l {_TAG}={tag} /proc/[0-9]*/environ 2>/dev/null | cut -d/ -f3)"
    # In a new process, because this shell may be on the list and would stop at its own place in it. A shell gives its
    # own process to its last command, which is why that is not the last.
    return f"""sh -c 'kill -9 "$@"' sh {found} 2>/dev/null; true"""


def _as_one_line(script: str) -> bytes:
    """For printf's %b. The subshell turns a death by a signal into a status, and 255 is kept for ssh's own."""
    whole = (
        f"umask 077; echo {_BEGIN} >&2; echo {_BEGIN}\n(\n{script}\n)\n"
        f"status=$?; exit $((status == {_SSH_FAILED} ? 1 : status))"
    )
    return whole.replace("\\", "\\\\").replace("\n", "\\n").encode() + b"\n"


class _AfterChatter:
    def __init__(self) -> None:
        self.chatter = b""
        self.has_begun = False

    def pass_on(self, data: bytes) -> bytes:
        if self.has_begun:
            return data
        before, *after = re.split(rf"{_BEGIN}\r?\n".encode(), self.chatter + data, maxsplit=1)
        self.chatter, self.has_begun = before[-_MOST_CHATTER_BYTES:], bool(after)
        return b"".join(after)


class SshProcess(LocalProcess):
    """A script on the board, with the streams and the exit of that script alone."""

    def __init__(self, command: Sequence[str], script: str, kill: Callable[[], None] | None) -> None:
        self._stdout_filter, self._stderr_filter = _AfterChatter(), _AfterChatter()
        self._kill = kill
        super().__init__(command, {})
        self.send(_as_one_line(script))

    @property
    def chatter(self) -> str:
        return (self._stdout_filter.chatter + self._stderr_filter.chatter).decode(errors="replace")

    def _on_stdout(self, data: bytes) -> None:
        super()._on_stdout(self._stdout_filter.pass_on(data))

    def _on_stderr(self, data: bytes) -> None:
        super()._on_stderr(self._stderr_filter.pass_on(data))

    def _end(self, exit: Exit) -> None:
        super()._end(Exit() if exit.status is None or exit.status == _SSH_FAILED else exit_of(exit.status))

    def close(self) -> None:
        kill, self._kill = self._kill, None
        was_running = self.exit is None
        super().close()
        if kill and was_running:
            kill()


class Link(Shell):
    file_mode = "700"

    def __init__(self, name: str, progress: Progress) -> None:
        super().__init__(name, progress)
        self._address = parse_ssh(name)
        if not (ssh := shutil.which("ssh")):
            raise HarnessError(
                "there is no ssh on this machine. Install OpenSSH's client (apt install openssh-client)."
            )
        self._ssh = ssh
        self._numbers = count()
        self._connection = contextlib.ExitStack()
        self._tag = ""
        self._socket = "none"
        self._keeper: SshProcess | None = None

    def open(self) -> None:
        self.close()
        self._tag = secrets.token_hex(8)
        try:
            # OpenSSH for Windows cannot share a connection, so there each command makes its own.
            master = None if sys.platform == "win32" else self._share_a_connection()
            # It ends with its input, so the connection ends with this program, however that ends.
            self._keeper = self._start(_GREET_AND_WAIT)
            self._connection.callback(self._keeper.close)
            self._await_greeting(self._keeper)
        except BaseException:
            self.close()
            raise
        if master:
            # Its own command ends, and it serves the others for as long as one of them lasts.
            master.send(b"\n")

    def _share_a_connection(self) -> SshProcess:
        # Not TMPDIR: a socket's whole path has about a hundred bytes.
        folder = self._connection.enter_context(tempfile.TemporaryDirectory(prefix="tflite-harness-", dir="/tmp"))
        self._socket = f"{folder}/ssh"
        # Both ends hold each small write for up to 40 ms, unless the connection's first command has a terminal.
        for terminal in ("-tt", "-T"):
            master = self._start(_GREET_AND_WAIT, as_master=terminal)
            self._connection.callback(master.close)
            try:
                self._await_greeting(master)
                break
            except DeviceLostError:
                if "PTY allocation request failed" not in master.chatter:
                    raise
        return master

    def _await_greeting(self, process: SshProcess) -> None:
        deadline = time.monotonic() + _CONNECT_LIMIT_S
        while (answer := process.read(0.1)) is None:
            self.progress.pause()
            if time.monotonic() > deadline:
                raise DeviceLostError(f"ssh did not connect within {_CONNECT_LIMIT_S} s")
        if answer:
            return
        if process.exit and process.exit.known:
            # A terminal echoes what it is sent.
            said = [line for line in process.chatter.splitlines() if _BEGIN not in line and "Connection to" not in line]
            raise HarnessError(f"its account runs no commands. Use one with a shell. It said: {' '.join(said)[-200:]}")
        raise explain_refusal(self._address, process.chatter)

    def reconnect(self) -> None:
        try:
            self.open()
        except DeviceLostError:
            raise
        except HarnessError as error:
            # A board that is still starting refuses logins.
            raise DeviceLostError(str(error).rstrip(".")) from error

    def close(self) -> None:
        self._connection.close()

    def _start(self, script: str, as_master: str | None = None, kills_on_close: bool = False) -> SshProcess:
        """`as_master` is ssh's flag for or against a terminal."""
        options = {**_OPTIONS, "ControlMaster": "yes" if as_master else "no", "ControlPath": self._socket}
        tag = f"{self._tag}-{next(self._numbers)}-"
        # The user's login shell reads this, and may be fish or csh. So the script itself goes through the input.
        remote = f"""exec env {_TAG}={tag} sh -c 'IFS= read -r line; eval "$(printf %b "$line")"'"""
        command = [self._ssh, as_master or "-T", "-x", *(f"-o{key}={value}" for key, value in options.items())]
        kill = (lambda: self._kill(tag)) if kills_on_close else None
        return SshProcess([*command, *self._address.words, remote], script, kill)

    def start(self, script: str) -> Process:
        if self._keeper is None or self._keeper.exit:
            raise DeviceLostError("the connection broke")
        return self._start(script, kills_on_close=True)

    def _kill(self, tag: str) -> None:
        """Before the next round starts. Where this fails, the holder of the lock does it as it ends."""
        if self._keeper and not self._keeper.exit:
            with contextlib.suppress(HarnessError, InterruptError), self.progress.allowing(_END_LIMIT_S):
                self.await_answer(self._start(_kill_script(tag)), _END_LIMIT_S)

    def kill_all_script(self) -> str:
        """It ends every process of this connection, and so itself too."""
        return _kill_script(f"{self._tag}-")

    def push(self, file: HashedFile, destination: str, report: Callable[[int], None]) -> None:
        file.require_unchanged()
        folder, path = quote(str(PurePosixPath(destination).parent)), quote(destination)
        process = self._start(f"mkdir -p {folder} && cat >{path} || {{ rm -f {path}; exit 1; }}")
        with contextlib.closing(process), file.path.open("rb") as source:
            while process.exit is None and (chunk := source.read(_PUSH_CHUNK_BYTES)):
                self.progress.pause()
                process.send(chunk)
                report(source.tell())
            process.end_input()
            answer = self.await_answer(process, _PUSH_END_LIMIT_S)
        if answer.exit is None:
            raise DeviceLostError(f"it did not take {file.path.name} within {_PUSH_END_LIMIT_S} s")
        if answer.exit.status != 0:
            raise HarnessError(f"the device refused {file.path.name}: {answer.last_words}. Check its storage.")
        file.require_unchanged()
