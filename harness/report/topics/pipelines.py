"""What a report says of a pipeline: whether its frame fits, and which stage takes the time."""

from collections.abc import Sequence

from harness.analysis.gates.limits import applies, gate_name
from harness.report.blocks import Table
from harness.report.contents import Entry, Report
from harness.report.labels import describe_placement
from harness.results.metrics import METRICS
from harness.units import UNKNOWN, format_ns

NOT_MODELLED = "The app's own code between the stages is not counted."
_FRAME_FIGURES = ("p99", "p90", "mean", "median")
# The advice starts with one of these, or else with a name, which keeps its case.
_OWN_WORDS = ("use ", "only ", "its ", "other programs ")


def _fit(report: Report, best: Entry) -> str | None:
    """By the limit on the frame that leaves it the least room. It fits only if every such gate passed."""
    results = {gate.gate: gate.result for gate in report.gates if gate.cell == best.id}
    held = []
    for limit in best.analysis.judging.limits:
        if limit.figure in _FRAME_FIGURES and applies(limit, best.cell.model) and gate_name(limit) in results:
            # A figure that is unknown has failed its gate.
            spare_ns = limit.most - (best.summary.figure(limit.figure) or 0)
            held.append((spare_ns, limit, results[gate_name(limit)]))
    if not held:
        return None
    spare_ns, limit, result = min(held, key=lambda own: (("fail", "unclear", "pass").index(own[2]), own[0]))
    most, label = format_ns(limit.most), METRICS[limit.figure].label
    if result == "pass":
        return f"it fits {most} with {format_ns(spare_ns)} to spare, by its {label}"
    if result == "fail" and spare_ns < 0:
        return f"it does not fit {most}: its {label} is {format_ns(-spare_ns)} over"
    return f"the run cannot tell whether its {label} fits {most}"


def pipeline_opening(report: Report, best: Entry, advice: str, figure: str) -> list[str]:
    largest = max(best.summary.stages, key=lambda stage: stage.share)
    share = f"{largest.name} takes {largest.share:.0%}"
    if not (fit := _fit(report, best)):
        return [advice, figure, *([f"Of that, {share}."] if best.summary.stages[1:] else [])]
    advice = advice[0].upper() + advice[1:] if advice.startswith(_OWN_WORDS) else advice
    return [f"{fit}; {share}." if best.summary.stages[1:] else f"{fit}.", advice, figure]


def stage_table(report: Report, entries: Sequence[Entry]) -> Table:
    rows = []
    for entry in entries:
        for stage, alone in zip(entry.summary.stages, report.stage_entries(entry), strict=False):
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
