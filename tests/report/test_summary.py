"""What people read first: the summary, the help, and the answers to common mistakes."""

import re
from collections import Counter
from pathlib import Path

import pytest

import harness
from benchmarks.made_up_run import write_run
from harness.options.table import FOR_RUNS, flag_of
from harness.report.formats.by_name import render_for_stdout
from tests.made_up.runs import cell, made_up
from tests.support import ONE_ROUND, STORED, TINY_CNN

JARGON = r"\bcells?\b|\bx[0-9]+\b|not yet told|its inverse|\*p!|baseline|second reference|not yet settled"
COLOUR = r"\x1b\[[0-9;]*(3[0-7]|9[0-7])m"
THREE = [cell([4000] * 9, delegate="builtin"), cell([2000] * 9), cell([1000] * 9, threads=2)]


def stored(folder, *cells, **options):
    return harness.load(made_up(*cells, folder=folder / "run").directory, **options)


def flowing(text):
    return " ".join(text.split())


def test_a_default_run_opens_on_its_answer_in_16_lines(cli):
    result = cli("run", TINY_CNN, "--rounds", 7, "--runs", 10, "--out", "run")
    lines = result.stdout.splitlines()
    assert re.match("(Ship|Cannot tell yet whether to ship) tiny_cnn.tflite", lines[0])
    assert len(lines) <= 16
    assert len([line for line in lines if line.startswith("Not measured: gpu")]) == 1
    assert (result.stdout + result.stderr).count("Stored in run") == 1
    everything = cli("report", "run", "-v").stdout
    assert everything == cli("report", "run", "--format", "table").stdout
    assert "peak memory" in everything
    assert len(re.search(r"unavailable, gpu.*", flowing(everything))[0]) > len(lines[-1])


def test_two_profiled_models_on_two_phones_take_40_lines(tmp_path):
    result = harness.load(write_run(tmp_path / "run", 40, 12, 20), limit="p90=1ms")
    summary = result.report("summary")
    assert summary.count("\n") <= 40
    assert len(re.findall(r"^model_[01].tflite +Phone [12] +gpu fp16", summary, re.MULTILINE)) == 4
    assert summary.count("GATE FAILED") == 1


def test_what_does_not_fit_is_counted(tmp_path):
    summary = stored(tmp_path, *(cell([1000 * at] * 15, threads=at) for at in range(1, 31))).report("summary")
    shown = len(re.findall(r"^xnnpack \(", summary, re.MULTILINE))
    assert summary.count("\n") <= 16
    assert f"For {30 - shown} other configurations" in flowing(summary)


@pytest.mark.parametrize("name", ["summary", "table", "markdown", "html"])
def test_no_report_for_people_has_our_jargon(tmp_path, name):
    for result in (harness.load(STORED), harness.load(write_run(tmp_path / "run", 40, 3, 20), limit="p90=1ms")):
        text = re.sub(r"<(style|script|svg).*?</\1>", "", result.report(name), flags=re.DOTALL)
        assert not re.findall(JARGON, text)


@pytest.mark.parametrize("columns", [30, 48, 72])
@pytest.mark.parametrize("name", ["summary", "table"])
def test_a_narrow_window_is_never_passed_and_loses_nothing(monkeypatch, tmp_path, name, columns):
    monkeypatch.chdir(tmp_path)
    result = harness.load(write_run(Path("run"), 20, 12, 20))
    wide = result.report(name)
    monkeypatch.setenv("COLUMNS", str(columns))
    narrow = render_for_stdout(result._report, name)
    assert max(map(len, narrow.splitlines())) <= columns
    # Labels are repeated where a table is split, and a word is broken only where it could not fit.
    assert not Counter("".join(wide.split())) - Counter("".join(narrow.split()))
    if columns > 70:
        assert set(narrow.split()) == set(wide.split())


def test_colour_is_for_terminals_that_have_not_said_no(cli):
    stored(cli.folder, *THREE)
    cli.env = {name: value for name, value in cli.env.items() if "COLOR" not in name} | {"TERM": "xterm"}
    assert re.search(COLOUR, cli.on_a_terminal("report", "run"))
    assert "\x1b" not in cli("report", "run").stdout
    cli.env["NO_COLOR"] = "1"
    assert "\x1b" not in cli.on_a_terminal("report", "run")
    measuring = cli.on_a_terminal("run", TINY_CNN, *ONE_ROUND)
    assert "checking 1 of" in measuring
    assert not re.search(COLOUR, measuring)


