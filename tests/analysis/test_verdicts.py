"""Verdicts, gates and `compare` through the command, on runs with chosen latencies, so that no speed matters."""

from itertools import accumulate

import numpy as np
import pytest

import harness
from harness.analysis.compare.unpaired import compare_sides
from harness.analysis.figures.summary import summarise
from harness.analysis.run_analysis import analyse
from harness.results.records.cells import ModelRecord
from harness.results.records.judging import Limit
from tests.made_up import toy_models
from tests.made_up.runs import cell, made_up
from tests.support import STORED, TINY_CNN, codes

STEADY = 1e6 * (1 + 0.004 * np.sin(np.arange(12)))
JITTER = 1 + 0.1 * np.cos(3 * np.arange(12))


@pytest.fixture
def report(cli):
    def report(cells, *flags, form="json"):
        folder = cli.folder / f"run{len(list(cli.folder.glob('run*')))}"
        made_up(*cells, folder=folder)
        return cli("report", folder, "--format", form, *flags)

    return report


def test_the_table_ends_in_the_best_its_ties_and_its_lead(report):
    cells = [
        cell(STEADY * 3, delegate="builtin"),
        cell(STEADY),
        cell(STEADY * 1.01, threads=2),
        cell(STEADY * JITTER * 1.03, threads=4),
    ]
    text = report(cells, form="table").stdout
    assert max(map(len, text.splitlines())) <= 100
    ending = " ".join(text.split()).rpartition("Speed: ")[2]
    assert ending.startswith(
        "It takes 1.00 ms. xnnpack (2 threads) is just as fast, within 2%. "
        "xnnpack (4 threads) may be just as fast. A run with --rounds "
    )
    decided = " ".join(report(cells[:2], form="table").stdout.split())
    assert "Speed: It takes 1.00 ms. builtin (1 thread) takes 3.00 times as long (3.00 to" in decided


def test_too_few_rounds_give_no_verdict_and_say_how_many_would(report):
    (few,) = report([cell(STEADY[:5]), cell(STEADY[:5] * 9, model=1)]).json["comparisons"]
    assert (few["ratio"], few["verdict"], few["rounds_needed"]) == (pytest.approx(9), "unclear", 6)
    many = report([cell(STEADY[:8] * (at + 1), model=at) for at in range(12)]).json["comparisons"]
    assert {(entry["verdict"], entry["rounds_needed"]) for entry in many} == {("unclear", 9)}


def test_the_baseline_the_metric_and_the_margin_can_be_chosen(report):
    cells = [cell(STEADY, delegate="builtin", rss=10**7), cell(STEADY * 1.04, rss=5 * 10**6, load_ns=3000)]

    def only(*flags):
        (entry,) = report(cells, *flags).json["comparisons"]
        return entry["baseline"], round(entry["ratio"], 2), entry["verdict"]

    assert only() == (0, 1.04, "slower")
    assert only("--baseline", "xnnpack x1") == (1, 0.96, "faster")
    assert only("--margin", "5%") == (0, 1.04, "same")
    assert (only("--metric", "memory"), only("--metric", "startup")) == ((0, 0.5, "faster"), (0, 3, "slower"))
    assert "no model or configuration" in report(cells, "--baseline", "gpu").error
    assert (
        report([cell(STEADY), cell(STEADY, model=1)], "--baseline", "m1.tflite").json["comparisons"][0]["baseline"] == 1
    )


@pytest.mark.parametrize(
    ("new", "flags", "status", "words"),
    [
        (cell(STEADY * 1.04, model=1), [], 0, ""),
        (cell(STEADY * 1.06, model=1), [], 1, "GATE FAILED"),
        (cell(STEADY * JITTER * 1.05, model=1), [], 0, "GATE CANNOT TELL"),
        (cell(STEADY * JITTER * 1.05, model=1), ["--fail-if-unclear"], 1, "so it cannot tell (--fail-if-unclear)"),
        (cell([], model=1, status="fallback", automatic=True), [], 1, "was ok and is now fallback"),
        (cell(STEADY / 2, model=1, status="mismatch"), [], 1, "now mismatch"),
        (cell(STEADY, model=1, status="crashed"), [], 1, "now crashed"),
    ],
)
def test_the_gate(report, new, flags, status, words):
    result = report([cell(STEADY), new], "--fail-if-slower", "5%", *flags)
    assert result.status == status
    assert words in " ".join(result.stderr.split())
    assert bool(words) == bool(result.stderr)


