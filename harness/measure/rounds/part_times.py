"""The parts of each inference: the stages of a pipeline's frame, or the reading and writing of a language model."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from harness.results.records.rounds import Tokens
from harness.runner.protocol import Burst, Reply

# The engine's times leave out the work of handing a reply between threads, which may take this much of the whole.
_MOST_LEFT_OUT = 0.05
_MOST_LEFT_OUT_NS = 5_000_000
# The engine has another clock than the runner's.
_SLACK = 1.01


def by_engine(reply: Reply, latency_ns: int) -> tuple[int, int] | None:
    """The times of reading and of writing. None unless they fit what the runner's own clock saw."""
    if not (reply.prefill_tokens_per_s and reply.decode_tokens_per_s):
        return None
    prefill_ns = round(1e9 * reply.prefill_tokens / reply.prefill_tokens_per_s)
    decode_ns = round(1e9 * reply.decode_tokens / reply.decode_tokens_per_s)
    if prefill_ns > _SLACK * reply.first_token_ns or prefill_ns + decode_ns > _SLACK * latency_ns:
        return None
    left_out_ns = latency_ns - prefill_ns - decode_ns
    return (prefill_ns, decode_ns) if left_out_ns <= max(_MOST_LEFT_OUT * latency_ns, _MOST_LEFT_OUT_NS) else None


def by_clock(reply: Reply, latency_ns: int) -> tuple[int, int]:
    """The first token comes after the reading and one step of writing, and each of the others after one more."""
    step_ns = (latency_ns - reply.first_token_ns) / max(reply.decode_tokens - 1, 1)
    prefill_ns = round(reply.first_token_ns - min(step_ns, reply.first_token_ns / 2))
    return prefill_ns, latency_ns - prefill_ns


def split_into_parts(
    columns: Sequence[str], bursts: Sequence[Burst]
) -> tuple[dict[str, NDArray[np.int64]], Tokens | None]:
    """By column, the time of that part in each run."""
    if not columns:
        return {}, None
    rows: list[object] = []
    tokens = None
    if replies := [reply for burst in bursts for reply in burst.replies]:
        latencies_ns = [latency_ns for burst in bursts for latency_ns in burst.latency_ns]
        timed_by_clock = 0
        for reply, latency_ns in zip(replies, latencies_ns, strict=True):
            times_ns = by_engine(reply, latency_ns)
            if times_ns is None:
                times_ns = by_clock(reply, latency_ns)
                timed_by_clock += 1
            rows.append((*times_ns, reply.first_token_ns))
        prefill = min(reply.prefill_tokens for reply in replies)
        decode = min(reply.decode_tokens for reply in replies)
        tokens = Tokens(prefill, decode, timed_by_clock)
    else:
        # A pipeline of one model that runs once is timed as any model is.
        rows = [spent_ns for burst in bursts for spent_ns in burst.stage_ns or burst.latency_ns]
    return dict(zip(columns, np.array(rows, np.int64).reshape(-1, len(columns)).T, strict=True)), tokens
