"""The report for a pull request, in GitHub's Markdown. It opens on the answer."""

import re
from collections.abc import Iterable

from tabulate import tabulate

from harness.report.blocks import Block, Heading, Lines, Table, is_empty
from harness.report.conclusions import alerts, conclusions, gate_sentences
from harness.report.contents import Report
from harness.report.overview import KEY, failures, overview_blocks, run_notes
from harness.report.parts import text_blocks
from harness.report.text import printable
from harness.units import UNKNOWN

_MOST_SECTIONS_UNFOLDED = 2
_MOST_PASSES_ON_TOP = 3
_SPECIAL = re.compile(
    r"[\\`*\[\]|~$]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # within a word an underscore is plain
    r"|:(?=//)|(?<=www)\."  # links that need no brackets
    r"|^[#+=-]|(?<= )#(?=#*$)",  # the start of a heading or a list, and a heading's end
    re.IGNORECASE,
)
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


def render_markdown(report: Report) -> str:
    passed = gate_sentences([gate for gate in report.gates if gate.result == "pass"], report.names)
    above, below = ([f"{len(passed)} gates passed."], passed) if len(passed) > _MOST_PASSES_ON_TOP else (passed, [])
    answer = [*run_notes(report), *alerts(report.gates, report.names), *above, *conclusions(report)]
    top = markdown_blocks([Lines([*answer, *failures(report)]), *overview_blocks(report)])
    blocks = list(text_blocks(report))
    details = markdown_blocks([*blocks, Lines([*below, KEY])])
    if len(report.sections) > _MOST_SECTIONS_UNFOLDED:
        details = (
            f"<details><summary>Figures and warnings for each model and device</summary>\n\n{details}\n</details>\n"
        )
    return f"{top}\n{details}".lstrip("\n")