def test_a_baseline_is_one_model_or_is_refused(tmp_path):
    paths = {"new/m[1].tflite": "/work/new/m[1].tflite", "m[1].tflite": "/work/m[1].tflite", "b": "/x/new/m[1].tflite"}
    models = [ModelRecord(label, path, label, 1) for label, path in paths.items()]
    made_up(*(cell(STEADY, model=at) for at in range(3)), folder=tmp_path, models=models)
    for text, expected in {"m[1].tflite": 1, "x/new/m[1].tflite": 2, "/work/new/m[1].tflite": 0}.items():
        assert set(harness.load(tmp_path, baseline=text).comparisons.baseline) == {expected}
    with pytest.raises(harness.HarnessError, match=r"fits new/m\[1\].tflite and b"):
        harness.load(tmp_path, baseline="./new/m[1].tflite")


def test_a_gate_between_other_shapes_says_so(report):
    cells = [cell(STEADY * 8, shape=(8, 4)), cell(STEADY, model=1, shape=(1, 4)), cell(STEADY, model=2, shape=(8, 4))]
    result = report(cells, "--fail-if-slower", "5%")
    assert ["[1,4] against [8,4]" in gate["message"] for gate in result.json["gates"]] == [True, False]
    assert ["shapes_differ" in codes(entry) for entry in result.cells] == [False, True, False]


def test_saved_models_are_gated_precision_by_precision(tmp_path):
    models = [
        ModelRecord(f"{name} ({precision})", "/cache", name + precision, 1, name, precision, original)
        for name, original in (("old", 0), ("new", 3))
        for precision in ("float32", "float16", "int8")
    ]
    scales = (4, 5, 1, 4, 5, 3)
    made_up(*(cell(STEADY * scale, model=at) for at, scale in enumerate(scales)), folder=tmp_path, models=models)
    result = harness.load(tmp_path, fail_if_slower="5%", limit="median=1s")
    assert result.comparisons[["baseline", "candidate"]].to_numpy().tolist() == [[0, 1], [0, 2], [0, 3], [1, 4], [2, 5]]
    assert [text[:4] for text in result.summary.gates.fillna("")] == ["", "", "", "pass", "pass", "fail"]
    assert set(harness.load(tmp_path, baseline="new").comparisons.baseline) == {3, 4, 5}


def test_a_cell_that_lacks_the_metric_keeps_the_ranking_open(report):
    cells = [cell([[9000] * 10] * 12, delegate="builtin"), cell([[3000] * 10] * 12), cell([100] * 12, delegate="gpu")]
    (ranking,) = report(cells, "--metric", "p90").json["rankings"]
    assert "xnnpack (1 thread) leads so far" in ranking["sentence"]
    assert "gpu could not be compared, for want of a p90 in the same rounds" in ranking["sentence"]


def test_a_lost_signature_or_a_crashed_old_model_never_passes(report):
    both = [cell(STEADY, signature="a"), cell(STEADY, signature="b"), cell(STEADY, model=1, signature="a")]
    assert "now missing" in " ".join(report(both, "--fail-if-slower", "5%").stderr.split())
    assert report([cell([], status="crashed"), cell(STEADY, model=1)], "--fail-if-slower", "5%").status == 1


@pytest.mark.parametrize(
    ("limit", "status"),
    [("p90=1.1ms", 0), ("p90<900us", 1), ("memory=10MB", 0), ("memory=9MiB", 1), ("p99=1s", 1), ("p90=16", 2)],
)
def test_limits(report, limit, status):
    absent = cell([], delegate="gpu", status="unavailable", automatic=True)
    assert report([cell(STEADY), absent], "--limit", limit).status == status


def test_gates_on_real_runs(cli):
    assert "nothing to compare" in cli.once(TINY_CNN, "--fail-if-slower", "5%").error
    assert "with its sign" in cli.once(TINY_CNN, TINY_CNN, "--fail-if-slower", "5").error
    # XNNPACK takes the old model and none of the new one.
    models = [cli.write(f"{op}.tflite", toy_models.unary(op)) for op in ("SQUARE", "SIGN")]
    result = cli.once(*models, "--fail-if-slower", "5%")
    assert (result.status, [gate["result"] for gate in result.json["gates"]]) == (1, ["unclear", "fail"])


