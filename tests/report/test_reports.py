"""Every format, from stored runs alone."""

import copy
import csv
import io
import json
import os
import random
import re
import shutil
from xml.etree import ElementTree

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import harness
from benchmarks.made_up_run import write_run
from harness.report.blocks import Heading, Lines, Table
from harness.report.formats.by_name import FORMATS
from harness.report.formats.markdown import markdown_blocks
from harness.report.text import printable
from harness.results.records.cells import ModelRecord
from harness.results.writer import RunWriter
from harness.units import format_ns
from tests.made_up.runs import HOSTILE, cell, made_up, renamed
from tests.support import ROOT, STORED, strict_schema

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def csv_rows(result):
    return list(csv.DictReader(io.StringIO(result.report("csv"))))


def markdown_texts(text):
    """What a reader sees in each paragraph and cell. Anything but plain text fails."""
    texts = []
    for token in MARKDOWN.parse(text):
        assert token.type != "html_block" or re.fullmatch(r"</?details>(<summary>[\w ]+</summary>)?\n", token.content)
        if token.type == "inline":
            assert {child.type for child in token.children} <= {"text"}, token.content
            texts.append("".join(child.content for child in token.children).replace("\u2060", ""))
    return texts


def test_the_json_is_what_its_schema_says():
    document = json.loads(harness.load(STORED).report("json"))
    jsonschema.validate(document, strict_schema())
    for part in ("placement", "output_check", "cold_startup", "profile", "sustained"):
        assert any(entry[part] for entry in document["cells"])


def test_every_csv_column_is_documented():
    text = (ROOT / "docs" / "reports.md").read_text()
    for column in csv_rows(harness.load(STORED))[0]:
        assert f"`{column}`" in text or f"`{column.split('_', 1)[1]}`" in text


@pytest.mark.parametrize("format_name", ["table", "markdown", "html", "junit"])
def test_every_format_has_the_same_figures_statuses_and_warnings(format_name):
    result = harness.load(STORED)
    text = result.report(format_name)
    text = " ".join(markdown_texts(text)) if format_name == "markdown" else " ".join(text.split())
    cells = json.loads(result.report("json"))["cells"]
    assert {"ok", "mismatch", "unavailable"} <= {entry["status"] for entry in cells}
    for entry, row in zip(cells, csv_rows(result), strict=True):
        assert (row["status"], row["median_ns"]) == (entry["status"], str(entry["median_ns"] or ""))
        assert entry["status"] == "ok" or entry["status"] in text
        for name in ("median_ns", "p90_ns"):
            assert entry[name] is None or format_ns(entry[name]) in text
        for warning in entry["warnings"]:
            assert warning["message"] in row["warnings"]
            assert warning["message"][:25] in text.replace("&#39;", "'")
    assert "unfinished" in text


def test_the_pivot_gives_no_time_for_a_cell_that_is_not_ok(tmp_path):
    cells = [
        cell([2000] * 9, delegate="builtin"),
        cell([1000] * 9),
        cell([4000] * 9, model=1, delegate="builtin"),
        cell([10] * 9, model=1, status="mismatch"),
    ]
    result = harness.load(made_up(*cells, folder=tmp_path).directory)
    texts = markdown_texts(result.report("markdown"))
    start = texts.index("m0.tflite on local") - 3
    assert texts[start : start + 9] == [
        *("median", "builtin (1 thread)", "xnnpack (1 thread)"),
        *("m0.tflite on local", "2.00 us", "1.00 us (best)"),
        *("m1.tflite on local", "4.00 us", "mismatch"),
    ]
    assert re.search(r"m1.tflite on local +4.00 us +mismatch", result.report())


def test_a_wide_pivot_fits_the_terminal(tmp_path):
    text = harness.load(write_run(tmp_path, 40, 2, 12)).report()
    assert max(map(len, text.splitlines())) <= 100
    assert len(re.findall(r"^median ", text, re.MULTILINE)) == 1


