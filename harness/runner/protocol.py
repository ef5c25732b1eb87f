"""The host's side of the runner protocol, as data: job lines and event records. See docs/protocol.md."""

import os
from collections.abc import Iterable
from urllib.parse import quote_from_bytes

from harness.record import Record
from harness.results.records.rounds import MemoryUse, Startup

PROTOCOL = 1
# Text is a path or a flag's value, in the system's encoding. A name from a model is its UTF-8 bytes.
Line = tuple[str | bytes | int, ...]


def encode_lines(lines: Iterable[Line]) -> bytes:
    """Words are percent-encoded, so that no path or name can break a line."""
    return "".join(" ".join(map(_encode_word, line)) + "\n" for line in lines).encode()


def _encode_word(word: str | bytes | int) -> str:
    return str(word) if isinstance(word, int) else quote_from_bytes(os.fsencode(word), safe="/:")


class Hello(Record):
    protocol: int
    runner: str
    pid: int


class RuntimeInfo(Record):
    name: str
    version: str
    library: str
    capabilities: list[str]


class Step(Record):
    name: str


class Log(Record):
    message: str


class Ready(Record):
    load_ns: int
    delegate_ns: int | None
    allocate_ns: int

    def startup(self, first_ns: int | None) -> Startup:
        return Startup(self.load_ns, self.delegate_ns, self.allocate_ns, first_ns)


class StageMark(Record):
    """The events that follow are about this stage. A job of one stage has none."""

    index: int


class Reply(Record):
    """Of a language model. The first figure is the runner's own, and the rest are what the engine says."""

    first_token_ns: int | None  # None where no text came
    prefill_tokens: int
    decode_tokens: int
    prefill_tokens_per_s: float
    decode_tokens_per_s: float


class TokenCount(Record):
    tokens: int


class Scores(Record):
    as_read: str  # the text's tokens, turned back into text
    data: bytes  # a float32 for each: the natural logarithm of its probability


class Chunk(Record):
    """A piece of an untimed reply. A conversation's is a message in JSON."""

    text: str


class Answered(Record):
    failed: bool


class Burst(Record):
    warmups: int
    start_ns: list[int]
    latency_ns: list[int]
    missed: int  # timed runs that ended after their deadline
    # What the process spent from the inference at this place to the burst's end. None is unknown.
    counted_from: int = 0
    span_ns: int = 0
    cpu_ns: int | None = None
    wait_ns: int | None = None  # for a core, over all its threads
    stage_ns: tuple[int, ...] = ()  # of a pipeline: for each run in turn, each stage's time
    replies: tuple[Reply, ...] = ()  # of a language model; they come as events of their own, before this one


class Rested(Record):
    is_idle: bool  # or else a thread of the runtime was still at work when the wait ended


class Output(Record):
    position: int
    shape: tuple[int, ...]
    data: bytes
    are_places: bool = False  # of the largest values along the axis that was asked for, a byte each


class Op(Record):
    name: str
    subgraph: int
    node: int
    elapsed_ns: int
    inner: bool  # a delegate reported it, and `node` is its place in that delegate's partition
    parent: int | None  # where in the list the node timed around it is; XNNPACK's nodes are not timed


class Ops(Record):
    latency_ns: int
    ops: list[Op]


class Nodes(Record):
    count: int


class Share(Record):
    delegate: str
    delegated: int
    partitions: int


class ExecutionPlan(Record):
    after: str  # a delegate's name, or all
    subgraphs: list[list[tuple[int, int]]]  # (node index, op code)


class Usage(Record):
    baseline_rss_bytes: int | None
    peak_rss_bytes: int | None
    threads_started: int | None
    cores: tuple[int, ...] | None
    slept_ns: int
    ready_rss_bytes: int | None
    last_rss_bytes: int | None
    last_anonymous_rss_bytes: int | None

    @property
    def memory(self) -> MemoryUse:
        peaks = self.baseline_rss_bytes, self.ready_rss_bytes, self.peak_rss_bytes
        return MemoryUse(*peaks, self.last_rss_bytes, self.last_anonymous_rss_bytes)


class Stopped(Record):
    """An inference failed. The error follows."""

    finished: int  # the inferences of this process before it
    sample: int
    stage: int = 0


class Error(Record):
    kind: str
    message: str


class Done(Record):
    pass


EVENTS: dict[str, type] = {
    "hello": Hello,
    "runtime": RuntimeInfo,
    "step": Step,
    "log": Log,
    "ready": Ready,
    "stage": StageMark,
    "reply": Reply,
    "count": TokenCount,
    "scores": Scores,
    "chunk": Chunk,
    "answered": Answered,
    "samples": Burst,
    "rested": Rested,
    "output": Output,
    "ops": Ops,
    "nodes": Nodes,
    "share": Share,
    "plan": ExecutionPlan,
    "usage": Usage,
    "stopped": Stopped,
    "error": Error,
    "done": Done,
}
