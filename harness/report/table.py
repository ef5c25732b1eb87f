"""The terminal report, 100 columns wide at most."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from harness.report.conclusions import conclude, gate_names
from harness.report.gates import gate_lines
from harness.report.labels import (
    configuration_labels,
    describe_conditions,
    describe_device,
    describe_leftovers,
    describe_op_place,
    describe_placement,
    describe_ratio,
    describe_verdict,
)
from harness.report.text import fitted_table, wrap
from harness.report.timeline import render_timeline
from harness.results.records import CPU_KERNELS, Profile
from harness.stats.analysis import Analysis
from harness.stats.summary import CellSummary
from harness.units import UNKNOWN, format_bytes, format_interval_ns, format_ns, format_shape, significant

_MOST_INPUTS_LISTED = 8
_MOST_OPS_LISTED = 10


def _latency_row(label: str, summary: CellSummary) -> list[str]:
    figures = summary.figures
    if not figures.runs:
        return [label, "", summary.status, *[""] * 6]
    return [
        label if summary.status == "ok" else f"{label} ({summary.status.upper()})",
        f"{figures.runs:,}",
        format_ns(figures.median_ns),
        format_interval_ns(figures.interval_ns),
        *map(format_ns, (figures.mean_ns, figures.min_ns, figures.p90_ns, figures.p99_ns)),
        significant(figures.throughput_per_s) if figures.throughput_per_s else UNKNOWN,
    ]


def _startup_rows(label: str, summary: CellSummary) -> Iterator[list[str]]:
    figures, cold = summary.figures, summary.outcome.cold_startup
    yield [
        f"{label} (warm)" if cold else label,
        *map(format_ns, (figures.load_ns, figures.delegate_ns, figures.allocate_ns, figures.first_ns)),
        *map(format_bytes, (figures.peak_rss_bytes, figures.baseline_rss_bytes)),
    ]
    if cold:
        yield [
            f"{label} (cold)",
            *map(format_ns, (cold.load_ns, cold.delegate_ns, cold.allocate_ns, cold.first_ns)),
            "",
            "",
        ]


def _proof_row(label: str, summary: CellSummary) -> list[str]:
    placement, check = summary.outcome.placement, summary.outcome.output_check
    on_cpu = summary.cell.configuration.delegate in CPU_KERNELS
    partitions = UNKNOWN if on_cpu or not placement else str(placement.partitions)
    error = UNKNOWN if not check or check.max_abs_error is None else f"{check.max_abs_error:.2g}"
    return [
        label,
        UNKNOWN if on_cpu else describe_placement(placement),
        partitions,
        check.result if check else "not checked",
        error,
    ]


def _profile(label: str, profile: Profile) -> str:
    total_ns = sum(op.mean_ns for op in profile.ops) or 1
    by_type = [
        [name, ran_on, str(number), format_ns(spent_ns), f"{spent_ns / total_ns:.1%}"]
        for name, ran_on, number, spent_ns in profile.by_type()
    ]
    slowest = [
        [op.op, op.ran_on, describe_op_place(op), format_ns(op.mean_ns), f"{op.mean_ns / total_ns:.1%}"]
        for op in sorted(profile.ops, key=lambda op: -op.mean_ns)[:_MOST_OPS_LISTED]
    ]
    heading = f"profile of {label}: the mean of {profile.runs} runs in the {profile.runner} runner; --json has every op"
    tables = [
        fitted_table(["op type", "ran on", "count", "time", "share"], by_type[:_MOST_OPS_LISTED], 2),
        fitted_table(["slowest ops", "ran on", "place", "time", "share"], slowest, 3),
    ]
    return "\n\n".join([wrap(heading), *tables])


def _heading(analysis: Analysis, group: Sequence[CellSummary]) -> Iterator[str]:
    cell = group[0].cell
    model = analysis.run.models[cell.model]
    device = next(device for device in analysis.run.devices if device.name == cell.device)
    signature = f", signature {cell.signature}" if cell.signature else ""
    yield wrap(f"{model.label} ({format_bytes(model.size_bytes)}){signature}")
    yield wrap(f"  device   {describe_device(device)}", " " * 11)
    runtimes = dict.fromkeys(f"{s.cell.configuration.runtime} ({s.cell.runner} runner)" for s in group if s.cell.runner)
    if runtimes:
        yield wrap(f"  runtime  {', '.join(runtimes)}", " " * 11)
    conditions = [record.condition for summary in group for record in summary.rounds if record.condition]
    if conditions:
        yield wrap(f"  state    {describe_conditions(conditions)}", " " * 11)
    if pacing := analysis.run.pacing:
        pace = (
            f"a run every {format_ns(pacing.period_ns)}"
            if pacing.period_ns
            else f"{format_ns(pacing.delay_ns)} between runs"
        )
        yield f"  pace     {pace}"
    for entry in cell.inputs[:_MOST_INPUTS_LISTED]:
        yield wrap(f"  input    {entry.name} {entry.dtype}{format_shape(entry.shape)}: {entry.source}", " " * 11)
    if len(cell.inputs) > _MOST_INPUTS_LISTED:
        yield f"           and {len(cell.inputs) - _MOST_INPUTS_LISTED} more, listed by --json"


def _remarks(summary: CellSummary) -> Iterator[tuple[str, str]]:
    outcome = summary.outcome
    if summary.message:
        yield (
            summary.status,
            summary.message + (" Its logs are in run.json, under evidence." if outcome.evidence else ""),
        )
    if outcome.effective and summary.figures.runs:
        yield "in effect", ", ".join(f"{key} {value}" for key, value in outcome.effective.items())
    if (check := outcome.output_check) and summary.figures.runs:
        if check.result == "inconclusive":
            yield "output check inconclusive", check.message or ""
        if "xnnpack" in (check.against or ""):
            yield "output check", "the builtin kernels cannot run this model, so XNNPACK is the reference."
    placement = outcome.placement
    if placement and 0 < placement.delegated < placement.nodes:
        yield "partly delegated", describe_leftovers(placement)
    for notice in summary.notices:
        yield "warning", notice.message


def _notes(group: Sequence[CellSummary], labels: dict[int, str]) -> Iterator[str]:
    """Each remark once, with the cells that it is about."""
    about: dict[tuple[str, str], list[str]] = {}
    for summary in group:
        for remark in _remarks(summary):
            about.setdefault(remark, []).append(labels[summary.cell.id])
    for (kind, text), names in about.items():
        yield wrap(f"{kind}: {text}" if len(names) == len(group) else f"{kind} ({', '.join(names)}): {text}")


def _comparisons(analysis: Analysis, labels: dict[int, str]) -> str:
    rows = []
    for comparison in analysis.comparisons:
        if comparison.candidate in labels:
            baseline_model = analysis.run.models[analysis.cells[comparison.baseline].cell.model]
            against = baseline_model.label if comparison.kind == "model" else labels[comparison.baseline]
            placement = analysis.cells[comparison.candidate].outcome.placement
            partly = " (partly delegated)" if placement and 0 < placement.delegated < placement.nodes else ""
            rows.append(
                [
                    labels[comparison.candidate] + partly,
                    against,
                    *describe_ratio(comparison),
                    describe_verdict(comparison),
                ]
            )
    return (
        fitted_table(["compared", "with", f"{analysis.judging.metric} ratio", "95% interval", "verdict"], rows, 2)
        if rows
        else ""
    )


def _section(analysis: Analysis, group: Sequence[CellSummary]) -> str:
    labels = configuration_labels([summary.cell for summary in group])
    latency_rows = [_latency_row(labels[summary.cell.id], summary) for summary in group]
    measured = [(labels[summary.cell.id], summary) for summary in group if summary.figures.runs]
    startup_rows = [row for entry in measured for row in _startup_rows(*entry)]
    startup_headers = ["start-up", "load", "delegate", "allocate", "first run", "peak RSS", "baseline"]
    proof_headers = ["what ran", "nodes delegated", "partitions", "outputs", "largest error"]
    parts = [
        "\n".join(_heading(analysis, group)),
        fitted_table(["latency", "runs", "median", "95% interval", "mean", "min", "p90", "p99", "per s"], latency_rows),
        fitted_table(startup_headers, startup_rows) if measured else "",
        fitted_table(proof_headers, [_proof_row(*entry) for entry in measured]) if measured else "",
        _comparisons(analysis, labels),
        "\n".join(_notes(group, labels)),
        *(render_timeline(label, summary.sustained) for label, summary in measured if summary.sustained),
        *(_profile(label, summary.outcome.profile) for label, summary in measured if summary.outcome.profile),
    ]
    return "\n\n".join(part for part in parts if part)


def render_table(analysis: Analysis) -> str:
    groups = groupby(analysis.cells, lambda s: (s.cell.model, s.cell.signature, s.cell.sweep_step, s.cell.device))
    sections = [_section(analysis, list(group)) for _, group in groups]
    footer = ["xN is the number of threads. RSS is the runner's memory; its baseline is before it loads the model."]
    if not analysis.run.complete:
        footer.append("This run is unfinished: the figures are from the rounds that it completed.")
    ending = [
        "\n".join(footer),
        "\n".join(wrap(conclude(analysis, ranking)) for ranking in analysis.rankings),
        "\n".join(gate_lines(analysis.gates, gate_names(analysis))),
    ]
    return "\n\n".join(["\n\n\n".join(sections), *filter(None, ending)])
