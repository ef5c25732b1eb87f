"""--versions runtimes: the runtimes are the old and the new version, in place of the models."""

from dataclasses import replace

import pytest

from harness.analysis.run_analysis import analyse
from harness.report.assembly import make_report
from harness.report.formats.by_name import render
from harness.results.reader import read_run
from harness.results.records.devices import DeviceFacts
from harness.results.records.judging import Judging, Limit
from tests.made_up.runs import cell, made_up
from tests.support import TINY_CNN, asset


@pytest.fixture
def on_two_runtimes():
    """One model. The new runtime doubles XNNPACK's time, and has lost the GPU."""
    times_ns = [("builtin", 3000), ("xnnpack", 1000), ("gpu", 500), ("builtin", 3000), ("xnnpack", 2000)]
    stored = made_up(*(cell([time_ns] * 12, delegate=delegate) for delegate, time_ns in times_ns), versions="runtimes")
    for record in stored.run.cells[3:]:
        stored.run.cells[record.id] = replace(record, configuration=replace(record.configuration, runtime="litert 3"))
    return stored


def test_the_gates_follow_the_axis(on_two_runtimes):
    analysis = analyse(
        on_two_runtimes, Judging(versions="runtimes", fail_if_slower=0.05, limits=(Limit("median", 2500),))
    )
    assert [(gate.gate.kind, gate.cell, gate.result) for gate in analysis.gates] == [
        ("slowdown", 3, "pass"),
        ("slowdown", 4, "fail"),
        ("slowdown", 2, "fail"),
        # The old version is exempt from limits.
        ("limit", 3, "fail"),
        ("limit", 4, "pass"),
    ]


@pytest.mark.parametrize("form", ["summary", "table", "markdown"])
def test_the_report_follows_the_axis(on_two_runtimes, form):
    text = " ".join(render(make_report([analyse(on_two_runtimes)]), form).split())
    assert "With litert 3 xnnpack (1 thread), it takes 2.00 times as long as litert 2" in text
    assert "It has no result in 1 configuration in which litert 2 has one." in text


def test_configurations_are_compared_within_a_runtime_and_a_baseline_names_the_old_one(on_two_runtimes):
    def pairs(**judging):
        comparisons = analyse(on_two_runtimes, Judging(versions="runtimes", **judging)).comparisons
        return [(entry.kind[0], entry.baseline, entry.candidate) for entry in comparisons]

    assert pairs() == [("c", 0, 1), ("c", 0, 2), ("c", 3, 4), ("m", 0, 3), ("m", 1, 4)]
    assert pairs(baselines=("litert 3",))[3:] == [("m", 3, 0), ("m", 4, 1)]


def test_a_device_that_loaded_only_one_runtime_does_not_pass(on_two_runtimes):
    run = on_two_runtimes.run
    run.devices.append(DeviceFacts("phone", "android", ("arm64-v8a",)))
    run.cells[2] = replace(run.cells[2], device="phone")
    gates = analyse(on_two_runtimes, Judging(versions="runtimes", fail_if_slower=2)).gates
    assert [(gate.cell, gate.result) for gate in gates] == [(3, "pass"), (4, "pass"), (2, "unclear")]


def test_two_real_runtimes_alternate_and_get_gates_and_agreement(cli):
    runtimes = ("--runtime", f"python:{asset('tflite-runtime')}", "--runtime", "litert", "--versions", "runtimes")
    gates = ("--fail-if-slower", "5%", "--min-agreement", "98%")
    result = cli(
        "run",
        TINY_CNN,
        TINY_CNN,
        *runtimes,
        *gates,
        "--delegate",
        "xnnpack",
        "--rounds",
        2,
        "--json",
        "--out",
        "out",
    )
    comparisons = result.json["comparisons"]
    assert [(entry["kind"], entry["baseline"], entry["candidate"]) for entry in comparisons] == [
        ("model", 0, 1),
        ("model", 2, 3),
    ]
    assert [entry["agreement"]["result"] for entry in comparisons] == ["agree", "agree"]
    assert [gate["cell"] for gate in result.json["gates"]] == [1, 3, 1, 3]
    assert all(record.slices_ns for record in read_run(cli.folder / "out").rounds[4:])
    assert "Give --runtime twice" in cli("run", TINY_CNN, "--versions", "runtimes").error
