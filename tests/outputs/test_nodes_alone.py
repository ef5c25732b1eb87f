"""The output check's look at each node, with XNNPACK on real quantised models."""

import json

import pytest

import harness
from benchmarks.planted_faults import FUSION, trials
from harness.measure.passes.check import examination
from tests.support import TINY_CNN, shared

pytestmark = pytest.mark.slow
BRIEFLY = {"delegate": "xnnpack", "rounds": 1, "runs": 1, "warmup": 0}


@pytest.mark.parametrize(
    ("name", "nodes"),
    [("coral_movenet_single_pose_lightning_ptq", 157), ("support_coco_ssd_mobilenet_v1_1.0_quant_2018_06_29", 64)],
)
def test_outputs_that_rounding_took_far_apart_match(cli, name, nodes):
    check = cli.once(shared(f"models/{name}.tflite"), "--delegate", "xnnpack").cells[0]["output_check"]
    assert (check["result"], check["nodes_alone"], check["max_abs_error"] > 0.3) == ("match", nodes, True)


def test_outputs_within_one_rounding_cost_no_further_job(cli):
    assert cli.once(TINY_CNN, "--delegate", "xnnpack").cells[0]["output_check"]["nodes_alone"] is None


def test_planted_faults_are_caught_and_no_other_node_is_named(in_process):
    results = list(trials([str(shared("models/tiny_ad01_int8.tflite"))], seed=0))
    assert len(results) == 15
    assert {trial.result for trial in results} == {"mismatch"}
    assert all(trial.names_its_node == (trial.place != FUSION) and not trial.names_another for trial in results)


def test_past_the_limit_it_says_what_was_not_checked(in_process, monkeypatch):
    monkeypatch.setattr(examination, "_MOST_BYTES_IN_A_RUN", 10_000)
    result = harness.run(shared("models/tiny_kws_ref_model_float32.tflite"), **BRIEFLY)
    check = json.loads(result.report("json"))["cells"][0]["output_check"]
    assert (check["result"], check["nodes_alone"]) == ("inconclusive", None)
    assert "were not checked alone, because its file takes 43.4 kB, past the limit of 10.0 kB" in check["message"]
