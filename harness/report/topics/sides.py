"""What `compare` says of its old and new sides."""

import shlex
from collections.abc import Iterator, Sequence

from harness.analysis.compare.twins import Side
from harness.analysis.run_analysis import Analysis
from harness.report.blocks import Block, Lines, Table
from harness.report.contents import Report
from harness.report.labels import accuracy_despite, describe_ratio, format_metric, ratio_header
from harness.report.topics.overview import copies_notes
from harness.report.topics.perplexity import perplexity_sentence, quality_blocks
from harness.report.topics.versions import agreement_sentence, cause_sentence, describe_drop
from harness.units import count, format_share


def _figure(side: Side | None, metric: str) -> str:
    if side is None:
        return "missing"
    return format_metric(metric, side.summary) if side.summary.status == "ok" else side.summary.status


def _beside_speed(report: Report) -> Iterator[str]:
    views, languages = [], []
    for twins in report.unpaired:
        if twins.new and twins.comparison and twins.new.summary.cell.reply:
            languages.append(twins.comparison)
        elif twins.old and twins.new and twins.comparison and twins.comparison.rightness.agreement:
            is_another_file = twins.old.followed_by(twins.new)[-1].model.sha256 != twins.new.repeats[-1].model.sha256
            # One file can answer otherwise too, where its pictures were fitted or scaled differently.
            differs = twins.comparison.rightness.agreement.result == "differ"
            views += [twins.comparison.rightness] if is_another_file or differs else []
    if views:
        yield agreement_sentence(views)
    if languages:
        yield perplexity_sentence(report, languages)
    for comparison in report.comparisons:
        name, old, new = report.entries[comparison.candidate].name, comparison.rightness.old, comparison.rightness.new
        if old and new:
            shares = f"{format_share(old.value)} to {format_share(new.value)}"
            drop = describe_drop(comparison.rightness.drop)
            yield f"{name}: {new.measure.in_full} goes from {shares}, a drop of {drop}."
        yield from (f"{name}: {sentence}" for sentence in cause_sentence(comparison))


def _against_advice(report: Report) -> Iterator[str]:
    for twins in report.unpaired:
        if twins.old and twins.new and twins.comparison and twins.comparison.verdict == "unclear":
            old = shlex.quote(twins.old.followed_by(twins.new)[-1].stored.name)
            yield f"To settle what is unclear, run the new model with --against {old}, which measures the two together."
            return


def _notes(report: Report) -> Iterator[str]:
    for entry in report.entries:
        if (summary := entry.summary).message:
            yield f"{summary.status} ({entry.side}, {entry.name}): {summary.message}{accuracy_despite(summary)}"
    yield from copies_notes(report)
    yield from map(difference_note, report.differences)
    if any(twins.comparison and not twins.drift_measured for twins in report.unpaired):
        yield (
            f"Separate runs drift apart in ways that their rounds cannot see, so the intervals are widened by "
            f"{100 * report.drift:g}% (--drift), beyond the slowest and the fastest run of each side. Four or more "
            "runs a side measure the drift, if the two sides took turns."
        )
    elif report.comparisons:
        yield "The intervals come from the differences between whole runs, so they include the drift."
    yield from _against_advice(report)
    yield from dict.fromkeys(
        f"warning ({entry.side}): {notice.message}" for entry in report.entries for notice in entry.summary.notices
    )


def _name_side(report: Report, side: str, runs: Sequence[Analysis]) -> str:
    models = dict.fromkeys(entry.model_name for entry in report.entries if entry.side == side)
    return f"{', '.join(models)} in {count(len(runs), 'run') if len(runs) > 1 else runs[0].stored.name}"


def difference_note(difference: str) -> str:
    return f"The runs differ in {difference}."


def side_blocks(report: Report) -> list[Block]:
    assert report.compared
    metric, rows = report.analyses[0].judging.metric, []
    for twins in report.unpaired:
        if side := twins.new or twins.old:
            verdict = (*describe_ratio(twins.comparison), twins.comparison.verdict) if twins.comparison else [""] * 3
            figures = _figure(twins.old, metric), _figure(twins.new, metric)
            rows.append([report.entries[side.id].name, *figures, *verdict])
    old, new = _name_side(report, "old", report.compared.old_runs), _name_side(report, "new", report.compared.new_runs)
    return [
        Lines([f"{new} against {old}"]),
        Table([metric, "old", "new", ratio_header(metric), "95% interval", "verdict"], rows),
        Lines(list(_beside_speed(report))),
        *quality_blocks(report),
        Lines(list(_notes(report))),
    ]
