"""One row for each cell, for spreadsheets."""

import csv
import io

from harness.report.contents import Report
from harness.report.formats.rows import summary_rows
from harness.report.text import as_text


def render_csv(report: Report) -> str:
    rows = summary_rows(report)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([list(rows[0]), *(map(as_text, row.values()) for row in rows)])
    return text.getvalue()
