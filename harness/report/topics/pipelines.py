"""What a report says of a pipeline: whether its frame fits, and which stage takes the time."""

from collections.abc import Sequence

from harness.analysis.figures.summary import CellSummary
from harness.analysis.gates.results import WORST_RESULT_FIRST
from harness.report.blocks import Table
from harness.report.contents import Entry, Report
from harness.report.labels import Clause, configuration_labels, describe_placement
from harness.results.metrics import METRICS
from harness.runtimes.delegates import AUTO
from harness.units import UNKNOWN, format_ns, list_names

NOT_MODELLED = "The app's own code between the stages is not counted."
_FRAME_FIGURES = ("p99", "p90", "mean", "median")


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
            label = f"{usual} with {list_names(others)}" if others else usual
            labels[summary.cell.id] = f"{label}, again" if label in labels.values() else label
    return labels


def best_mix(entry: Entry) -> str | None:
    return f"its stages' best configurations give {entry.label}" if entry.cell.configuration.delegate == AUTO else None


def _fit(report: Report, best: Entry) -> str | None:
    """By the limit on the frame that leaves it the least room. It fits only if every such gate passed."""
    limits = []
    for result in report.gates:
        if result.cell == best.id and (figure := result.gate.figure) in _FRAME_FIGURES:
            # A figure that is unknown has failed its gate.
            spare_ns = result.gate.threshold - (best.summary.figure(figure) or 0)
            limits.append((result.result, spare_ns, format_ns(result.gate.threshold), METRICS[figure].label))
    if not limits:
        return None
    state, spare_ns, most, label = min(limits, key=lambda limit: (WORST_RESULT_FIRST.index(limit[0]), limit[1]))
    if state == "pass":
        return f"it fits {most} with {format_ns(spare_ns)} to spare, by its {label}"
    if state == "fail" and spare_ns < 0:
        return f"it does not fit {most}: its {label} is {format_ns(-spare_ns)} over"
    return f"the run cannot tell whether its {label} fits {most}"


def opening(report: Report, best: Entry, advice: Clause, figure: str) -> list[str]:
    stages = best.summary.parts.stages
    largest = max(stages, key=lambda stage: stage.share)
    share = f"{largest.name} takes {largest.share:.0%}"
    if fit := _fit(report, best):
        return [f"{fit}; {share}." if len(stages) > 1 else f"{fit}.", advice.as_sentence, figure]
    return [advice.text, figure, f"Of that, {share}."] if len(stages) > 1 else [advice.text, figure]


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
