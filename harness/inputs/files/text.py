"""Read numbers and strings from text, as editors and spreadsheets save it."""

import re
from pathlib import Path

import numpy as np

from harness.errors import HarnessError
from harness.inputs.dtypes import Array
from harness.inputs.files.csv_rows import Row, split_rows, without_padding
from harness.inputs.need import Need, fit_table, table_shape
from harness.limits import MAX_TEXT_BYTES
from harness.units import count, format_bytes

_INTEGER = re.compile(r"[+-]?[0-9]{1,20}")
_NUMBER = re.compile(r"[+-]?(([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[+-]?[0-9]+)?|nan|inf|infinity)|true|false", re.I)
_COMPLEX = re.compile(r"\(?[0-9.e+-]+j\)?", re.I)
# 1,234 is a thousand in one country and a little over one in another.
_GROUPED_OR_DECIMAL = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}")
# Not a spreadsheet's error value, such as #DIV/0! or #N/A.
_COMMENT = re.compile(r"(^|(?<=\s))#(?![A-Z/0]+[!?]|N/A).*")
_MISSING = ("na", "n/a", "null", "none", "nil", "-")
_TRUTH = {"true": "1", "false": "0"}


def read_text(path: Path) -> str:
    # Slow to import, and most runs read no text.
    from bs4.dammit import UnicodeDammit

    if (size_bytes := path.stat().st_size) > MAX_TEXT_BYTES:
        raise HarnessError(
            f"{format_bytes(size_bytes)} of text is past the limit of {format_bytes(MAX_TEXT_BYTES)}. Save it as .npy."
        )
    if not size_bytes:
        # The library would log that it could not decode it.
        return ""
    # A byte order mark, where there is one, comes before these.
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise HarnessError("this is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return text


def split_lines(text: str) -> list[str]:
    # str.splitlines also splits at form feeds and other characters that may be part of a string.
    return re.split(r"\r\n|\r|\n", text)


def _rows(text: str, need: Need) -> list[Row]:
    numbered = [
        (number, _COMMENT.sub("", line).rstrip().lstrip(" ")) for number, line in enumerate(split_lines(text), 1)
    ]
    lines = [(number, line) for number, line in numbered if line and not line.startswith("sep=")]
    # Titles and headers may hold any punctuation, so only lines without words choose the separator.
    numeric = "\n".join(line for _, line in lines if not re.search(r"[^\W\deEj]", line)) or text
    delimiter = next((mark for mark in ";\t|," if mark in numeric), " ")
    rows = without_padding(split_rows(lines, delimiter))
    data = [row.line for row in rows if any(map(_is_number, row.cells))]
    # Spreadsheets write a blank line and a row of missing values alike. A fixed shape would show the loss.
    emptied = {number for number, _ in lines} - {row.line for row in rows}
    inside = sorted(line for line in emptied if data and data[0] < line < data[-1])
    if inside and -1 in need.shape:
        need.warn("empty_row", f"line {inside[0]} has only empty cells and was left out. If it is data, fill it in.")
    return rows


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _COMPLEX.fullmatch(cell))


def _counts_from_zero(cells: list[str]) -> bool:
    return cells == [str(index) for index in range(len(cells))]


def _is_heading(row: Row, columns: int) -> bool:
    """A first row of data with a slip or a gap in it must not pass for one."""
    cells = [cell for cell in row.cells if cell]
    words = [
        cell for cell in cells if not (_is_number(cell) or cell.lower() in _MISSING or re.match(r"#|[-+.]?[0-9]", cell))
    ]
    return bool(words) and (len(row.cells) != columns or not any(map(_is_number, cells)))


def _without_headers(rows: list[Row]) -> list[Row]:
    """Drop titles and column names, and the row numbers that pandas and R write under an empty name."""
    header = None
    while rows and _is_heading(rows[0], len(rows[-1].cells)):
        header, rows = rows[0], rows[1:]
    if len(rows) > 1 and not rows[0].cells[0] and _counts_from_zero(rows[0].cells[1:]):
        header, rows = rows[0], rows[1:]
    if header and not header.cells[0] and rows and all(len(row.cells) == len(header.cells) for row in rows):
        return [Row(row.line, row.cells[1:]) for row in rows]
    return rows


