"""The terminal report, 100 columns wide at most. It ends in the answer, because that is what stays on the screen."""

from collections.abc import Iterable, Iterator

from harness.report.blocks import Block, Heading, Lines, Table, is_empty
from harness.report.conclusions import conclusions, gate_sentences
from harness.report.contents import Report
from harness.report.overview import KEY, overview_blocks, run_notes
from harness.report.parts import text_blocks
from harness.report.text import WIDTH, fitted_table, wrap

_NAME_WIDTH = 8
# A table whose figures need more is continued below, so that its labels stay readable.
_MOST_FIGURES_WIDTH = WIDTH - 12
_WIDEST_HEADER = 16


def _pages(table: Table) -> Iterator[Table]:
    labels = list(range(table.text_columns))
    pages: list[list[int]] = [[]]
    used = 0
    for column in range(table.text_columns, len(table.headers)):
        width = 2 + max(min(len(table.headers[column]), _WIDEST_HEADER), *(len(row[column]) for row in table.rows))
        if used + width > _MOST_FIGURES_WIDTH and pages[-1]:
            pages.append([])
            used = 0
        pages[-1].append(column)
        used += width
    for page in pages:
        headers, *rows = ([row[column] for column in labels + page] for row in (table.headers, *table.rows))
        yield Table(headers, rows, table.text_columns)


def _render(block: Block) -> str:
    if isinstance(block, Heading):
        facts = (wrap(f"  {name:<{_NAME_WIDTH}} {text}", " " * (_NAME_WIDTH + 3)) for name, text in block.facts)
        return "\n".join(["", wrap(block.text), *facts])
    if isinstance(block, Table):
        return "\n\n".join(
            fitted_table(page.headers, page.rows, page.text_columns, _WIDEST_HEADER) for page in _pages(block)
        )
    return "\n".join(map(wrap, block.lines))


def terminal_blocks(blocks: Iterable[Block]) -> str:
    return "\n\n".join(_render(block) for block in blocks if not is_empty(block)).lstrip("\n") + "\n"


def render_terminal(report: Report) -> str:
    return terminal_blocks(
        [
            *text_blocks(report),
            Lines([KEY, *run_notes(report)]),
            *overview_blocks(report),
            Lines(conclusions(report)),
            Lines(gate_sentences(report.gates, report.names)),
        ]
    )
