"""Conversions and unconverted rows, with real TensorFlow, by the manual's own commands."""

import shutil
import subprocess

import numpy as np
import pytest

from harness.model.inspection import inspect_model
from tests.manual import brief, commands, needs
from tests.support import ROOT, Cli, asset, codes, shared

pytestmark = pytest.mark.slow

CONVERT, PRECISIONS, UNCONVERTED = filter(needs, commands(ROOT / "docs" / "models.md"))


@pytest.fixture(scope="module")
def cli(tmp_path_factory):
    """The environment of the tensorflow extra. The tests share its cache."""
    cli = Cli(tmp_path_factory.mktemp("saved"))
    cli.command = [asset("tensorflow/bin/python"), "-m", "harness"]
    shutil.copytree(shared("saved_models/kws_ref_model"), cli.folder / "saved_model", copy_function=shutil.copyfile)
    random = np.random.default_rng(0)
    for number in range(12):
        sample = random.normal(0, 1 + number / 2, (1, 49, 10, 1)) + random.normal(0, 5, (10, 1))
        np.save(cli.write(f"samples/{number}.npy", ""), sample.astype(np.float32))
    return cli


def test_precisions_are_converted_once_and_compared_with_float32(cli):
    assert cli(*CONVERT).stdout == "int8.tflite\n"
    int8 = inspect_model(cli.folder / "int8.tflite")
    assert (set(int8.weight_bytes), int8.signatures[0].inputs[0].dtype) == ({"int8", "int32"}, "float32")
    result = cli(*brief(PRECISIONS), "--json", "--out", "out", "--save-outputs")
    assert [line.split()[-1] for line in result.stderr.splitlines() if "converting" in line] == ["float16", "dynamic"]
    cells = {cell["precision"]: cell for cell in result.cells}
    assert (result.statuses, list(cells)) == (["ok"] * 4, ["float32", "float16", "dynamic", "int8"])
    assert cells["float32"]["model_bytes"] > cells["float16"]["model_bytes"] > cells["int8"]["model_bytes"]
    assert cells["int8"]["model_bytes"] == int8.size_bytes
    scores = [[np.load(cli.folder / f"out/outputs/cell-{at}/{n}.npz")["dense"] for n in range(12)] for at in range(4)]
    for cell, converted in zip(result.cells[1:], scores[1:], strict=True):
        error = np.abs(np.subtract(converted, scores[0])).max()
        assert 0 < cell["deviation"]["max_abs_error"] == pytest.approx(error, abs=1e-5)
    assert cells["float16"]["deviation"]["max_abs_error"] < 0.01 < cells["int8"]["deviation"]["max_abs_error"] < 0.3
    assert all("same top-1" in cli("report", "out", "--format", name).stdout for name in ("markdown", "html"))


def test_other_calibration_data_is_another_conversion_and_random_data_is_a_warning(cli):
    result = cli.once("saved_model", "--convert", "int8", "--delegate", "builtin")
    assert "saved_model to int8" in result.stderr
    answer = cli("report", result.json["directory"], "--format", "markdown").stdout.partition("###")[0]
    assert ("calibrated on random values for input_1" in answer, "100.0%" in answer) == (True, False)
    assert ["random_calibration" in codes(cell) for cell in result.cells] == [False, True]


def test_the_saved_model_itself_is_a_row_and_the_baseline(cli):
    result = cli(*brief(UNCONVERTED), "--json")
    plain, jit, converted = result.cells
    assert (result.statuses, jit["options"]) == (["ok"] * 3, {"jit": "true"})
    assert [cell["output_check"]["result"] for cell in result.cells] == ["match"] * 3
    assert (converted["runtime"].split()[0], converted["placement"]["delegated"]) == ("tensorflow", 13)
    assert {comparison["baseline"] for comparison in result.json["comparisons"]} == {plain["id"]}


def test_tags_and_signatures(cli):
    script = """
import tensorflow.compat.v1 as tf
builder = tf.saved_model.Builder("tagged")
for tag, factor in (("one", 1.0), ("ten", 10.0)):
    with tf.Session(graph=tf.Graph()) as session:
        z, a = tf.placeholder(tf.float32, [2]), tf.placeholder(tf.float32, [2])
        signatures = {
            key: tf.saved_model.predict_signature_def({"z": z, "a": a}, {"y": y})
            for key, y in (("minus", factor * z - a), ("plus", z + a))
        }
        if factor > 1:
            builder.add_meta_graph([tag], signatures)
        else:
            builder.add_meta_graph_and_variables(session, [tag], signatures)
builder.save()
"""
    subprocess.run([cli.command[0], "-c", script], cwd=cli.folder, check=True, capture_output=True)
    assert "Choose from: one, ten" in cli("convert", "tagged").error
    np.savez(cli.folder / "in.npz", z=np.float32([1, 2]), a=np.float32([3, 5]))
    np.save(cli.folder / "y.npy", np.float32([7, 15]))
    flags = (
        "--tag",
        "ten",
        "--signature",
        "minus",
        "--input",
        "in.npz",
        "--expect",
        "y.npy",
        "--runtime",
        "tensorflow",
    )
    result = cli.once("tagged", *flags, "--delegate", "savedmodel:optimizer=false")
    assert [(cell["status"], cell["output_check"]["max_abs_error"]) for cell in result.cells] == [("ok", 0)]


def test_convert_fixes_a_shape_in_the_file(cli):
    assert "Add --to int8" in cli("convert", "saved_model", "--input", "samples").error
    assert "cannot be (2, 48, 10, 1)" in cli("convert", "saved_model", "--shape", "2,48,10,1").error
    cli("convert", "saved_model", "--shape", "2,49,10,1", "-o", "two.tflite")
    (signature,) = inspect_model(cli.folder / "two.tflite").signatures
    assert [port.shape for port in (*signature.inputs, *signature.outputs)] == [(2, 49, 10, 1), (2, 12)]


def test_without_the_extra_the_install_command_is_named(cli):
    error = cli("convert", "saved_model", "--converter", asset("tflite-runtime")).error
    assert "pip install '.[tensorflow]'" in error
