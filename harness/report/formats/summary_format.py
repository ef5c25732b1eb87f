"""The default report: the decision, one table, what could change it, and where to find the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.report.answer.answers import Answer, all_answers
from harness.report.answer.gate_lines import gate_line
from harness.report.answer.remarks import absent_line, failure_lines, warning_lines
from harness.report.answer.shortlist import best_table, configuration_table, partial_note
from harness.report.blocks import Block, Lines
from harness.report.contents import Report
from harness.report.decision.deciding import decide
from harness.report.decision.opening import Opening, opening_blocks, openings, quoted_gates
from harness.report.formats.layout import PLAIN, Screen, terminal_blocks
from harness.report.topics.history import history_headline, trend_table
from harness.report.topics.language import placement_lines
from harness.report.topics.overview import run_notes
from harness.report.topics.perplexity import quality_blocks
from harness.report.topics.pipelines import stage_table
from harness.report.topics.versions import answers_differ
from harness.results.locate_command import for_two_versions
from harness.units import count

_MOST_RUN_NOTES = 3
_MOST_LINES_FOR_ONE = 16
_MOST_LINES_FOR_SEVERAL = 40
_ROWS_WITHIN_THOSE_LINES = 4
# A narrower window gets more lines, and not less of the answer.
_NARROWEST_COUNTED = 80
# How many are shown of the lines on speed, rightness and size, of the rows of configurations, and of the failures and
# warnings. Each is tried until the report fits.
_ALLOWANCES = ((3, 99, 99), (2, 99, 99), (1, 99, 99), (1, 7, 3), (1, 5, 3), (1, 5, 2), (1, 4, 1), (1, 3, 1), (0, 3, 1))


def _blocks(
    report: Report,
    told: Sequence[Opening],
    answers: Sequence[Answer],
    quality: Sequence[Block],
    allowance: tuple[int, int, int],
) -> Iterator[Block]:
    most_lines, most_rows, most_remarks = allowance
    if any(entry.kind.needs_sentences for entry in report.entries):
        most_lines = max(most_lines, 1)
    yield Lines(run_notes(report), "alert")
    # Where there is one table of configurations, it has their outputs and accuracy, and the reader knows the file.
    yield from opening_blocks(told, most_lines if len(answers) == 1 else None)
    if len(answers) > 1:
        yield best_table(report, answers)
        rows_left_out, key = 0, partial_note(answers)
    else:
        table = configuration_table(report, answers[0].section)
        yield replace(table, rows=table.rows[:most_rows])
        yield stage_table(report, [answers[0].best] if answers[0].best else [])
        rows_left_out, key = max(len(table.rows) - most_rows, 0), placement_lines(answers[0].section)
    yield Lines([*key, *absent_line(report)], joined=True)
    yield from quality

    failures, warnings = failure_lines(report), warning_lines(report, answers)
    shown = failures[:most_remarks], warnings[: max(most_remarks - len(failures), 1)]
    left_out = {
        "other configuration": rows_left_out,
        "more failure": len(failures) - len(shown[0]),
        "more warning": len(warnings) - len(shown[1]),
    }
    footer = Lines(_footer(report, left_out))
    remarks = [Lines(shown[0], "alert"), Lines(shown[1], "warning"), gate_line(report, quoted_gates(told)), footer]
    for index, block in enumerate(block for block in remarks if block.lines):
        yield replace(block, joined=index > 0)


def _locate(report: Report) -> list[str]:
    """For the first new version whose answers differ."""
    for comparison in report.comparisons:
        old, new = report.entries[comparison.baseline], report.entries[comparison.candidate]
        if answers_differ(comparison) and (command := for_two_versions(new.analysis.run, old.cell, new.cell)):
            return [f"To find the layer: {command}"]
    return []


def _footer(report: Report, left_out: dict[str, int]) -> list[str]:
    rest = [count(number, noun) for noun, number in left_out.items() if number] or ["start-up", "memory"]
    rest += ["profiles"] if any(entry.outcome.profile for entry in report.entries) else []
    command = f"For {', '.join(rest)} and logs: tflite-harness report -v DIR"
    if len(report.analyses) > 1:
        return [f"{command}..."]
    return [*_locate(report), f"Stored in {report.analyses[0].stored.name}.", command]


def _history_blocks(report: Report) -> Iterator[Block]:
    yield Lines(run_notes(report)[-_MOST_RUN_NOTES:], "alert")
    yield Lines([history_headline(report)], "answer", joined=True)
    yield trend_table(report)
    # Every run counts for the exit status, so an earlier one's failure is told too.
    yield Lines(failure_lines(report)[-_MOST_RUN_NOTES:], "alert")
    yield gate_line(report)
    yield Lines(["The figures are each row's latest. For every run: tflite-harness report -v DIR, or -o trend.html"])


def render_summary(report: Report, screen: Screen = PLAIN) -> str:
    if report.trends:
        return terminal_blocks(_history_blocks(report), screen)
    sections = len(report.sections)
    most_lines = _MOST_LINES_FOR_SEVERAL + max(sections - _ROWS_WITHIN_THOSE_LINES, 0)
    most_lines = most_lines if sections > 1 else _MOST_LINES_FOR_ONE
    counted = replace(screen, width=max(screen.width, _NARROWEST_COUNTED))
    answers, told = all_answers(report), openings(report, decide(report))
    quality = list(quality_blocks(report, [answer.best for answer in answers]))
    if quality:
        # What a language model wrote must not push the warnings out.
        most_lines += terminal_blocks(quality, counted).count("\n") + 1
    for allowance in _ALLOWANCES:
        blocks = list(_blocks(report, told, answers, quality, allowance))
        if (text := terminal_blocks(blocks, counted)).count("\n") <= most_lines:
            break
    return text if counted == screen else terminal_blocks(blocks, screen)
