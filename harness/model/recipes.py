"""Models made by the builder. Their weights are seeded random numbers: they take a real model's time, no more."""

import numpy as np

from harness.model.builder import GraphBuilder, ModelBuilder, Options

_SAME_PADDING = np.int8(0)
_RELU6 = np.int8(3)


def _weights(graph: GraphBuilder, random: np.random.RandomState, shape: tuple[int, ...]) -> list[int]:
    # He's scaling keeps activations from fading or growing with depth.
    kernel = random.standard_normal(shape) * np.sqrt(2 / np.prod(shape[1:]))
    bias = random.uniform(-0.1, 0.1, shape[0])
    return [graph.constant(values.astype(np.float32)) for values in (kernel, bias)]


def tiny_cnn() -> bytes:
    """A float32 classifier of 96 x 96 images: three convolutions, a mean, ten classes."""
    random = np.random.RandomState(0)
    model = ModelBuilder()
    graph = model.graph()
    side, channels = 96, 3
    value = graph.input("image", [-1, side, side, channels])
    halve = Options("Conv2DOptions", {0: _SAME_PADDING, 1: np.int32(2), 2: np.int32(2), 3: _RELU6})
    for filters in (16, 32, 32):
        weights = _weights(graph, random, (filters, 3, 3, channels))
        side, channels = side // 2, filters
        value = graph.op("CONV_2D", [value, *weights], graph.tensor([-1, side, side, channels]), halve)
    axes = graph.constant(np.array([1, 2], np.int32))
    value = graph.op("MEAN", [value, axes], graph.tensor([-1, channels]), Options("ReducerOptions"))
    weights = _weights(graph, random, (10, channels))
    value = graph.op("FULLY_CONNECTED", [value, *weights], graph.tensor([-1, 10]), Options("FullyConnectedOptions"))
    value = graph.op("SOFTMAX", [value], graph.tensor([-1, 10]), Options("SoftmaxOptions", {0: np.float32(1)}))
    graph.output("scores", value)
    return model.to_bytes()
