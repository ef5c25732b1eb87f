"""The parts of a report, each with what the page and the text formats show of it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby, product

from harness.analysis.compare.comparisons import Comparison
from harness.record import Record
from harness.report.answer.remarks import remark_lines
from harness.report.blocks import Block, Lines, Table
from harness.report.contents import Entry, Report, Section
from harness.report.html import charts, sequences, tables, trade_offs
from harness.report.html.canvas import Chart
from harness.report.html.examples import Gallery, galleries
from harness.report.html.token_charts import token_charts
from harness.report.html.trend_charts import trend_charts
from harness.report.topics import details, language, profiles, versions
from harness.report.topics.history import run_by_run
from harness.report.topics.pipelines import NOT_MODELLED, stage_table
from harness.report.topics.timeline import timeline_blocks
from harness.results.metrics import METRICS

# All lanes of "every run" share this many columns, which bounds the size of the file.
_ALL_COLUMNS = 40_000
_LEAST_COLUMNS, _MOST_COLUMNS = 20, 300


class Part(Record):
    """The page shows each part once, for all sections. Text shows every part under each section's heading."""

    anchor: str
    title: str
    key: str = ""  # how to read it
    charts: Callable[[], Iterable[Chart | None]] = list
    blocks: Callable[[], Iterable[Block]] = list
    legend: Sequence[tuple[str, str]] = ()
    galleries: Callable[[], Iterable[Gallery]] = list
    section_tables: Sequence[Callable[[Section], Table]] = ()  # the page joins each one's rows from all sections
    section_text: Callable[[Section], Iterable[Block]] = lambda _: ()
    cell_text: Callable[[Entry], Iterable[Block]] = lambda _: ()
    place_in_text: int = 0  # the page keeps the order of the list

    def page_blocks(self, report: Report) -> list[Block]:
        return [*self.blocks(), *(tables.stacked(report, table_of) for table_of in self.section_tables)]


def _ratios(report: Report) -> Iterator[Chart | None]:
    unpaired: dict[str, list[Comparison]] = {}
    for comparison in report.unpaired_comparisons:
        unpaired.setdefault(report.entries[comparison.candidate].subject, []).append(comparison)
    for section in report.sections:

        def against(comparison: Comparison) -> str:
            baseline = report.entries[comparison.baseline]
            if comparison.paired:
                return baseline.version_name if comparison.kind == "model" else baseline.label
            twin = baseline.label == report.entries[comparison.candidate].label
            return f"{baseline.subject if twin else baseline.name}, not paired"

        for name, group in groupby([*section.comparisons, *unpaired.get(section.subject, [])], against):
            yield charts.ratios(report, f"{section.subject}, against {name}", list(group))


def _timeline(entry: Entry, name: str) -> Iterable[Block]:
    sustained = entry.summary.sustained
    return (language.timeline_table(entry, name), *timeline_blocks(name, sustained)) if sustained else ()


def _profile(entry: Entry) -> Iterable[Block]:
    return profiles.profile_blocks(entry.label, entry.profile) if entry.profile else ()


def _causes(report: Report, section: Section) -> Table:
    ids = {entry.id for entry in section.entries}
    unpaired = [comparison for comparison in report.unpaired_comparisons if comparison.candidate in ids]
    return versions.cause_table(report, [*section.comparisons, *unpaired])


