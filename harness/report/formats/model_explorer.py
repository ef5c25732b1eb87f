"""A profile as node data for Google's Model Explorer, whose Flatbuffer adapter numbers nodes as the model does."""

import json

from harness.analysis.compare.baselines import resolve_baselines
from harness.errors import HarnessError
from harness.report.contents import Entry, Report

_GRADIENT = [{"stop": 0, "bgColor": "#ffffff"}, {"stop": 1, "bgColor": "#e69f00"}]


def _chosen(report: Report) -> Entry:
    """The fastest profiled configuration of the last run's first model, or of what --baseline names."""
    analysis = report.analyses[-1]
    named = resolve_baselines(analysis.judging.baselines, analysis.run)
    entries = [
        entry
        for entry in report.entries
        if entry.analysis is analysis and entry.cell.model == named.model and named.names_configuration(entry.cell)
        if entry.outcome.profile and entry.outcome.profile.layers and entry.summary.status == "ok"
    ]
    if not entries:
        raise HarnessError("This run has no profile with layers for Model Explorer. Measure again with --profile.")
    return min(entries, key=lambda entry: entry.figures.median_ns or 0)


def render_model_explorer(report: Report) -> str:
    entry = _chosen(report)
    profile = entry.profile
    assert profile
    graphs = {layer.subgraph: layer.graph for layer in profile.layers}
    traced = [(op, op.nodes[0]) for op in profile.ops if op.name and op.nodes]
    untraced = 1 - sum(op.mean_ns for op, _ in traced) / (profile.ops_ns or 1)
    name = f"microseconds with {entry.label} on {entry.short_device_name}; {untraced:.0%} is in no node"
    document = {
        graph: {
            "name": name,
            "results": {str(node): {"value": op.mean_ns / 1e3} for op, node in traced if op.subgraph == subgraph},
            "gradient": _GRADIENT,
        }
        for subgraph, graph in graphs.items()
    }
    return json.dumps(document, indent=1) + "\n"
