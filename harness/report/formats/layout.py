"""Lay blocks out for a terminal, with rich. No line is wider than it, and a word is broken only for that."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Literal

import rich.table
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.text import Text

from harness.record import Record
from harness.report.blocks import Block, Heading, Lines, Table, is_empty
from harness.report.text import printable

_GAP = 2
_STYLES = {"plain": "", "answer": "bold", "alert": "bold red", "warning": "yellow"}
# Text up to this long reads as one name, and stays on one line while a table has the room.
_LONGEST_NAME = 24
# A figure with its unit is no longer than this. Words that follow it may go on another line.
_LONGEST_FIGURE = 13
# Where even whole words do not fit, columns of text are narrowed to each of these in turn.
_BROKEN_WIDTHS = (_LONGEST_NAME, 12, 2)


# Where a word that is too long for its column is best broken: within a layer's path, or between a type and its shape.
_JOINT = re.compile(r"(?<=/)|(?=\[)")


class Screen(Record):
    width: int = 100
    colour: bool = False

    @classmethod
    def of_stdout(cls) -> "Screen":
        console = Console()
        width = console.width if console.is_terminal or "COLUMNS" in os.environ else cls.width
        return cls(width, console.color_system is not None and not console.no_color)


PLAIN = Screen()


def _draw(renderable: RenderableType, width: int, screen: Screen) -> list[str]:
    text = io.StringIO()
    colours: Literal["standard"] | None = "standard" if screen.colour else None
    # A notebook would show the text at once, in place of letting it be returned.
    Console(file=text, width=width, height=1, color_system=colours, force_jupyter=False, legacy_windows=False).print(
        renderable
    )
    return [line.rstrip() for line in text.getvalue().splitlines()]


def _paragraph(text: str, style: str, screen: Screen) -> list[str]:
    return _draw(Text(printable(text), style, overflow="fold"), screen.width, screen)


def _longest_word(texts: Iterable[str]) -> int:
    return max((cell_len(word) for text in texts for word in text.split(" ")), default=0)


class _Column(Record):
    header: str
    texts: Sequence[str]
    is_figure: bool

    @cached_property
    def widths(self) -> tuple[int, int, int]:
        """The least that it can have, the least that keeps its names on one line, and all that it can use."""
        widest = max(map(cell_len, self.texts))
        least = max(_longest_word([self.header, *self.texts]), min(widest, _LONGEST_FIGURE) if self.is_figure else 1)
        return least, max(least, min(widest, _LONGEST_NAME)), max(least, widest, cell_len(self.header))

    @cached_property
    def jointed_width(self) -> int:
        """The least that it can have if its words are broken at their joints."""
        pieces = (piece for text in self.texts for piece in _JOINT.split(text))
        return self.widths[0] if self.is_figure else _longest_word([self.header, *pieces])


def _broken_at_joints(text: str, width: int) -> str:
    def broken(word: str) -> str:
        lines = [""]
        for piece in _JOINT.split(word):
            if lines[-1] and cell_len(lines[-1] + piece) > width:
                lines.append("")
            lines[-1] += piece
        return "\n".join(lines)

    return " ".join(broken(word) if cell_len(word) > width else word for word in text.split(" "))


def _span(widths: Sequence[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)


def _share_out(columns: Sequence[_Column], width: int) -> list[int]:
    """rich would narrow a column below its longest word."""
    least, whole_names, widths = map(list, zip(*(column.widths for column in columns), strict=True))
    figures_first = [
        name if column.is_figure else full for column, name, full in zip(columns, whole_names, widths, strict=True)
    ]
    jointed = [column.jointed_width for column in columns]
    broken = (
        [floor if column.is_figure else min(floor, most) for column, floor in zip(columns, jointed, strict=True)]
        for most in _BROKEN_WIDTHS
    )
    for floors in (figures_first, whole_names, [whole_names[0], *least[1:]], least, jointed, *broken, [1] * len(least)):
        while _span(widths) > width:
            spare = [max(current - floor, 0) for current, floor in zip(widths, floors, strict=True)]
            if not any(spare):
                break
            widths[spare.index(max(spare))] -= 1
    return widths


def _pages(columns: Sequence[_Column], labels: int, width: int) -> list[list[_Column]]:
    """Figures that do not fit go on in another table, under the same labels."""
    pages = [list(columns[:labels])]
    for column in columns[labels:]:
        first, *others = (*pages[-1], column)
        # A very long name is broken before the figures are parted from each other.
        name_width = max(min(first.widths[1], _LONGEST_NAME), first.jointed_width)
        widths = [min(least, width // 2) for least in (name_width, *(other.jointed_width for other in others))]
        if len(pages[-1]) > labels and _span(widths) > width:
            pages.append(list(columns[:labels]))
        pages[-1].append(column)
    return pages


def _table(table: Table, screen: Screen) -> Iterator[str]:
    texts = zip(*([printable(text) for text in row] for row in (table.headers, *table.rows)), strict=True)
    columns = [_Column(header, cells, index >= table.text_columns) for index, (header, *cells) in enumerate(texts)]
    for number, page in enumerate(_pages(columns, table.text_columns, screen.width)):
        widths = _share_out(page, screen.width)
        drawn = rich.table.Table(box=None, padding=(0, _GAP // 2), pad_edge=False, show_header=any(table.headers))
        for column, width in zip(page, widths, strict=True):
            justify: Literal["right", "left"] = "right" if column.is_figure else "left"
            drawn.add_column(Text(column.header), width=width, justify=justify, overflow="fold")
        for index, row in enumerate(zip(*(column.texts for column in page), strict=True)):
            cells = (Text(_broken_at_joints(text, width)) for text, width in zip(row, widths, strict=True))
            drawn.add_row(*cells, style="green" if index in table.best_rows else None)
        if number:
            yield ""
        yield from _draw(drawn, _span(widths) + _GAP, screen)


def _lines(block: Block, screen: Screen) -> Iterator[str]:
    if isinstance(block, Table):
        yield from _table(block, screen)
    elif isinstance(block, Heading):
        yield from _paragraph(block.text, "bold", screen)
        if block.facts:
            yield from _table(Table(["", "", ""], [["", name, text] for name, text in block.facts], 3), screen)
    else:
        for line in block.lines:
            yield from _paragraph(line, _STYLES[block.tone], screen)


def terminal_blocks(blocks: Iterable[Block], screen: Screen = PLAIN) -> str:
    lines: list[str] = []
    for block in blocks:
        if not is_empty(block):
            if lines and not (isinstance(block, Lines) and block.joined):
                lines.append("")
            lines += _lines(block, screen)
    return "\n".join(lines) + "\n"


def wrap(text: str, screen: Screen = PLAIN) -> str:
    return "\n".join(_paragraph(text, "", screen))
