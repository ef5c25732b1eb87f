"""Built models, against NumPy and through the real runtime."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from numpy.lib.stride_tricks import sliding_window_view

import harness
from harness.model.builder import ModelBuilder
from harness.model.inspection import inspect_model
from harness.model.synth.recipes import parse_recipe, recipes
from tests.support import shared

litert = pytest.importorskip("ai_edge_litert.interpreter")
KERNELS = litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
KERNEL, TAPS, WEIGHTS, BIAS = (
    np.random.default_rng(0).normal(size=shape).astype(np.float32) for shape in ((4, 3, 2, 3), (1, 3, 3, 4), (4, 5), 4)
)
IDS = np.array([[2, 0], [1, 1]], np.int32)


def windows(image, height, width, stride, pads=((0, 0), (0, 0))):
    """[batch, row, column, channel, kernel row, kernel column]"""
    return sliding_window_view(np.pad(image, [(0, 0), *pads, (0, 0)]), (height, width), (1, 2))[:, ::stride, ::stride]


# Name: the inputs' shapes, the op, and NumPy's answer.
OPS = {
    "add": ([(2, 3), (3,)], lambda g, a, b: g.add(a, b), np.add),
    "sub": ([(2, 1), (1, 3)], lambda g, a, b: g.sub(a, b), np.subtract),
    "mul": ([(2, 3), (2, 1)], lambda g, a, b: g.mul(a, b), np.multiply),
    "add_n": ([(2, 3)] * 3, lambda g, *values: g.add_n(values), lambda *values: sum(values)),
    "square and rsqrt": ([(5,)], lambda g, x: g.rsqrt(g.square(x)), lambda x: 1 / abs(x)),
    "gelu": ([(9,)], lambda g, x: g.gelu(x), lambda x: x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2),
    "softmax": ([(2, 5)], lambda g, x: g.softmax(x), lambda x: np.exp(x) / np.exp(x).sum(-1, keepdims=True)),
    "mean": ([(2, 3, 4)], lambda g, x: g.mean(x, [0, -1]), lambda x: x.mean((0, 2))),
    "mean, kept": ([(2, 3)], lambda g, x: g.mean(x, 1, keep_dims=True), lambda x: x.mean(1, keepdims=True)),
    "matmul": ([(2, 3, 4), (4, 5)], lambda g, a, b: g.matmul(a, b), np.matmul),
    "matmul, a": ([(4, 3), (4, 5)], lambda g, a, b: g.matmul(a, b, transpose_a=True), lambda a, b: a.T @ b),
    "matmul, b": ([(3, 4), (5, 4)], lambda g, a, b: g.matmul(a, b, transpose_b=True), lambda a, b: a @ b.T),
    "fully connected": (
        [(2, 3, 5)],
        lambda g, x: g.fully_connected(x, g.constant(WEIGHTS), g.constant(BIAS), activation="relu"),
        lambda x: np.maximum(x @ WEIGHTS.T + BIAS, 0),
    ),
    "no bias": (
        [(2, 5)],
        lambda g, x: g.fully_connected(x, g.constant(WEIGHTS.astype(">f4"))),
        lambda x: x @ WEIGHTS.T,
    ),
    "conv2d": (
        [(2, 8, 7, 3)],
        lambda g, x: g.conv2d(x, g.constant(KERNEL), g.constant(BIAS), stride=2, padding="valid", activation="relu6"),
        lambda x: np.clip(np.einsum("nhwcij,fijc->nhwf", windows(x, 3, 2, 2), KERNEL) + BIAS, 0, 6),
    ),
    "depthwise": (
        [(1, 6, 7, 4)],
        lambda g, x: g.depthwise_conv2d(x, g.constant(TAPS), g.constant(BIAS), stride=2),
        lambda x: np.einsum("nhwcij,ijc->nhwc", windows(x, 3, 3, 2, ((0, 1), (1, 1))), TAPS[0]) + BIAS,
    ),
    "average": ([(1, 6, 7, 2)], lambda g, x: g.average_pool(x, 2), lambda x: windows(x, 2, 2, 2).mean((4, 5))),
    "max": ([(1, 6, 7, 2)], lambda g, x: g.max_pool(x, 3, stride=1), lambda x: windows(x, 3, 3, 1).max((4, 5))),
    "reshape": ([(2, 6)], lambda g, x: g.reshape(x, (-1, 4)), lambda x: x.reshape(-1, 4)),
    "transpose": ([(2, 3, 4)], lambda g, x: g.transpose(x, (2, 0, 1)), lambda x: x.transpose(2, 0, 1)),
    "concatenate": ([(2, 3), (2, 1)], lambda g, *xs: g.concatenate(xs, -1), lambda *xs: np.concatenate(xs, -1)),
    "split": ([(2, 6)], lambda g, x: g.split(x, 3, 1)[1], lambda x: x[:, 2:4]),
    "gather": ([(2, 3, 4)], lambda g, x: g.gather(x, g.constant(IDS), 1), lambda x: x.take(IDS, 1)),
}


@pytest.mark.parametrize("name", OPS)
def test_an_op_gives_numpys_values_and_shape(name):
    shapes, build, reference = OPS[name]
    model = ModelBuilder()
    other = model.signature("other")
    other.output("y", other.input("x", [1]))
    graph = model.signature("main")
    graph.output("y", value := build(graph, *(graph.input(f"x{at}", shape) for at, shape in enumerate(shapes))))
    inputs = {
        f"x{at}": np.random.default_rng(at + 1).normal(size=shape).astype(np.float32) for at, shape in enumerate(shapes)
    }
    expected = reference(*inputs.values())
    assert value.shape == expected.shape
    for kernels in (KERNELS, litert.OpResolverType.AUTO):
        runner = litert.Interpreter(model_content=model.to_bytes(), experimental_op_resolver_type=kernels)
        np.testing.assert_allclose(runner.get_signature_runner("main")(**inputs)["y"], expected, 1e-3, 1e-5)


@given(mutually_broadcastable_shapes(signature=np.matmul.signature, max_dims=3, min_side=1), st.booleans())
def test_matmul_has_numpys_shape(shapes, transposed):
    first, second = ((1, 1, *shape)[-max(len(shape), 2) :] for shape in shapes.input_shapes)
    second = (*second[:-2], first[-1], second[-1])
    graph = ModelBuilder().signature()
    b = graph.input("b", (*second[:-2], *second[:-3:-1]) if transposed else second)
    assert (
        graph.matmul(graph.input("a", first), b, transpose_b=transposed).shape
        == (np.ones(first) @ np.ones(second)).shape
    )


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda g, x: g.add(x, g.input("b", (4,))), "do not broadcast"),
        (lambda g, x: g.add(x, g.constant(np.ones(3))), "float32 and float64"),
        (lambda g, x: g.add(x, np.ones(3)), "not a value of this graph"),
        (lambda g, x: g.square(ModelBuilder().signature().input("x", (1,))), "not a value of this graph"),
        (lambda g, x: g.matmul(x, x), "inner sizes are 3 and 2"),
        (lambda g, x: g.reshape(x, (4, -1)), "does not fill"),
        (lambda g, x: g.split(x, 2, 1), "no 2 equal parts"),
        (lambda g, x: g.mean(x, [2]), "no axis 2"),
        (lambda g, x: g.max_pool(x, 2), "batch, height"),
        (lambda g, x: g.max_pool(g.input("y", (None, 4, 4, 1), np.float32), (2, 2)), "one whole number"),
        (lambda g, x: g.add(*[g.input("y", (2,), "int8")] * 2), "needs scales"),
        (lambda g, x: g.softmax(g.input("y", (2,), "int32")), "cannot take int32"),
        (lambda g, x: g.input("y", (1.5,)), "sizes above 0"),
        (lambda g, x: g.fully_connected(x, x, activation="rleu"), "Did you mean 'relu'"),
        (lambda g, x: g.input("x", (1,)), "name of its own"),
        (lambda g, x: ModelBuilder().to_bytes(), "needs a signature"),
    ],
)
def test_operands_that_do_not_fit_are_refused(build, expected):
    graph = ModelBuilder().signature()
    with pytest.raises(harness.HarnessError, match=expected):
        build(graph, graph.input("x", (2, 3)))


SMALL = {"vit": ":size=64:patch=16:width=96:heads=4", "mobilenet_v2": ":size=96:width=0.5"}
SPECS = [name + SMALL.get(name, "") for name in recipes()]
SPECS += [f"{spec}:dtype=int8" for spec in SPECS if spec.startswith(("mobilenet", "conv", "depthwise"))]


@pytest.mark.parametrize("spec", SPECS)
def test_every_tensor_of_a_recipe_is_finite_and_follows_the_input(spec):
    interpreter = litert.Interpreter(
        model_content=parse_recipe(spec).build(),
        experimental_op_resolver_type=KERNELS,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    results = [index for op in interpreter._get_ops_details() for index in op["outputs"]]
    trials, generator = [], np.random.default_rng(0)
    for low in (-1, 0):
        for port in interpreter.get_input_details():
            values = generator.uniform(low, low + 1, port["shape"]) * (1 if port["dtype"] == np.float32 else 127)
            interpreter.set_tensor(
                port["index"], (abs(values) if port["dtype"] == np.int32 else values).astype(port["dtype"])
            )
        interpreter.invoke()
        trials.append([interpreter.get_tensor(index).astype(float) for index in results])
    for first, second in zip(*trials, strict=True):
        assert np.isfinite(first).all()
        assert 0 < abs(first).max() < 1e3
        assert abs(first - second).max() > 0.01 * abs(first).max()


def test_int8_is_the_float_model_quantised():
    image = np.kron(np.random.default_rng(0).uniform(-1, 1, (1, 4, 4, 3)), np.ones((1, 24, 24, 1)))
    scores = []
    for dtype, values in (("float32", image), ("int8", np.round(image * 127))):
        content = parse_recipe(f"mobilenet_v2{SMALL['mobilenet_v2']}:dtype={dtype}").build()
        runner = litert.Interpreter(model_content=content).get_signature_runner()
        scores.append(runner(image=values.astype(dtype))["scores"].ravel().astype(float))
    assert np.corrcoef(*scores)[0, 1] > 0.9


def test_mobilenet_v2_has_the_real_ones_ops_and_arithmetic(cli):
    assert cli("synth", "mobilenet_v2:dtype=int8").status == 0
    assert "exists" in cli("synth", "mobilenet_v2").error
    real, ours = map(
        inspect_model, (shared("models/coral_mobilenet_v2_1.0_224_quant.tflite"), cli.folder / "mobilenet_v2.tflite")
    )
    assert {op.name: op.count for op in ours.ops} == {op.name: op.count for op in real.ops}
    assert ours.signatures[0].multiply_accumulates == real.signatures[0].multiply_accumulates
    assert ours.parameters == real.parameters


def test_weights_follow_the_seed():
    builds = [parse_recipe(f"conv:size=4:dtype=int8:seed={seed}").build() for seed in (0, 0, 1)]
    assert builds[0] == builds[1] != builds[2]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("matmull", "Did you mean 'matmul'"),
        ("vit:layer=2", "Did you mean 'layers'"),
        ("matmul:m=0", "whole number from 1"),
        ("matmul:m=1:m=2", "given twice"),
        ("matmul:dtype=int8", "no setting 'dtype'"),
        ("vit:size=100", "multiple of patch"),
        ("vit:width=12000", "the limit is"),
        ("mobilenet_v2:size=99999", "the limit is"),
        ("fully_connected:k=999999:n=999999", "the limit is"),
    ],
)
def test_a_bad_recipe_is_refused(spec, expected):
    with pytest.raises(harness.HarnessError, match=expected):
        parse_recipe(spec).build()
