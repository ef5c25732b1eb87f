"""Warnings that no other test names by their code. Each is given for its cause, and not without it."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import harness
from harness.analysis.run_analysis import analyse
from harness.measure.kinds import JOB_READERS
from harness.measure.outcomes import Outcomes
from harness.model.graph import Quantisation
from harness.results.records.answers import Predictions
from harness.results.records.cells import ReplyRecord
from harness.results.records.devices import Cluster, DeviceFacts
from harness.results.records.rounds import Clock, Readings, Tokens
from harness.results.writer import RunWriter
from harness.runner.connection import RunnerFailure
from harness.runtimes.delegate_kinds import kind_of
from harness.runtimes.delegates import Delegate
from tests.made_up import toy_models
from tests.made_up.runs import cell, made_up
from tests.scripted import Script, ScriptedTarget
from tests.support import TINY_CNN, codes, litert_library

STEADY = [1_000_000] * 8


@pytest.fixture
def warned(in_process):
    def warned(model, **options):
        result = harness.run(model, **{"delegate": "builtin", "rounds": 1, "runs": 1, "no_check": True, **options})
        return codes(json.loads(result.report("json"))["cells"][0])

    return warned


@pytest.fixture
def scripted(monkeypatch):
    monkeypatch.setattr(
        "harness.plan.devices.open_targets", lambda _, progress, *__: [ScriptedTarget(progress, Script())]
    )


@pytest.mark.parametrize(
    ("code", "cause", "sound"),
    [
        ("no_warmup", {"warmup": 0}, {"warmup": 1}),
        ("threads_exceed_cores", {"threads": 2}, {"threads": 1}),
        ("no_profile", {"profile": True}, {}),
        ("placement_unknown", {"delegate": "xnnpack"}, {}),
        ("static_shape_resized", {"shape": "4,3"}, {"shape": "2,3"}),
        ("not_finite", {"input": np.full((2, 3), np.nan)}, {"input": np.ones((2, 3))}),
        ("no_class_scores", {"input": np.ones((2, 3)), "labels": [0]}, {"input": np.ones((2, 3))}),
    ],
)
def test_what_a_request_causes(scripted, warned, code, cause, sound):
    assert code in warned(toy_models.identity(), **cause) - warned(toy_models.identity(), **sound)


def test_whole_numbers_for_a_quantised_input(scripted, warned):
    model = toy_models.identity(dtype="int8", quantisation=Quantisation((0.5,), (0,)))
    assert "taken_as_quantised" in warned(model, input=np.ones((2, 3), np.int32)) - warned(model, input=np.ones((2, 3)))


def test_a_first_row_that_may_number_the_columns(cli, scripted, warned):
    model = toy_models.identity(shape=(-1, 3))
    numbered, plain = (cli.write(f"{first}.csv", f"{first},1,2\n5,6,7\n") for first in (0, 9))
    assert "header_or_data" in warned(model, input=numbered) - warned(model, input=plain)


def test_a_pass_for_the_leftovers_that_fails_costs_no_time(warned, monkeypatch):
    def fail(*_):
        raise RunnerFailure("crashed", "invoke", "killed by SIGSEGV")

    options = {"runtime": litert_library(), "delegate": "xnnpack"}
    assert "leftovers_unknown" not in warned(TINY_CNN, **options)
    monkeypatch.setattr("harness.measure.passes.sequence.name_leftovers", fail)
    assert "leftovers_unknown" in warned(TINY_CNN, **options)


@pytest.mark.parametrize(("log", "expected"), [("", True), ("Initialized OpenCL-based API", False)])
def test_a_back_end_that_the_log_does_not_confirm(tmp_path, log, expected):
    run = made_up(cell(STEADY, delegate="gpu")).run
    configuration = SimpleNamespace(delegate=Delegate("gpu", {"backend": "opencl"}))
    outcomes = Outcomes(RunWriter.create(tmp_path, run), require_full_delegation=False, readers=JOB_READERS)
    gpu_cell = SimpleNamespace(id=0, kind="tflite", configuration=configuration)
    assert outcomes.note(gpu_cell, SimpleNamespace(log=log, placement=None))
    assert ("backend_unconfirmed" in [notice.code for notice in run.outcomes[0].notices]) == expected


@pytest.mark.parametrize(
    ("options", "api_level", "expected"),
    [
        ({}, 28, True),
        ({}, 29, False),
        ({"accelerator": "nnapi-reference"}, 34, True),
        ({"accelerator": "qti-dsp"}, 28, False),
    ],
)
def test_nnapi_that_may_run_on_the_cpu(options, api_level, expected):
    notices = kind_of("nnapi").notices(options, DeviceFacts("phone", "android", (), api_level=api_level))
    assert ("nnapi_on_cpu" in [notice.code for notice in notices]) == expected


def with_rounds(**changes):
    stored = made_up(cell(STEADY))
    stored.run.devices[0] = replace(stored.run.devices[0], clusters=(Cluster((0,), 2_000_000),))
    stored.run.rounds[:] = [replace(record, **changes) for record in stored.run.rounds]
    return {notice.code for notice in analyse(stored).cells[0].notices}


def test_what_the_rounds_show():
    assert with_rounds(busy=True) - with_rounds() == {"busy_host"}
    capped, free = (Readings(clocks=(Clock((0,), None, cap_khz),)) for cap_khz in (1_000_000, 2_000_000))
    assert with_rounds(readings=capped) - with_rounds(readings=free) == {"clock_moved"}


def notices_of(made_up_cell):
    return {notice.code for notice in analyse(made_up(made_up_cell)).cells[0].notices}


@pytest.mark.parametrize(
    ("code", "factors"), [("two_humps", np.tile([1, 2], 15)), ("drift", np.linspace(1, 1.6, 12)[:, np.newaxis])]
)
def test_what_the_shape_of_the_times_shows(code, factors):
    by_round_ns = 1e6 * np.random.default_rng(0).lognormal(0, 0.03, (12, 30))
    assert code in notices_of(cell(by_round_ns * factors)) - notices_of(cell(by_round_ns))


def test_accuracy_that_guessing_would_reach():
    def scoring(right):
        classes = " ".join(str(sample % 10) for sample in range(100))
        predictions = Predictions("set", 10, classes, "1" * right + "0" * (100 - right))
        return cell(STEADY, outcome={"predictions": predictions})

    assert "accuracy_near_chance" in notices_of(scoring(11)) - notices_of(scoring(90))


def test_a_flag_that_applies_to_no_input(scripted, warned):
    assert "flag_not_applied" in warned(toy_models.identity(), normalize="0,1") - warned(toy_models.identity())


def test_an_npus_folder_that_lacks_a_library(tmp_path):
    def notices():
        phone = DeviceFacts("phone", "android", ())
        return {notice.code: notice.message for notice in kind_of("npu").notices({"libs": str(tmp_path)}, phone)}

    (tmp_path / "libLiteRtDispatch_Maker.so").touch()
    assert "lacks libLiteRtCompilerPlugin_VENDOR.so," in notices()["npu_files_missing"]
    (tmp_path / "libLiteRtCompilerPlugin_Maker.so").touch()
    assert "npu_files_missing" not in notices()


def replies(*tokens):
    """A language model for each."""
    stored = made_up(*(cell(STEADY, model) for model in range(len(tokens))), fail_if_slower=0.05)
    run = stored.run
    run.cells[:] = [replace(entry, reply=ReplyRecord(8, 4, 64)) for entry in run.cells]
    run.rounds[:] = [replace(record, tokens=tokens[record.cell]) for record in run.rounds]
    for key, samples in stored.samples.items():
        parts_ns = dict.fromkeys(run.part_columns, samples.latency_ns // 2)
        stored.samples[key] = replace(samples, parts_ns=parts_ns)
    return analyse(stored)


def test_what_a_language_models_counts_show():
    sound, other = replies(Tokens(8, 4), Tokens(8, 4)), replies(Tokens(8, 4, replies_by_clock=2), Tokens(6, 4))
    assert [[notice.code for notice in summary.notices] for summary in sound.cells] == [[], []]
    assert [[notice.code for notice in summary.notices] for summary in other.cells] == [
        ["engine_times_unfit"],
        ["tokens_differ"],
    ]
    assert [analysis.gates[0].result for analysis in (sound, other)] == ["pass", "unclear"]