def _without_numbered_header(rows: list[Row], need: Need) -> list[Row]:
    """pandas names unnamed columns 0, 1, 2, which only the input's size tells from data."""
    columns = len(rows[0].cells)
    if len(rows) < 2 or not _counts_from_zero(rows[0].cells) or not table_shape(len(rows) - 1, columns, need.shape):
        return rows
    if not table_shape(len(rows), columns, need.shape):
        return rows[1:]
    need.warn("header_or_data", f"line {rows[0].line} may number the columns, and was read as data. If so, delete it.")
    return rows


def _check_cells(rows: list[Row]) -> None:
    for row in rows:
        if len(row.cells) != len(rows[0].cells):
            raise HarnessError(
                f"line {row.line} has {count(len(row.cells), 'value')} but line {rows[0].line} has "
                f"{len(rows[0].cells)}. Give every row the same length."
            )
        for column, cell in enumerate(row.cells, 1):
            if not _is_number(cell):
                found = f"'{cell[:40]}' is not a number" if cell else "the value is missing"
                raise HarnessError(f"line {row.line}, column {column}: {found}. Write plain numbers, such as -1234.5.")
    commas = [(row.line, cell) for row in rows for cell in row.cells if "," in cell]
    points = commas and any("." in cell for row in rows for cell in row.cells)
    if commas and (points or all(_GROUPED_OR_DECIMAL.fullmatch(cell) for _, cell in commas)):
        raise HarnessError(
            f"line {commas[0][0]}: the comma in '{commas[0][1]}' may mark decimals or thousands. "
            "Write numbers as 1234.5."
        )


def parse_numbers(text: str, need: Need) -> Array:
    rows = _without_headers(_rows(text.replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", " "), need))
    if not rows:
        of_prose = " For lines of text, give --tokenizer." if need.dtype.is_integer and need.role == "input" else ""
        raise HarnessError(
            f"there are no numbers in it. Separate numbers with commas, semicolons, tabs or spaces.{of_prose}"
        )
    _check_cells(rows)
    rows = _without_numbered_header(rows, need)
    cells = [_TRUTH.get(cell.lower(), cell.replace(",", ".")) for row in rows for cell in row.cells]
    if all(_INTEGER.fullmatch(cell) for cell in cells):
        values = whole_numbers([int(cell) for cell in cells])
    else:
        number = complex if any(cell.endswith(("j", "J", ")")) for cell in cells) else float
        values = np.array([number(cell) for cell in cells])
    return fit_table(values.reshape(len(rows), -1), need)


def whole_numbers(numbers: list[int]) -> Array:
    """An exact array where one exists: NumPy alone would make floats of 1 and 2**63 together."""
    for dtype in (np.int64, np.uint64):
        if np.iinfo(dtype).min <= min(numbers) and max(numbers) <= np.iinfo(dtype).max:
            return np.array(numbers, dtype)
    return np.array(numbers, np.float64)


def parse_strings(text: str, suffix: str, need: Need) -> Array:
    """One string for each line, or for each cell of a .csv or .tsv file."""
    if suffix not in (".csv", ".tsv"):
        lines = [line for line in split_lines(text) if line.strip()]
        return fit_table(np.array(lines, dtype=object).reshape(-1, 1), need)
    lines = [line + "\n" for line in split_lines(text)]
    first = re.sub(r'"[^"]*"', "", text.lstrip())
    delimiter = "\t" if suffix == ".tsv" else max(",;\t", key=split_lines(first)[0].count)
    rows = [row.cells for row in without_padding(split_rows(list(enumerate(lines, 1)), delimiter))]
    if len({len(row) for row in rows}) != 1:
        raise HarnessError("its rows differ in length, or it has none. Quote the strings that hold a separator.")
    # Names cannot be told from strings, except that the input has no room for them.
    fits = [table_shape(height, len(rows[0]), need.shape) for height in (len(rows), len(rows) - 1)]
    if -1 not in need.shape and not fits[0] and fits[1]:
        need.warn("header_or_data", "the first row was taken for a header, because the input has no room for it.")
        rows = rows[1:]
    return fit_table(np.array(rows, dtype=object), need)