def test_merged_runs_keep_their_verdicts_and_say_what_is_not_paired(tmp_path):
    monday = made_up(cell([2000] * 9, delegate="builtin"), cell([1000] * 9), folder=tmp_path / "a")
    tuesday = made_up(cell([1050] * 9), cell([500] * 9, delegate="gpu"), folder=tmp_path / "b")
    phone = made_up(cell([3000] * 9), folder=tmp_path / "c", device="phone")
    merged = harness.load(monday.directory, tuesday.directory, phone.directory, monday.directory)
    rows = merged.comparisons[["paired", "baseline", "candidate", "verdict"]].to_numpy().tolist()
    # Tuesday's 5% would be a sure change if its rounds were taken as paired.
    assert rows == [
        [True, 0, 1, "faster"],
        [True, 2, 3, "faster"],
        [False, 1, 2, "unclear"],
        [False, 1, 3, "faster"],
        [False, 1, 4, "slower"],
    ]
    assert merged.comparisons.interval_high[2] == pytest.approx(1.05 * 1.1)
    assert harness.load(tmp_path, drift="1%").comparisons.verdict[2] == "slower"
    assert merged.samples.groupby("cell").latency_ns.max().tolist() == [2000, 1000, 1050, 500, 3000]
    assert "differ in device: local, then phone" in merged.report()
    assert all("not paired" in merged.report(name) for name in ("table", "markdown", "html", "junit"))


def test_unrelated_models_of_separate_runs_are_not_compared(tmp_path):
    for name in ("detector", "landmarks"):
        made_up(cell([1000] * 9), folder=tmp_path / name, models=[ModelRecord(name, f"/{name}", name, 1)])
    assert len(harness.load(tmp_path).comparisons) == 1
    assert harness.load(tmp_path, unrelated=True).comparisons.empty


@pytest.mark.parametrize(
    ("new_ns", "status", "more", "problems"),
    [
        ([1000] * 9, "ok", {}, []),
        ([1200] * 9, "ok", {}, ["failure"]),
        ([1000] * 2, "ok", {}, ["skipped"]),
        ([1000] * 2, "ok", {"fail_if_unclear": True}, ["failure"]),
        ([], "crashed", {}, ["failure", "failure", "error"]),
    ],
)
def test_junit_fails_where_the_exit_status_does(tmp_path, new_ns, status, more, problems):
    made_up(cell([1000] * 9), cell(new_ns, model=1, status=status), folder=tmp_path, fail_if_slower=0.05, **more)
    result = harness.load(tmp_path)
    root = ElementTree.fromstring(result.report("junit"))
    assert [child.tag for case in root.iter("testcase") for child in case if child.tag != "system-out"] == problems
    assert int(root.get("failures")) == problems.count("failure")
    assert (result.exit_status == 1) == ("failure" in problems)


@pytest.mark.parametrize("name", HOSTILE)
def test_names_stay_text(tmp_path, name):
    result, shown = harness.load(renamed(tmp_path, name)), printable(name)
    assert json.loads(result.report("json"))["cells"][0]["model"] == result.summary.model[0] == name
    assert result.report().replace("\n", "").isprintable()
    assert any(text.startswith(f"{shown} on {shown}") for text in markdown_texts(result.report("markdown")))
    cases = ElementTree.fromstring(result.report("junit")).iter("testcase")
    assert any(case.get("classname").startswith(f"{shown} on {shown}") for case in cases)
    for delimiter in ",;":
        for row in csv.reader(io.StringIO(result.report("csv")), delimiter=delimiter):
            assert not [text for text in row if text.strip().startswith(("=", "+", "-", "@"))]
    assert csv_rows(result)[0]["model"].replace("'", "") == shown.replace("'", "")
    assert "<script" not in result._repr_html_()


@given(st.text("ab1 _*`~|\\<>&#[]()!-+=.:/$@;\n", min_size=1, max_size=12).filter(lambda text: text.strip()))
def test_any_text_survives_markdown(text):
    document = markdown_blocks([Heading(text), Lines([text]), Table(["x", "y"], [[text, "1"]])])
    shown = printable(text).strip()
    assert markdown_texts(document) == [shown, shown, "x", "y", shown, "1"]


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 2)):
            yield from places(value[key], (*path, key))


