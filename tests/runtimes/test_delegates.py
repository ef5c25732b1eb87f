"""Delegates on this machine, in both runners."""

import numpy as np
import pytest

from harness.errors import HarnessError
from harness.model.reader import read_model
from harness.runner.logs import delegate_reason
from harness.runner.placement import placement_from_profile
from harness.runner.protocol import Op, Ops
from harness.runtimes.delegates import Delegate, parse_delegates
from tests import stand_ins
from tests.alternating_behaviours import *  # noqa: F403
from tests.delegate_behaviours import *  # noqa: F403
from tests.delegate_behaviours import external
from tests.made_up import toy_models
from tests.support import TINY_CNN, asset, codes, litert_library, shared

pytestmark = pytest.mark.slow


@pytest.fixture(params=["python", "c-tflite"])
def target(request):
    return ("--runtime", asset("liblitert-lm.so")) if request.param == "c-tflite" else ()


@pytest.fixture
def scratch(tmp_path):
    return tmp_path


def test_options_have_one_spelling_and_values_can_be_quoted(tmp_path):
    (path := tmp_path / "a:b,c.so").touch()
    assert parse_delegates(f"XNNPACK:cache=no:fp16, gpu:backend=auto,external:key=it's:path='{path}'") == [
        Delegate("xnnpack", {"fp16": "true"}),
        Delegate("gpu", {"precision": "fp32"}),
        Delegate("external", {"path": str(path), "key": "it's"}),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("gpu:precison=fp16", "Did you mean 'precision'"),
        ("gpu:precision=fp8", "Choose from: fp32, fp16"),
        ("gpu:precision=fp16:precision=fp32", "given twice"),
        ("xnnpack:fp16=maybe", "true or false"),
        ("builtin:fp16", "has no option"),
        ("external", "path=libfoo.so"),
        ("external:path='x", "never closed"),
        ("npu", "libs=FOLDER"),
        ("xnnpack,", "no delegate ''"),
    ],
)
def test_bad_options(text, expected):
    with pytest.raises(HarnessError, match=expected):
        parse_delegates(text)


def test_a_plugin_that_is_not_there_is_refused(cli):
    assert "there is no file 'missing.so'" in cli.once(TINY_CNN, "--delegate", "external:path=missing.so").error


def test_options_that_the_python_runner_lacks_go_to_the_c_runner(cli):
    litert_library()
    plain, cached, half = cli.once(TINY_CNN, "--delegate", "xnnpack,xnnpack:cache,xnnpack:fp16").cells
    assert [cell["runner"] for cell in (plain, cached, half)] == ["python", "c-litert", "c-litert"]
    assert (cached["status"], "cache_unused" in codes(cached)) == ("ok", False)
    assert cached["cold_startup"]["delegate_ns"] > 0
    assert plain["cold_startup"] is None
    # Only some processors have the instructions, and on the others fp32 must not pass for fp16.
    assert (
        half["status"] == "fallback"
        or half["output_check"]["max_abs_error"] > 100 * plain["output_check"]["max_abs_error"]
    )


def test_the_litert_back_end_obeys_kernel_modes_and_names_leftovers(cli):
    model = shared("models/coral_movenet_single_pose_lightning_ptq.tflite")
    builtin, xnnpack = cli.once(
        model, "--runtime", litert_library(), "--delegate", "builtin,xnnpack", "--threads", 2
    ).cells
    assert (builtin["status"], builtin["placement"]["delegated"]) == ("ok", 0)
    placement = xnnpack["placement"]
    assert (placement["delegated"], placement["nodes"], placement["partitions"]) == (129, 157, 7)
    assert sum(placement["left_on_cpu"].values()) == 28
    assert "threads_not_applied" not in codes(xnnpack)


def test_a_thread_count_that_has_no_effect_is_told(cli, measure):
    model = cli.write("m.tflite", toy_models.unary("NEG"))
    builtin, xnnpack = measure(model, "--delegate", "builtin,xnnpack", "--threads", 2).cells
    assert ("threads_not_applied" in codes(builtin), "threads_not_applied" in codes(xnnpack)) == (True, False)


def test_delegates_that_are_absent_are_unavailable(cli, plugin):
    litert_library()
    result = cli.once(TINY_CNN, "--delegate", f"nnapi,gpu,npu:libs={plugin.parent}")
    assert (result.status, result.statuses[:2]) == (3, ["unavailable", "unavailable"])
    assert result.statuses[2] in ("unavailable", "fallback")
    assert cli.once(TINY_CNN).status == 0