def list_parts(report: Report) -> Iterator[Part]:
    sections = report.sections
    columns = min(max(_ALL_COLUMNS // len(report.entries), _LEAST_COLUMNS), _MOST_COLUMNS)
    metrics = dict.fromkeys(analysis.judging.metric for analysis in report.analyses)
    yield Part(
        "stages",
        "Stages",
        f"Each pipeline's frame, and its stages' shares of it. They run in order, in one process. {NOT_MODELLED}",
        lambda: map(charts.stages, sections),
        lambda: [tables.stacked(report, lambda section: stage_table(report, section.measured), "stage")],
        section_text=lambda section: [stage_table(report, [entry]) for entry in section.measured],
        place_in_text=1,
    )
    yield Part(
        "tokens",
        "Tokens",
        "A language model first reads its prompt, which is called prefill, and then writes its reply a token at a "
        "time, which is called decode. Elsewhere on this page, a run is one whole reply.",
        lambda: token_charts(report),
        section_tables=[language.rate_table, language.count_table],
    )
    yield Part(
        "comparisons",
        "Comparisons",
        f"Each {' or '.join(METRICS[metric].label for metric in metrics)} over the one that it is compared with, and "
        "a 95% interval. Left of the dashed line is better. Within a run they are compared round by round, so this can "
        "differ from the ratio of their overall figures.",
        lambda: _ratios(report),
        lambda: [tables.comparisons(report)],
        section_text=lambda section: [details.comparison_table(report, section)],
        place_in_text=1,
    )
    yield Part(
        "accuracy",
        "Accuracy",
        "The accuracy on the labelled inputs, or without labels the agreement with the old model, against the median. "
        "Up and left is better. The line joins those that are known to be faster or better than each other one.",
        lambda: trade_offs.charts(report),
        section_tables=[partial(versions.accuracy_table, report)],
        place_in_text=1,
    )
    yield Part(
        "disagreements",
        "Disagreements",
        "The inputs on which the new version is furthest from the old one, as the models get them, with the old answer "
        "on the left. These are copies of your pictures; --no-pictures leaves them out.",
        galleries=lambda: galleries(report),
    )
    yield Part(
        "causes",
        "Causes",
        "The layers that explain a change in the median, largest first. Their times are the profile's shares of it.",
        section_tables=[partial(_causes, report)],
        place_in_text=1,
    )
    yield Part(
        "latency",
        "Latency",
        "The timed runs, without the extreme 1% at each end, on a logarithmic axis.",
        lambda: map(charts.distributions, sections),
        legend=[("swatch hump", "runs"), ("upright", "median"), ("point", "p90")],
        section_tables=[lambda section: details.latency_table(section.entries), details.deadline_table],
    )
    yield Part(
        "runs",
        "Every run",
        "In order, from left to right. Each lane spans the times that it names, and slower runs lie on its top edge. "
        "Where runs crowd, a stroke spans them and a dot is their median. Upright lines part the rounds.",
        lambda: (sequences.every_run(section, columns) for section in sections),
        legend=[
            ("point timed", "timed"),
            ("point warmup", "warm-up"),
            ("heat", "temperature, where the device tells it"),
        ],
    )
    yield Part(
        "threads",
        "Threads",
        "The median over that with the fewest threads. Lower is better.",
        lambda: [chart for section in sections for chart in sequences.thread_scaling(section)],
    )
    yield Part(
        "start-up",
        "Start-up",
        "From loading the model to the first result, in a new process that has its runtime loaded. The figures are "
        "start-up, then the first run.",
        lambda: map(charts.start_ups, sections),
        legend=[
            ("swatch first", "load"),
            ("swatch second", "delegate"),
            ("swatch third", "allocate"),
            ("swatch fourth", "first run"),
        ],
        section_tables=[details.startup_table],
    )
    yield Part(
        "memory",
        "Memory",
        "The most memory that the measuring process held. A GPU's own memory is in it on Mali, and may not be on "
        "others. Processor time is that of all threads for one inference. In a disturbed round, other programs kept "
        "those threads waiting for a core.",
        lambda: map(charts.memory, sections),
        legend=[("swatch muted", "before loading the model"), ("swatch second", "added by it")],
        section_tables=[details.cost_table],
    )
    yield Part(
        "placement",
        "Placement",
        "The nodes that each delegate took, read from the runtime's own state.",
        lambda: map(charts.placements, sections),
        lambda: [tables.placements(report)],
        [("swatch second", "delegated"), ("swatch muted", "not delegated")],
        section_text=lambda section: [details.proof_table(section.measured)],
    )
    yield Part(
        "outputs",
        "Output error",
        "Each output against that of other kernels, on the same device.",
        blocks=lambda: [tables.output_errors(report)],
    )
    yield Part(
        "profile",
        "Op profile",
        profiles.PROFILE_KEY,
        lambda: (charts.op_profile(entry, profiles.MOST_OPS_LISTED) for entry in report.entries),
        lambda: [tables.slowest_ops(report)],
        cell_text=_profile,
        place_in_text=1,
    )
    yield Part(
        "sustained",
        "Sustained",
        blocks=lambda: [block for entry in report.entries for block in _timeline(entry, entry.name)],
        cell_text=lambda entry: _timeline(entry, entry.label),
    )
    yield Part("warnings", "Warnings", blocks=lambda: [tables.warnings(report)])
    yield Part("reproduce", "Reproduce", blocks=lambda: [*tables.provenance(report), tables.conditions(report)])


def history_parts(report: Report) -> list[Part]:
    """They come before the others, and are of every run where those may be of the latest alone."""
    key = (
        "A point is a run, the oldest on the left, and a stroke is its 95% interval. A dashed line marks a lasting "
        "step: one that is larger than the drift between the runs, and that the next run kept."
    )
    return (
        [Part("trend", "Trend", key, lambda: trend_charts(report), lambda: run_by_run(report))] if report.trends else []
    )


def text_blocks(report: Report) -> Iterator[Block]:
    parts = sorted(list_parts(report), key=lambda part: part.place_in_text)
    for section in report.sections:
        yield details.section_heading(report, section)
        for part in parts:
            yield from (table_of(section) for table_of in part.section_tables)
            yield from part.section_text(section)
        for entry, part in product(section.measured, parts):
            yield from part.cell_text(entry)
    yield Lines([profiles.PROFILE_KEY] if any(entry.profile for entry in report.entries) else [])
    yield Lines(remark_lines(report))
