"""Models in which one place goes wrong: on Google's GPU code, on the stand-in delegate, or by quantisation."""

import numpy as np

from harness.model import slots
from harness.model.builder import ModelBuilder
from harness.model.graph import Quantisation
from harness.model.writer import ModelWriter, Options


def chain(nodes, with_abs, shape=(1, 16)):
    """NEG throughout, but for ABS at those nodes."""
    model = ModelWriter()
    graph = model.graph()
    value = graph.input("x", shape)
    for node in range(nodes):
        value = graph.op("ABS" if node in with_abs else "NEG", [value], graph.tensor(shape, name=f"layer_{node}"))
    graph.output("y", value)
    return model.to_bytes()


def two_branches(length, with_abs):
    """Their nodes alternate in the file, and an ADD joins them."""
    model = ModelWriter()
    graph = model.graph()
    ends = [graph.input(name, (1, 16)) for name in "ab"]
    for node in range(2 * length):
        ends[node % 2] = graph.op("ABS" if node in with_abs else "NEG", [ends[node % 2]], graph.tensor((1, 16)))
    graph.output("y", graph.op("ADD", ends, graph.tensor((1, 16))))
    return model.to_bytes()


def failing_in_time(failure):
    """SQUARE is for a delegate. Beside it, about one inference in 30 fails on any kernels, and the first does not."""
    model = ModelWriter()
    graph = model.graph()
    graph.output("y", graph.op("SQUARE", [graph.input("x", [16])], graph.tensor([16])))
    seeds = Options("RandomOptions", {0: np.int64(1), 1: np.int64(1)})
    drawn = graph.op("RANDOM_UNIFORM", [graph.constant(np.array([1], np.int32))], graph.tensor([1]), seeds)
    stretched = graph.op("MUL", [drawn, graph.constant(np.array([30 / 29], np.float32))], graph.tensor([1]))
    zero_or_one = graph.op("CAST", [stretched], graph.tensor([1], "int32"))
    # Place 1 is past the end of the first table. In the second it makes a remainder on which x86 traps.
    table = graph.constant(np.array([1] if failure == "refusal" else [1, -1], np.int32))
    divisor = graph.op("GATHER", [table, zero_or_one], graph.tensor([1], "int32"))
    lowest = graph.constant(np.array([-(2**31)], np.int32))
    graph.output("remainder", graph.op("FLOOR_MOD", [lowest, divisor], graph.tensor([1], "int32")))
    return model.to_bytes()


def wrongly_padded():
    """Google's GPU code pads the middle axis of three wrongly. That is node 2."""
    model = ModelWriter()
    graph = model.graph()
    value = graph.input("x", (8, 6, 4))
    for op, name in (("TANH", "block1/tanh"), ("SQUARE", "block2/square")):
        value = graph.op(op, [value], graph.tensor((8, 6, 4), name=name))
    amounts = graph.constant(np.array([[0, 0], [1, 1], [0, 0]], np.int32))
    value = graph.op("PAD", [value, amounts], graph.tensor((8, 8, 4), name="block3/pad"))
    graph.output("y", graph.op("TANH", [value], graph.tensor((8, 8, 4), name="block4/tanh")))
    return model.to_bytes()


def masked(then_padded_wrongly):
    """Node 1 overflows fp16 as a mask is meant to, and node 2 makes that harmless."""
    model = ModelWriter()
    graph = model.graph()
    shape = (8, 6, 4)
    mask = np.where(np.arange(4) == 3, -1e9, 0).astype(np.float32)
    value = graph.op("TANH", [graph.input("x", shape)], graph.tensor(shape))
    value = graph.op("ADD", [value, graph.constant(mask)], graph.tensor(shape))
    value = graph.op("MAXIMUM", [value, graph.constant(np.array(-2, np.float32))], graph.tensor(shape))
    value = graph.op("SQUARE", [value], graph.tensor(shape))
    if then_padded_wrongly:
        amounts = graph.constant(np.array([[0, 0], [1, 1], [0, 0]], np.int32))
        value = graph.op("PAD", [value, amounts], graph.tensor((8, 8, 4)))
    graph.output("y", value)
    return model.to_bytes()


def two_norms():
    """Each divides by the root of a sum of squares that overflows fp16, at nodes 2 and 7."""
    model = ModelWriter()
    graph = model.graph()
    shape, reduced = (1, 2, 2, 64), (1, 2, 2, 1)
    value = graph.input("x", shape)
    for gain in (200, 500):
        value = graph.op("MUL", [value, graph.constant(np.array(gain, np.float32))], graph.tensor(shape))
        squares = graph.op("SQUARE", [value], graph.tensor(shape))
        keep_dims = Options("ReducerOptions", {slots.Options.KEEP_DIMS: np.uint8(1)})
        total = graph.op("SUM", [squares, graph.constant(np.array([3], np.int32))], graph.tensor(reduced), keep_dims)
        value = graph.op("MUL", [value, graph.op("RSQRT", [total], graph.tensor(reduced))], graph.tensor(shape))
    graph.output("y", value)
    return model.to_bytes()


def with_a_computed_constant():
    """Node 0 is an ABS of a constant, by which node 1 multiplies."""
    model = ModelWriter()
    graph = model.graph()
    factors = graph.op("ABS", [graph.constant(np.arange(1, 17, dtype=np.float32))], graph.tensor([16]))
    graph.output("y", graph.op("MUL", [graph.input("x", [16]), factors], graph.tensor([16])))
    return model.to_bytes()


def negative_arg_max():
    """WebGPU reads past the end of a row whose length is no multiple of 4, and finds a 0 there."""
    model = ModelWriter()
    graph = model.graph()
    value = graph.op("NEG", [graph.input("x", (64, 10))], graph.tensor((64, 10)))
    options = Options("ArgMaxOptions", {slots.Options.AXIS: np.int8(2)})
    graph.output(
        "y", graph.op("ARG_MAX", [value, graph.constant(np.array(1, np.int32))], graph.tensor((64,), "int32"), options)
    )
    return model.to_bytes()


def _range(largest):
    return Quantisation((float(np.float32(largest / 127)),), (0,))


def dense(samples, quantised=False, seed=0, narrowed=1, coarse=False, layers=4):
    """Fully connected layers, calibrated on the samples. The rest is about layer 1.

    `narrowed` makes its range that much narrower, and `coarse` gives its weights a step that is far too large.
    """
    builder, random = ModelBuilder(), np.random.default_rng(seed)
    graph = builder.signature()
    real = np.concatenate(samples)
    value = graph.input("x", samples[0].shape, *(("int8", _range(np.abs(real).max())) if quantised else ()))
    for layer in range(layers):
        weights = (np.linalg.qr(random.normal(size=(8, 8)))[0]).astype(np.float32)
        real = real @ weights.T
        if not quantised:
            value = graph.fully_connected(value, graph.constant(weights))
            continue
        steps = np.abs(weights).max(axis=1) / (1 if coarse and layer == 1 else 127)
        stored = graph.constant(
            np.round(weights / steps[:, None]).astype(np.int8), Quantisation(tuple(steps), (0,) * 8)
        )
        value = graph.fully_connected(
            value, stored, quantisation=_range(np.abs(real).max() / (narrowed if layer == 1 else 1))
        )
    graph.output("y", value)
    return builder.to_bytes()
