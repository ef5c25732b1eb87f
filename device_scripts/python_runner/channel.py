"""The runner's side of the protocol: jobs and commands come in, events go out."""

from __future__ import annotations

import json
import os
import queue
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes

PROTOCOL = 1
LIFELINE_THREAD = "lifeline"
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

    def emit(self, event: str, payload: bytes = b"", /, **fields: object) -> None:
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
    data: str | None = None
    samples: int = 1
    period_ns: int = 0
    delay_ns: int = 0
    lifeline: bool = False
    plain_leftovers: bool = False


def _lines() -> Iterator[list[str]]:
    for line in sys.stdin.buffer:
        if line := line.rstrip(b"\r\n"):
            yield [os.fsdecode(unquote_to_bytes(word)) for word in line.split(b" ")]


def _name(word: str) -> str:
    """A path is in the system's encoding, whichever that is, but a name in a model is UTF-8."""
    return os.fsencode(word).decode(errors="replace")


def number(word: str, lowest: int = 0) -> int:
    if not (word.isascii() and word.isdigit() and len(word) <= 18 and int(word) >= lowest):
        raise RunnerError("job", f"not a whole number of {lowest} or more: {word}")
    return int(word)


def _apply(job: Job, words: list[str]) -> None:
    match words:
        case [("runtime" | "model" | "delegate" | "delegate_library") as key, value]:
            setattr(job, key, value)
        case ["signature", index, key]:
            job.subgraph, job.signature = number(index), _name(key)
        case ["threads", value]:
            job.threads = number(value, 1)
        case ["cores", *cores]:
            job.cores = [number(core) for core in cores]
        case ["option", key, value]:
            job.options[key] = value
        case ["input", index, name, dtype, *sizes]:
            job.inputs.append(Tensor(number(index), _name(name), dtype, tuple(number(size) for size in sizes)))
        case ["output", index, name, dtype]:
            job.outputs.append(Tensor(number(index), _name(name), dtype))
        case ["data", path, samples]:
            job.data, job.samples = path, number(samples, 1)
        case ["pace", period_ns, delay_ns]:
            job.period_ns, job.delay_ns = number(period_ns), number(delay_ns)
        case [("lifeline" | "plain_leftovers") as key]:
            setattr(job, key, True)
        case _:
            raise RunnerError("job", f"unknown or incomplete line: {words[0]}")


def read_job() -> Job:
    lines = _lines()
    if next(lines, None) != ["job", str(PROTOCOL)]:
        raise RunnerError("job", f"a job starts with the line: job {PROTOCOL}")
    job = Job()
    for words in lines:
        if words == ["start"]:
            return job
        _apply(job, words)
    raise RunnerError("job", "the job ended before: start")


def read_commands(lifeline: bool) -> Iterator[list[str]]:
    """With a lifeline, the end of stdin means that the host is gone, and ends the process even mid-inference."""
    if not lifeline:
        return _lines()
    commands: queue.SimpleQueue[list[str]] = queue.SimpleQueue()

    def listen() -> None:
        for words in _lines():
            commands.put(words)
        os._exit(_LOST_HOST_STATUS)

    threading.Thread(target=listen, name=LIFELINE_THREAD, daemon=True).start()
    return iter(commands.get, None)
