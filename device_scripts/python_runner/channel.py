"""The runner's side of the protocol: jobs and commands come in, events go out."""

from __future__ import annotations

import json
import os
import queue
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote_to_bytes

PROTOCOL = 1
# Linux's id for the thread that waits for the host's end, once that has started.
LIFELINE_IDS: set[int] = set()
_LOST_HOST_STATUS = 3


class RunnerError(Exception):
    """`kind` is job for a malformed job, unavailable for what this runner lacks, and otherwise failed."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Events:
    def __init__(self) -> None:
        # Events keep the real stdout. Whatever a runtime prints there lands on stderr.
        self._stream = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        # Ends any line that the interpreter's start-up left unfinished.
        self._stream.write(b"\n")

    def emit(self, event: str, payload: bytes = b"", **fields: object) -> None:
        self._stream.write(json.dumps({"event": event, **fields}).encode() + b"\n")
        self._stream.write(payload)
        self._stream.flush()


@dataclass(frozen=True)
class Tensor:
    index: int
    name: str
    dtype: str
    shape: tuple[int, ...] = ()


@dataclass
class Job:
    """One stage of a job. The first also has what holds for the whole process, such as its cores and its pace."""

    index: int = 0
    times: int = 1  # that it runs in one frame
    runtime: str = "auto"
    model: str | None = None
    subgraph: int = 0
    signature: str = ""
    threads: int = 1
    cores: list[int] = field(default_factory=list)
    delegate: str = "builtin"
    delegate_library: str = ""
    options: dict[str, str] = field(default_factory=dict)
    inputs: list[Tensor] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)
    largest_axes: dict[int, int] = field(default_factory=dict)  # by the position of an output
    data: str | None = None
    samples: int = 1
    period_ns: int = 0
    delay_ns: int = 0
    lifeline: bool = False
    plain_leftovers: bool = False


def _lines() -> Iterator[list[str]]:
    for line in sys.stdin.buffer:
        words = line.rstrip(b"\r\n").split(b" ")
        if words != [b""]:
            yield [os.fsdecode(unquote_to_bytes(word)) for word in words]


def _name(word: str) -> str:
    """A path is in the system's encoding, whichever that is, but a name in a model is UTF-8."""
    return os.fsencode(word).decode(errors="replace")


def number(word: str, lowest: int = 0) -> int:
    if not (word.isascii() and word.isdigit() and len(word) <= 18 and int(word) >= lowest):
        raise RunnerError("job", f"not a whole number of {lowest} or more: {word}")
    return int(word)


def _apply(job: Job, key: str, values: list[str]) -> None:
    form = key, len(values)
    if key in ("runtime", "model", "delegate", "delegate_library") and len(values) == 1:
        setattr(job, key, values[0])
    elif key in ("lifeline", "plain_leftovers") and not values:
        setattr(job, key, True)
    elif form == ("signature", 2):
        job.subgraph, job.signature = number(values[0]), _name(values[1])
    elif form == ("stage", 1):
        job.times = number(values[0], 1)
    elif form == ("threads", 1):
        job.threads = number(values[0], 1)
    elif key == "cores":
        job.cores = [number(core) for core in values]
    elif form == ("option", 2):
        job.options[values[0]] = values[1]
    elif (key == "input" and len(values) >= 3) or form == ("output", 3):
        index, name, dtype, *sizes = values
        tensor = Tensor(number(index), _name(name), dtype, tuple(number(size) for size in sizes))
        (job.inputs if key == "input" else job.outputs).append(tensor)
    elif form == ("largest", 2) and number(values[0]) < len(job.outputs):
        job.largest_axes[number(values[0])] = number(values[1], 1)
    elif form == ("data", 2):
        job.data, job.samples = values[0], number(values[1], 1)
    elif form == ("pace", 2):
        job.period_ns, job.delay_ns = number(values[0]), number(values[1])
    else:
        raise RunnerError("job", f"unknown or incomplete line: {key}")


def read_job() -> list[Job]:
    """Its stages."""
    lines = _lines()
    if next(lines, None) != ["job", str(PROTOCOL)]:
        raise RunnerError("job", f"a job starts with the line: job {PROTOCOL}")
    stages = [Job()]
    for key, *values in lines:
        if key == "start" and not values:
            return stages
        if key == "stage" and stages[-1].model is not None:
            stages.append(Job(len(stages)))
        _apply(stages[-1], key, values)
    raise RunnerError("job", "the job ended before: start")


def read_commands(lifeline: bool) -> Iterator[list[str]]:
    """With a lifeline, the end of stdin means that the host is gone, and ends the process even mid-inference."""
    if not lifeline:
        return _lines()
    commands: queue.SimpleQueue[list[str]] = queue.SimpleQueue()

    def listen() -> None:
        if sys.platform == "linux":
            LIFELINE_IDS.add(int(Path("/proc/thread-self").resolve().name))
        for words in _lines():
            commands.put(words)
        os._exit(_LOST_HOST_STATUS)

    threading.Thread(target=listen, daemon=True).start()
    return iter(commands.get, None)
