"""What the versions of a run are is one row of a table. This puts the runtimes there, in place of the models."""

from dataclasses import replace

import pytest

from harness.analysis.compare import pairs
from harness.analysis.compare.versions import Versions
from harness.analysis.run_analysis import analyse
from harness.report.assembly import make_report
from harness.report.formats.by_name import render
from harness.results.records.judging import Judging, Limit
from tests.made_up.runs import cell, made_up


def runtimes_as_versions(run, judging):
    old, *new = dict.fromkeys(record.configuration.runtime for record in run.cells)
    return Versions(
        version_of=lambda record: record.configuration.runtime,
        shared_by_twins=lambda record: (record.model, record.configuration.delegate),
        name_of=str,
        shown=dict.fromkeys(new, old),
        gated=dict.fromkeys(new, old),
        old=[old],
    )


@pytest.fixture
def on_two_runtimes(monkeypatch):
    """One model. The new runtime doubles XNNPACK's time, and has lost the GPU."""
    monkeypatch.setitem(pairs.AXES, "models", runtimes_as_versions)
    times_ns = [("builtin", 3000), ("xnnpack", 1000), ("gpu", 500), ("builtin", 3000), ("xnnpack", 2000)]
    stored = made_up(*(cell([time_ns] * 12, delegate=delegate) for delegate, time_ns in times_ns))
    for record in stored.run.cells[3:]:
        stored.run.cells[record.id] = replace(record, configuration=replace(record.configuration, runtime="litert 3"))
    return stored


def test_the_gates_follow_the_axis(on_two_runtimes):
    analysis = analyse(on_two_runtimes, Judging(fail_if_slower=0.05, limits=(Limit("median", 2500),)))
    assert [(gate.gate.kind, gate.cell, gate.result) for gate in analysis.gates] == [
        ("slowdown", 3, "pass"),
        ("slowdown", 4, "fail"),
        ("slowdown", 2, "fail"),
        # The old version is exempt from limits.
        ("limit", 3, "fail"),
        ("limit", 4, "pass"),
    ]


def test_the_report_follows_the_axis(on_two_runtimes):
    text = " ".join(render(make_report([analyse(on_two_runtimes)]), "table").split())
    assert "Against litert 2, litert 3 is the same in 1 of 2 configurations and slower in 1 (2.00 times" in text
    assert "It has no result in 1 configuration in which litert 2 has one." in text
