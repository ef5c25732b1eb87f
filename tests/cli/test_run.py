"""`run` on this machine, through the command."""

import json
import re
import subprocess
import sys
from itertools import pairwise

import pandas as pd
import pytest

from tests.made_up import toy_models
from tests.support import ONE_ROUND, TINY_CNN, Cli, codes

CPU = ("--delegate", "builtin,xnnpack")


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    cli = Cli(tmp_path_factory.mktemp("run"))
    cli.afresh = True
    result = cli("run", TINY_CNN, *CPU, "--threads", "1,2", "--rounds", 8, "--runs", 15, "--warmup", 2, "--json")
    assert result.status == 0, result.stderr
    (folder,) = (cli.folder / "reports").iterdir()
    return cli, result.json, folder


def test_every_figure_can_be_recomputed_from_the_stored_samples(measured):
    _, document, folder = measured
    samples = pd.read_csv(folder / "samples.csv")
    assert list(samples) == ["cell", "round", "phase", "index", "start_ns", "latency_ns"]
    assert (document["directory"], len(samples)) == (str(folder), 4 * 8 * 17)
    for cell in document["cells"]:
        rows = samples[samples.cell == cell["id"]]
        timed = rows[rows.phase == "timed"]
        medians = timed.groupby("round").latency_ns.median()
        assert (cell["status"], cell["rounds"], cell["runs"]) == ("ok", 8, 120)
        assert cell["median_ns"] == round(medians.median())
        assert cell["interval_ns"] == [medians.min(), medians.max()]
        assert (cell["min_ns"], cell["mean_ns"]) == (timed.latency_ns.min(), round(timed.latency_ns.mean()))
        assert [cell["p90_ns"], cell["p99_ns"]] == pytest.approx(timed.latency_ns.quantile([0.9, 0.99]), abs=1)
        assert cell["first_ns"] in set(rows.groupby("round").latency_ns.first())


def test_cells_take_turns_in_changing_order_and_never_overlap(measured):
    samples = pd.read_csv(measured[2] / "samples.csv").sort_values("start_ns")
    assert samples["round"].is_monotonic_increasing
    assert len({tuple(turn.cell.unique()) for _, turn in samples.groupby("round")}) > 1
    assert all(a.start_ns + a.latency_ns <= b.start_ns for a, b in pairwise(samples.itertuples()))


def test_start_up_and_memory_come_from_new_processes(measured):
    _, document, folder = measured
    rounds = json.loads((folder / "run.json").read_text())["rounds"]
    assert any(record["forked"] for record in rounds) == (sys.platform == "linux")
    for cell in document["cells"]:
        new = pd.json_normalize([r for r in rounds if r["cell"] == cell["id"] and not r["forked"]])
        assert cell["load_ns"] == round(new["startup.load_ns"].median())
        assert cell["peak_rss_bytes"] == round(new.peak_rss_bytes.median()) > cell["baseline_rss_bytes"]
        assert (cell["delegate_ns"] is None) == (cell["delegate"] == "builtin")


def test_a_stored_run_reports_the_same_again_within_100_columns(measured):
    cli, document, folder = measured
    assert cli("report", folder, "--format", "json").json == document
    table = cli("report", folder, "-v").stdout
    assert max(map(len, table.splitlines())) <= 100
    assert re.search(r"^xnnpack \(2 threads\) +120 +[\d.]+ [mu]s ", table, re.MULTILINE)


def test_peak_memory_is_not_the_parents(cli):
    cli.command = [sys.executable, "-c", "ballast = b'x' * 400_000_000; from harness.cli.main import main; main()"]
    assert 5e6 < cli.once(TINY_CNN, "--delegate", "builtin").cells[0]["peak_rss_bytes"] < 200e6


def test_too_few_samples_withhold_the_tail_and_the_interval(cli):
    (cell,) = cli.once(TINY_CNN, "--delegate", "builtin").cells
    assert (cell["p90_ns"], cell["p99_ns"], cell["interval_ns"]) == (None, None, None)
    assert "few_rounds" in codes(cell)


