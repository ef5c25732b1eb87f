"""LiteRT's real GPU accelerator, on Mesa's software Vulkan driver."""

import re

import numpy as np
import psutil
import pytest

from harness.model.builder import ModelBuilder
from tests.made_up import toy_models
from tests.made_up.language_models import true_perplexity, write_litertlm
from tests.made_up.planted_layers import heaviest, planted
from tests.made_up.versions import scores, version
from tests.support import TINY_CNN, UNOPTIMISED, codes

pytestmark = pytest.mark.slow


def test_auto_runs_the_gpu_at_both_precisions(gpu):
    gpu.env |= UNOPTIMISED
    result = gpu.once(TINY_CNN)
    half, full = result.cells[2:]
    assert (result.statuses, half["options"], full["options"]) == (
        ["ok"] * 4,
        {"precision": "fp16"},
        {"precision": "fp32"},
    )
    for cell in (half, full):
        assert (cell["placement"]["delegated"], cell["output_check"]["result"]) == (6, "match")
        assert (cell["effective"]["backend"], "software_gpu" in codes(cell)) == ("webgpu", True)
    assert half["output_check"]["max_abs_error"] > 100 * full["output_check"]["max_abs_error"]


def test_the_time_includes_the_gpus_work(gpu):
    """One op each, with 4,000 times the work in one. Handing either to the GPU takes the same time."""
    models = [gpu.write(f"{side}.tflite", toy_models.convolution(side, 32)) for side in (2, 128)]
    light, heavy = gpu.once(*models, "--delegate", "gpu", "--no-check", "--runs", 5).cells
    assert heavy["min_ns"] > 20 * light["min_ns"]


def test_what_the_gpu_leaves_is_named_with_its_reason(gpu):
    partly = gpu.write("partly.tflite", toy_models.unary("SQUARE", "NEG", "ZEROS_LIKE"))
    none = gpu.write("none.tflite", toy_models.binary("FLOOR_MOD", (4,), "int64"))
    first, second = gpu.once(partly, none, "--delegate", "gpu").cells
    assert (first["status"], first["placement"]["left_on_cpu"]) == ("ok", {"ZEROS_LIKE": 1})
    assert "ZEROS_LIKE" in first["placement"]["reason"]
    assert (second["status"], second["median_ns"]) == ("fallback", None)


def test_a_sigmoid_at_fp16_finds_the_maths_library(gpu):
    model = gpu.write("m.tflite", version(y=scores(ending="LOGISTIC")))
    (cell,) = gpu.once(model, "--delegate", "gpu:precision=fp16").cells
    assert (cell["status"], cell["placement"]["delegated"]) == ("ok", 2), cell["message"]


def test_a_bare_status_comes_with_the_cause_that_was_logged(gpu):
    model = ModelBuilder()
    graph = model.signature()
    x = graph.input("x", (1, 2, 2, 2, 2, 2, 4))
    graph.output("y", graph.fully_connected(x, graph.constant(np.eye(4, dtype=np.float32))))
    (cell,) = gpu.once(gpu.write("m.tflite", model.to_bytes()), "--delegate", "gpu").cells
    assert re.search("status 3.*FULLY_CONNECTED.*dims size: 7", cell["message"])


def test_a_back_end_that_the_accelerator_ignores_is_unavailable(gpu):
    (cell,) = gpu.once(gpu.write("m.tflite", toy_models.unary("SQUARE")), "--delegate", "gpu:backend=opencl").cells
    assert (cell["status"], cell["median_ns"]) == ("unavailable", None)


def test_the_gpus_fused_kernels_are_traced_to_their_nodes(gpu):
    # To time its kernels the GPU repeats them, and a slow software one would pass the accelerator's own time limit.
    models = [planted(heavy, channels=4) for heavy in (1, 4)]
    paths = [gpu.write(f"{at}.tflite", content) for at, (content, _) in enumerate(models)]
    cells = gpu.once(*paths, "--delegate", "gpu:precision=fp32", "--profile", "--no-check").cells
    assert [heaviest(cell)["nodes"][0] for cell in cells] == [node for _, node in models]


def test_a_language_model_runs_on_the_gpu_and_scores_as_the_cpu_does(gpu, native_runtime):
    gpu.env |= UNOPTIMISED
    model = write_litertlm(gpu.folder / "chat.litertlm", context=64)
    flags = ("--runtime", native_runtime, "--delegate", "gpu:precision=fp16", "--prefill", 16, "--decode", 4)
    flags += ("--prompt", text := gpu.write("text.txt", "The boat was back by noon."), "--score-text", text)
    # On this driver the engine's threads race, and change its scores unless they share one core.
    core = psutil.Process().cpu_affinity()[0]
    # Compiling its shaders takes most of the default timeout.
    (cell,) = gpu.once(model, *flags, "--cores", core, "--timeout", 200).cells
    assert cell["status"] == "ok", cell["message"]
    assert cell["placement"]["delegated"] == cell["placement"]["nodes"]
    assert cell["effective"]["backend"] == "webgpu"
    assert cell["output_check"]["result"] == "match"
    assert 0 < cell["output_check"]["max_abs_error"] < 0.05
    assert cell["llm"]["perplexity"] == pytest.approx(true_perplexity(text.read_text()), rel=0.02)
