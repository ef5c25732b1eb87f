"""Pipelines on this machine, through both runners."""

import json
import re
import signal

import jsonschema
import pytest
from bs4 import BeautifulSoup

from harness.model.writer import ModelWriter
from tests.delegate_behaviours import external
from tests.made_up import toy_models
from tests.pipeline_behaviours import *  # noqa: F403
from tests.pipeline_behaviours import frames, known_stages, write_suite
from tests.support import strict_schema, wait_until


@pytest.fixture(params=["python", "c"])
def measure(request, cli):
    runtime = ("--runtime", request.getfixturevalue("native_runtime")) if request.param == "c" else ()
    return lambda *arguments: cli.once(*arguments, *runtime)


def test_auto_measures_one_mix_of_each_stages_best(cli):
    suite = write_suite(cli, [{"model": "cnn"}, {"model": "first", "threads": 1}, {"model": "second"}])
    result = cli.once(suite, "--threads", "1,2", "--runs", 20)
    (frame,) = frames(result)
    assert frame["delegate"] == "auto"
    for stage in frame["stages"]:
        chosen = result.cells[stage["cell"]]
        others = [cell for cell in result.cells if cell["model"] == chosen["model"] and cell["status"] == "ok"]
        assert chosen in others
    best = {result.cells[ranking["best"]]["model"]: ranking["best"] for ranking in result.json["rankings"]}
    assert frame["stages"][0]["cell"] == best["cnn"]
    assert result.cells[frame["stages"][1]["cell"]]["threads"] == 1
    assert not [entry for entry in result.json["comparisons"] if entry["kind"] == "model"]


def test_a_limit_that_each_stage_meets_fails_on_the_frame(cli, plugin, native_runtime):
    suite = write_suite(cli, known_stages(cli, plugin))
    flags = ("--runtime", native_runtime, "--delegate", "builtin", "--rounds", 7, "--runs", 12)
    result = cli("run", suite, *flags, "--limit", "median=7ms", "--out", "out")
    gates = cli("report", "out", "--json").json["gates"]
    assert len(gates) == 1
    # On a busy machine it cannot be told how much of the time was the pipeline's own.
    assert gates[0]["result"] != "pass"
    assert "fits 7" not in result.stdout.replace("whether its median fits", "")

    roomy = write_suite(cli, known_stages(cli, plugin), 'limit = { median = "1s" }')
    result = cli("run", roomy, *flags, "--report", "page.html")
    text = " ".join(result.stdout.split())
    assert result.status == 0
    assert "fits 1.00 s with 9" in text
    assert "second takes " in text
    assert "the app's own code between the stages" in text.partition("Not checked:")[2]
    page = BeautifulSoup((cli.folder / "page.html").read_text(), "html.parser")
    assert [item.get_text(strip=True) for item in page.select("#stages figure li")][:2] == ["first", "second"]
    headers = [header.get_text(strip=True) for header in page.select("#stages th")]
    assert headers[:3] == ["model and device", "stage", "configuration"]


def test_the_stages_and_the_frame_share_one_budget(cli):
    suite = write_suite(cli, [{"model": "first"}, {"model": "second"}])
    cli("run", suite, "--delegate", "builtin", "--no-check", "--budget", 2, "--precision", "0%", "--out", "out")
    rounds = json.loads((cli.folder / "out/run.json").read_text())["rounds"]
    for cells, most_s in (((0, 1), 1), ((0, 1, 2), 2)):
        spent_s = [record["duration_ns"] / 1e9 for record in rounds if record["cell"] in cells]
        # A turn is started if it seems to fit, so the last one, of two rounds, may end past the budget.
        assert sum(spent_s[:-2]) <= most_s


