import contextlib
import os
import random
import struct
import tracemalloc
from collections import Counter

import numpy as np
import pytest

from harness.errors import HarnessError
from harness.model.builder import ModelBuilder
from harness.model.inspection import inspect_model
from harness.model.writer import ModelWriter
from harness.report.commands.inspection import inspection_blocks, render_inspection_json
from harness.report.formats.layout import terminal_blocks
from tests.made_up import toy_models
from tests.support import TINY_CNN, shared


def describe(path):
    inspection = inspect_model(path)
    return terminal_blocks(inspection_blocks(inspection, None)), render_inspection_json(inspection, None)


def test_public_models_agree_with_the_runtimes_own_parser():
    schema = pytest.importorskip("ai_edge_litert.schema_py_generated")
    names = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    paths = sorted(shared("models").glob("*.tflite"))
    assert len(paths) >= 38
    for path in paths:
        model, ours = schema.ModelT.InitFromPackedBuf(path.read_bytes()), inspect_model(path)
        codes = [model.operatorCodes[op.opcodeIndex] for graph in model.subgraphs for op in graph.operators or []]
        ops = [
            ((c.customCode or b"").decode() or names[max(c.builtinCode, c.deprecatedBuiltinCode)], c.version)
            for c in codes
        ]
        assert {op.name: op.count for op in ours.ops} == Counter(name for name, _ in ops)
        assert {(op.name, version) for op in ours.ops for version in op.versions} == set(ops)
        buffers = [model.buffers[at].data for at in {t.buffer for graph in model.subgraphs for t in graph.tensors}]
        assert sum(ours.weight_bytes.values()) == sum(len(data) for data in buffers if data is not None)
        assert [entry.name for entry in ours.metadata] == [entry.name.decode() for entry in model.metadata or []]
        # A name is never broken, so a long one overhangs.
        assert all(len(line.rpartition(" ")[0].rstrip()) <= 100 for line in describe(path)[0].splitlines())


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        # 640-128-128-128-128-8-128-128-128-128-640
        ("tiny_ad01_int8", f"{2 * (640 * 128 + 3 * 128 * 128 + 128 * 8):,} multiply-accumulates"),
        # 28 steps of four gates, and a dense layer.
        ("micro_trained_lstm", f"{28 * 4 * (28 * 20 + 20 * 20) + 560 * 10:,} multiply-accumulates"),
        ("micro_trained_lstm", "2 variable tensors"),
        ("litert_call_once_mul", "resource variable"),
        ("litert_multi_add_flex", "Flex delegate: FlexAddV2"),
        ("litert_nested_while", "at least 0 multiply-accumulates, not counting WHILE"),
        ("support_mobilenet_v1_0.25_224_1_metadata_1", "labels.txt"),
        ("support_mobilenet_v1_0.25_224_1_metadata_1", "name: MobileNet"),
        ("coral_mobilenet_v2_1.0_224_quant", "scale 0.0078125, zero point 128"),
    ],
)
def test_what_is_known_of_public_models(name, expected):
    assert expected in describe(shared(f"models/{name}.tflite"))[0]


def test_a_transposed_product_is_counted_by_its_inner_size(cli):
    model = ModelBuilder()
    graph = model.signature()
    graph.output("y", graph.matmul(graph.input("a", (7, 5, 2)), graph.input("b", (5, 3)), transpose_a=True))
    assert inspect_model(cli.write("m.tflite", model.to_bytes())).signatures[0].multiply_accumulates == 7 * 2 * 3 * 5


