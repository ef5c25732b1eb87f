"""The parts of each inference: the stages of a pipeline's frame, or the reading and writing of a language model."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from harness.errors import HarnessError
from harness.record import Record
from harness.results.records.rounds import Tokens
from harness.runner.protocol import Burst, Reply

# The engine's times leave out the work of handing a reply between threads, which may take this much of the whole.
_MOST_LEFT_OUT = 0.05
_MOST_LEFT_OUT_NS = 5_000_000
# The engine has another clock than the runner's.
_SLACK = 1.01


class ReplyTimes(Record):
    prefill_ns: int
    decode_ns: int
    first_token_ns: int
    is_by_clock: bool = False


def _engine_times_ns(reply: Reply, latency_ns: int) -> tuple[int, int] | None:
    """Of reading and of writing. None if they are longer than the runner's own clock allows."""
    if not (reply.prefill_tokens_per_s and reply.decode_tokens_per_s):
        return None
    prefill_ns = round(1e9 * reply.prefill_tokens / reply.prefill_tokens_per_s)
    decode_ns = round(1e9 * reply.decode_tokens / reply.decode_tokens_per_s)
    fits = prefill_ns <= _SLACK * (reply.first_token_ns or latency_ns) and prefill_ns + decode_ns <= _SLACK * latency_ns
    return (prefill_ns, decode_ns) if fits else None


def time_reply(reply: Reply, latency_ns: int) -> ReplyTimes:
    """The first token comes after the reading and one step of writing, and each of the others after one more."""
    engine_ns, first_ns = _engine_times_ns(reply, latency_ns), reply.first_token_ns
    if first_ns is None:
        if engine_ns is None:
            raise HarnessError(
                "it wrote no text, and the engine's own times do not fit the clock. Try another --prompt."
            )
        return ReplyTimes(*engine_ns, engine_ns[0] + engine_ns[1] // reply.decode_tokens)
    if engine_ns and latency_ns - sum(engine_ns) <= max(_MOST_LEFT_OUT * latency_ns, _MOST_LEFT_OUT_NS):
        return ReplyTimes(*engine_ns, first_ns)
    step_ns = (latency_ns - first_ns) / max(reply.decode_tokens - 1, 1)
    prefill_ns = round(first_ns - min(step_ns, first_ns / 2))
    if engine_ns:
        # Text can arrive late and all at once. Neither part took less than the engine itself saw.
        prefill_ns = min(max(prefill_ns, engine_ns[0]), latency_ns - engine_ns[1])
    return ReplyTimes(prefill_ns, latency_ns - prefill_ns, first_ns, is_by_clock=True)


def split_into_parts(
    columns: Sequence[str], bursts: Sequence[Burst]
) -> tuple[dict[str, NDArray[np.int64]], Tokens | None]:
    """By column, the time of that part in each run."""
    if not columns:
        return {}, None
    rows: list[object]
    tokens = None
    if replies := [reply for burst in bursts for reply in burst.replies]:
        latencies_ns = [latency_ns for burst in bursts for latency_ns in burst.latency_ns]
        timed = [time_reply(*reply) for reply in zip(replies, latencies_ns, strict=True)]
        rows = [(times.prefill_ns, times.decode_ns, times.first_token_ns) for times in timed]
        tokens = Tokens(
            prefill=min(reply.prefill_tokens for reply in replies),
            decode=min(reply.decode_tokens for reply in replies),
            replies_by_clock=sum(times.is_by_clock for times in timed),
            replies_without_text=sum(reply.first_token_ns is None for reply in replies),
        )
    else:
        # A pipeline of one model that runs once is timed as any model is.
        rows = [spent_ns for burst in bursts for spent_ns in burst.stage_ns or burst.latency_ns]
    return dict(zip(columns, np.array(rows, np.int64).reshape(-1, len(columns)).T, strict=True)), tokens