@pytest.mark.parametrize("name", ["finished", "killed"])
def test_a_damaged_record_is_refused_or_reported(tmp_path, name):
    folder = shutil.copytree(STORED / name, tmp_path / "run")
    RunWriter.existing(folder).fold()
    whole = json.loads((folder / "run.json").read_text())
    paths = [path for path in places(whole) if path and path[0] != "settings"]
    generator, refused = random.Random(0), 0
    for number in range(int(os.environ.get("FUZZ_CASES", 120))):
        document = target = copy.deepcopy(whole)
        *parents, last = generator.choice(paths)
        for key in parents:
            target = target[key]
        target[last] = generator.choice([None, -1, 0, 99, 10**400, float("nan"), float("inf"), "", "\ud800", [], {}])
        (folder / "run.json").write_text(json.dumps(document))
        try:
            result = harness.load(folder)
        except harness.HarnessError:
            refused += 1
            continue
        for format_name in sorted(set(FORMATS) - {"model-explorer"}) if number % 4 == 0 else ("table", "json"):
            result.save(tmp_path / "report", format_name)
    assert 0 < refused < number


def test_a_changed_digit_is_a_warning_and_other_line_endings_are_not(tmp_path):
    folder = shutil.copytree(STORED / "finished", tmp_path / "run")
    whole, summary = (folder / "samples.csv").read_bytes(), harness.load(folder).summary
    (folder / "samples.csv").write_bytes(b"\xef\xbb\xbf" + whole.replace(b"\n", b"\r\n"))
    assert harness.load(folder).summary.equals(summary)
    (folder / "samples.csv").write_bytes(whole[:-1] + b"0\n")
    assert harness.load(folder).summary.warning_codes.str.contains("samples_changed").sum() == 1
    assert "no answer, because the samples were changed" in harness.load(folder).report("html")
    gates = json.loads(harness.load(folder, fail_if_slower="5%").report("json"))["gates"]
    assert any("samples.csv that has been changed" in gate["message"] for gate in gates)


def test_a_merged_run_keeps_its_own_gates_and_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, status in (("good", "ok"), ("bad", "crashed")):
        new = cell([1000] * 9, model=1, status=status)
        models = [ModelRecord(f"m{at}", "/m", f"{name}{at}", 1) for at in range(2)]
        made_up(cell([1000] * 9), new, folder=tmp_path / name, models=models, fail_if_slower=0.05)
    result = harness.load("good", "bad")
    monkeypatch.chdir("good")
    assert ["fail:" in str(text) for text in result.summary.gates] == [False, False, True, True]
    assert "nothing could be compared (run 2)" in result.alerts[-1]
    assert json.loads(result.report("json"))["differences"] == ["the content of m0: good0, then bad0"]
    assert result.directory == tmp_path / "good"


def test_the_command_writes_by_suffix_and_never_over_a_run(cli):
    shutil.copytree(STORED / "finished", cli.folder / "run")
    before = (cli.folder / "run/samples.csv").read_bytes()
    assert cli("report", "run", "-o", "new/r.md").stdout == ""
    assert (cli.folder / "new/r.md").read_text() == cli("report", "run", "--format", "markdown").stdout
    assert "never overwritten" in cli("report", "run", "-o", "run/samples.csv").error
    assert (cli.folder / "run/samples.csv").read_bytes() == before
    assert ".html" in cli("run", "synth:add", "--report", "r.pdf").error
    assert "Cannot write" in cli("run", "synth:add", "--report", "run/run.json/r.md").error
    assert not (cli.folder / "reports").exists()


def test_compare_has_junit_and_markdown(cli):
    for name, latency_ns in (("old", 1000), ("new", 2000)):
        made_up(cell([latency_ns] * 9), folder=cli.folder / name)
    result = cli("compare", "old", "new", "--fail-if-slower", "5%", "--format", "junit")
    assert (result.status, ElementTree.fromstring(result.stdout).get("failures")) == (1, "1")
    assert "slower" in markdown_texts(cli("compare", "old", "new", "--format", "markdown").stdout)
