"""Bad input gets one message and status 2, and leaves no run behind."""

import json
import resource
from pathlib import Path

import pytest

import harness
from tests.made_up.runs import cell, made_up
from tests.support import ONE_ROUND, TINY_CNN


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["missing.tflite"], "missing.tflite: No such file"),
        (["."], "holds no .tflite file"),
        (["--thread", "2"], "--threads"),
        (["--delegate", "xnpack"], "Did you mean 'xnnpack'?"),
        (["--threads", "0"], "from 1 to 256"),
        (["--runtime", "litrt"], "Did you mean 'litert'?"),
        (["--runtime", "python:nowhere"], "no Python at 'nowhere'"),
        (["--signature", "serving"], "Did you mean 'serving_default'?"),
        (["--shape", "imgae=1,96,96,3"], "Did you mean 'image'?"),
        (["--shape", "image=1,-96"], "whole numbers above 0"),
        (["--shape", "image=9000000,96,96,3"], "past the limit of 2.00 GB"),
        (["--range", "image=2,1"], "the lower first"),
        (["--input", "image=missing.npy"], "no file or folder 'missing.npy'"),
        (["--timeout", "nan"], "expected a time"),
        (["--rounds", "0"], "--rounds"),
        ([*[TINY_CNN] * 20, "--threads", ",".join(map(str, range(1, 200)))], "the limit is 2,000"),
        (["--out", TINY_CNN / "below-a-file"], "Cannot write to"),
    ],
)
def test_refusals(cli, arguments, expected):
    assert expected in cli("run", TINY_CNN, *arguments).error
    assert not (cli.folder / "reports").exists()
    assert not list((cli.folder / "tmp").iterdir())


def test_an_existing_run_is_never_overwritten(cli):
    cli.once(TINY_CNN, "--delegate", "builtin", "--out", "out")
    before = {path: path.read_bytes() for path in (cli.folder / "out").iterdir()}
    assert "already holds a run" in cli.once(TINY_CNN, "--out", "out").error
    assert {path: path.read_bytes() for path in (cli.folder / "out").iterdir()} == before


def files_up_to(size_bytes):
    """Writes past this size fail as they do on a full disk."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size_bytes, size_bytes))


def test_a_full_disk_before_measuring(cli):
    assert "Free some space" in cli("run", TINY_CNN, preexec_fn=files_up_to(1000)).error


def test_a_disk_that_fills_keeps_the_rounds_before_it(cli):
    arguments = ("run", TINY_CNN, "--delegate", "xnnpack", "--rounds", 20, "--runs", 1000, "--json", "--out", "out")
    result = cli(*arguments, "--no-check", preexec_fn=files_up_to(150_000))
    assert result.status == 3
    assert "error: Cannot write to out" in result.stderr
    assert 1 <= result.cells[0]["rounds"] < 20
    assert cli("report", "out", "--format", "json").cells == result.cells


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_behind_stdout_still_stores_the_run(cli):
    with Path("/dev/full").open("w") as full:
        result = cli("run", TINY_CNN, *ONE_ROUND, "--delegate", "builtin", "--out", "out", stdout=full)
    assert "No space left on device" in result.stderr
    assert cli("report", "out", "--format", "json").statuses == ["ok"]


@pytest.mark.parametrize(
    ("name", "damage", "expected"),
    [
        ("samples.csv", lambda data: data[:-4], "shorter than it was written"),
        ("samples.csv", lambda data: data.replace(b",", b";"), "it has no 'cell'"),
        ("samples.csv", lambda data: data.replace(b"0,0,timed", b"0,7,timed"), "missing or changed"),
        ("run.json", lambda _: b"[]", "not laid out as a run"),
        ("run.json", lambda data: data.replace(b'"format": 1', b'"format": 2'), "Upgrade"),
    ],
)
def test_a_damaged_run_gives_no_figures(cli, name, damage, expected):
    cli.once(TINY_CNN, "--delegate", "builtin", "--no-check", "--out", "out")
    cli.write(f"out/{name}", damage((cli.folder / "out" / name).read_bytes()))
    assert expected in cli("report", "out").error


@pytest.mark.parametrize(
    ("version", "change", "expected"),
    [
        ("9.0.0", {"outcomes": [{"cell": 0, "status": "overheated"}]}, "stored by a newer release"),
        ("9.0.0", {"judging": {"max_energy": 3}}, "it is judged by max_energy"),
        ("9.0.0", {"judging": {"limits": [{"figure": "median", "most": 9, "least": 3}]}}, "it is judged by least"),
        ("9.0.0", {"format": "2.0"}, "stored by a newer release"),
        ("9.0.0", {"samples_bytes": 10**9}, "stored by a newer release"),
        ("9.0.0", {"format": 2, "cells": None}, "stored by a newer release"),
        ("0.1.0", {"outcomes": [{"cell": 0, "status": "overheated"}]}, "is damaged"),
        ("9.0.0", {"judging": {"max_energy": None}, "energy": 3}, None),
    ],
)
def test_a_newer_releases_run_is_called_that_where_it_cannot_be_read(tmp_path, version, change, expected):
    made_up(cell([1000] * 6), folder=tmp_path)
    document = json.loads((tmp_path / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps({**document, **change, "harness_version": version}))
    if expected is None:
        assert list(harness.load(tmp_path).summary.median_ns) == [1000]
    else:
        with pytest.raises(harness.HarnessError, match=expected):
            harness.load(tmp_path)
