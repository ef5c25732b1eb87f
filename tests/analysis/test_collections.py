"""Bundles and folders of models as the two sides of a gate."""

import json
import re

import pytest

import harness
from tests.made_up import toy_models
from tests.scripted import Script, ScriptedTarget
from tests.support import zipped

SMALL, LARGE = toy_models.unary("NEG"), toy_models.unary(*["NEG"] * 20)


@pytest.fixture
def run(cli, in_process, monkeypatch):
    """Every model takes the same time here, so only the pairing decides."""
    monkeypatch.setattr(
        "harness.plan.devices.open_targets", lambda _, progress, *__: [ScriptedTarget(progress, Script())]
    )
    for side, names in {"v1": "ab", "v2": "ba", "renamed": "ac", "lost": "a", "added": "abc", "other": "xy"}.items():
        cli.write(f"{side}.task", zipped({f"{name}.tflite": SMALL for name in names}))
        for name in names:
            cli.write(f"{side}/{name}.tflite", SMALL)
    return lambda *models, **options: harness.run(
        *models, delegate="builtin", no_check=True, rounds=8, runs=1, **options
    )


def gates(result):
    report = json.loads(result.report("json"))
    return {
        report["cells"][entry["cell"]]["model"].replace(".task", "")[:-7]: entry["result"] for entry in report["gates"]
    }


def pairs(result):
    names = [name.replace(".task", "")[:-7] for name in result.summary.model]
    return {(names[row.baseline], names[row.candidate]) for row in result.comparisons.itertuples()}


@pytest.mark.parametrize("suffix", ["", ".task"])
def test_members_are_paired_by_name_and_none_escapes_the_gate(run, suffix):
    def results(new):
        return {
            name[-1]: result
            for name, result in gates(run(f"v1{suffix}", f"{new}{suffix}", fail_if_slower="5%")).items()
        }

    assert pairs(run(f"v1{suffix}", f"v2{suffix}")) == {("v1/a", "v2/a"), ("v1/b", "v2/b")}
    assert pairs(run(f"v1{suffix}", f"v2{suffix}", baseline=f"v2{suffix}")) == {("v2/a", "v1/a"), ("v2/b", "v1/b")}
    assert results("v2") == {"a": "pass", "b": "pass"}
    assert results("renamed") == {"a": "pass", "b": "fail", "c": "unclear"}
    assert results("lost") == {"a": "pass", "b": "fail"}
    assert results("added") == {"a": "pass", "b": "pass", "c": "unclear"}
    with pytest.raises(harness.HarnessError, match=r"none of these has a counterpart: .*b\.tflite, .*x\.tflite"):
        results("other")


def test_the_summary_names_both_ends_of_a_renaming(run):
    summary = " ".join(run("v1.task", "renamed.task", fail_if_slower="5%").report("summary").split())
    assert re.match(r"Do not ship [^:]*: it fails --fail-if-slower 5% for v1.task/b.tflite", summary)
    assert "renamed.task/c.tflite" in summary.partition("GATE")[2]


def test_a_third_bundle_cannot_make_up_for_what_the_second_has_lost(run):
    assert gates(run("v1.task", "lost.task", "v2.task", fail_if_slower="5%"))["v1/b"] == "fail"


def test_folders_that_a_shell_has_spelt_out_are_paired_and_one_old_file_stands_against_all(run):
    assert pairs(run("v1/a.tflite", "v1/b.tflite", "v2/a.tflite", "v2/b.tflite")) == {
        ("v1/a", "v2/a"),
        ("v1/b", "v2/b"),
    }
    assert pairs(run("v1", "v2/b.tflite")) == {("v1/b", "v2/b")}
    assert pairs(run("lost/a.tflite", "other")) == {("a", "x"), ("a", "y")}
    assert pairs(run("lost", "other")) == {("a", "x"), ("a", "y")}
    spelt_out = run("v1/a.tflite", "v1/b.tflite", "renamed/a.tflite", "renamed/c.tflite", fail_if_slower="5%")
    assert sorted(gates(spelt_out).values()) == ["fail", "pass", "unclear"]
    assert pairs(run("added")) == {("a", "b"), ("a", "c")}


def test_each_of_several_bundles_is_paired_with_its_own_old_version(cli, run):
    cli.write("other2.task", (cli.folder / "other.task").read_bytes())
    result = run("v1.task", "other.task", "v2.task", "other2.task", fail_if_slower="5%")
    assert gates(result) == dict.fromkeys(["v2/a", "v2/b", "other2/x", "other2/y"], "pass")
    assert gates(run("v1.task", "other.task", "v2.task", fail_if_slower="5%"))["other/x"] == "unclear"


def test_a_limit_on_size_is_for_the_file_that_is_shipped(cli, run):
    size_bytes = (cli.folder / "v1.task").stat().st_size
    assert [run("v1.task", limit=f"size={most}B").exit_status for most in (size_bytes, size_bytes - 1)] == [0, 1]
    (entry,) = json.loads(run("v1.task/a.tflite", limit=f"size={size_bytes - 1}B").report("json"))["gates"]
    assert (entry["result"], "its bundle was not checked" in entry["message"]) == ("pass", True)


def test_one_models_own_limit_leaves_the_old_model_exempt_from_the_common_one(cli, run):
    cli.write("large.tflite", LARGE)
    suite = f'fail-if-slower = "5%"\nlimit = {{ size = "{len(SMALL) + 1}B" }}\n[[model]]\npath = "large.tflite"\n'
    suite += '[[model]]\npath = "v1/a.tflite"\nlimit = { size = "1MB" }\n[[model]]\npath = "large.tflite"\n'
    report = json.loads(run(cli.write("suite.toml", suite)).report("json"))
    limits = [(entry["cell"], entry["result"]) for entry in report["gates"] if "size" in entry["gate"]]
    assert limits == [(2, "fail"), (1, "pass")]
