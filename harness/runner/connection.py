"""Talk to one runner process. Every wait has a deadline, and only a `done` event finishes a job."""

import json
import time
from collections.abc import Iterable
from typing import Any, NoReturn, TypeVar

import cattrs

from harness.results.records.outcomes import Status
from harness.runner.protocol import (
    EVENTS,
    PROTOCOL,
    Done,
    Error,
    Hello,
    Line,
    Log,
    StageMark,
    Step,
    Stopped,
    encode_lines,
)
from harness.targets.base import DeviceLostError, Target
from harness.targets.process import STDERR_KEPT_BYTES, Exit, Process

E = TypeVar("E")

_POLL_S = 0.1
_EXIT_LIMIT_S = 2
_MOST_LOGS = 200
_DOING = {
    "start": "starting",
    "import": "loading the runtime",
    "load": "loading the model",
    "delegate": "applying the delegate",
    "allocate": "allocating tensors",
    "invoke": "running the model",
    "template": "applying the template",
    "score": "scoring a text",
}
_SIGNAL_CAUSES = {
    "SIGKILL": "That usually means that memory ran out: close apps, or use a smaller model or shape.",
    "SIGILL": "The runtime uses an instruction that this processor lacks: try another runtime.",
}
# A signal does not say whose code raised it.
_ANY_CRASH = "Try another delegate or runtime. If the model runs in a program of your own, please report this to us."
# The kinds of error that are about a job that we wrote, or a runner's own code.
_OUR_ERRORS = ("job", "runner")
_OUR_FAULT = "That is a fault of tflite-harness, and says nothing of the model or the runtime. Please report it."
# The usual converter compiles a function for each event, which costs a short run more than it saves.
_CONVERTER = cattrs.BaseConverter()


class RunnerFailure(Exception):
    def __init__(
        self,
        status: Status,
        step: str,
        message: str,
        evidence: str = "",
        stopped: Stopped | None = None,
        stage: int | None = None,
        is_ours: bool = False,
        signal: str | None = None,
    ) -> None:
        """`stage` is None where it is not known which one failed. `is_ours` says that the runtime is not to blame."""
        super().__init__(message)
        self.status = status
        self.step = step
        self.evidence = evidence
        self.stopped = stopped
        self.stage = stage
        self.is_ours = is_ours
        self.signal = signal  # that killed the process, such as SIGSEGV


