"""What a report says of a language model: how fast it reads a prompt and writes a reply."""

import math
import statistics
from collections.abc import Sequence

from harness.analysis.figures.sustained import Sustained
from harness.analysis.figures.tokens import LanguageFigures
from harness.report.blocks import Table
from harness.report.contents import Entry
from harness.report.topics.details import flagged_label
from harness.units import UNKNOWN, format_interval_ns, format_ns, significant

_MOST_TIMELINE_ROWS = 10


def rates_clause(figures: LanguageFigures) -> str:
    return (
        f"It reads {significant(figures.prefill_tokens_per_s)} tokens a second and writes "
        f"{significant(figures.decode_tokens_per_s)}, and its first token comes after "
        f"{format_ns(figures.first_token_ns)}"
    )


def sustained_rates(figures: LanguageFigures, sustained: Sustained) -> str:
    timeline, window_s = figures.timeline, sustained.window_s
    first = [own.decode_tokens_per_s for own in timeline if own.second < window_s]
    last = [own.decode_tokens_per_s for own in timeline if own.second > timeline[-1].second - window_s]
    before, after = (significant(statistics.median(own)) for own in (first, last))
    return f"It wrote {before} tokens a second in its first {window_s} s, and {after} in its last."


def _span(interval: tuple[float, float] | None) -> str:
    return "-".join(map(significant, interval)) if interval else UNKNOWN


def rate_table(entries: Sequence[Entry]) -> Table:
    rows = [
        [
            flagged_label(entry),
            significant(own.prefill_tokens_per_s),
            _span(own.prefill_interval_per_s),
            significant(own.decode_tokens_per_s),
            _span(own.decode_interval_per_s),
            format_ns(own.first_token_ns),
            format_interval_ns(own.first_token_interval_ns),
        ]
        for entry in entries
        if (own := entry.summary.language)
    ]
    return Table(["tokens", "read/s", "95%, read", "written/s", "95%, written", "first token", "95%, first"], rows)


def count_table(entries: Sequence[Entry]) -> Table:
    rows = [
        [
            flagged_label(entry),
            *(f"{tokens:,}" for tokens in (own.prefill_tokens, own.decode_tokens, own.context_tokens)),
        ]
        for entry in entries
        if (own := entry.summary.language)
    ]
    return Table(["in each reply", "tokens read", "tokens written", "context"], rows)


def timeline_table(entry: Entry, name: str) -> Table:
    timeline = entry.summary.language.timeline if entry.summary.language else ()
    step_s = math.ceil((timeline[-1].second + 1) / _MOST_TIMELINE_ROWS) if timeline else 1
    rows = []
    for start_s in sorted({own.second // step_s * step_s for own in timeline}):
        rates = [own for own in timeline if start_s <= own.second < start_s + step_s]
        read = statistics.median(own.prefill_tokens_per_s for own in rates)
        written = statistics.median(own.decode_tokens_per_s for own in rates)
        rows.append([f"from {start_s} s", significant(read), significant(written)])
    return Table([name, "tokens read/s", "tokens written/s"], rows)
