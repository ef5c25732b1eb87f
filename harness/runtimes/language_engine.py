"""What LiteRT-LM's engine calls its back ends, and what it does when an app chooses nothing."""

from collections.abc import Sequence

from harness.record import Record
from harness.runtimes.delegates import Delegate

# For a model that names none.
DEFAULT_CONTEXT_TOKENS = 4096


class EngineDefault(Record):
    uncached: Delegate
    threads: int
    flags: str  # that ask for it

    @property
    def delegate(self) -> Delegate:
        """The engine keeps a cache unless it is told not to."""
        return Delegate(self.uncached.name, {**self.uncached.options, "cache": "true"})


ON_THE_CPU = EngineDefault(Delegate("xnnpack"), 4, "--delegate xnnpack:cache --threads 4")
_ON_THE_GPU = EngineDefault(Delegate("gpu", {"precision": "fp16"}), 1, "--delegate gpu:precision=fp16:cache")


def backend_of(delegate: Delegate) -> str:
    return "cpu" if delegate.kind.on_cpu else delegate.name


def engine_default(allowed: Sequence[str]) -> EngineDefault | None:
    """For a file that allows those back ends, or any. An NPU has none, because it needs its vendor's libraries."""
    if not allowed or "cpu" in allowed:
        return ON_THE_CPU
    return _ON_THE_GPU if "gpu" in allowed else None
