"""The error that each layer of a new version adds by itself, along the graph."""

from collections.abc import Sequence

import numpy as np

from harness.report.html.canvas import Chart, Scale
from harness.results.records.located import Finding, Search

_HEIGHT_PX = 220
# Less than this is nothing beside 8-bit rounding.
_LEAST_SHOWN = 1e-4


def layer_error_chart(search: Search, findings: Sequence[Finding]) -> Chart | None:
    if not search.layers:
        return None
    across, up = Scale(-0.03 * search.nodes, 1.03 * search.nodes), Scale(_LEAST_SHOWN, 3, log=True)
    chart = Chart("The error that each layer adds by itself, as a share of its values", _HEIGHT_PX)
    chart.axis(across, lambda node: f"node {node:g}", [tick for tick in across.ticks() if tick == round(tick)])
    chart.levels(up, lambda share: f"{100 * share:g}%")
    shares = across.share([layer.node for layer in search.layers])
    for style, name, errors in (
        ("third", "in its worst channel", [layer.of_worst_channel for layer in search.layers]),
        ("second", "over its channels", [layer.of_channels for layer in search.layers]),
        ("first", "in the whole tensor", [layer.of_tensor for layer in search.layers]),
    ):
        chart.line(f"series {style}", shares, chart.tops_px(up, errors))
        chart.legend.append((f"series {style}", name))
    if findings:
        blamed = across.share([finding.node for finding in findings])
        chart.strokes("limit", np.asarray(blamed), 0, _HEIGHT_PX)
        chart.legend.append(("limit", "spoils the outputs"))
    return chart
