"""tflite-runtime and TensorFlow, each in an environment of its own."""

import json
import shutil
import subprocess

import numpy as np

import harness
from harness.targets.platforms import python_runner
from tests.made_up import toy_models
from tests.support import TINY_CNN, asset, shared

ALL_KERNELS = ("--delegate", "builtin,xnnpack,reference")
_WITHOUT_SUBGRAPHS = """
import os
os.environ["OPENBLAS_NUM_THREADS"] = "1"
from tflite_runtime._pywrap_tensorflow_interpreter_wrapper import InterpreterWrapper as W
W.ResizeInputTensor = (lambda call: lambda self, a, b, c: call(self, a, b, c))(W.ResizeInputTensor)
W.SetTensor = (lambda call: lambda self, a, b: call(self, a, b))(W.SetTensor)
W.GetTensor = (lambda call: lambda self, a: call(self, a))(W.GetTensor)
W.AllocateTensors = (lambda call: lambda self: call(self))(W.AllocateTensors)
W.Invoke = (lambda call: lambda self: call(self))(W.Invoke)
"""


def test_the_whole_tool_works_with_tflite_runtime_alone(cli):
    python = asset("tflite-runtime/bin/python")
    assert subprocess.run([python, "-c", "import ai_edge_litert"], capture_output=True).returncode == 1
    cli.command = [python, "-m", "harness"]
    result = cli.once(TINY_CNN, *ALL_KERNELS)
    assert result.statuses == ["ok", "ok", "ok"]
    assert {cell["runtime"] for cell in result.cells} == {"tflite-runtime 2.14.0"}
    assert result.cells[1]["placement"]["delegated"] == 6


def test_the_oldest_tflite_runtime_gives_the_outputs_of_every_signature(cli):
    cli.write("x.txt", "-3 0 2")
    flags = ("--runtime", f"python:{asset('python-3.7')}", "--delegate", "builtin", "--input", "x.txt")
    result = cli.once(cli.write("m.tflite", toy_models.two_signatures("NEG")), *flags, "--save-outputs", "--out", "out")
    assert [(cell["runtime"], cell["status"]) for cell in result.cells] == [("tflite-runtime 2.7.0", "ok")] * 2
    outputs = [np.load(cli.folder / f"out/outputs/cell-{number}.npz")["y"].tolist() for number in (0, 1)]
    assert outputs == [[9, 0, 4], [3, 0, -2]]


def test_an_exception_in_our_runner_is_called_ours(cli, in_process, monkeypatch):
    runner = shutil.copytree(python_runner(), cli.folder / "runner")
    source = runner / "model.py"
    source.write_text(source.read_text().replace("ResetVariableTensors()", "ResetVariableTensors(1)"))
    monkeypatch.setattr("harness.targets.local.python_runner", lambda: runner)
    (cell,) = json.loads(harness.run(TINY_CNN, delegate="builtin", rounds=1).report("json"))["cells"]
    assert cell["status"] == "failed"
    assert cell["message"].startswith("our runner failed while running the model: TypeError")
    assert cell["message"].endswith("says nothing of the model or the runtime. Please report it.")
    assert "model.py" in cell["evidence"]


def test_two_runtimes_share_a_table_and_a_fallback_has_no_time(cli):
    model = shared("models/coral_tf2_mobilenet_v2_1.0_224_ptq.tflite")
    other = f"python:{asset('tflite-runtime')}"
    result = cli.once(model, "--delegate", "xnnpack", "--runtime", "litert", "--runtime", other, "--out", "out")
    assert [(cell["runtime"].split()[0], cell["status"]) for cell in result.cells] == [
        ("litert", "ok"),
        ("tflite-runtime", "fallback"),
    ]
    cli.env["COLUMNS"] = "140"
    rows = [line.split() for line in cli("report", "out", "-v").stdout.splitlines()]
    assert ["tflite-runtime", "xnnpack", "(1", "thread)", "fallback"] in rows


def test_tflite_runtime_with_numpy_2_names_the_cure(cli):
    error = cli.once(TINY_CNN, "--runtime", f"python:{asset('tflite-runtime-numpy2/bin/python')}").error
    assert "fails on a trial model" in error
    assert "does not work with NumPy 2" in error
    assert "pip install tflite-runtime 'numpy<2'" in error


def test_a_tflite_runtime_that_was_built_for_numpy_2_runs(cli):
    # NXP's is. LiteRT's own package is too, and has the same Interpreter, so here it takes that name.
    cli.write("site/tflite_runtime/__init__.py", "from ai_edge_litert import __version__")
    cli.write(
        "site/tflite_runtime/interpreter.py",
        "import sys, ai_edge_litert.interpreter as real\nsys.modules[__name__] = real",
    )
    cli.env["PYTHONPATH"] = str(cli.folder / "site")
    assert np.__version__.startswith("2.")
    (cell,) = cli.once(TINY_CNN, "--runtime", "tflite-runtime", "--delegate", "builtin").cells
    assert (cell["status"], cell["runtime"].split()[0]) == ("ok", "tflite-runtime")


def test_a_binding_that_takes_no_subgraph_runs_the_first_signature(cli):
    # Coral's is of release 2.5, which PyPI does not have. This gives 2.7's calls the parameters that they had there.
    cli.write("site/sitecustomize.py", _WITHOUT_SUBGRAPHS)
    cli.write("python", f'#!/bin/sh\nPYTHONPATH=site exec {asset("python-3.7/bin/python")} "$@"').chmod(0o755)
    model = cli.write("m.tflite", toy_models.two_signatures("NEG"))
    first, second = cli.once(model, "--runtime", "python:./python", "--delegate", "builtin").cells
    assert (first["status"], first["output_check"]["result"], second["status"]) == ("ok", "match", "unavailable")
    assert "only a model's first signature" in second["message"]


def test_a_runtime_that_is_not_installed_names_its_package(cli):
    assert "pip install tensorflow" in cli.once(TINY_CNN, "--runtime", f"tensorflow:{asset('tflite-runtime')}").error


def test_tensorflow(cli):
    result = cli.once(TINY_CNN, "--runtime", f"tensorflow:{asset('tensorflow')}", *ALL_KERNELS, "--no-check")
    assert result.statuses == ["ok", "ok", "ok"]
    assert [cell["placement"]["delegated"] for cell in result.cells] == [0, 6, 0]
    assert result.cells[0]["runtime"].startswith("tensorflow 2.")


def test_a_scalar_string_reaches_the_model_as_its_text(cli):
    cli.write("x.txt", "hello, world")
    model = cli.write("m.tflite", toy_models.reshape((), "string"))
    cli.once(model, "--delegate", "builtin", "--input", "x.txt", "--save-outputs", "--out", "out")
    assert np.load(cli.folder / "out/outputs/cell-0.npz")["y"].tolist() == [b"hello, world"]
