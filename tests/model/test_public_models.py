"""Every public model gets numbers or a precise diagnosis."""

import pytest

from tests.support import Cli, shared

pytestmark = pytest.mark.slow

DIAGNOSES = {
    "coral_mobilenet_v1_0.25_128_quant_edgetpu": ("failed", "Edge TPU"),
    "litert_multi_add_flex": ("failed", "Flex"),
    "litert_simple_add_op_qc_v75_precompiled": ("failed", "NPU"),
    "support_whitespace_tokenizer_to_tensor": ("failed", "tftext:WhitespaceTokenizer"),
    "micro_person_detect": ("failed", "quantized_dimension"),
    "micro_keyword_scrambled_8bit": ("crashed", "killed by SIG"),
}


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    cli = Cli(tmp_path_factory.mktemp("public"))
    result = cli.once(shared("models"), "--delegate", "builtin,xnnpack", "--timeout", 5)
    assert result.status == 3
    return {(cell["model"].removesuffix(".tflite"), cell["delegate"]): cell for cell in result.cells}


def test_each_model_runs_or_is_diagnosed(cells):
    builtin = {model: cell for (model, delegate), cell in cells.items() if delegate == "builtin"}
    # Whether that loop ends depends on its input.
    assert builtin.pop("litert_nested_while")["status"] in ("ok", "timeout")
    assert len(builtin) >= 37
    for model, cell in builtin.items():
        status, words = DIAGNOSES.get(model, ("ok", ""))
        assert (model, cell["status"], bool(cell["median_ns"])) == (model, status, status == "ok")
        assert words in (cell["message"] or "")


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("tiny_kws_ref_model", (11, 13, 2)),
        ("coral_mobilenet_v2_1.0_224_quant", (64, 66, 2)),
        ("coral_movenet_single_pose_lightning_ptq", (129, 157, 7)),
        ("support_movie_review", (4, 5, 1)),
    ],
)
def test_placement_agrees_with_litert_s_own_metrics(cells, model, expected):
    placement = cells[model, "xnnpack"]["placement"]
    assert (placement["delegated"], placement["nodes"], placement["partitions"]) == expected
    assert sum(placement["left_on_cpu"].values()) == expected[1] - expected[0]


def test_no_right_kernel_is_a_mismatch_and_float_models_match(cells):
    checks = {key: cell["output_check"]["result"] for key, cell in cells.items() if cell["runs"]}
    assert "mismatch" not in checks.values()
    floats = (
        "tiny_vww_96_float",
        "tiny_pretrainedResnet",
        "support_deeplabv3",
        "micro_trained_lstm",
        "support_movie_review",
    )
    assert [checks[model, "xnnpack"] for model in floats] == ["match"] * len(floats)
