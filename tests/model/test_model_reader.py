import csv
import importlib.util
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.errors import HarnessError
from harness.model.catalogue import CODES
from harness.model.flatbuffer import DamagedError
from harness.model.reader import parse_contents, read_model
from harness.model.synth.convolutional import tiny_cnn
from tests.made_up import toy_models
from tests.support import TINY_CNN, shared

needs_litert = pytest.mark.skipif(not importlib.util.find_spec("ai_edge_litert"), reason="needs ai-edge-litert")


def test_public_models_have_the_inputs_and_signatures_of_their_index():
    folder = shared("models")
    with (folder / "INDEX.tsv").open() as index:
        rows = list(csv.DictReader(index, delimiter="\t"))
    assert len(rows) >= 38
    for row in rows:
        model = read_model(folder / row["file"])
        tensors = [model.subgraphs[0].tensors[at] for at in model.subgraphs[0].inputs]
        inputs = " ".join(f"{t.dtype}[{','.join(map(str, t.shape_signature))}]" for t in tensors)
        keys = ",".join(signature.key or "-" for signature in model.signatures)
        assert (inputs, keys, model.file.sha256) == (row["inputs_subgraph0"], row["signatures"], row["sha256"])


@needs_litert
def test_the_layouts_agree_with_the_runtimes_schema():
    from harness.model import make_catalogue

    stored = json.loads(Path(make_catalogue.__file__).with_name("layouts.json").read_text())["tables"]
    installed = make_catalogue.schema_layouts()["tables"]
    assert len(stored.keys() & installed.keys()) > 150
    for table in stored.keys() & installed.keys():
        # A schema only grows.
        assert stored[table].startswith(installed[table]) or installed[table].startswith(stored[table])


@needs_litert
def test_the_catalogue_agrees_with_the_runtimes_schema():
    from harness.model.make_catalogue import schema_enums

    for enum, codes in schema_enums().items():
        common = codes.keys() & CODES[enum].keys()
        assert len(common) >= min(len(codes), 19)
        assert {name: codes[name] for name in common} == {name: CODES[enum][name] for name in common}


@needs_litert
def test_the_committed_model_is_what_its_script_makes():
    from ai_edge_litert.interpreter import Interpreter

    made = tiny_cnn()
    image = np.random.default_rng(0).random((1, 96, 96, 3), np.float32)
    scores = [
        Interpreter(model_content=content).get_signature_runner()(image=image)["scores"]
        for content in (made, TINY_CNN.read_bytes())
    ]
    np.testing.assert_array_equal(*scores)
    assert scores[0].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("m.tflite", b"", "is empty"),
        ("m.tflite", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "git lfs pull"),
        ("m.tflite", b"\x08\x07\x12\x07pytorch\x1a\x032.1", "ONNX"),
        ("m.h5", b"\x89HDF\r\n\x1a\n" + bytes(20), "Keras"),
        ("m.tflite", b"PK\x03\x04" + bytes(26) + b"metadata.json", "Keras"),
        ("m.tflite", b"\n<!DOCTYPE html><html>", "web page"),
        ("m.tflite", b"just some words here", "not a TFLite model"),
        ("m.tflite", TINY_CNN.read_bytes()[:-100], "truncated"),
        ("m.tflite", TINY_CNN.read_bytes()[:5], "truncated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_named_for_what_they_are(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(HarnessError, match=expected):
        read_model(tmp_path / name)


def test_a_model_cut_inside_its_weights_is_truncated():
    data = shared("models/tiny_vww_96_float.tflite").read_bytes()
    for kept in (0.01, 0.5, 0.999):
        with pytest.raises(DamagedError):
            parse_contents(data[: int(len(data) * kept)])


@settings(max_examples=500)
@given(st.lists(st.tuples(st.integers(0, 10_000), st.integers(0, 255)), min_size=1, max_size=6))
def test_a_mutated_model_is_refused_or_has_only_valid_references(mutations):
    data = bytearray(toy_models.endless())
    for position, value in mutations:
        data[position % len(data)] = value
    try:
        contents = parse_contents(bytes(data))
    except DamagedError:
        return
    subgraphs, signatures = contents.subgraphs, contents.signatures
    assert all(0 <= signature.subgraph < len(subgraphs) for signature in signatures)
    for subgraph in subgraphs:
        assert all(at < len(subgraph.tensors) for op in subgraph.operators for at in op.inputs + op.outputs)
        assert all(0 <= callee < len(subgraphs) for op in subgraph.operators for callee in op.calls)
