"""Google's Android GPU delegate and LiteRT 2's GPU accelerator, on software OpenCL and OpenGL ES."""

import zipfile

import numpy as np
import pytest

from harness.model.builder import ModelBuilder
from tests import stand_ins
from tests.made_up import toy_models
from tests.made_up.planted_layers import heaviest, planted
from tests.rig.software_gpu import ARCHIVES, litert_2_for_glibc
from tests.support import TINY_CNN, asset, codes, shared

pytestmark = pytest.mark.slow


@pytest.fixture
def on_gpu(cli, rig, gpu_phone):
    runtimes = [word for archive in ARCHIVES for word in ("--runtime", asset(archive))]
    return lambda *arguments: cli.once("--device", gpu_phone.serial, *runtimes, *arguments)


@pytest.fixture(scope="module")
def litert_2(tmp_path_factory):
    return litert_2_for_glibc(asset("software-gpu").parent, tmp_path_factory.mktemp("litert-2"))


def test_both_back_ends_take_a_whole_model_and_get_it_right(on_gpu):
    cells = on_gpu(TINY_CNN, "--delegate", "gpu:backend=opencl:cache,gpu:backend=opengl:cache").cells
    assert [cell["effective"]["backend"] for cell in cells] == ["opencl", "opengl"]
    for cell in cells:
        assert cell["placement"]["delegated"] == 6
        assert cell["output_check"]["result"] == "match"
        assert cell["output_check"]["max_abs_error"] < 1e-6
        assert cell["cold_startup"]["delegate_ns"] > 0
    assert ["cache_unused" in codes(cell) for cell in cells] == [False, True]


def test_a_driver_without_fp16_is_not_taken_for_one_that_has_it(on_gpu):
    delegates = "gpu:backend=opencl:precision=fp16,gpu:backend=opengl:precision=fp16"
    without, with_fp16 = on_gpu(TINY_CNN, "--delegate", delegates).cells
    assert without["effective"]["precision"] == "fp32"
    assert "precision_not_applied" in codes(without)
    assert "precision_not_applied" not in codes(with_fp16)
    assert with_fp16["output_check"]["result"] == "match"


def partly_for_the_gpu():
    builder = ModelBuilder()
    graph = builder.signature()
    kernel, bias = graph.constant(np.full((16, 3, 3, 8), 0.01, np.float32)), graph.constant(np.zeros(16, np.float32))
    x = graph.conv2d(graph.input("x", (1, 64, 64, 8)), kernel, bias)
    # The GPU has no tensors of five dimensions, and XNNPACK has.
    five = graph.reshape(graph.mean(x, (1, 2)), (1, 2, 2, 2, 2))
    graph.output("y", graph.add(five, five))
    return builder.to_bytes()


def test_the_profile_of_a_partly_delegated_model_credits_each_side_with_its_own_time(on_gpu, cli):
    model = cli.write("m.tflite", partly_for_the_gpu())
    result = on_gpu(model, "--delegate", "gpu:backend=opencl,gpu:backend=opengl", "--profile", "--out", "out")
    opencl, opengl = result.cells
    assert 0 < opencl["placement"]["delegated"] < opencl["placement"]["nodes"]
    assert opencl["placement"]["left_to_xnnpack"] > 0
    ran_on = {op["op"].split()[0]: op["ran_on"] for op in opencl["profile"]["ops"]}
    assert ran_on["convolution_2d"] == "gpu"
    assert ran_on["Add"] == "xnnpack"
    assert {op["subgraph"] for op in opencl["profile"]["ops"]} == {0}
    # OpenGL reports no op, and nearly all the time is its own.
    assert opengl["profile"]["unattributed_ns"] > 3 * sum(op["mean_ns"] for op in opengl["profile"]["ops"])
    assert "(in no op)" in cli("report", "out", "-v").stdout


def test_a_public_model_is_partly_delegated_with_the_runtimes_reason(on_gpu):
    (cell,) = on_gpu(shared("models/micro_trained_lstm.tflite"), "--delegate", "gpu:backend=opengl").cells
    assert cell["placement"]["left_on_cpu"] == {"UNIDIRECTIONAL_SEQUENCE_LSTM": 1}
    assert "Operation is not supported" in cell["placement"]["reason"]
    assert cell["output_check"]["result"] == "match"


def test_the_cache_is_refused_for_several_signatures(on_gpu, cli, litert_2):
    model = cli.write("m.tflite", toy_models.two_signatures())
    cells = on_gpu(model, "--runtime", litert_2, "--delegate", "gpu,gpu:cache").cells
    assert [cell["status"] for cell in cells] == ["ok", "unavailable"] * 4
    assert "signatures apart" in cells[1]["message"]


def test_an_option_that_fails_is_not_taken_for_a_missing_gpu(on_gpu, rig):
    driver = rig.folder / "gpu-image/etc/OpenCL/vendors/pocl.icd"
    hidden = driver.rename(driver.with_suffix(".hidden"))
    try:
        plain, opencl = on_gpu(TINY_CNN, "--delegate", "gpu,gpu:backend=opencl", "--no-check").cells
    finally:
        hidden.rename(driver)
    assert plain["effective"]["backend"] == "opengl"
    assert opencl["status"] == "unavailable"
    assert opencl["message"].startswith("the GPU works as gpu:precision=fp32, but not with these options.")


