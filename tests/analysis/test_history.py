"""Since when? Labels, the order of a folder of runs, trends and their steps."""

import json
import subprocess

import numpy as np
import pytest
from scipy import stats

import harness
from harness.stats.steps import find_steps
from harness.stats.student import two_sided_tail
from tests.made_up.histories import MS, history
from tests.made_up.runs import cell, made_up
from tests.support import TINY_CNN


def summary(result):
    return " ".join(result.report("summary").split())


def test_a_run_is_labelled_by_its_flag_or_the_working_folders_commit(cli):
    def label(*flags):
        return cli.once(TINY_CNN, "--delegate", "builtin", "--no-check", *flags).json["runs"][0]["label"]

    assert label() is None
    git = ["git", "-C", cli.folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-q"], ["commit", "-q", "--allow-empty", "-m", "First"]):
        subprocess.run([*git, *words], check=True)
    assert subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).startswith(label())
    assert label("--label", "=nightly 7") == "=nightly 7"


def test_a_folder_is_ordered_by_time_across_zones_and_the_frames_say_which_run(tmp_path):
    for name, started in {"a": "2026-03-01T09:00:00-05:00", "b": "2026-03-01T12:00:00+01:00"}.items():
        made_up(cell([MS] * 9), folder=tmp_path / name, started=started, label=name.upper())
    result = harness.load(tmp_path)
    assert list(result.summary.label) == ["B", "A"]
    assert list(result.summary.folder) == [str(tmp_path / "b"), str(tmp_path / "a")]
    assert list(result.comparisons.label) == ["A"]
    assert dict(result.samples.groupby("cell").started.first()) == dict(result.summary.started)
    assert list(harness.load(tmp_path / "a", tmp_path / "b").summary.label) == ["A", "B"]


@pytest.mark.parametrize("name", ["summary", "markdown", "html"])
def test_a_history_opens_on_its_step(tmp_path, name):
    result = history(
        tmp_path, [10, 10.2, 9.9, 10.1, 10, 9.8, 12.1, 11.9, 12, 12.2, 12, 12], sizes=[1000] * 3 + [2000] * 9
    )
    text = " ".join(result.report(name).split())
    text = text.partition('id="answer"')[2] if name == "html" else text
    assert (
        "xnnpack (1 thread) has taken 1.20 times as long since v-dead (2026-03-07): from 10.0 ms to 12.0 ms."
        in text[:200]
    )
    assert "has been larger since v-0b0e" in text
    (trend,) = json.loads(result.report("json"))["trends"]
    assert [(step["figure"], step["cell"]) for step in trend["steps"]] == [("median", 6), ("size", 3)]


@pytest.mark.parametrize(
    ("medians_ms", "said"),
    [
        ([10, 10, 10, 10, 15, 10, 10, 10], "No lasting step in latency shows in these 8 runs"),
        ([10, 10, 10, 10, 10.5, 10.5, 10.5, 10.5], "No lasting step"),
        ([10, 10.1, 10, 9.9, 10, 15], "took 1.50 times as long in the latest run, v-9a9a. One run cannot show"),
        ([10, 10, 10], "3 runs are too few"),
        ([100, 10.1, 10], "3 runs are too few"),
    ],
)
def test_one_bad_run_or_a_small_drift_is_no_step(tmp_path, medians_ms, said):
    text = summary(history(tmp_path, medians_ms))
    assert ("in the latest run" in text) == ("in the latest run" in said)
    assert said in text
    assert "since" not in text


def test_each_configuration_has_its_own_trend_and_one_that_broke_comes_first(tmp_path):
    text = summary(
        history(
            tmp_path, [10] * 6, more=lambda at: [cell([MS] * 9, delegate="gpu", status="ok" if at < 5 else "crashed")]
        )
    )
    assert "m.tflite on local, gpu has no valid result in v-9a9a (crashed)." in text[:200]


def test_runs_of_different_things_are_no_history(tmp_path):
    for threads in (1, 2, 4):
        made_up(cell([MS] * 9, threads=threads), folder=tmp_path / str(threads))
    assert json.loads(harness.load(tmp_path).report("json"))["trends"] == []


@pytest.mark.parametrize("drift", [0.01, 0.03, 0.04])
def test_a_step_of_a_fifth_among_ten_runs_is_found_nine_times_in_ten(drift):
    random, found = np.random.default_rng(0), []
    for at in random.integers(2, 9, 500):
        found.append(
            find_steps(random.lognormal(0, drift, 10) * np.where(np.arange(10) < at, 1, 1.2), 0.1, 0.05) == [at]
        )
    assert np.mean(found) >= 0.9


@pytest.mark.parametrize("runs", [5, 10, 100])
@pytest.mark.parametrize("drift", [0.03, 0.1, 0.25])
@pytest.mark.parametrize("shape", ["normal", "heavy tails"])
def test_at_most_one_flat_history_in_twenty_is_marked(runs, drift, shape):
    random = np.random.default_rng(1)
    noise = random.normal(size=(1000, runs)) if shape == "normal" else random.standard_t(3, (1000, runs))
    assert np.mean([bool(find_steps(np.exp(drift * series), 0.1, 0.05)) for series in noise]) <= 0.05


def test_a_step_up_and_its_mending_are_both_found():
    values = np.random.default_rng(0).lognormal(0, 0.02, 60) * np.r_[[1] * 25, [1.3] * 10, [1] * 25]
    assert find_steps(values, 0.1, 0.05) == [25, 35]


@pytest.mark.parametrize("freedom", [1, 2, 3, 8, 9, 998])
def test_students_tail_is_scipys(freedom):
    for t in (0, 0.5, 2, 6):
        assert two_sided_tail(t, freedom) == pytest.approx(2 * stats.t.sf(t, freedom), abs=1e-9)


def test_the_file_for_github_has_the_latest_of_each_name_and_nothing_that_is_not_ok(tmp_path):
    result = history(tmp_path, [10, 10, 2000], more=lambda _: [cell([MS] * 9, delegate="gpu", status="mismatch")])
    results = json.loads(result.report("github-action-benchmark"))
    assert [(entry["name"], entry["value"], entry["unit"]) for entry in results] == [
        ("m.tflite on local, xnnpack x1: median", 2000, "ms"),
        ("m.tflite on local, xnnpack x1: peak memory", 10, "MB"),
        ("m.tflite: size", 0.001, "MB"),
    ]
    assert all(entry.keys() <= {"name", "unit", "value", "range", "extra"} for entry in results)


@pytest.mark.parametrize(
    ("latest", "published"),
    [
        ([cell([MS] * 9), cell([MS] * 9, delegate="gpu", status="mismatch")], {"xnnpack x1"}),
        ([cell([], delegate="auto", status="unavailable")], set()),
    ],
)
def test_the_file_for_github_has_no_old_figure_for_what_failed_in_the_latest_run(tmp_path, latest, published):
    made_up(cell([MS] * 9), cell([MS] * 9, delegate="gpu"), folder=tmp_path / "a", started="2026-03-01")
    made_up(*latest, folder=tmp_path / "b", started="2026-03-02")
    names = [entry["name"] for entry in json.loads(harness.load(tmp_path).report("github-action-benchmark"))]
    assert {name.partition(", ")[2].partition(":")[0] for name in names if "size" not in name} == published


def test_one_wild_run_does_not_hide_a_step():
    assert find_steps([10, 10.1, 30, 9.9, 10, 12, 12.1, 12, 11.9, 12], 0.1, 0.05) == [5]