@pytest.mark.parametrize("baseline", ["xnnpack x2", "xnnpack (2 threads)", "xnnpack, 2 threads"])
def test_a_baseline_is_named_in_the_old_words_or_the_new(tmp_path, baseline):
    comparisons = stored(tmp_path, *THREE, baseline=baseline).comparisons
    assert list(comparisons.baseline) == [2, 2]
    assert comparisons.baseline_name[0] == "m0.tflite on local, xnnpack x2"


def test_help_opens_with_examples_and_has_each_flag_once_under_a_task(cli):
    cli.env["COLUMNS"] = "80"
    text = cli("run", "--help").stdout
    assert max(map(len, text.splitlines())) <= 80
    assert text.index("tflite-harness run model.tflite") < text.index("  --device")
    assert text.index("Pass or fail a build:") < text.index("  --limit-scope") < text.index("Check the outputs:")
    assert "Options:" not in text
    for name in FOR_RUNS:
        assert len(re.findall(rf"^  {flag_of(name)} ", text, re.MULTILINE)) == 1, name
    assert not re.findall(r"\bcells?\b", text)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (("run", TINY_CNN, "--delegate", "cpu"), "xnnpack"),
        (("run", TINY_CNN, "--delegate", "edgetpu"), "libedgetpu"),
        (("run", TINY_CNN, "--delegate", "qnn"), "npu:libs="),
        (("compare", "a.tflite", "b.tflite"), "tflite-harness run a.tflite b.tflite"),
    ],
)
def test_common_mistakes_get_what_was_meant(cli, arguments, advice):
    error = cli(*arguments).error
    assert advice in error
    assert "Did you mean" not in error


def test_a_paced_run_that_missed_no_deadline_says_so(cli):
    result = cli("run", TINY_CNN, "--delegate", "xnnpack", "--rate", 1, "--rounds", 1, "--runs", 2, "--warmup", 0)
    assert "It missed 0 of 2 deadlines." in flowing(result.stdout)


@pytest.mark.parametrize(("scope", "limit", "status"), [("all", "3us", 1), ("best", "3us", 0), ("best", "900ns", 1)])
def test_a_limit_can_be_for_the_best_alone(tmp_path, scope, limit, status):
    result = stored(tmp_path, *THREE, limit=f"median={limit}", limit_scope=scope)
    assert result.exit_status == status
    assert ("--limit-scope best" in flowing(result.report("summary"))) == (scope == "all")


def test_the_best_must_hold_for_each_model_and_a_wrong_one_is_never_the_best(tmp_path):
    cells = [cell([10] * 9, status="mismatch", delegate="gpu"), cell([5000] * 9), cell([1000] * 9, model=1)]
    (alert,) = stored(tmp_path, *cells, limit="median=3us", limit_scope="best").alerts
    assert "m0.tflite on local, xnnpack (1 thread): it is 5.00 us" in alert


def test_unrelated_models_are_not_compared_or_told_to_share_a_shape(tmp_path):
    cells = [cell([1000] * 9, shape=(1, 192, 192, 3)), cell([2000] * 9, model=1, shape=(1, 224, 224, 3))]
    related = stored(tmp_path, *cells)
    assert "--unrelated" in related.summary.warnings[1]
    assert "--shape" not in related.summary.warnings[1]
    unrelated = harness.load(related.directory, unrelated=True)
    assert unrelated.comparisons.empty
    assert list(unrelated.summary.warnings) == ["", ""]


def test_a_model_with_one_configuration_is_not_counted_as_a_loss(tmp_path):
    alone = (cell([1000] * 9, model=model, threads=2) for model in (1, 2))
    summary = stored(tmp_path, *THREE, *alone, unrelated=True).report("summary")
    assert "is best in 1 of 3 cases. In 2 of 3 cases, only one configuration has a result." in flowing(summary)


def test_more_processor_time_is_not_called_longer(tmp_path):
    cells = [cell([ns] * 9, threads=threads, waits_ns=[0] * 9) for threads, ns in ((1, 1000), (2, 2000))]
    assert "takes 2.00 times as much processor time" in flowing(
        stored(tmp_path, *cells, metric="cpu").report("summary")
    )
