"""One gate on one run decides the same wherever it is asked, and every format says what the exit status does."""

import json
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

import harness
from harness.cli.main import cli as command_line
from harness.options.judging import make_judging
from harness.options.parsing import parse_options, spell_options
from harness.options.table import FOR_REPORTS
from harness.results.records.answers import Predictions
from harness.results.records.cells import ModelRecord
from tests.made_up.runs import cell, made_up
from tests.scripted import Script, ScriptedTarget
from tests.support import TINY_CNN

MS = 1_000_000
STEADY = MS * np.linspace(0.99, 1.01, 9)
STATUSES = ["ok"] * 12 + ["mismatch", "crashed", "fallback"]


def random_cells(random, model=0, slowdown=1.0, wrong=0):
    """Three configurations of one classifier, which gets `wrong` of 200 samples wrong."""
    answers = " ".join(str((at + (at < wrong)) % 5) for at in range(200))
    outcome = {"predictions": Predictions("set", 5, answers, "0" * wrong + "1" * (200 - wrong))}
    cells = []
    for threads in (1, 2, 3):
        latencies_ns = MS * slowdown * random.choice([1, 1.01, 2]) * random.lognormal(0, 0.01, 9)
        waits_ns = [round(MS * random.choice([0, 0, 0, 2]))] * 9
        status = str(random.choice(STATUSES))
        more = {"threads": threads, "waits_ns": waits_ns, "outcome": outcome}
        cells.append(cell([[time_ns] * 2 for time_ns in latencies_ns + waits_ns], model, status=status, **more))
    return cells


def random_limits(random):
    limit = random.choice(["median=1.005ms", "median=1.5ms", "median=5ms", "p90=5ms", "memory=20MB", "size=2kB"])
    return {
        "limit": str(limit),
        "limit_scope": str(random.choice(["all", "best"])),
        "fail_if_unclear": random.random() < 0.3,
    }


def stored_judging(options):
    return vars(make_judging(parse_options(spell_options(options, FOR_REPORTS))))


@pytest.fixture
def decide(capsys):
    """The gates' results from the API. It asserts that the command and every format say the same."""

    def decide(command, *folders, **options):
        result = {"report": harness.load, "compare": harness.compare}[command](*folders, **options)
        gates = [entry["result"] for entry in json.loads(result.report("json"))["gates"]]
        failed, passed = "fail" in gates, set(gates) == {"pass"}
        assert gates
        assert (result.exit_status == 1) == failed
        suites = ElementTree.fromstring(result.report("junit"))
        tags = {"pass": "system-out", "unclear": "skipped", "fail": "failure"}
        assert [case[0].tag for case in suites.find("testsuite[@name='gates']")] == [tags[entry] for entry in gates]
        assert (suites.get("failures") == suites.get("errors") == "0") == (result.exit_status == 0)
        for name in ("summary", "table", "markdown"):
            text = " ".join(result.report(name).split())
            assert ("GATE FAILED" in text) == failed, name
            assert ("GATE CANNOT TELL" in text or failed) != passed, name
            assert passed or "Gates passed" not in text, name
        flags = [
            f"--{key.replace('_', '-')}" + ("" if value is True else f"={value}")
            for key, value in options.items()
            if value
        ]
        if flags:
            status = command_line.main([command, *map(str, folders), *flags], standalone_mode=False)
            assert status == result.exit_status
            assert ("GATE FAILED" in capsys.readouterr().out) == failed
        return gates

    return decide


@pytest.mark.parametrize("seed", range(12))
def test_a_limit_decides_alike_in_a_run_a_report_a_comparison_and_a_history(tmp_path, decide, seed):
    random = np.random.default_rng(seed)
    options, alone = random_limits(random), []
    for day in range(3):
        cells, started = random_cells(random), f"2026-03-0{day + 1}T10:00:00+00:00"
        record = {
            "started": started,
            "models": [ModelRecord("m.tflite", "", str(day), int(random.choice([1000, 3000])))],
        }
        made_up(*cells, folder=(folder := tmp_path / "history" / str(day)), **record)
        alone.append(decide("report", folder, **options))
    made_up(*cells, folder=tmp_path / "gated", **record, **stored_judging(options))
    assert decide("report", tmp_path / "gated") == alone[-1]
    assert decide("compare", tmp_path / "history/0", folder, **options) == alone[-1]
    every = [result for results in alone for result in results]
    assert decide("report", tmp_path / "history", **options) == every
    assert sorted(decide("compare", folder, tmp_path / "history", **options)) == sorted(every)


