"""One row for each cell, for spreadsheets."""

import csv
import io
import re

from harness.report.contents import Report
from harness.report.formats.rows import summary_rows
from harness.report.text import printable

# Where the list separator is a semicolon, a spreadsheet starts a new cell after one, whatever the quotes.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def as_text(value: object) -> object:
    return _FORMULA.sub(r"\1'", printable(value)) if isinstance(value, str) else value


def render_csv(report: Report) -> str:
    rows = summary_rows(report)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([list(rows[0]), *(map(as_text, row.values()) for row in rows)])
    return text.getvalue()
