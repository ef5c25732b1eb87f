"""The tables and notes for one model on one device."""

from collections.abc import Iterator, Sequence

from harness.analysis.compare.comparisons import Comparison
from harness.analysis.figures.round_figures import Figures
from harness.report.blocks import Heading, Table
from harness.report.contents import Entry, Report, Section
from harness.report.labels import (
    agreed_on,
    describe_check,
    describe_conditions,
    describe_deadlines,
    describe_device,
    describe_error,
    describe_placement,
    describe_ratio,
    ratio_header,
)
from harness.results.records.rounds import Startup
from harness.units import (
    UNKNOWN,
    format_bytes,
    format_interval_ns,
    format_ns,
    format_shape,
    format_share,
    significant,
)

_MOST_INPUTS_LISTED = 8


def flagged_label(entry: Entry) -> str:
    """A time that is not to be trusted never stands without its status."""
    status = entry.summary.status
    return entry.label if status == "ok" else f"{entry.label}: {status.upper()}"


def latency_table(entries: Sequence[Entry]) -> Table:
    def row(entry: Entry) -> list[str]:
        figures = entry.figures
        if not figures.runs:
            return [entry.label, "", entry.summary.status, *[""] * (len(headers) - 3)]
        return [
            flagged_label(entry),
            f"{figures.runs:,}",
            format_ns(figures.median_ns),
            format_interval_ns(figures.interval_ns),
            *map(format_ns, (figures.mean_ns, figures.min_ns, figures.p90_ns, figures.p99_ns)),
            significant(figures.throughput_per_s) if figures.throughput_per_s else UNKNOWN,
        ]

    headers = ["latency", "runs", "median", "95% interval", "mean", "min", "p90", "p99", "per second"]
    return Table(headers, list(map(row, entries)))


def _startup_times(entry: Entry, times: Figures | Startup) -> list[str]:
    allocate_ns = times.allocate_ns if entry.kind.allocates_apart else None
    return list(map(format_ns, (times.load_ns, times.delegate_ns, allocate_ns, times.first_ns, times.cold_ns)))


def startup_table(section: Section) -> Table:
    rows = []
    for entry in section.measured:
        figures, cold = entry.figures, entry.outcome.cold_startup
        times = _startup_times(entry, figures)
        rows.append([flagged_label(entry) + (", cached" if cold else ""), *times])
        if cold:
            rows.append([f"{entry.label}, cache empty", *_startup_times(entry, cold)])
    return Table(["start-up", "load", "delegate", "allocate", "first run", "first result"], rows)


def cost_table(section: Section) -> Table:
    rows = [
        [
            flagged_label(entry),
            format_ns(entry.figures.cpu_ns),
            *map(format_bytes, (entry.figures.peak_rss_bytes, entry.figures.baseline_rss_bytes)),
            UNKNOWN
            if entry.figures.disturbed_rounds is None
            else f"{entry.figures.disturbed_rounds:,} of {entry.figures.rounds:,}",
        ]
        for entry in section.measured
    ]
    return Table(["cost", "processor time", "peak memory", "memory before loading", "rounds disturbed"], rows)


def deadline_table(section: Section) -> Table:
    paced = [entry for entry in section.measured if entry.figures.missed_deadlines is not None]
    rows = [[flagged_label(entry), describe_deadlines(entry.figures)] for entry in paced]
    return Table(["pace", "deadlines missed"], rows)


def samples_checked(entry: Entry) -> str:
    check, samples = entry.outcome.output_check, entry.cell.samples or 1
    if check is None or not check.samples:
        return UNKNOWN
    return f"{check.own_samples:,} of {samples:,}" if samples > 1 else str(check.samples)


def share_with_reference(entry: Entry) -> float | None:
    """Of the worst output. On made-up values the answers are nearly tied, so it would say little."""
    if (check := entry.outcome.output_check) is None or not check.real_inputs:
        return None
    top1s = (output.top1_agreement for output in check.outputs if output.top1_agreement is not None)
    return check.agreement.value if check.agreement else min(top1s, default=None)


def same_as_reference(entries: Sequence[Entry]) -> str:
    """The heading over those."""
    return f"same {agreed_on(check.agreement for entry in entries if (check := entry.outcome.output_check))}"


def _proof_row(entry: Entry) -> list[str]:
    placement, check = entry.outcome.placement, entry.outcome.output_check
    undelegated = not entry.delegates
    return [
        entry.label,
        UNKNOWN if undelegated else describe_placement(placement),
        UNKNOWN if undelegated or not placement or placement.partitions is None else str(placement.partitions),
        describe_check(check),
        samples_checked(entry),
        describe_error(check.max_abs_error if check else None),
        format_share(share_with_reference(entry)),
    ]


def proof_table(measured: Sequence[Entry]) -> Table:
    headers = [
        "what ran",
        "nodes delegated",
        "partitions",
        "outputs",
        "samples",
        "largest error",
        same_as_reference(measured),
    ]
    return Table(headers, list(map(_proof_row, measured)))


def section_facts(section: Section) -> Iterator[tuple[str, str]]:
    first = section.entries[0]
    yield "device", describe_device(first.device)
    cells = [entry.cell for entry in section.entries]
    if runtimes := dict.fromkeys(
        f"{cell.configuration.runtime} ({cell.runner} runner)" for cell in cells if cell.runner
    ):
        yield "runtime", ", ".join(runtimes)
    if conditions := [
        record.condition for entry in section.entries for record in entry.summary.rounds if record.condition
    ]:
        yield "state", describe_conditions(conditions)
    if pacing := first.analysis.run.pacing:
        yield "pace", str(pacing)
    for entry in first.cell.inputs[:_MOST_INPUTS_LISTED]:
        yield "input", f"{entry.name} {entry.dtype}{format_shape(entry.shape)}: {entry.source}"
    if labels := first.cell.labels:
        yield "labels", f"{labels.source}, column `{labels.column}`" if labels.column else labels.source
    timed = sorted({entry.figures.samples_timed or 0 for entry in section.measured})
    if timed and (samples := first.cell.samples or 1) > 1:
        span = " to ".join(dict.fromkeys(f"{number:,}" for number in (timed[0], timed[-1])))
        yield "timed", f"{span} of the {samples:,} samples"
    if len(first.cell.inputs) > _MOST_INPUTS_LISTED:
        yield "input", f"and {len(first.cell.inputs) - _MOST_INPUTS_LISTED} more, listed by --json"


def section_heading(report: Report, section: Section) -> Heading:
    first = section.entries[0]
    signature = f", signature {first.cell.signature}" if first.cell.signature else ""
    run = f", run {first.run_index + 1}" if len(report.analyses) > 1 else ""
    title = f"{first.model.label} ({format_bytes(first.model.size_bytes)}){signature}{run}"
    return Heading(title, list(section_facts(section)))


def comparison_sides(report: Report, comparison: Comparison) -> tuple[str, str]:
    """The candidate and the baseline, each by what tells it from the other."""
    candidate, baseline = report.entries[comparison.candidate], report.entries[comparison.baseline]
    against = {"model": baseline.version_name, "configuration": baseline.label, "run": baseline.name}[comparison.kind]
    return f"{candidate.label}, partly delegated" if candidate.partly_delegated else candidate.label, against


def comparison_table(report: Report, section: Section) -> Table:
    metric = section.entries[0].analysis.judging.metric
    rows = [[*comparison_sides(report, c), *describe_ratio(c), c.verdict] for c in section.comparisons]
    return Table(["compared", "with", ratio_header(metric), "95% interval", "verdict"], rows, 2)
