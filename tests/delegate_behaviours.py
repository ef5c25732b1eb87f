"""Tests that every way of reaching a runner must pass. A module imports them and defines `target` or `measure`."""

import re

import pandas as pd
import pytest

from tests.made_up import toy_models


@pytest.fixture
def measure(cli, target):
    return lambda *arguments: cli.once(*target, *arguments)


def external(plugin, **options):
    return ":".join([f"external:path='{plugin}'", *(f"{key}={value}" for key, value in options.items())])


def test_each_behaviour_of_a_delegate_gets_its_row(cli, measure, plugin):
    expected = {
        "right": ("ok", ""),
        "noise": ("ok", ""),
        "wrong": ("mismatch", "is off by"),
        "nan": ("mismatch", "has NaN"),
        "stale": ("mismatch", "is the same for every input"),
        "idle": ("mismatch", "output 'y'"),
        "nothing": ("fallback", "took 0 of 2 nodes"),
        "refuse": ("fallback", "Failed to reach the accelerator"),
        "fail": ("failed", "the stand-in gave up"),
        "crash": ("crashed", "SIGSEGV"),
        "hang": ("timeout", "limit of 3 s"),
    }
    delegates = ",".join(
        [*(external(plugin, mode=mode) for mode in expected), external(plugin, colour="red"), "builtin"]
    )
    result = measure(cli.write("m.tflite", toy_models.unary("ABS", "NEG")), "--delegate", delegates, "--timeout", 3)
    assert (result.status, result.statuses) == (3, [status for status, _ in expected.values()] + ["unavailable", "ok"])
    for cell, (status, words) in zip(result.cells, expected.values(), strict=False):
        assert words in (cell["message"] or "")
        assert cell["runs"] == (3 if status in ("ok", "mismatch") else 0)
    assert "no such option" in result.cells[-2]["message"]
    # Only the cells that are ok are compared.
    compared = {entry[side] for entry in result.json["comparisons"] for side in ("baseline", "candidate")}
    assert compared == {0, 1, len(result.cells) - 1}


def test_what_a_delegate_leaves_goes_to_xnnpack_and_is_counted_apart(cli, measure, plugin):
    model = cli.write("m.tflite", toy_models.negations())
    (cell,) = measure(model, "--delegate", external(plugin)).cells
    counts = {
        "nodes": 5,
        "delegated": 3,
        "partitions": 2,
        "left_on_cpu": {"SIGN": 1, "SQUARE": 1},
        "left_to_xnnpack": 1,
        "graphs": [],
    }
    assert (cell["placement"], cell["output_check"]["result"]) == ({**counts, "reason": None}, "match")
    strict = measure(model, "--delegate", external(plugin), "--require-full-delegation")
    assert (strict.status, strict.statuses) == (3, ["failed"])
    assert "took 3 of 5 nodes" in strict.cells[0]["message"]


def test_a_known_time_is_the_time_reported(cli, measure, plugin):
    model = cli.write("m.tflite", toy_models.unary("NEG"))
    (cell,) = measure(model, "--delegate", external(plugin, spin_us=2000), "--runs", 200).cells
    # A busy machine can lengthen any run but shorten none, and cannot lengthen all 200.
    assert 2_000_000 <= cell["min_ns"] < 2_100_000


def test_a_plug_in_gets_its_libraries_environment_and_folder(cli, measure, needy_plugin):
    plugin, folder = needy_plugin
    full = external(plugin, libs=f'"{folder}"', file="{libs}/libcompanion.so", **{"env.STAND_IN_MODE": "right"})
    delegates = ",".join([full, external(plugin, libs=f'"{folder}"'), external(plugin)])
    result = measure(cli.write("m.tflite", toy_models.unary("NEG")), "--delegate", delegates)
    assert result.statuses == ["ok", "fallback", "unavailable"]
    assert "libcompanion.so" in result.cells[2]["message"]


def test_wrong_scores_cannot_hide_behind_large_boxes(cli, measure, plugin):
    modes = [
        external(plugin, mode="right", fp16="true"),
        external(plugin, mode="halve_scores"),
        external(plugin, mode="halve_scores", fp16="true"),
        external(plugin, mode="zero_scores", fp16="true"),
    ]
    model = cli.write("m.tflite", toy_models.detector())
    result = measure(model, "--delegate", ",".join(modes))
    assert result.statuses == ["ok", "mismatch", "mismatch", "mismatch"]
    assert re.search("It differs from .* too", result.cells[1]["message"])
    loose = measure(model, "--delegate", external(plugin, mode="zero_scores"), "--tolerance", "5%")
    assert loose.statuses == ["mismatch"]


def test_wrong_labels_behind_arg_max_are_a_mismatch(cli, measure, plugin):
    modes = [external(plugin, mode="right"), external(plugin, mode="flip"), external(plugin, mode="flip", fp16="true")]
    result = measure(cli.write("m.tflite", toy_models.classifier()), "--delegate", ",".join(modes))
    assert result.statuses == ["ok", "mismatch", "mismatch"]
    assert result.cells[1]["output_check"]["outputs"][0]["top1_agreement"] == 0


def test_every_sample_of_a_folder_is_checked(cli, measure, plugin):
    for number in range(20):
        # Only the one sample that starts with 6 goes wrong.
        cli.write(f"samples/{number}.csv", ",".join([str(6 if number == 13 else number / 10)] * 16))
    delegates = f"{external(plugin, mode='right')},{external(plugin, mode='nan_from_6')}"
    model = cli.write("m.tflite", toy_models.unary("ABS", "NEG"))
    result = measure(model, "--delegate", delegates, "--input", "samples")
    assert result.statuses == ["ok", "mismatch"]
    assert result.cells[0]["output_check"]["samples"] == 20


def test_each_latency_is_stored_with_the_sample_that_it_had(cli, measure):
    # A busy machine can lengthen any run but shorten none, and the long loop takes a thousand times the short one.
    for number in range(10):
        cli.write(f"samples/{number}.csv", "20000" if number % 3 == 0 else "1")
    model = cli.write("m.tflite", toy_models.countdown())
    measure(model, "--delegate", "builtin", "--input", "samples", "--runs", 100, "--out", "out")
    fastest_ns = pd.read_csv(cli.folder / "out/samples.csv").groupby("sample").latency_ns.min()
    assert list(fastest_ns.index[fastest_ns > 30 * fastest_ns.min()]) == [0, 3, 6, 9]


def test_an_error_that_fp16_explains_is_condemned_only_in_a_plugin_said_to_compute_in_fp32(cli, measure, plugin):
    stated = ({}, {"computes": "fp16"}, {"computes": "fp32"})
    delegates = ",".join(external(plugin, mode="half", **options) for options in stated)
    cells = measure(cli.write("m.tflite", toy_models.unary("ABS", "NEG")), "--delegate", delegates).cells
    assert [cell["output_check"]["result"] for cell in cells] == ["inconclusive", "match", "mismatch"]
    assert "computes=fp16" in cells[0]["output_check"]["message"]