@pytest.mark.parametrize("seed", range(12))
def test_a_gate_on_versions_decides_alike_in_one_run_and_between_two(tmp_path, decide, seed):
    random = np.random.default_rng(seed)
    old, new = random_cells(random), random_cells(random, wrong=int(random.choice([0, 4, 30])))
    options = {
        str(random.choice(["min_agreement", "max_accuracy_drop"])): "3%",
        "fail_if_unclear": random.random() < 0.3,
    }
    options |= {"min_agreement": "97%"} if "min_agreement" in options else {}
    both = [*old, *({**entry, "model": 1} for entry in new)]
    made_up(*both, folder=tmp_path / "both")
    made_up(*both, folder=tmp_path / "gated", **stored_judging(options))
    for name, cells in {"old": old, "new": new}.items():
        made_up(*cells, folder=tmp_path / name)
    expected = decide("report", tmp_path / "both", **options)
    assert decide("report", tmp_path / "gated") == expected
    assert decide("compare", tmp_path / "old", tmp_path / "new", **options) == expected
    # Separate runs allow for drift, so a slowdown can be unclear between them. It must never be the opposite.
    paired = decide("report", tmp_path / "both", fail_if_slower="20%")
    apart = decide("compare", tmp_path / "old", tmp_path / "new", fail_if_slower="20%")
    assert not [pair for pair in zip(paired, apart, strict=True) if set(pair) == {"pass", "fail"}]


@pytest.mark.parametrize("limit", ["median=2ms", "median=0.5ms"])
def test_run_itself_decides_as_a_later_report_does(in_process, monkeypatch, decide, limit):
    script = Script(latency_ns=lambda delegate, *_: {"builtin": 4 * MS, "xnnpack": MS}[delegate])
    monkeypatch.setattr(
        "harness.plan.devices.open_targets", lambda _, progress, *__: [ScriptedTarget(progress, script)]
    )
    gates = {"limit": limit, "limit_scope": "best", "fail_if_slower": "5%"}
    common = {"delegate": "builtin,xnnpack", "no_check": True, "rounds": 8, "runs": 3}
    gated, plain = (harness.run(TINY_CNN, TINY_CNN, **common, **more) for more in (gates, {}))
    expected = ["pass", "pass", "pass" if limit == "median=2ms" else "fail"]
    assert decide("report", gated.directory) == decide("report", plain.directory, **gates) == expected
    assert gated.exit_status == ("fail" in expected)


@pytest.mark.parametrize("name", ["summary", "table", "markdown", "html"])
def test_a_long_history_names_the_early_run_that_failed(tmp_path, name):
    for day in range(1, 13):
        made_up(cell(STEADY * (9 if day == 2 else 1)), folder=tmp_path / str(day), started=f"2026-03-{day:02}")
    text = " ".join(harness.load(tmp_path, limit="median=2ms").report(name).split())
    assert "GATE FAILED" in text
    assert "(run 2), xnnpack (1 thread): it is 9.00 ms" in text


def test_compare_refuses_a_limit_that_it_could_check_on_nothing(tmp_path):
    made_up(cell(STEADY), folder=tmp_path)
    with pytest.raises(harness.HarnessError, match="--limit decode is for a language model"):
        harness.compare(tmp_path, tmp_path, limit="decode=1ms")


def test_copies_of_a_run_count_once(tmp_path, decide):
    for side, scale in {"old": 1, "new": 1.03}.items():
        made_up(cell(STEADY * scale), folder=tmp_path / side / "a")
        for name in "bcd":
            shutil.copytree(tmp_path / side / "a", tmp_path / side / name)
    assert decide("compare", tmp_path / "old", tmp_path / "new", fail_if_slower="5%") == ["unclear"]
    merged = harness.load(tmp_path / "old")
    assert len(merged.summary) == 1
    assert "are copies of the run in" in " ".join(merged.report("summary").split())


