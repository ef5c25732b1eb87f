"""What a report says of a pipeline: which of its stages takes the time."""

from collections.abc import Sequence

from harness.analysis.figures.summary import CellSummary
from harness.report.blocks import Table
from harness.report.contents import Entry, Report
from harness.report.labels import configuration_labels, describe_figure, describe_placement
from harness.runtimes.delegates import AUTO
from harness.units import UNKNOWN, format_ns, list_names

NOT_MODELLED = "The app's own code between the stages is not counted."


def mix_labels(pipelines: Sequence[CellSummary]) -> dict[int, str]:
    """By cell id. A pipeline is named by what its stages ran on, and not by what was asked for."""
    cells = pipelines[0].run.cells
    alone = configuration_labels([cells[stage] for summary in pipelines for stage in summary.outcome.stage_cells])
    labels: dict[int, str] = {}
    for summary in pipelines:
        if used := [alone[stage] for stage in summary.outcome.stage_cells]:
            usual = max(used, key=used.count)
            stages = zip(summary.cell.stages, used, strict=True)
            others = [f"{stage.name} on {label}" for stage, label in stages if label != usual]
            label = f"{usual} but {list_names(others)}" if others else usual
            labels[summary.cell.id] = f"{label}, again" if label in labels.values() else label
    return labels


def best_mix(entry: Entry) -> str | None:
    return f"its stages' best configurations give {entry.label}" if entry.cell.configuration.delegate == AUTO else None


def describe_frame(entry: Entry) -> str:
    stages = entry.summary.parts.stages
    largest = max(stages, key=lambda stage: stage.share)
    figure = describe_figure(entry.summary, entry.analysis.judging.metric, "A frame")
    return f"{figure}, and {largest.name} takes {largest.share:.0%} of it" if len(stages) > 1 else figure


def stage_table(report: Report, entries: Sequence[Entry]) -> Table:
    rows = []
    for entry in entries:
        for stage, alone in zip(entry.summary.parts.stages, report.stage_entries(entry), strict=False):
            rows.append(
                [
                    stage.name,
                    alone.label,
                    str(stage.times),
                    format_ns(stage.median_ns),
                    f"{stage.share:.0%}",
                    format_ns(alone.figures.median_ns),
                    describe_placement(alone.outcome.placement) if alone.delegates else UNKNOWN,
                ]
            )
    return Table(["stage", "configuration", "runs", "in a frame", "share", "once, alone", "delegated"], rows, 2)
