"""Text for a terminal: 100 columns wide at most, with nothing in it that a terminal would obey."""

import textwrap
import unicodedata
from collections.abc import Sequence

WIDTH = 100
_GAP = 2
_LEAST_LABEL_WIDTH = 8


def printable(text: str) -> str:
    """Names come from files and devices, and must not carry escape sequences to a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text)


def _fill(text: str, width: int, indent: str = "") -> str:
    if len(text) <= width and text.isascii():
        return text
    # textwrap counts characters, and a Chinese or Japanese one takes two columns.
    padded = "".join(char + "\0" if unicodedata.east_asian_width(char) in "WF" else char for char in text)
    return textwrap.fill(padded, width, subsequent_indent=indent, break_on_hyphens=False).replace("\0", "")


def wrap(text: str, indent: str = "  ") -> str:
    return _fill(printable(text), WIDTH - (not text.isascii()), indent)


def fitted_table(headers: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int, widest_header: int) -> str:
    """The leading text columns wrap, to leave the figures the room that they need."""
    # Slow to import, and progress messages need this module before anything is measured.
    from tabulate import tabulate

    cells = [[printable(cell) for cell in row] for row in (headers, *rows)]
    widths = [
        max(min(_width(header), widest_header), *map(_width, column), 1) for header, *column in zip(*cells, strict=True)
    ]
    while sum(widths) + _GAP * (len(widths) - 1) > WIDTH and max(widths[:text_columns]) > _LEAST_LABEL_WIDTH:
        widths[widths.index(max(widths[:text_columns]))] -= 1
    # The headers go in as a row, because tabulate pads real headers by two more columns each.
    cells.insert(1, ["-" * width for width in widths])
    wrapped = [[_fill(cell, width) for cell, width in zip(row, widths, strict=True)] for row in cells]
    alignment = ["left"] * text_columns + ["right"] * (len(headers) - text_columns)
    text = tabulate(wrapped, tablefmt="plain", colalign=alignment, disable_numparse=True)
    return "\n".join(line.rstrip() for line in text.splitlines())
