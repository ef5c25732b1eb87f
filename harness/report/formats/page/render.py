"""Put the page together."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import jinja2
from markupsafe import Markup, escape

from harness.report.answer.answers import Answer, all_answers
from harness.report.answer.gate_lines import gate_line, other_gate_sentences
from harness.report.answer.remarks import absent_line, failure_lines, remark_lines, warning_lines
from harness.report.answer.shortlist import best_table, configuration_table, partial_note
from harness.report.assembly import shown_in_full
from harness.report.blocks import Lines, Table, is_empty
from harness.report.contents import Report
from harness.report.decision.deciding import decide
from harness.report.decision.opening import folded_openings, opening_blocks, openings, quoted_gates
from harness.report.html import tables
from harness.report.outline import history_parts, list_parts
from harness.report.text import printable
from harness.report.topics import overview
from harness.report.topics.details import latency_table
from harness.report.topics.history import gates_in_full, history_headline, in_full_note, trend_table
from harness.units import count
from harness.version import __version__

_MOST_NAMES_IN_THE_TITLE = 2


def _prose(text: str) -> Markup:
    """A browser would break a flag at its dashes."""
    escaped = str(escape(printable(text)))
    return Markup(re.sub(r"(?<![\w-])--[a-z][a-z-]*", r'<span class="flag">\g<0></span>', escaped))


def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__ or "", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value,
    )
    environment.filters["filled"] = lambda blocks: [block for block in blocks if not is_empty(block)]
    environment.filters["prose"] = _prose
    return environment.get_template(name)


def _title(report: Report) -> str:
    def named(names: Iterable[str], noun: str) -> str:
        distinct = list(dict.fromkeys(names))
        return " and ".join(distinct) if len(distinct) <= _MOST_NAMES_IN_THE_TITLE else count(len(distinct), noun)

    devices = (entry.device.model or entry.device.name for entry in report.entries)
    models = (entry.model.label for entry in report.entries if not entry.model.is_stage)
    return f"{named(models, 'model')} on {named(devices, 'device')}"


def _facts(report: Report) -> str:
    statuses = Counter(entry.summary.status for entry in report.entries)
    days = sorted(analysis.run.started[:10] for analysis in report.analyses)
    runs = count(sum(entry.figures.runs for entry in report.entries), "timed run")
    cells = ", ".join(f"{number:,} {status}" for status, number in statuses.most_common())
    span = " to ".join(dict.fromkeys((days[0], days[-1])))
    return " \N{MIDDLE DOT} ".join([span, f"{count(len(report.entries), 'configuration')}: {cells}", runs])


def _shortlist(report: Report, answers: Sequence[Answer]) -> Table:
    return best_table(report, answers) if len(answers) > 1 else configuration_table(report, answers[0].section)


def render_html(whole: Report) -> str:
    report = shown_in_full(whole)
    every_part = [*history_parts(whole), *list_parts(report)]
    parts = []
    for part in every_part:
        charts, galleries, blocks = list(filter(None, part.charts())), list(part.galleries()), part.page_blocks(report)
        if charts or galleries or not all(map(is_empty, blocks)):
            parts.append((part, charts, galleries, blocks))
    answers = all_answers(report)
    decisions = [] if whole.trends else decide(report)
    told, folded = openings(report, decisions), folded_openings(report, decisions)
    gates = sorted(gates_in_full(whole), key=lambda gate: gate.result == "pass")
    return template("page.html").render(
        title=_title(whole),
        facts=_facts(whole),
        run_notes=overview.run_notes(whole),
        history=history_headline(whole) if whole.trends else "",
        openings=told,
        folded_openings=folded,
        best=[trend_table(whole), Lines(in_full_note(whole))] if whole.trends else [_shortlist(report, answers)],
        gate_line=gate_line(whole, quoted_gates(told), with_example=False),
        gates=other_gate_sentences(gates, quoted_gates(told), whole),
        failures=failure_lines(whole),
        remarks=[Lines([*partial_note(answers), *absent_line(report), *warning_lines(report, answers)])],
        answers=[answer.text for answer in answers] if len(answers) > 1 else [],
        overview=list(overview.overview_blocks(report)),
        parts=parts,
        version=__version__,
    )


def render_notebook(report: Report) -> str:
    """Tables and sentences alone, which take the notebook's own style."""
    told = openings(report, decide(report), in_full=True)
    blocks = [
        Lines(overview.run_notes(report)),
        *opening_blocks(told),
        tables.stacked(report, lambda section: latency_table(section.entries)),
        tables.comparisons(report),
        Lines([*other_gate_sentences(report.gates, quoted_gates(told), report), *remark_lines(report)]),
    ]
    return template("notebook.html").render(blocks=blocks)