def test_compare_allows_for_drift_and_lists_differences(cli):
    made_up(cell(STEADY), cell(STEADY, delegate="gpu"), folder=cli.folder / "old")
    made_up(cell(STEADY * 1.08), folder=cli.folder / "new", device="phone")

    def verdict(*flags):
        return cli("compare", "old", "new", "--json", *flags).json["comparisons"][0]["verdict"]

    assert (verdict(), verdict("--drift", "5%")) == ("unclear", "slower")
    result = cli("compare", "old", "new", "--fail-if-slower", "50%")
    assert (result.status, "now missing" in result.stdout) == (1, True)
    assert "The runs differ in device: local, then phone." in result.stdout
    assert cli("compare", "old", "new", "--limit", "median=1.05ms").status == 1
    assert "Cannot read" in cli("compare", "old", "nowhere").error


def test_compare_names_a_run_that_is_unfinished_damaged_or_lacks_a_cell(cli):
    for name in ("old/a", "new/a"):
        made_up(cell(STEADY), cell(STEADY, threads=2), folder=cli.folder / name)
    made_up(cell(STEADY), folder=cli.folder / "old/b")
    gate = ("--fail-if-slower", "50%")
    assert cli("compare", "old", "new", *gate).status == 0
    lacking = cli("compare", "new", "old", *gate)
    assert (lacking.status, "missing from old/b" in " ".join(lacking.stdout.split())) == (1, True)
    cut = cli("compare", STORED / "killed", STORED / "killed", "--format", "junit")
    assert (cut.status, "is unfinished" in cut.stdout, "is unfinished" in " ".join(cut.stderr.split())) == (
        3,
        True,
        True,
    )
    (cli.folder / "old/b/run.json").unlink()
    assert "old/b/run.json" in cli("compare", "old", "new").error


def test_a_limit_given_to_a_report_replaces_only_that_on_its_figure(tmp_path):
    made_up(cell(STEADY), folder=tmp_path, limits=(Limit("median", 1), Limit("memory", 1)))
    assert [alert.split()[3] for alert in harness.load([tmp_path], limit="median=1s").alerts] == ["memory=1B,"]


def test_forks_are_no_evidence_of_start_up_and_the_advice_says_so(cli):
    cli.once(TINY_CNN, TINY_CNN, "--delegate", "builtin", "--rounds", 6, "--out", "out")
    result = cli("report", "out", "--json", "--metric", "startup", "--fail-if-slower", "5%")
    assert "forked_rounds" in codes(result.cells[0])
    assert "give run the same --metric" in result.json["gates"][0]["message"]


def test_several_runs_a_side_measure_the_drift_if_the_sides_took_turns(cli):
    for side, scales in {
        "old": (1, 1.01, 0.99, 1.005),
        "new": (1.06, 1.07, 1.05, 1.065),
        "wild": (0.8, 1.4, 1.3, 1.35),
    }.items():
        for number, scale in enumerate(scales):
            made_up(cell(STEADY * scale), folder=cli.folder / side / str(number), started=at_minute(number))
            made_up(
                cell(STEADY * scale), folder=cli.folder / f"later-{side}" / str(number), started=at_minute(9 + number)
            )
    steady, wild = (cli("compare", "old", side, "--json").json["comparisons"][0] for side in ("new", "wild"))
    assert (steady["verdict"], steady["drift_measured"], wild["verdict"]) == ("slower", True, "unclear")
    (later,) = cli("compare", "old", "later-new", "--json").json["comparisons"]
    assert (later["verdict"], later["drift_measured"]) == ("unclear", False)
    told = " ".join(cli("compare", "old", "later-new", "--fail-if-slower", "5%").stdout.split())
    assert "run the new model with --against old/3" in told
    assert "Measure the old model again beside the new one, with run --against" in told


def at_minute(minute):
    return f"2026-01-01T00:{minute:02}:00"


def held_speeds(generator, kind, runs):
    """Of a machine whose speed holds over neighbouring runs."""
    if kind == "two levels":
        return 1 + 0.35 * (np.cumsum(generator.random(runs) < 0.1) % 2)
    return np.exp(np.array(list(accumulate(generator.normal(0, 0.06, runs), lambda last, step: 0.9 * last + step))))


@pytest.mark.parametrize("kind", ["two levels", "wandering"])
@pytest.mark.parametrize("order", ["oooonnnn", "oooooooonnnnnnnn", "onononon", "oonnoonnoonnoonn"])
def test_compare_keeps_its_false_verdicts_where_speed_holds_over_neighbouring_runs(kind, order):
    generator, false = np.random.default_rng(5), 0
    for _ in range(200):
        sides = {"o": [], "n": []}
        for minute, (side, speed) in enumerate(zip(order, held_speeds(generator, kind, len(order)), strict=True)):
            stored = made_up(cell(1e6 * speed * generator.lognormal(0, 0.01, 6)), started=at_minute(minute))
            sides[side] += summarise(stored, "median", [0.05])
        false += compare_sides((0, 1), list(sides.values()), 0.05, 0.1, 0.02)[0].verdict in ("faster", "slower")
    # A true 5% gives up to 15 in 200.
    assert false <= 15