def test_a_library_of_custom_ops(cli, native_runtime):
    library = stand_ins.build(cli.folder / "libops.so", "custom_ops.c")
    np.save(cli.folder / "x.npy", np.arange(16, dtype=np.float32))
    np.save(cli.folder / "y.npy", np.arange(16, dtype=np.float32) * -2)
    arguments = (
        cli.write("m.tflite", toy_models.unary("Twice", "NEG")),
        "--custom-ops",
        library,
        "--delegate",
        "xnnpack",
    )
    (cell,) = cli.once(*arguments, "--runtime", native_runtime, "--input", "x.npy", "--expect", "y.npy").cells
    assert (cell["output_check"]["result"], cell["placement"]["left_on_cpu"]) == ("match", {"Twice": 1})
    assert cli.once(*arguments).statuses == ["unavailable"]


def test_androids_gpu_and_nnapi_get_the_options_asked_for(cli, native_runtime):
    (cli.folder / native_runtime.name).symlink_to(native_runtime)
    real = cli.folder / native_runtime.name
    runtime = stand_ins.build(
        cli.folder / "librecorder.so", "recorder.c", "delegate.c", real, flags=["-Wl,--no-as-needed"]
    )
    cli.env["STAND_IN_RECORD"] = str(cli.folder / "record")
    expected = {
        "gpu": "loss=0 preference=0 priorities=1,0,0 flags=1 cache=0 partitions=1",
        "gpu:precision=fp16:backend=opencl:sustained": (
            "loss=1 preference=1 priorities=2,0,0 flags=3 cache=0 partitions=1"
        ),
        "gpu:backend=opengl:cache:partitions=4": "loss=0 preference=0 priorities=1,0,0 flags=13 cache=1 partitions=4",
        "nnapi:accelerator=dsp:preference=sustained_speed:fp16": "preference=2 name=dsp no_cpu=1 fp16=1 partitions=3",
        "nnapi:partitions=0": "preference=-1 name=- no_cpu=1 fp16=0 partitions=0",
    }
    result = cli.once(
        cli.write("m.tflite", toy_models.unary("NEG")), "--runtime", runtime, "--delegate", ",".join(expected)
    )
    assert result.statuses == ["ok", "ok", "ok", "ok", "fallback"], [cell["message"] for cell in result.cells]
    assert set(expected.values()) <= set((cli.folder / "record").read_text().splitlines())
    assert [cell["effective"].get("backend") for cell in result.cells[:3]] == ["opencl", "opencl", "opengl"]
    assert "cache_unused" in codes(result.cells[2])
    assert "nnapi_deprecated" in codes(result.cells[3])


def test_the_profile_says_where_each_op_ran(cli, native_runtime, plugin):
    model = cli.write("m.tflite", toy_models.negations())
    arguments = ("--runtime", native_runtime, "--delegate", external(plugin, spin_us=1000), "--profile", "--out", "out")
    profile = cli.once(model, *arguments).cells[0]["profile"]
    assert sorted(op["ran_on"] for op in profile["ops"]) == ["cpu", "external", "external", "xnnpack"]
    assert all(op["mean_ns"] >= 1_000_000 for op in profile["ops"] if op["ran_on"] == "external")
    assert sum(op["mean_ns"] for op in profile["ops"]) <= profile["inference_ns"]
    assert {"op": "SIGN", "ran_on": "cpu", "count": 1}.items() <= next(
        t for t in profile["op_types"] if t["op"] == "SIGN"
    ).items()
    assert "slowest ops" in cli("report", "out", "-v").stdout


def test_the_default_runtime_is_profiled_through_the_c_runner(cli):
    litert_library()
    builtin, xnnpack = cli.once(TINY_CNN, "--delegate", "builtin,xnnpack", "--profile").cells
    assert [op["op"] for op in builtin["profile"]["ops"]] == ["CONV_2D"] * 3 + ["MEAN", "FULLY_CONNECTED", "SOFTMAX"]
    assert {op["ran_on"] for op in xnnpack["profile"]["ops"]} == {"xnnpack"}


def test_a_refusals_cause_comes_before_the_loaders_noise():
    noise = "".join(f"Failed to load library libvendor{number}.so: dlopen failed: not found\n" for number in range(9))
    reason = delegate_reason(f"{noise}Failed to build the program: half is not supported\n")
    assert reason.startswith("Failed to build the program: half is not supported.")


def test_a_partitions_uploads_kernels_and_downloads_count_as_one():
    model = read_model(TINY_CNN)
    runs = [("upload", 0), ("convolution", 0), ("softmax", 1), ("download", 0)]
    ops = Ops(9, [Op(name, 0, node, 1, inner=True, parent=None) for name, node in runs])
    assert placement_from_profile(model, model.signatures[0], "gpu", ops).partitions == 1