def test_stages_that_are_right_alone_and_wrong_together_are_caught(cli, plugin):
    # One library serves both, so the second's mode reaches the first. Only the first's output is long enough to suffer.
    stages = [
        {"model": "first", "delegate": external(plugin, mode="right")},
        {"model": "second", "delegate": external(plugin, mode="halve_scores")},
    ]
    result = cli.once(write_suite(cli, stages), "--delegate", "builtin")
    (frame,) = frames(result)
    assert result.statuses[:-1] == ["ok", "ok"]
    assert frame["status"] == "mismatch"
    assert "in stage 'first', against that model alone" in frame["message"]


def test_frames_are_paced_and_sustained(cli, plugin):
    suite = write_suite(cli, known_stages(cli, plugin))
    (paced,) = frames(cli.once(suite, "--delegate", "builtin", "--rate", 200, "--runs", 10, "--out", "out"))
    assert "missed_deadlines" in [warning["code"] for warning in paced["warnings"]]
    result = cli("run", suite, "--delegate", "builtin", "--sustain", "2s", "--json")
    assert [bool(cell["sustained"]) for cell in result.cells] == [False, False, True]
    assert result.cells[-1]["sustained"]["timeline"][0]["median_ns"] >= 8_000_000


def test_a_resumed_run_keeps_its_mix(cli, native_runtime):
    suite = write_suite(cli, [{"model": "cnn"}, {"model": "first"}])
    flags = ("--runtime", native_runtime, "--rounds", 4, "--runs", 300, "--warmup", 1)
    process = cli.start("run", suite, *flags, "--out", "out", "--json")
    journal = cli.folder / "out/journal.jsonl"
    wait_until(lambda: journal.exists() and re.search(r'"stage_cells": \[\d.*\n(.*\n)*\{"round"', journal.read_text()))
    process.send_signal(signal.SIGKILL)
    cli.finish(process)
    before = [cell["stages"] for cell in frames(cli("report", "out", "--json")) if cell["stages"]]
    after = frames(cli("run", "--resume", "out", "--json"))
    assert {cell["rounds"] for cell in after} == {4}
    assert before
    for stages in before:
        assert [stage["cell"] for stage in stages] in [[stage["cell"] for stage in cell["stages"]] for cell in after]


def test_a_stage_can_be_a_signature(cli):
    model = ModelWriter()
    for key, op in (("encode", "NEG"), ("decode", "ABS")):
        graph = model.graph(key)
        graph.output("y", graph.op(op, [graph.input("x", [1, 8])], graph.tensor([1, 8])))
    cli.write("codec.tflite", model.to_bytes())
    head = 'model = ["codec.tflite"]\n[[pipeline]]\nname = "feature"\nstages = '
    stages = '[{ model = "codec", signature = "encode" }, { model = "codec", signature = "decode", times = 4 }]'
    result = cli.once(cli.write("suite.toml", head + stages), "--delegate", "builtin")
    (frame,) = frames(result)
    assert [result.cells[stage["cell"]]["signature"] for stage in frame["stages"]] == ["encode", "decode"]
    jsonschema.validate(result.json, strict_schema())
    assert "Give the stage its signature" in cli.once(cli.write("suite.toml", head + '["codec"]')).error


@pytest.mark.parametrize(
    ("stages", "words"),
    [
        ("[]", "1 to 32 stages"),
        ('["frist"]', "no .tflite model 'frist'"),
        ('[{ model = "first", times = 0 }]', "stage 1: times"),
        ('["first", { model = "first", time = 2 }]', "stage 2: there is no key 'time'"),
        ('[{ model = "first", delegate = "auto" }]', "a stage has one delegate"),
        ("[3]", "neither a name nor a table"),
    ],
)
def test_a_bad_stage_gets_its_place_and_what_to_do(cli, stages, words):
    cli.write("first.tflite", toy_models.unary("NEG"))
    error = cli.once(
        cli.write("s.toml", f'model = ["first.tflite"]\n[[pipeline]]\nname = "p"\nstages = {stages}')
    ).error
    assert words in error
    assert "s.toml, line 4" in error
