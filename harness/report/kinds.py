"""How a report speaks of each kind of cell."""

from dataclasses import replace

from harness.analysis.figures.sustained import Sustained
from harness.report.contents import Entry, KindText
from harness.report.labels import describe_figure
from harness.report.topics import language, pipelines
from harness.results.records.cells import CellRecord, ModelKind
from harness.runtimes.delegate_kinds import kind_of
from harness.units import format_ratio, format_shape


def _shapes(cell: CellRecord) -> list[str]:
    return [format_shape(entry.shape) for entry in cell.inputs]


def _over_time(_: Entry, sustained: Sustained) -> str:
    ratio = format_ratio(sustained.ratio)
    return f"In its last {sustained.window_s} s, a run took {ratio} times as long as in its first."


_PLAIN = KindText(
    inputs=lambda cell: " ".join(_shapes(cell)),
    sweep_step=_shapes,
    relabel=lambda _: {},
    delegates=lambda summary: kind_of(summary.cell.configuration.delegate).delegates,
    leaves_nodes=lambda _: True,
    alone=lambda _: None,
    figure=lambda entry: describe_figure(entry.summary, entry.analysis.judging.metric),
    over_time=_over_time,
)

KIND_TEXT: dict[ModelKind, KindText] = {
    "tflite": replace(_PLAIN, has_builtin_reference=True),
    "pipeline": replace(
        _PLAIN,
        relabel=pipelines.mix_labels,
        delegates=lambda summary: bool(summary.outcome.placement),
        alone=pipelines.best_mix,
        figure=pipelines.describe_frame,
        one_run="a frame",
        caveat=(pipelines.NOT_MODELLED,),
        needs_sentences=True,
    ),
    "language": replace(
        _PLAIN,
        inputs=language.describe_prompt,
        sweep_step=language.name_prompt,
        # What XNNPACK leaves of it is on the CPU as the rest is, and no one can choose otherwise.
        leaves_nodes=lambda summary: summary.cell.configuration.delegate != "xnnpack",
        figure=language.rates,
        one_run="a reply",
        over_time=language.sustained_rates,
        columns=language.COLUMNS,
        has_latency_columns=False,
        needs_sentences=True,
        # Its engine starts in one step, which counts as loading.
        allocates_apart=False,
    ),
}
