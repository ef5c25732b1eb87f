"""Put the page together."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import jinja2
from markupsafe import Markup

from harness import __version__
from harness.analysis.comparisons import Comparison
from harness.report import overview
from harness.report.blocks import Block, Lines, is_empty
from harness.report.conclusions import alerts, conclusions, gate_sentences
from harness.report.contents import Report
from harness.report.details import MOST_OPS_LISTED, latency_table, notes, startup_table
from harness.report.html import charts, sequences, tables
from harness.report.html.answers import all_answers, shortlist
from harness.report.html.canvas import Chart, draw
from harness.report.text import printable
from harness.report.timeline import timeline_blocks
from harness.results.metrics import METRICS
from harness.units import count

# All lanes of "every run" share this many columns, which bounds the size of the file.
_ALL_COLUMNS = 40_000
_LEAST_COLUMNS, _MOST_COLUMNS = 20, 300
_MOST_ANSWERS_UNFOLDED = 6
_MOST_NAMES_IN_THE_TITLE = 2


@dataclass(frozen=True)
class Part:
    anchor: str
    title: str
    key: str  # how to read it
    charts: Sequence[Chart] = ()
    blocks: Sequence[Block] = ()
    legend: Sequence[tuple[str, str]] = ()


def _drawn(candidates: Iterable[Chart | None]) -> list[Chart]:
    return [chart for chart in candidates if chart]


def _speed_ups(report: Report) -> Iterator[Chart | None]:
    unpaired: dict[str, list[Comparison]] = {}
    for entry in report.unpaired:
        unpaired.setdefault(report.entries[entry.comparison.candidate].subject, []).append(entry.comparison)
    for section in report.sections:

        def against(comparison: Comparison) -> str:
            baseline = report.entries[comparison.baseline]
            if comparison.paired:
                return baseline.model.label if comparison.kind == "model" else baseline.label
            twin = baseline.label == report.entries[comparison.candidate].label
            return f"{baseline.subject if twin else baseline.name}, not paired"

        for name, group in groupby([*section.comparisons, *unpaired.get(section.subject, [])], against):
            yield charts.speed_ups(report, f"{section.subject}, against {name}", list(group))


def _parts(report: Report) -> Iterator[Part]:
    sections = report.sections
    columns = min(max(_ALL_COLUMNS // len(report.entries), _LEAST_COLUMNS), _MOST_COLUMNS)
    metrics = " or ".join(dict.fromkeys(analysis.judging.metric for analysis in report.analyses))
    yield Part(
        "speed-ups",
        "Speed-ups" if any(METRICS[own.judging.metric].is_time for own in report.analyses) else "Savings",
        f"The baseline's {metrics} over each cell's, with its 95% interval. Paired cells are compared turn by turn, so "
        "this can differ from the ratio of their overall figures. Right of the dashed line is better.",
        _drawn(_speed_ups(report)),
        [tables.comparisons(report)],
    )
    yield Part(
        "latency",
        "Latency",
        "The timed runs, without the extreme 1% at each end, on a logarithmic axis. xN is the number of threads.",
        _drawn(map(charts.distributions, sections)),
        [tables.stacked(report, lambda section: latency_table(section.entries))],
        [("swatch hump", "runs"), ("upright", "median"), ("point", "p90")],
    )
    yield Part(
        "runs",
        "Every run",
        "In order, from left to right. Each lane spans the times that it names, and slower runs lie on its top edge. "
        "Where runs crowd, a stroke spans them and a dot is their median. Upright lines part the rounds.",
        _drawn(sequences.every_run(section, columns) for section in sections),
        legend=[
            ("point timed", "timed"),
            ("point warmup", "warm-up"),
            ("heat", "temperature, where the device tells it"),
        ],
    )
    yield Part(
        "threads",
        "Threads",
        "Speed against the fewest threads, from the medians.",
        [chart for section in sections for chart in sequences.thread_scaling(section)],
    )
    yield Part(
        "start-up",
        "Start-up",
        "From loading the model to the first result, in a new process that has its runtime loaded. The figures are "
        "start-up, then the first run.",
        _drawn(map(charts.start_ups, sections)),
        [tables.stacked(report, lambda section: startup_table(section.measured))],
        [
            ("swatch first", "load"),
            ("swatch second", "delegate"),
            ("swatch third", "allocate"),
            ("swatch fourth", "first run"),
        ],
    )
    yield Part(
        "memory",
        "Memory",
        "The runner's peak resident memory. A GPU's own memory is not in it.",
        _drawn(map(charts.memory, sections)),
        legend=[("swatch muted", "before loading the model"), ("swatch second", "added by it")],
    )
    yield Part(
        "placement",
        "Placement",
        "The nodes that each delegate took, read from the runtime's own state.",
        _drawn(map(charts.placements, sections)),
        [tables.placements(report)],
        [("swatch second", "delegated"), ("swatch muted", "left on the CPU")],
    )
    yield Part(
        "outputs",
        "Output error",
        "Each output against a reference, on the same device.",
        blocks=[tables.output_errors(report)],
    )
    yield Part(
        "profile",
        "Op profile",
        "From a separate pass. The profiler has a cost, so use its shares and not its totals.",
        _drawn(charts.op_profile(entry, MOST_OPS_LISTED) for entry in report.entries),
        [tables.slowest_ops(report)],
    )
    sustained = [(entry.name, entry.summary.sustained) for entry in report.entries if entry.summary.sustained]
    yield Part("sustained", "Sustained", "", blocks=[block for entry in sustained for block in timeline_blocks(*entry)])
    yield Part("warnings", "Warnings", "", blocks=[tables.warnings(report)])
    yield Part("reproduce", "Reproduce", "", blocks=[*tables.provenance(report), tables.conditions(report)])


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
    parts = [part for part in _parts(report) if part.charts or not all(map(is_empty, part.blocks))]
    draw([chart for part in parts for chart in part.charts])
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
    remarks = [f"{section.subject}: " * several + note for section in report.sections for note in notes(section)]
    blocks = [
        tables.stacked(report, lambda section: latency_table(section.entries)),
        tables.comparisons(report),
        Lines([*overview.run_notes(report), *conclusions(report), *gate_sentences(report.gates, report.names)]),
        Lines(remarks),
    ]
    return _template("notebook.html").render(blocks=blocks)
