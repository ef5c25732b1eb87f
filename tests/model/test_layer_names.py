"""Layers' names are shortened for people, and stay whole in JSON."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.model.layer_names import group_repeats, short_names
from tests.support import litert_library, shared

BLOCK = "transformers.models.bert.BertModel_model/bert.BertEncoder_encoder/bert.BertLayer_{}/torch.nn.Linear_{}"
PATHS = st.lists(st.sampled_from(["encoder", "0", "1", "attention", "dense", "a_long_name_of_a_module"]), min_size=1)


@given(st.sets(PATHS.map("/".join), max_size=8))
def test_short_names_are_endings_that_stay_apart(names):
    short = short_names(names)
    assert len(set(short.values())) == len(names)
    assert all(name.endswith(short[name].removeprefix("...")) for name in names)


def test_a_name_keeps_its_block_and_loses_its_classes():
    name = BLOCK.format(11, "query")
    assert short_names([f"{name};", "conv1/Relu;conv1/BiasAdd"]) == {
        f"{name};": "model/encoder/11/query",
        "conv1/Relu;conv1/BiasAdd": "conv1/Relu",
    }


def test_only_like_layers_of_repeated_blocks_are_grouped():
    layers = [(BLOCK.format(block, part), "FC") for block in range(3) for part in ("query", "key")]
    layers.append((BLOCK.format(3, "key"), "CONV"))
    groups = group_repeats(layers, lambda layer: layer[0], lambda layer: layer[1])
    assert [(name, len(group)) for name, group in groups] == [
        ("model/encoder/*/query", 3),
        ("model/encoder/*/key", 3),
        ("model/encoder/3/key", 1),
    ]


@pytest.mark.parametrize("columns", [60, 100])
def test_a_model_from_litert_torch_fits_the_terminal(cli, columns):
    litert_library()
    model, other = shared("cases/tasks/long_names.tflite"), shared("cases/tasks/embedder_f32.tflite")
    (measured,) = cli.once(model, "--delegate", "xnnpack", "--profile", "--no-check", "--out", "run").cells
    assert max(len(op["name"] or "") for op in measured["profile"]["ops"]) > 200
    cli.env["COLUMNS"] = str(columns)
    full, changes = cli("report", "run", "-v").stdout, cli("inspect", other, model).stdout
    for text in (full, changes, cli("inspect", model, "--nodes").stdout):
        assert max(map(len, text.splitlines())) <= columns
        assert "transformers.models" not in text
    assert re.search(r"/\*/", full)
    assert changes.count("\n") < 6000 / columns
    assert "--nodes" in changes
