"""Runs that releases stored still open whole, and report as they did."""

import json
import os
import re

import pandas as pd
import pytest
from bs4 import BeautifulSoup

import harness
from tests.support import STORED

KINDS = STORED.with_name("format-1-kinds")
TASKS = STORED.with_name("format-1-tasks")
EXPECTED = STORED.with_name("expected")
EVERY_RUN = [STORED / "finished", KINDS / "labelled", KINDS / "pipeline", KINDS / "language", *sorted(TASKS.iterdir())]
FILE_NAMES = ["summary.txt", "table.txt", "markdown.md", "csv.csv", "junit.xml"]


def assert_as_expected(report, expected):
    # The last digits of a logarithm depend on the processor.
    report = re.sub(r"[0-9]+\.[0-9]{9,}", lambda match: f"{float(match[0]):.8g}", report)
    if os.environ.get("UPDATE_GOLDEN"):
        expected.parent.mkdir(exist_ok=True)
        expected.write_bytes(report.encode())
    assert report == expected.read_bytes().decode()


@pytest.mark.parametrize("file_name", FILE_NAMES[1:])
def test_the_runs_of_the_first_release_report_as_they_did(monkeypatch, file_name):
    monkeypatch.chdir(STORED)
    report = harness.load("finished", "killed").report(file_name.split(".")[0])
    assert_as_expected(report, EXPECTED / file_name)


@pytest.mark.parametrize("file_name", [*FILE_NAMES, "github-action-benchmark.json"])
@pytest.mark.parametrize("run", ["labelled", "pipeline", "language"])
def test_each_kind_of_run_reports_as_it_did(monkeypatch, run, file_name):
    monkeypatch.chdir(KINDS)
    assert_as_expected(harness.load(run).report(file_name.split(".")[0]), EXPECTED / run / file_name)


@pytest.mark.parametrize("run", ["labelled", "pipeline", "language"])
def test_the_page_of_each_kind_of_run_says_what_it_did(monkeypatch, run):
    monkeypatch.chdir(KINDS)
    page = BeautifulSoup(harness.load(run).report("html"), "html.parser")
    for flag in page.select(".flag"):
        flag.unwrap()
    page.smooth()
    lines = (" ".join(element.get_text(" ").split()) for element in page.main.select("h2, p, tr, figcaption, li"))
    assert_as_expected("\n".join(lines) + "\n", EXPECTED / run / "page.txt")


@pytest.mark.parametrize("file_name", ["table.txt", "junit.xml"])
@pytest.mark.parametrize("run", ["labelled", "pipeline", "language"])
def test_each_kind_of_run_compares_with_itself_as_it_did(monkeypatch, run, file_name):
    monkeypatch.chdir(KINDS)
    compared = harness.compare(run, run, fail_if_slower="5%", min_agreement="90%", max_accuracy_drop="2%")
    assert_as_expected(compared.report(file_name.split(".")[0]), EXPECTED / run / f"compare-{file_name}")


@pytest.mark.parametrize("folder", EVERY_RUN, ids=lambda folder: folder.name)
def test_a_stored_run_opens_whole(folder):
    result = harness.load(folder)
    stored = pd.read_csv(folder / "samples.csv").sort_values(["cell", "round"], kind="stable")
    samples = result.samples.drop(columns=["label", "started", "folder", "sample_file"], errors="ignore")
    pd.testing.assert_frame_equal(samples.astype(stored.dtypes), stored.reset_index(drop=True))
    medians = stored[stored.phase == "timed"].groupby(["cell", "round"]).latency_ns.median().groupby("cell").median()
    assert result.summary.median_ns.dropna().to_dict() == medians.round().to_dict()


@pytest.mark.parametrize(("task", "accuracy"), [("detector", 2 / 3), ("segmenter", 0.745)])
def test_stored_objects_and_masks_can_still_be_compared(task, accuracy):
    """Each run's second model has lost one of three classes. Only `compare` reads the files of answers."""
    result = harness.load(TASKS / task)
    assert result.summary.accuracy_value.tolist() == pytest.approx([1, accuracy], abs=0.005)
    assert result.comparisons.agreement_value.tolist() == pytest.approx([2 / 3], abs=0.05)
    assert result.report("html").count("data:image/jpeg") == 6
    compared = json.loads(harness.compare(TASKS / task, TASKS / task).report("json"))["comparisons"]
    assert [(pair["agreement"]["task"], pair["agreement"]["value"]) for pair in compared] == [(task, 1)] * 2
