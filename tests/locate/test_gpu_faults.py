"""Real faults of LiteRT's GPU accelerator, on Mesa's software Vulkan driver."""

import re
import subprocess
import sys

import pytest

from tests.made_up import faulty, toy_models
from tests.manual import blocks, brief, commands
from tests.support import ROOT, TINY_CNN, UNOPTIMISED, shared

pytestmark = pytest.mark.slow
CASES = {
    "pad_rank3": ("fp32", [14], "wrong_result", "cpu_nodes=14"),
    "broadcast_mul": ("fp32", [9, 10], "wrong_result", "cpu_nodes=9+10"),
    "dense_rows": ("fp32", [18], "wrong_result", "cpu_nodes=18"),
    "returned_and_consumed": ("fp32", [10, 11], "wrong_result", "cpu_nodes=10+11"),
    "sum_overflow": ("fp16", [12], "overflow", "precision=fp32"),
    "hidden_overflow": ("fp16", [9], "overflow", "precision=fp32"),
    "variance_plus_epsilon": ("fp16", [18], "underflow", "precision=fp32"),
}


@pytest.fixture
def on_gpu(gpu):
    gpu.env |= UNOPTIMISED
    return gpu


@pytest.mark.parametrize("name", CASES)
def test_each_case_is_found_and_its_control_is_not_blamed(on_gpu, name):
    precision, nodes, cause, remedy = CASES[name]
    flags = ("--delegate", f"gpu:precision={precision}", "--json")
    (finding,) = on_gpu("locate", shared(f"cases/layers/{name}.tflite"), *flags).json["findings"]
    assert (finding["nodes"], finding["cause"], finding["remedy"].endswith(remedy)) == (nodes, cause, True)
    assert finding["fails_at"] == (["fp16"] if precision == "fp16" else ["fp16", "fp32"])
    assert on_gpu("locate", shared(f"cases/layers/{name}_control.tflite"), *flags).status == 0


def test_the_recipe(on_gpu):
    recipe = ROOT / "docs/recipes/why-is-the-gpu-wrong.md"
    on_gpu.write("model.tflite", faulty.wrongly_padded())
    results = [on_gpu(*brief(command)) for command in commands(recipe)]
    assert [result.status for result in results] == [3, 1, 0]
    for shown, result in zip(blocks(recipe, "text"), results, strict=False):
        # Figures vary with the machine.
        wanted, printed = (
            re.sub(r"-?[\d.,]*\d( [mun]s)?", "N", " ".join(text.split())) for text in (shown, result.stdout)
        )
        assert wanted in printed
    assert 'Node 2, PAD "block3/pad", gives wrong values on the GPU, at fp16 and at fp32.' in results[1].stdout
    script = subprocess.run(
        [sys.executable, "found/reproducer/reproduce.py"],
        cwd=on_gpu.folder,
        env=on_gpu.env,
        capture_output=True,
        text=True,
    )
    assert (script.returncode, "output_0 is off by" in script.stdout) == (1, True), script.stderr


def test_an_overflow_that_does_no_harm_is_not_blamed_for_a_later_fault(on_gpu):
    def locate(is_padded):
        return on_gpu(
            "locate", on_gpu.write("m.tflite", faulty.masked(is_padded)), "--delegate", "gpu:precision=fp16", "--json"
        )

    assert locate(False).status == 0
    assert [finding["nodes"] for finding in locate(True).json["findings"]] == [[4]]
    assert on_gpu.once("m.tflite", "--delegate", "gpu:precision=fp16").cells[0]["output_check"]["wrong_nodes"] == [4]


def test_an_overflow_is_not_cleared_by_a_later_one_that_hides_it(on_gpu):
    result = on_gpu(
        "locate", on_gpu.write("m.tflite", faulty.two_norms()), "--delegate", "gpu:precision=fp16", "--json"
    )
    assert [(finding["nodes"][0], finding["cause"]) for finding in result.json["findings"]] == [
        (2, "overflow"),
        (7, "overflow"),
    ]


def test_an_index_that_is_no_tie_is_a_mismatch_though_most_are_right(on_gpu):
    (cell,) = on_gpu.once(on_gpu.write("m.tflite", faulty.negative_arg_max()), "--delegate", "gpu").cells
    assert (cell["status"], cell["output_check"]["wrong_nodes"]) == ("mismatch", [1])
    assert cell["output_check"]["outputs"][0]["top1_agreement"] > 0.5


def test_a_bare_status_has_a_node(on_gpu):
    result = on_gpu("locate", shared("cases/two_stage.tflite"), "--delegate", "gpu", "--json")
    assert [(finding["op"], "status 3" in finding["message"]) for finding in result.json["findings"]] == [
        ("WHERE", True)
    ]


def test_fp32_sums_are_more_exact_and_nodes_can_be_left(on_gpu):
    precisions = "gpu:precision=fp16,gpu:precision=fp16:accumulate=fp32"
    long_sums = on_gpu.write("m.tflite", toy_models.convolution(4, 128))
    half, mixed = (
        cell["output_check"]["max_abs_error"] for cell in on_gpu.once(long_sums, "--delegate", precisions).cells
    )
    assert mixed < half / 2
    left, ignored = on_gpu.once(TINY_CNN, "--delegate", "gpu:cpu_nodes=0+1,gpu:cpu_nodes=99").cells
    assert (left["placement"]["delegated"], ignored["status"]) == (4, "unavailable")