@pytest.mark.parametrize(
    ("shape", "before", "exact"),
    [
        ((-1, 8), lambda g, x: x, True),
        ((-1, 2, 4), lambda g, x: g.reshape(x, (-1, 8)), True),
        ((-1, 5, 8), lambda g, x: g.square(g.reshape(x, (-1, 8))), False),
        ((-1, 8), lambda g, x: g.concatenate([x, x], 0), False),
        ((-1, 4), lambda g, x: g.concatenate([x, x], 1), True),
        ((1, -1, 8), lambda g, x: g.square(x), False),
    ],
)
def test_a_count_that_rests_on_sizes_the_file_lacks_is_a_lower_bound(cli, shape, before, exact):
    model = ModelBuilder()
    graph = model.signature()
    graph.output("y", graph.fully_connected(before(graph, graph.input("x", shape)), graph.input("w", (3, 8))))
    path = cli.write("m.tflite", model.to_bytes())
    assert (inspect_model(path).signatures[0].count_is_exact, "at least" not in describe(path)[0]) == (exact, exact)


def test_an_op_newer_than_the_catalogue_is_shown(cli):
    content = toy_models.unary("GELU")
    assert content.count(struct.pack("<i", 150)) == 1
    result = cli(
        "inspect", cli.write("m.tflite", content.replace(struct.pack("<i", 150), struct.pack("<i", 999))), "--json"
    )
    assert result.json["ops"] == [{"name": "OP_999", "code": 999, "kind": "unknown", "count": 1, "versions": [1]}]


def test_placement_comes_from_the_runtime_and_runs_no_inference(cli):
    result = cli("inspect", shared("models/tiny_kws_ref_model.tflite"), "--delegate", "xnnpack", "--json")
    placement = result.json["placements"][0]["placement"]
    assert (result.status, placement["delegated"], placement["nodes"], placement["partitions"]) == (0, 11, 13, 2)
    assert cli("inspect", cli.write("m.tflite", toy_models.endless()), "--delegate", "xnnpack").status == 0
    assert cli("inspect", TINY_CNN, "--delegate", "nnapi").status == 3
    assert not (cli.folder / "reports").exists()


@contextlib.contextmanager
def allocating_under(most_bytes):
    tracemalloc.start()
    try:
        yield
    finally:
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak_bytes < most_bytes


def test_weights_are_never_read_even_through_a_damaged_length(cli):
    model = ModelWriter()
    graph = model.graph()
    weights = graph.constant(np.ones(8_000_000, np.float32))
    graph.output("y", graph.op("ADD", [graph.input("x", [12345]), weights], graph.tensor([1])))
    content = model.to_bytes()
    whole = cli.write("whole.tflite", content)
    damaged = cli.write(
        "damaged.tflite", content.replace(struct.pack("<2i", 1, 12345), struct.pack("<2i", 7_000_000, 1))
    )
    with allocating_under(1_000_000):
        assert inspect_model(whole).parameters == 8_000_000
        with pytest.raises(HarnessError, match="damaged"):
            inspect_model(damaged)


@pytest.mark.parametrize(
    "name",
    ["micro_conv0", "litert_nested_while", "litert_multi_signatures", "support_dilated_conv", "micro_trained_lstm"],
)
def test_truncated_and_mutated_models_are_described_or_refused(tmp_path, name):
    whole, generator = shared(f"models/{name}.tflite").read_bytes(), random.Random(0)
    words = [struct.pack("<I", value) for value in (0, 1, 2**31 - 1, 2**31, 2**32 - 1, 0x7FC00000)]
    outcomes = Counter()
    for _ in range(int(os.environ.get("FUZZ_CASES", 300))):
        data = bytearray(whole)
        for _ in range(generator.randint(1, 4)):
            # The graph lies at the ends, and the weights between them.
            at = 4 * generator.randrange(-700, 700) % (len(data) - 4)
            data[at : at + 4] = generator.choice([*words, generator.randbytes(4), data[at + 4 : at + 8]])
        (tmp_path / "m.tflite").write_bytes(
            data[: generator.randrange(len(data))] if generator.random() < 0.1 else data
        )
        try:
            with allocating_under(20_000_000):
                outcomes[len(describe(tmp_path / "m.tflite")[0]) > 0] += 1
        except HarnessError as error:
            outcomes["m.tflite" in str(error) and "refused"] += 1
    assert set(outcomes) == {True, "refused"}
