"""A kind of cell has a class in the plan, and a row in the table of each layer that treats the kinds differently."""

from typing import get_args

from harness.analysis.figures.kinds import KIND_ANALYSIS
from harness.measure.kinds import KIND_MEASURING
from harness.plan.cells import Cell
from harness.report.kinds import KIND_TEXT
from harness.results.records.cells import ModelKind


def test_every_layer_knows_every_kind():
    for known in ([cell.kind for cell in Cell.__subclasses__()], KIND_MEASURING, KIND_ANALYSIS, KIND_TEXT):
        assert sorted(known) == sorted(get_args(ModelKind))
