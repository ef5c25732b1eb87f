"""How time is spent. The assertions hold at any speed: a busy machine can lengthen a wait, but never shorten it."""

import json
import sys

import pandas as pd
import pytest

from tests.delegate_behaviours import external
from tests.made_up import toy_models
from tests.support import TINY_CNN, asset, codes


@pytest.fixture(params=["python", "c-tflite"])
def runtime(request):
    return ("--runtime", asset("liblitert-lm.so")) if request.param == "c-tflite" else ()


def stored(cli):
    return json.loads((cli.folder / "out/run.json").read_text()), pd.read_csv(cli.folder / "out/samples.csv")


def test_a_loose_precision_stops_at_the_first_look(cli):
    (cell,) = cli(
        "run", TINY_CNN, "--delegate", "xnnpack", "--precision", "5000%", "--rounds", 50, "--json", "--out", "out"
    ).cells
    run = stored(cli)[0]
    # A round that other programs disturbed is no evidence, and puts the end off.
    if any(record["disturbed"] for record in run["rounds"][:10]):
        assert cell["rounds"] >= 10
    else:
        assert (cell["rounds"], run["stopped_at_look"]) == (10, {"local": 1})


def test_a_precision_of_nothing_is_never_reached(cli):
    cli("run", TINY_CNN, "--delegate", "xnnpack", "--precision", "0%", "--rounds", 12, "--runs", 1, "--out", "out")
    run = stored(cli)[0]
    assert len(run["rounds"]) == 12
    assert not run["may_stop_early"]
    assert "contradict" in cli("run", TINY_CNN, "--precision", "0%", "--sustain", 1).error


def test_a_spent_budget_ends_after_one_round(cli):
    assert cli("run", TINY_CNN, "--delegate", "xnnpack", "--budget", "1ms", "--json").cells[0]["rounds"] == 1


def test_start_up_is_compared_between_new_processes(cli):
    result = cli.once(TINY_CNN, "--delegate", "builtin,xnnpack", "--metric", "startup", "--rounds", 6, "--out", "out")
    assert (result.json["comparisons"][0]["rounds"], any(r["forked"] for r in stored(cli)[0]["rounds"])) == (6, False)


def test_warm_up_that_never_settles_is_told(cli, plugin):
    model = cli.write("m.tflite", toy_models.unary("NEG"))
    (cell,) = cli(
        "run",
        model,
        "--delegate",
        external(plugin, mode="quicken", spin_us=1_000_000),
        "--quick",
        "--rounds",
        1,
        "--no-check",
        "--json",
    ).cells
    assert "unsettled" in codes(cell)


def test_a_delay_is_outside_the_timing(cli, runtime):
    (cell,) = cli.once(
        cli.write("m.tflite", toy_models.unary("NEG")),
        *runtime,
        "--delegate",
        "builtin",
        "--delay",
        "50ms",
        "--out",
        "out",
    ).cells
    samples = stored(cli)[1]
    assert (samples.start_ns.diff() - samples.latency_ns.shift()).min() >= 50e6 > cell["min_ns"]
    assert cell["missed_deadlines"] is None


def test_a_rate_spaces_the_runs_and_counts_missed_deadlines(cli, runtime, plugin):
    delegates = f"builtin,{external(plugin, spin_us=210_000)}"
    model = cli.write("m.tflite", toy_models.unary("NEG"))
    quick, slow = cli.once(model, *runtime, "--delegate", delegates, "--rate", 5, "--no-check", "--out", "out").cells
    starts_ns = stored(cli)[1].query("cell == 0").start_ns
    assert starts_ns.max() - starts_ns.min() >= 2 * 200e6
    assert quick["missed_deadlines"] < slow["missed_deadlines"] == 3
    assert "missed_deadlines" in codes(slow)


def test_sustain_keeps_summaries_past_the_cap_and_says_so(cli):
    lower_cap = "import harness.measure.rounds.sustained as s; s.MOST_SAMPLES = 500; import harness.__main__"
    cli.command = [sys.executable, "-c", lower_cap]
    model = cli.write("m.tflite", toy_models.unary("NEG"))
    (cell,) = cli(
        "run", model, "--delegate", "builtin", "--sustain", "3s", "--limit", "p99=1s", "--json", "--out", "out"
    ).cells
    timeline = cell["sustained"]["timeline"]
    assert [second["second"] for second in timeline] == sorted({second["second"] for second in timeline})
    assert (cell["rounds"], cell["runs"]) == (1, sum(second["runs"] for second in timeline))
    assert cell["min_ns"] <= cell["p90_ns"] <= cell["p99_ns"] <= 1.001 * max(second["max_ns"] for second in timeline)
    assert cli("report", "out", "--limit", "p90=1s").status == 0
    assert ((stored(cli)[1].phase == "timed").sum(), "samples_capped" in codes(cell)) == (500, True)
    assert "as long a run as the first" in cli("report", "out", "-v").stdout
