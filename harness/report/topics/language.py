"""What a report says of a language model: how fast it reads a prompt and writes a reply."""

import math
import statistics
from collections.abc import Callable

from harness.analysis.figures.sustained import Sustained
from harness.analysis.figures.tokens import LanguageFigures
from harness.report.blocks import Table
from harness.report.contents import Entry, Report, Section
from harness.report.labels import describe_figure
from harness.report.topics.details import flagged_label
from harness.results.records.cells import CellRecord
from harness.runtimes.language_engine import engine_default
from harness.units import UNKNOWN, count, format_interval_ns, format_ns, significant

_MOST_TIMELINE_ROWS = 10


def _column(text_of: Callable[[LanguageFigures], str]) -> Callable[[Entry], str]:
    return lambda entry: text_of(entry.summary.parts.language) if entry.summary.parts.language else UNKNOWN


COLUMNS = {
    "tokens read/s": _column(lambda figures: significant(figures.prefill_tokens_per_s)),
    "tokens written/s": _column(lambda figures: significant(figures.decode_tokens_per_s)),
    "first token": _column(lambda figures: format_ns(figures.first_token_ns)),
}


def describe_prompt(cell: CellRecord) -> str:
    assert cell.reply
    return count(cell.reply.prefill_tokens, "token") if cell.reply.prefill_tokens else "the prompt"


def name_prompt(cell: CellRecord) -> list[str]:
    assert cell.reply
    return [f"({cell.reply.prefill_tokens}-token prompt)"]


def rates(entry: Entry) -> str:
    read, written, first = (text_of(entry) for text_of in COLUMNS.values())
    text = f"It reads {read} tokens a second and writes {written}, and its first token comes after {first}"
    metric = entry.analysis.judging.metric
    return text if metric in ("median", "decode") else f"{text}. {describe_figure(entry.summary, metric)}"


def sustained_rates(entry: Entry, sustained: Sustained) -> str:
    assert entry.summary.parts.language
    timeline, window_s = entry.summary.parts.language.timeline, sustained.window_s
    first = [point.decode_tokens_per_s for point in timeline if point.second < window_s]
    last = [point.decode_tokens_per_s for point in timeline if point.second > timeline[-1].second - window_s]
    before, after = significant(statistics.median(first)), significant(statistics.median(last))
    return f"It wrote {before} tokens a second in its first {window_s} s, and {after} in its last."


def placement_lines(section: Section) -> list[str]:
    placed = (entry for entry in section.entries if entry.cell.reply and entry.summary.status == "ok")
    took = ((entry.cell.configuration.delegate, entry.outcome.placement) for entry in placed)
    return list(dict.fromkeys(f"{name} took {placement.counts} nodes." for name, placement in took if placement))


def engine_default_line(report: Report) -> list[str]:
    """For the first language model that was not measured in that configuration."""
    for section in report.sections:
        first = section.entries[0]
        if not (first.cell.reply and section.measured) or not (default := engine_default(first.model.backends)):
            continue
        settings = (entry.cell.configuration for entry in section.entries)
        wanted = default.delegate.name, default.delegate.options, default.threads
        if wanted not in ((setting.delegate, setting.options, setting.threads) for setting in settings):
            return [f"To measure the engine's own default, which an app gets: {default.flags}"]
    return []


def _span(interval: tuple[float, float] | None) -> str:
    return "-".join(map(significant, interval)) if interval else UNKNOWN


def rate_table(section: Section) -> Table:
    rows = [
        [
            flagged_label(entry),
            significant(figures.prefill_tokens_per_s),
            _span(figures.prefill_interval_per_s),
            significant(figures.decode_tokens_per_s),
            _span(figures.decode_interval_per_s),
            format_ns(figures.first_token_ns),
            format_interval_ns(figures.first_token_interval_ns),
        ]
        for entry in section.measured
        if (figures := entry.summary.parts.language)
    ]
    return Table(["tokens", "read/s", "95%, read", "written/s", "95%, written", "first token", "95%, first"], rows)


def count_table(section: Section) -> Table:
    rows = [
        [
            flagged_label(entry),
            *(f"{tokens:,}" for tokens in (figures.prefill_tokens, figures.decode_tokens, figures.context_tokens)),
        ]
        for entry in section.measured
        if (figures := entry.summary.parts.language)
    ]
    return Table(["in each reply", "tokens read", "tokens written", "context"], rows)


def timeline_table(entry: Entry, name: str) -> Table:
    timeline = entry.summary.parts.language.timeline if entry.summary.parts.language else ()
    step_s = math.ceil((timeline[-1].second + 1) / _MOST_TIMELINE_ROWS) if timeline else 1
    rows = []
    for start_s in sorted({point.second // step_s * step_s for point in timeline}):
        points = [point for point in timeline if start_s <= point.second < start_s + step_s]
        read = statistics.median(point.prefill_tokens_per_s for point in points)
        written = statistics.median(point.decode_tokens_per_s for point in points)
        rows.append([f"from {start_s} s", significant(read), significant(written)])
    return Table([name, "tokens read/s", "tokens written/s"], rows)
