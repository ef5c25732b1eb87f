import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.errors import CannotCutError
from harness.model.cut import Cut, write_cut
from harness.model.dataflow import Dataflow
from harness.model.reader import read_model
from harness.model.writer import ModelWriter, Options
from tests.made_up import faulty
from tests.support import TINY_CNN, shared

litert = pytest.importorskip("ai_edge_litert.interpreter")
schema = pytest.importorskip("ai_edge_litert.schema_py_generated")

MODELS = (
    *("models/tiny_kws_ref_model", "models/tiny_kws_ref_model_float32", "models/micro_trained_lstm"),
    *("models/litert_nested_while", "models/litert_call_once_mul", "models/quantizer_sdpa_composite"),
    *("models/support_movie_review", "cases/int4_weights", "cases/offset_small", "cases/if_flag"),
    *("cases/layers/matmul_adj_y", "cases/layers/boxes_and_scores_int8"),
)


def interpreter(path, **options):
    kernels = litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    loaded = litert.Interpreter(str(path), experimental_op_resolver_type=kernels, **options)
    loaded.allocate_tensors()
    return loaded


def every_tensor(path, flow):
    """From the uncut file."""
    whole, random = interpreter(path, experimental_preserve_all_tensors=True), np.random.default_rng(0)
    for port in whole.get_input_details():
        whole.set_tensor(port["index"], random.uniform(0, 3, port["shape"]).astype(port["dtype"]))
    whole.invoke()
    return {tensor: whole.get_tensor(tensor) for tensor in (*flow.inputs, *flow.activations)}


def run(model, cut, inputs, path):
    write_cut(model, model.signatures[0], cut, {}, path)
    part = interpreter(path)
    for port, values in zip(part.get_input_details(), inputs, strict=True):
        part.set_tensor(port["index"], values)
    part.invoke()
    return [part.get_tensor(port["index"]) for port in part.get_output_details()]


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=6)
@given(random=st.randoms(use_true_random=False))
def test_any_nodes_compute_what_they_do_in_the_whole_model(tmp_path, name, random):
    model = read_model(shared(f"{name}.tflite"))
    flow = Dataflow(model, model.signatures[0])
    values = every_tensor(model.file.path, flow)
    some = random.sample(flow.nodes, random.randint(1, len(flow.nodes)))
    for cut in (flow.joined(some), flow.apart(some)):
        results = run(model, cut, [values[tensor] for tensor in cut.fed], tmp_path / "cut.tflite")
        assert cut.returned
        for tensor, result in zip(cut.returned, results, strict=True):
            np.testing.assert_array_equal(result, values[tensor])


def plain(value):
    if isinstance(value, np.ndarray | list):
        return [plain(item) for item in value]
    return {key: plain(item) for key, item in vars(value).items()} if hasattr(value, "__dict__") else value


@pytest.mark.parametrize(
    "name", ["coral_movenet_single_pose_lightning_ptq", "support_coco_ssd_mobilenet_v1_1.0_quant_2018_06_29"]
)
def test_googles_own_reader_finds_every_option_and_scale_unchanged(tmp_path, name):
    model = read_model(shared(f"models/{name}.tflite"))
    flow = Dataflow(model, model.signatures[0])
    write_cut(model, model.signatures[0], cut := flow.whole(flow.outputs), {}, tmp_path / "cut.tflite")

    def described(path):
        file = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
        for node in file.subgraphs[0].operators:
            tensors = [file.subgraphs[0].tensors[index] for index in node.inputs if index >= 0]
            data = [file.buffers[tensor.buffer].data for tensor in tensors]
            options = [file.operatorCodes[node.opcodeIndex], node.builtinOptions, node.customOptions]
            yield (
                plain([*options, *(tensor.quantization for tensor in tensors)]),
                [b"" if part is None else bytes(part) for part in data],
            )

    assert len(cut.nodes) == len(flow.operators)
    assert list(described(tmp_path / "cut.tflite")) == list(described(model.file.path))


def test_a_cut_holds_only_the_weights_that_its_nodes_read(tmp_path):
    model = read_model(TINY_CNN)
    flow = Dataflow(model, model.signatures[0])
    write_cut(model, model.signatures[0], flow.joined([0]), {}, path := tmp_path / "cut.tflite")
    assert path.stat().st_size < sum(tensor.weights.size_bytes for tensor in flow.constants([0])) + 1000
    assert path.stat().st_size < model.file.size_bytes / 4


def test_an_error_is_added_exactly_to_a_quantised_tensor(tmp_path):
    (path := tmp_path / "m.tflite").write_bytes(faulty.dense([np.ones((4, 8), np.float32)], quantised=True, layers=1))
    model = read_model(path)
    flow = Dataflow(model, model.signatures[0])
    values, errors = every_tensor(path, flow), np.arange(-16, 16, dtype=np.int8).reshape(4, 8)
    cut = Cut((0,), flow.inputs, flow.outputs, disturbed=flow.outputs)
    (result,) = run(model, cut, [values[flow.inputs[0]], errors], tmp_path / "cut.tflite")
    np.testing.assert_array_equal(result, values[flow.outputs[0]] + errors)


@pytest.mark.parametrize(("field", "is_kept"), [(np.float32(0.25), True), (np.array([1, 2], np.int32), False)])
def test_an_option_newer_than_the_schema_is_kept_or_refused_and_never_dropped(tmp_path, field, is_kept):
    writer = ModelWriter()
    graph = writer.graph()
    graph.output("y", graph.op("NEG", [graph.input("x", [4])], graph.tensor([4]), Options("NegOptions", {3: field})))
    (path := tmp_path / "m.tflite").write_bytes(writer.to_bytes())
    model = read_model(path)
    arguments = (
        model,
        model.signatures[0],
        Dataflow(model, model.signatures[0]).joined([0]),
        {},
        tmp_path / "cut.tflite",
    )
    if is_kept:
        write_cut(*arguments)
        assert field.tobytes() in (tmp_path / "cut.tflite").read_bytes()
    else:
        with pytest.raises(CannotCutError, match="newer than this release"):
            write_cut(*arguments)