class Connection:
    def __init__(
        self, target: Target, process: Process, timeout_s: float, start_limit_s: float = 0, forked: bool = False
    ) -> None:
        self.forked = forked
        self.jobs = 0
        self.done = False
        self._target = target
        self._process = process
        self._timeout_s = timeout_s
        self._start_limit_s = start_limit_s
        self._pending = bytearray()
        self.pid: int | None = None
        self._step = "start"
        self._deadline = 0.0
        self._limit_s = 0.0
        # Events of this job that nobody was waiting for.
        self.passed: list[object] = []
        self.logs: list[str] = []

    def await_hello(self) -> None:
        self._step, self.pid = "start", None
        hello = self.expect(Hello)
        self.pid = hello.pid
        if hello.protocol != PROTOCOL:
            self._fail("failed", f"the runner speaks protocol {hello.protocol}, not {PROTOCOL}. Reinstall the package.")

    def begin(self, lines: Iterable[Line]) -> None:
        self.jobs += 1
        self.done = False
        self.passed, self.logs = [], []
        self.send(("job", PROTOCOL), ("lifeline",), *lines, ("start",))

    def send(self, *lines: Line) -> None:
        self._process.send(encode_lines(lines))

    def take_stderr(self) -> str:
        return self._process.take_stderr()

    def final_log(self) -> str:
        """After `done`: all that the runtime said. A fork's stderr stays open, so its last lines may be missing."""
        if not self.forked:
            self._await_exit()
        return "\n".join([*self.logs, self.take_stderr()])

    def close(self) -> None:
        self._process.close()

    def expect(self, kind: type[E], extra_s: float = 0, timeout_s: float | None = None) -> E:
        """Read up to the next event of this kind. Each step gets the timeout anew, and `extra_s` on top."""
        self._restart_clock(timeout_s or self._timeout_s, extra_s)
        while not isinstance(event := self._next_event(), kind):
            if isinstance(event, Error):
                self._await_exit()
                if event.kind in _OUR_ERRORS:
                    cause = event.message.strip().partition("\n")[0].rstrip(".")
                    self._fail("failed", f"our runner failed while {self._doing}: {cause}. {_OUR_FAULT}", is_ours=True)
                self._fail("unavailable" if event.kind == "unavailable" else "failed", event.message)
            elif isinstance(event, Step):
                self._step = event.name
                self._restart_clock(timeout_s or self._timeout_s, extra_s)
            elif isinstance(event, Log):
                self.logs = [*self.logs[-_MOST_LOGS:], event.message]
            else:
                self.passed.append(event)
        self.done = isinstance(event, Done)
        return event

    def _restart_clock(self, timeout_s: float, extra_s: float) -> None:
        starting = self._step in ("start", "import")
        self._limit_s = max(timeout_s, self._start_limit_s) if starting else timeout_s
        self._deadline = time.monotonic() + self._limit_s + extra_s

    def _next_event(self) -> Any:
        line = self._read_line()
        # Before its hello a runner has not yet moved other output off this stream.
        while not line or (self.pid is None and not line.startswith(b'{"event"')):
            line = self._read_line()
        try:
            fields = json.loads(line.decode(errors="replace"))
            if "size_bytes" in fields:
                fields["data"] = self._read_bytes(fields["size_bytes"])
            return _CONVERTER.structure(fields, EVENTS[fields["event"]])
        except (ValueError, KeyError, TypeError, cattrs.BaseValidationError):
            self._fail("crashed", f"the runner's output was corrupted while {self._doing}: {line[:60]!r}.")

    def _read_line(self) -> bytes:
        searched = 0
        while (end := self._pending.find(b"\n", searched)) < 0:
            searched = len(self._pending)
            self._receive()
        return self._read_bytes(end + 1).strip()

    def _read_bytes(self, size_bytes: int) -> bytes:
        while len(self._pending) < size_bytes:
            self._receive()
        data = bytes(self._pending[:size_bytes])
        del self._pending[:size_bytes]
        return data

    def _receive(self) -> None:
        while True:
            self._target.progress.pause()
            late = time.monotonic() > self._deadline
            data = self._process.read(_POLL_S)
            if data == b"":
                self._ended(self._process.exit or Exit())
            # Output that waited while this process was suspended is no timeout, but endless logging is one.
            if late and (data is None or len(self.logs) > _MOST_LOGS):
                self._timed_out()
            if data:
                self._pending += data
                return

    def _await_exit(self) -> None:
        """So that all of stderr has arrived."""
        deadline = time.monotonic() + _EXIT_LIMIT_S
        while self._process.read(_POLL_S) != b"" and time.monotonic() < deadline:
            pass

    @property
    def _doing(self) -> str:
        return _DOING.get(self._step, self._step)

    def _timed_out(self) -> NoReturn:
        self.close()
        # Silence may be the link's and not the model's.
        self._target.require_reachable()
        self._fail("timeout", f"still {self._doing} after the limit of {self._limit_s:g} s (--timeout).")

    def _ended(self, exit: Exit) -> NoReturn:
        if not exit.known:
            raise DeviceLostError(f"the connection broke while {self._doing}")
        if exit.signal:
            cause = _SIGNAL_CAUSES.get(exit.signal, _ANY_CRASH)
            self._fail("crashed", f"killed by {exit.signal} while {self._doing}. {cause}", signal=exit.signal)
        stderr = self.take_stderr()
        last_words = stderr.strip().splitlines()[-1:] or ["it printed nothing"]
        self._fail(
            "crashed", f"the runner ended with status {exit.status} while {self._doing}: {last_words[0]}", stderr
        )

    def _fail(
        self, status: Status, message: str, stderr: str = "", is_ours: bool = False, signal: str | None = None
    ) -> NoReturn:
        self.close()
        sections = {
            "runtime": "\n".join(self.logs),
            "stderr": (stderr + self.take_stderr())[-STDERR_KEPT_BYTES:],
            "system log": self._target.system_log(self.pid),
        }
        evidence = "\n".join(f"--- {name}\n{text.strip()}" for name, text in sections.items() if text.strip())
        stopped = next((event for event in self.passed if isinstance(event, Stopped)), None)
        if stopped:
            stage = stopped.stage
        elif self._step == "invoke":
            # A burst runs every stage with no mark between them.
            stage = None
        else:
            stage = next((event.index for event in reversed(self.passed) if isinstance(event, StageMark)), 0)
        raise RunnerFailure(status, self._step, message, evidence, stopped, stage, is_ours, signal)
