"""How fast a language model reads its prompt and writes its reply."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from harness.analysis.figures.round_values import Rounds, reply_part_ns
from harness.notices import NO_TEXT, Notice
from harness.record import Record
from harness.results.layout import Samples
from harness.results.records.cells import DECODE, FIRST_TOKEN, PREFILL, CellRecord
from harness.results.records.outcomes import OWN_REFERENCE, Outcome
from harness.results.records.rounds import RoundRecord
from harness.stats.intervals import median, median_interval


class Rates(Record):
    """Of the replies that started in one second of a sustained round."""

    second: int
    prefill_tokens_per_s: float
    decode_tokens_per_s: float


class LanguageFigures(Record):
    prefill_tokens: int
    decode_tokens: int
    context_tokens: int
    prefill_tokens_per_s: float
    decode_tokens_per_s: float
    first_token_ns: int
    prefill_interval_per_s: tuple[float, float] | None
    decode_interval_per_s: tuple[float, float] | None
    first_token_interval_ns: tuple[float, float] | None
    timeline: tuple[Rates, ...]  # with --sustain
    perplexity: float | None  # for each token of the scored text
    scored_tokens: int | None
    reply_start: str | None

    def time_ns(self, column: str) -> float:
        """Reading and writing are for one token."""
        rates = {PREFILL: self.prefill_tokens_per_s, DECODE: self.decode_tokens_per_s}
        return 1e9 / rates[column] if column in rates else self.first_token_ns


def _timeline(record: RoundRecord, samples: Samples) -> Iterator[Rates]:
    assert record.tokens
    start_ns = samples.start_ns[samples.timed]
    seconds = (start_ns - start_ns[0]) // 1_000_000_000
    prefill_ns, decode_ns = (np.maximum(samples.parts_ns[column][samples.timed], 1) for column in (PREFILL, DECODE))
    for second in np.unique(seconds).tolist() if record.timeline else ():
        reading_ns, writing_ns = median(prefill_ns[seconds == second]), median(decode_ns[seconds == second])
        yield Rates(second, 1e9 * record.tokens.prefill / reading_ns, 1e9 * record.tokens.decode / writing_ns)


def language_figures(cell: CellRecord, outcome: Outcome, rounds: Rounds, alpha: float) -> LanguageFigures:
    def each_round_ns(column: str) -> list[float]:
        return [reply_part_ns(column, record, samples) or 1 for record, samples in rounds]

    tokens = rounds[0][0].tokens
    assert cell.reply
    assert tokens
    prefill_per_s = [1e9 / token_ns for token_ns in each_round_ns(PREFILL)]
    decode_per_s = [1e9 / token_ns for token_ns in each_round_ns(DECODE)]
    first_ns, scored = each_round_ns(FIRST_TOKEN), outcome.scored_text
    return LanguageFigures(
        prefill_tokens=tokens.prefill,
        decode_tokens=tokens.decode,
        context_tokens=cell.reply.context_tokens,
        prefill_tokens_per_s=statistics.median(prefill_per_s),
        decode_tokens_per_s=statistics.median(decode_per_s),
        first_token_ns=round(statistics.median(first_ns)),
        prefill_interval_per_s=median_interval(prefill_per_s, alpha),
        decode_interval_per_s=median_interval(decode_per_s, alpha),
        first_token_interval_ns=median_interval(first_ns, alpha),
        timeline=tuple(_timeline(*rounds[0])),
        perplexity=scored.perplexity() if scored else None,
        scored_tokens=sum(scored.tokens) if scored else None,
        reply_start=outcome.reply_start,
    )


def without_own_match(cell: CellRecord, outcome: Outcome) -> Outcome:
    """An earlier release compared the CPU's scores with themselves, and stored that they matched."""
    check = outcome.output_check
    is_own_match = check and check.result == "match" and check.against == cell.configuration.delegate
    return replace(outcome, output_check=OWN_REFERENCE) if is_own_match else outcome


def language_notices(cell: CellRecord, outcome: Outcome, rounds: Sequence[RoundRecord]) -> Iterator[Notice]:
    tokens = rounds[0].tokens
    assert cell.reply
    assert tokens
    if tokens.decode < cell.reply.decode_tokens:
        yield Notice(
            "decode_cut_short",
            f"It wrote {tokens.decode:,} tokens and not {cell.reply.decode_tokens:,}, because its context of "
            f"{cell.reply.context_tokens:,} was full. The figures are for those. Lower --prefill or --decode.",
        )
    if outcome.scored_text and not outcome.scored_text.is_read_whole:
        yield Notice(
            "text_not_read_whole",
            "Its tokenizer cannot read all the characters of the scored text, so its perplexity says nothing of those. "
            "Give a text in its own language with --score-text.",
        )
    replies = sum(record.warmups + record.runs for record in rounds)
    if silent := sum(record.tokens.replies_without_text for record in rounds if record.tokens):
        yield Notice(
            NO_TEXT,
            f"It wrote no text in {silent:,} of {replies:,} replies, as happens when the first token is a stop token. "
            "There the rates are the engine's own, and the first token is worked out from them. Give a --prompt that "
            f"it answers{'' if cell.reply.with_template else ', or leave out --no-template'}.",
        )
    by_clock = sum(record.tokens.replies_by_clock for record in rounds if record.tokens)
    if 4 * by_clock > replies:
        yield Notice(
            "engine_times_unfit",
            f"In {by_clock:,} of {replies:,} replies, the engine's own times did not fit the clock. There the "
            "rates are from when its text arrived, which is what an app would see.",
        )
