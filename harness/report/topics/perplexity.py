"""What a report says of a language model's quality: its perplexity, and the start of its reply."""

from collections.abc import Iterable, Iterator, Sequence

from harness.analysis.compare.comparisons import Comparison
from harness.analysis.rightness.perplexity import NoPerplexity, PerplexityChange
from harness.report.blocks import Block, Lines, Table
from harness.report.contents import Entry, Report
from harness.report.topics.details import flagged_label
from harness.stats.intervals import ALPHA
from harness.units import UNKNOWN, count, format_ratio, significant

_KEY = "Perplexity is how unsure a model is of each next token of a text, and lower is better."


def _ratio(change: PerplexityChange, unit: str) -> str:
    interval = change.interval(ALPHA)
    ratio = format_ratio(change.ratio) + (" ({} to {})".format(*map(format_ratio, interval)) if interval else "")
    return ratio if change.unit == unit else f"{ratio} for each {change.unit}"


def _verdict(change: PerplexityChange) -> str:
    low, high = change.interval(ALPHA) or (1, 1)
    if low > 1:
        return "It predicts a text worse"
    return "It predicts a text better" if high < 1 else "The text shows no clear difference"


def perplexity_sentence(report: Report, comparisons: Sequence[Comparison], with_evidence: bool = True) -> str:
    """Of pairs of language models. The one with the largest rise speaks."""
    changes = {pair.candidate: change for pair in comparisons if (change := pair.rightness.perplexity)}
    sentences = []
    if changes:
        worst_id = max(changes, key=lambda new: changes[new].ratio_for_each_old_token)
        worst, entry = changes[worst_id], report.entries[worst_id]
        if len({report.entries[new].version for new in changes}) > 1:
            sentences.append(f"The worst is {entry.version_name}, whose perplexity {worst.describe()}.")
        else:
            where = f" with {entry.label}" if len({change.ratio for change in changes.values()}) > 1 else ""
            evidence = f": perplexity {worst.describe()}" if with_evidence else ""
            sentences.append(f"{_verdict(worst)}{where}{evidence}.")
    if missing := [pair for pair in comparisons if not pair.rightness.perplexity]:
        where = f" in {len(missing):,} of {len(comparisons):,} cases" if changes else ""
        why = missing[0].rightness.why_no_perplexity or NoPerplexity.NOT_SCORED
        because = f", because {why.value}" if with_evidence else ""
        sentences.append(f"Their perplexities were not compared{where}{because}.")
    return " ".join(sentences)


def _reply_start(entry: Entry) -> str:
    text = entry.outcome.reply_start
    if text is None:
        return UNKNOWN
    return f'"{" ".join(text.split())}"' if text.strip() else "(it wrote nothing)"


def _one_for_each_reading(entries: Iterable[Entry]) -> list[Entry]:
    """Cells that compute the same values were scored once."""
    distinct: dict[object, Entry] = {}
    for entry in entries:
        cell, outcome = entry.cell, entry.outcome
        if cell.reply and entry.figures.runs and (outcome.scored_text or outcome.reply_start is not None):
            distinct.setdefault(
                (entry.side, entry.run_index, cell.model, cell.device, cell.configuration.arithmetic), entry
            )
    return list(distinct.values())


def _key(entries: Sequence[Entry]) -> str:
    if len({entry.cell.inputs_sha256 for entry in entries}) > 1:
        return f"{_KEY} The replies are to different prompts."
    assert entries[0].cell.reply
    return f'{_KEY} The replies are to "{entries[0].cell.reply.prompt_start}"'


def _perplexity(entry: Entry, unit: str) -> str:
    if not (scored := entry.outcome.scored_text):
        return UNKNOWN
    units = scored.size_bytes if unit == "byte" else sum(scored.tokens)
    return f"{significant(scored.perplexity(units))} on {count(units, unit)}"


def quality_blocks(report: Report, best: Sequence[Entry | None] = ()) -> Iterator[Block]:
    """A row for each language model on each device and back end. Given several `best`, it has only those."""
    if not (entries := _one_for_each_reading(filter(None, best) if len(best) > 1 else report.entries)):
        return
    versions = (pair for pair in report.comparisons if pair.kind != "configuration")
    changes = {pair.candidate: pair.rightness.perplexity for pair in versions}
    has_devices = len({entry.device_name for entry in entries}) > 1
    has_back_ends = len({entry.cell.configuration.arithmetic for entry in entries}) > 1
    has_ratios = any(changes.get(entry.id) for entry in entries)
    # Figures for each token would stand in another order than the ratios of other tokenizers.
    unit = "byte" if any(change and change.unit == "byte" for change in changes.values()) else "token"
    rows = []
    for entry in entries:
        name = f"{entry.side}: " if entry.side else ""
        name += entry.model.label + (f" on {entry.device_name}" if has_devices else "")
        name += f", {flagged_label(entry)}" if has_back_ends or entry.summary.status != "ok" else ""
        change = changes.get(entry.id)
        ratios = [_ratio(change, unit) if change else UNKNOWN] if has_ratios else []
        rows.append([name, _reply_start(entry), _perplexity(entry, unit), *ratios])
    yield Table(["model", "its reply begins", "perplexity", *(["times as high"] if has_ratios else [])], rows, 2)
    yield Lines([_key(entries)], joined=True)