def test_a_microsecond_model_stores_a_bounded_number_of_samples(cli):
    (cell,) = cli(
        "run", cli.write("m.tflite", toy_models.identity()), "--delegate", "builtin", "--quick", "--json"
    ).cells
    assert cell["rounds"] >= 6
    assert 100 <= cell["runs"] <= 100_000


def test_a_delegate_that_takes_nothing_has_no_time(cli):
    model = cli.write("m.tflite", toy_models.two_signatures())
    result = cli.once(model, "--delegate", "xnnpack", "--out", "out")
    assert [(cell["signature"], cell["status"]) for cell in result.cells] == [("square", "ok"), ("sign", "fallback")]
    assert (result.status, result.cells[1]["median_ns"]) == (3, None)
    assert set(pd.read_csv(cli.folder / "out" / "samples.csv").cell) == {0}
    automatic = cli.once(model, "--signature", "sign")
    assert (automatic.status, automatic.statuses[:2]) == (0, ["ok", "fallback"])


def test_a_shape_sweep_makes_a_cell_for_each_shape(cli):
    result = cli.once(TINY_CNN, "--delegate", "xnnpack", "--shape", "image=2,96,96,3", "--shape", "0=5,96,96,3")
    assert [(cell["shapes"], cell["status"]) for cell in result.cells] == [
        ({"image": [batch, 96, 96, 3]}, "ok") for batch in (2, 5)
    ]


def test_a_model_given_twice_is_two_models(cli):
    document = cli.once(TINY_CNN, TINY_CNN, *CPU).json
    assert len({cell["model"] for cell in document["cells"]}) == 2
    pairs = {(entry["kind"], entry["baseline"], entry["candidate"]) for entry in document["comparisons"]}
    assert pairs == {("configuration", 0, 1), ("configuration", 2, 3), ("model", 0, 2), ("model", 1, 3)}


def test_a_hang_or_an_unknown_op_costs_one_cell(cli):
    hang, custom = cli.write("hang.tflite", toy_models.endless()), cli.write("c.tflite", toy_models.unary("My:Op"))
    result = cli.once(hang, custom, TINY_CNN, "--delegate", "builtin", "--timeout", 2)
    assert (result.status, result.statuses) == (3, ["timeout", "failed", "ok"])
    assert "limit of 2 s" in result.cells[0]["message"]
    assert "custom ops (My:Op)" in result.cells[1]["message"]
    assert [cell["median_ns"] for cell in result.cells[:2]] == [None, None]


def test_a_failed_inference_has_no_latency(cli):
    result = cli.once(cli.write("m.tflite", toy_models.lookup()), "--delegate", "builtin", "--range", "ids=50,60")
    assert (result.statuses, result.cells[0]["runs"]) == (["failed"], 0)
    assert "--range" in result.cells[0]["message"]


@pytest.mark.parametrize("name", ["a b 'c' \"d\" $(e) %41.tflite", "模型 мо́дель.tflite", "\x1b[31m\n.tflite"])
def test_awkward_paths_work_and_stay_text(cli, name):
    cli.afresh = True
    model = cli.write(f"in {name}/{name}", TINY_CNN.read_bytes())
    result = cli("run", model, *ONE_ROUND, "--delegate", "builtin", "--out", f"out {name}")
    assert result.status == 0, result.stdout + result.stderr
    assert "\x1b" not in result.stdout + result.stderr


def test_progress_is_a_bar_on_a_terminal_and_lines_in_a_log(cli):
    arguments = ("run", TINY_CNN, "--delegate", "builtin", "--rounds", 4, "--runs", 2000)
    log = cli(*arguments).stderr
    assert "local: 0%" in log
    assert "\r" not in log
    assert re.search(r"\r.*local .*\d+%.*left", cli.on_a_terminal(*arguments, only_stderr=True))


def test_importing_and_help_load_no_runtime():
    script = (
        "import sys, harness, harness.cli.main as m; m.cli.main(['run', '--help'], standalone_mode=False);"
        "print(sorted({'ai_edge_litert', 'tflite_runtime', 'tensorflow', 'numpy', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("[]\n")