def test_memory_compared_across_runners_is_warned_of(report):
    cells = [cell(STEADY), cell(STEADY, delegate="gpu", runner="c-litert")]
    warned = ["mixed_runners" in codes(report(cells, "--metric", metric).cells[1]) for metric in ("memory", "median")]
    assert warned == [True, False]


def test_a_gate_has_an_error_rate_of_its_own(report):
    cells = [
        cell(STEADY[:6] * scale, model=model, delegate=delegate)
        for model, scale in enumerate((1, 100))
        for delegate in ("builtin", "xnnpack")
    ]
    result = report(cells, "--fail-if-slower", "5%")
    assert result.status == 1
    assert [gate["result"] for gate in result.json["gates"]] == ["fail", "fail"]


def test_a_gate_fails_a_model_at_its_very_limit_one_time_in_twenty_at_most():
    generator = np.random.default_rng(4)
    failed = 0
    for _ in range(400):
        rounds = 1e6 * generator.lognormal(0, 0.05, (2, 3, 9)) * np.array([1, 1.05])[:, None, None]
        cells = [cell(rounds[model, at], model=model, threads=at + 1) for model in (0, 1) for at in range(3)]
        gates = analyse(made_up(*cells, fail_if_slower=0.05)).gates
        failed += any(gate.result == "fail" for gate in gates)
    assert 0 < failed <= 20


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--rounds", 5, "--fail-if-slower", "5%"), "cannot tell any slowdown, however large. Give --rounds 8"),
        (("--sustain", "1m", "--fail-if-slower", "5%"), "With 1 round of --sustain, --fail-if-slower cannot tell"),
        (("--rounds", 7), "That needs --rounds 8"),
        (("--metric", "p90", "--runs", 5), "That needs --runs 10"),
        (("--rounds", 8, "--fail-if-slower", "5%"), ""),
    ],
)
def test_a_plan_that_can_give_no_verdict_says_so_before_measuring(cli, flags, words):
    result = cli("run", TINY_CNN, TINY_CNN, "--delegate", "builtin,xnnpack", *flags, "--dry-run")
    assert words in result.stderr
    assert bool(words) == ("warning" in result.stderr)


def test_the_pivot_calls_no_cell_best_without_evidence(report):
    def marks(rounds):
        cells = [cell(STEADY[:rounds] * n, model=model, threads=n) for model in (0, 1) for n in (1, 2)]
        row = next(
            line for line in report(cells, form="table").stdout.splitlines() if line.startswith("m0.tflite on local  ")
        )
        return row.count("(best)"), row.count("(may be best,")

    assert marks(3) == (0, 2)
    assert marks(12) == (1, 0)


def test_cold_runs_from_loading_to_the_first_result(report):
    cells = [cell(STEADY * 50, delegate="builtin", load_ns=10**6), cell(STEADY, load_ns=5 * 10**6)]
    cold = report(cells, "--metric", "cold", "--limit", "cold=10ms").json
    assert [entry["cold_ns"] for entry in cold["cells"]] == pytest.approx([51e6, 6e6], rel=0.01)
    assert (
        "xnnpack (1 thread) gives its first result soonest. Its first result is 6.00" in cold["rankings"][0]["sentence"]
    )
    assert [gate["result"] for gate in cold["gates"]] == ["fail", "pass"]
    sentence = report(cells, "--metric", "startup").json["rankings"][0]["sentence"]
    assert "builtin (1 thread) loads fastest. Its start-up is 1.00 ms" in sentence
    assert "came 51.0 ms after loading began, and that of xnnpack (1 thread) after 6.00 ms" in sentence


def test_compare_says_in_its_gate_and_its_junit_that_the_inputs_differ(cli):
    for seed in (0, 1):
        cli.once(TINY_CNN, "--delegate", "builtin", "--seed", seed, "--out", seed)
    result = cli("compare", 0, 1, "--fail-if-slower", "5%", "--format", "junit")
    assert "differ in input values" in " ".join(result.stderr.split())
    assert all("differ in input values" in suite for suite in result.stdout.split("<testsuite ")[1:])
    assert "differ" not in cli("compare", 0, 0, "--fail-if-slower", "5%", "--format", "junit").stdout