def test_the_latest_of_a_history_is_no_part_of_its_own_old_side(tmp_path):
    for day, scale in enumerate([1, 2]):
        made_up(cell(STEADY * scale), folder=tmp_path / str(day))
    assert harness.compare(tmp_path, tmp_path / "1", fail_if_slower="20%").exit_status == 1


def test_a_configuration_that_the_old_run_lacks_is_not_passed_over(tmp_path, decide):
    made_up(cell(STEADY), folder=tmp_path / "old")
    made_up(cell(STEADY), cell(STEADY * 9, threads=2), folder=tmp_path / "new")
    assert decide("compare", tmp_path / "old", tmp_path / "new", fail_if_slower="50%") == ["pass", "unclear"]


@pytest.mark.parametrize("new_members", [["b", "a"], ["a2", "b2"]])
def test_members_of_bundles_are_paired_by_name_between_runs_or_else_by_order(tmp_path, new_members):
    for side, members in {"old": ["a", "b"], "new": new_members}.items():
        plain = ModelRecord("", "", "", 1, collection=0)
        models = [replace(plain, label=f"{side}.task/{name}", sha256=name, member=name) for name in members]
        cells = [cell(STEADY * (9 if "a" in name else 1), model) for model, name in enumerate(members)]
        made_up(*cells, folder=tmp_path / side, models=models)
    assert list(harness.compare(tmp_path / "old", tmp_path / "new").comparisons.ratio) == pytest.approx([1, 1])


def store(folder, *runs):
    """Each is a model's name, its content and its time in milliseconds."""
    for day, (name, content, time_ms) in enumerate(runs):
        times_ns = STEADY * time_ms * (1 + day / 1000)
        started = f"2026-01-{day + 1:02}T00:00:00+00:00"
        made_up(cell(times_ns), folder=folder / str(day), models=[ModelRecord(name, name, content, 1)], started=started)
    return folder


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([("m", "1", 1)] * 6, [("m", "1", 1.01)] * 9, ["pass"]),
        ([("m", "1", 1)] * 6, [("m", "1", 1.01)] * 8 + [("m", "1", 10)], ["unclear"]),
        ([("m", "1", 10)] * 7 + [("m", "2", 1)], [("m", "3", 10.1)] * 4, ["unclear"]),
        ([("a", "1", 1), ("b", "2", 10)], [("a", "3", 5), ("b", "2", 10.1)], ["fail", "pass"]),
    ],
)
def test_other_runs_of_a_side_do_not_hide_one_that_is_slower(tmp_path, decide, old, new, expected):
    sides = store(tmp_path / "old", *old), store(tmp_path / "new", *new)
    assert decide("compare", *sides, fail_if_slower="20%") == expected


def test_a_renamed_model_that_failed_publishes_no_figures_of_the_one_before(tmp_path):
    store(tmp_path, ("v1", "1", 1))
    made_up(cell([], status="crashed"), folder=tmp_path / "1", started="2026-02-01T00:00:00+00:00")
    assert json.loads(harness.load(tmp_path).report("github-action-benchmark")) == []


def test_copies_that_ended_otherwise_are_both_gated(tmp_path, decide):
    made_up(cell(STEADY), folder=tmp_path / "a")
    path = shutil.copytree(tmp_path / "a", tmp_path / "b") / "run.json"
    document = json.loads(path.read_text())
    document["outcomes"][0].update(status="crashed", message="It died.")
    path.write_text(json.dumps(document))
    assert "fail" in decide("report", tmp_path, limit="median=2ms")


def test_compare_starts_an_accuracy_from_the_old_run_that_its_drop_is_against(tmp_path):
    def store(folder, name, wrong, day):
        outcome = {
            "predictions": Predictions("set", 5, "1 " * wrong + "0 " * (200 - wrong), ("0" * wrong).ljust(200, "1"))
        }
        models, started = [ModelRecord(name, name, folder, 1)], f"2026-01-0{day}T00:00:00+00:00"
        made_up(cell(STEADY, outcome=outcome), folder=tmp_path / folder, models=models, started=started)

    store("old/first", "m.tflite", 20, 1)
    store("old/later", "another.tflite", 150, 2)
    store("new", "m.tflite", 20, 3)
    text = " ".join(harness.compare(tmp_path / "old", tmp_path / "new").report().split())
    assert "accuracy goes from 90.0% to 90.0%, a drop of 0.0 points" in text
