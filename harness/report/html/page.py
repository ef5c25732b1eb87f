"""Put the page together."""

from collections import Counter
from collections.abc import Iterable

import jinja2
from markupsafe import Markup

from harness.report import overview
from harness.report.blocks import Lines, is_empty
from harness.report.conclusions import alerts, conclusions, gate_sentences
from harness.report.contents import Report
from harness.report.details import latency_table, notes
from harness.report.html import tables
from harness.report.html.answers import all_answers, shortlist
from harness.report.html.svg import draw
from harness.report.parts import list_parts
from harness.report.text import printable
from harness.units import count
from harness.version import __version__

_MOST_ANSWERS_UNFOLDED = 6
_MOST_NAMES_IN_THE_TITLE = 2


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or "", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value,
    )
    environment.filters["filled"] = lambda blocks: [block for block in blocks if not is_empty(block)]
    return environment.get_template(name)


def _title(report: Report) -> str:
    def named(names: Iterable[str], noun: str) -> str:
        distinct = list(dict.fromkeys(names))
        return " and ".join(distinct) if len(distinct) <= _MOST_NAMES_IN_THE_TITLE else count(len(distinct), noun)

    devices = (entry.device.model or entry.device.name for entry in report.entries)
    return f"{named((entry.model.label for entry in report.entries), 'model')} on {named(devices, 'device')}"


def _facts(report: Report) -> str:
    statuses = Counter(entry.summary.status for entry in report.entries)
    days = dict.fromkeys(analysis.run.started[:10] for analysis in report.analyses)
    runs = count(sum(entry.figures.runs for entry in report.entries), "timed run")
    cells = ", ".join(f"{number:,} {status}" for status, number in statuses.most_common())
    return f"{', '.join(days)} \N{MIDDLE DOT} {count(len(report.entries), 'cell')}: {cells} \N{MIDDLE DOT} {runs}"


def render_html(report: Report) -> str:
    filled = [(part, list(filter(None, part.charts())), list(part.blocks())) for part in list_parts(report)]
    parts = [(part, charts, blocks) for part, charts, blocks in filled if charts or not all(map(is_empty, blocks))]
    draw([chart for _, charts, _ in parts for chart in charts])
    answers = list(all_answers(report))
    passed = [gate for gate in report.gates if gate.result == "pass"]
    return _template("page.html").render(
        title=_title(report),
        facts=_facts(report),
        alerts=[*overview.run_notes(report), *alerts(report.gates, report.names)],
        passed=gate_sentences(passed, report.names),
        answers=answers,
        shortlist=[shortlist(answers)] if len(answers) > _MOST_ANSWERS_UNFOLDED else [],
        overview=list(overview.overview_blocks(report)),
        parts=parts,
        version=__version__,
    )


def render_notebook(report: Report) -> str:
    """Tables and sentences alone, which take the notebook's own style."""
    several = len(report.sections) > 1
    remarks = [
        f"{section.subject}: {note}" if several else note for section in report.sections for note in notes(section)
    ]
    blocks = [
        tables.stacked(report, lambda section: latency_table(section.entries)),
        tables.comparisons(report),
        Lines([*overview.run_notes(report), *conclusions(report), *gate_sentences(report.gates, report.names)]),
        Lines(remarks),
    ]
    return _template("notebook.html").render(blocks=blocks)
