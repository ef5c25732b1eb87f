"""The report for a pull request, in GitHub's Markdown. It opens on the decision."""

import re
from collections.abc import Iterable

from tabulate import tabulate

from harness.report.answer.answers import all_answers
from harness.report.answer.gate_lines import gate_line, other_gate_sentences, sides_answer
from harness.report.answer.remarks import absent_line, failure_lines, warning_lines
from harness.report.answer.shortlist import best_table, partial_note
from harness.report.assembly import shown_in_full
from harness.report.blocks import Block, Heading, Lines, Table, is_empty
from harness.report.contents import Report
from harness.report.decision.deciding import decide
from harness.report.decision.opening import folded_openings, opening_blocks, openings, quoted_gates
from harness.report.outline import text_blocks
from harness.report.text import printable
from harness.report.topics.history import gates_in_full, history_headline, in_full_note, run_by_run, trend_table
from harness.report.topics.overview import overview_blocks, run_notes
from harness.report.topics.perplexity import quality_blocks
from harness.report.topics.sides import side_blocks
from harness.units import UNKNOWN

_SPECIAL = re.compile(
    r"[\\`*\[\]|~$]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # within a word an underscore is plain
    r"|:(?=//)|(?<=www)\."  # links that need no brackets
    r"|^[#+=-]|(?<= )#(?=#*$)",  # the start of a heading or a list, and a heading's end
    re.IGNORECASE,
)
FOLD = "<details><summary>Every figure and warning</summary>"
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


def escape(text: str) -> str:
    text = _SPECIAL.sub(r"\\\g<0>", printable(text).strip())
    text = re.sub(r"^([0-9]+)([.)])(?= |$)", r"\1\\\2", text)
    text = re.sub("[&<>]", lambda match: _ENTITIES[match[0]], text)
    # GitHub finds @names and #numbers after it has undone the backslashes. A word joiner hides them from it.
    return re.sub(r"(?<![\w&])[@#](?=\w)", r"\g<0>&NoBreak;", text)


def _render(block: Block) -> str:
    if isinstance(block, Heading):
        facts = "\n".join(f"- {name}: {escape(text)}" for name, text in block.facts)
        return f"### {escape(block.text)}\n\n{facts}".rstrip()
    if isinstance(block, Table):
        headers, *rows = (
            [cell if cell == UNKNOWN else escape(cell) for cell in row] for row in (block.headers, *block.rows)
        )
        alignment = ["left"] * block.text_columns + ["right"] * (len(headers) - block.text_columns)
        return tabulate(rows, headers, tablefmt="pipe", colalign=alignment, disable_numparse=True)
    return "\n\n".join(map(escape, block.lines))


def markdown_blocks(blocks: Iterable[Block]) -> str:
    return "".join(f"{_render(block)}\n\n" for block in blocks if not is_empty(block))[:-1]


def render_markdown(whole: Report) -> str:
    report = shown_in_full(whole)
    answers = all_answers(report)
    decisions = [] if whole.trends else decide(report)
    told, folded_away = openings(report, decisions), folded_openings(report, decisions)
    opening: list[Block] = [
        Lines([*run_notes(whole), *([history_headline(whole)] if whole.trends else [])]),
        *opening_blocks(told),
        trend_table(whole) if whole.trends else best_table(report, answers),
        *quality_blocks(report, [answer.best for answer in answers]),
        gate_line(whole, quoted_gates(told)),
        Lines([*partial_note(answers), *failure_lines(whole), *absent_line(report), *warning_lines(report, answers)]),
    ]
    rest = [
        *run_by_run(whole),
        Lines(in_full_note(whole) if whole.trends else []),
        Lines([answer.text for answer in answers] if len(answers) > 1 else []),
        *opening_blocks(folded_away),
        Lines(other_gate_sentences(gates_in_full(whole), quoted_gates([*told, *folded_away]), whole)),
        *overview_blocks(report),
        *text_blocks(report),
    ]
    folded = f"{FOLD}\n\n{markdown_blocks(rest)}\n</details>\n"
    return f"{markdown_blocks(opening)}\n{folded}"


def render_sides(report: Report) -> str:
    return markdown_blocks([sides_answer(report), *side_blocks(report)])