def test_litert_2_has_one_partition_and_says_why_it_refuses_fp16(cli, rig, gpu_phone, litert_2):
    delegates = "gpu:precision=fp32,gpu:precision=fp16"
    flags = ("--device", gpu_phone.serial, "--runtime", litert_2, "--delegate", delegates, "--profile")
    fp32, fp16 = cli.once(TINY_CNN, *flags).cells
    assert fp32["effective"]["backend"] == "opencl"
    assert fp32["output_check"]["result"] == "match"
    assert fp32["placement"]["partitions"] == 1
    assert {op["partition"] for op in fp32["profile"]["ops"]} == {0}
    assert fp16["message"].startswith("the GPU works as gpu:precision=fp32, but not with these options.")
    assert "no fp16 support" in fp16["message"]


def test_a_plugin_that_computes_in_fp16_is_not_condemned_unless_it_claims_fp32(on_gpu, cli):
    with zipfile.ZipFile(asset(ARCHIVES[1])) as archive:
        gpu = cli.write("libtensorflowlite_gpu_jni.so", archive.read("jni/x86_64/libtensorflowlite_gpu_jni.so"))
    plugin = f"external:path={stand_ins.build(cli.folder / 'libplugin.so', 'gpu_as_plugin.c', gpu)}"
    model = shared("models/tiny_pretrainedResnet.tflite")
    cells = on_gpu(model, "--delegate", f"{plugin},{plugin}:computes=fp16,{plugin}:computes=fp32").cells
    assert [cell["output_check"]["result"] for cell in cells] == ["inconclusive", "match", "mismatch"]


def test_opencls_kernels_are_traced_to_their_nodes(on_gpu, cli):
    models = [planted(heavy) for heavy in (1, 4)]
    paths = [cli.write(f"{at}.tflite", content) for at, (content, _) in enumerate(models)]
    cells = on_gpu(*paths, "--delegate", "gpu:backend=opencl,xnnpack", "--profile", "--no-check").cells
    assert [heaviest(cell)["nodes"][0] for cell in cells] == [node for _, node in models for _ in range(2)]


@pytest.mark.parametrize("name", ["offset_small.tflite", "gates/appended.tflite"])
def test_inspect_gives_the_reason_that_a_run_does_for_weights_after_the_flatbuffer(cli, rig, gpu_phone, name):
    runtimes = [word for archive in ARCHIVES for word in ("--runtime", asset(archive))]
    result = cli(
        "inspect", shared(f"cases/{name}"), "--device", gpu_phone.serial, *runtimes, "--delegate", "gpu", "--json"
    )
    (placement,) = result.json["placements"]
    assert (result.status, placement["status"]) == (3, "failed")
    assert "cannot read weights that are stored after the flatbuffer" in placement["message"]


@pytest.mark.parametrize(
    ("name", "backend", "nodes", "cause", "remedy"),
    [
        ("matmul_adj_y", "opencl", [14], "wrong_result", "xnnpack"),
        ("returned_variance", "opencl", [14, 15], "wrong_result", "xnnpack"),
        ("early_output", "opengl", [6, 7], "wrong_result", "backend=opencl"),
        ("mean_crash", "opengl", [14], "crash", "backend=opencl"),
    ],
)
def test_locate_finds_the_faults_of_androids_gpu_delegate(cli, rig, gpu_phone, name, backend, nodes, cause, remedy):
    # The rig has no SurfaceFlinger, so this line stands in for a phone's.
    gpu_phone.set("dumpsys-SurfaceFlinger", "EGL implementation : 1.5\nGLES: Maker, Chip 7, OpenGL ES 3.2 V@0615\n")
    runtimes = [word for archive in ARCHIVES for word in ("--runtime", asset(archive))]
    flags = ("--device", gpu_phone.serial, *runtimes, "--delegate", f"gpu:backend={backend}", "--json")
    (finding,) = cli("locate", shared(f"cases/layers/{name}.tflite"), *flags).json["findings"]
    assert (finding["nodes"], finding["cause"], finding["remedy"].endswith(remedy)) == (nodes, cause, True)
    report = (cli.folder / finding["reproducer"] / "bug-report.md").read_text()
    assert all(
        words in report for words in ("Rig Phone 3", "Android 14", "2.16.1", backend, "Maker, Chip 7, OpenGL ES 3.2")
    )


def test_fp32_sums_need_opencl(on_gpu):
    delegate = "gpu:precision=fp16:accumulate=fp32"
    chosen, opengl = on_gpu(TINY_CNN, "--delegate", f"{delegate},{delegate}:backend=opengl").cells
    assert (chosen["status"], chosen["effective"]["backend"], opengl["status"]) == ("ok", "opencl", "unavailable")
