"""A vision transformer, after Dosovitskiy and others, 2021. The defaults are ViT-B/32's."""

import numpy as np

from harness.errors import HarnessError
from harness.model.builder import ModelBuilder, Value
from harness.model.synth.single_ops import random_constant
from harness.model.synth.sizes import require_room

_MLP_RATIO = 4
_EPSILON = 1e-6
_MOST_LAYERS = 200


class _Encoder:
    def __init__(self, seed: int, heads: int) -> None:
        self.model = ModelBuilder()
        self.graph = self.model.signature()
        self._random = np.random.RandomState(seed)
        self._heads = heads

    def random(self, shape: tuple[int, ...], deviation: float) -> Value:
        return random_constant(self.graph, self._random, shape, deviation)

    def _number(self, value: float) -> Value:
        return self.graph.constant(np.array([value], np.float32))

    def dense(self, x: Value, units: int, gain: float = 1) -> Value:
        weights = self.random((units, x.shape[-1]), gain * x.shape[-1] ** -0.5)
        return self.graph.fully_connected(x, weights, self.random((units,), 0.02))

    def normalise(self, x: Value) -> Value:
        graph, width = self.graph, x.shape[-1]
        centred = graph.sub(x, graph.mean(x, [-1], keep_dims=True))
        variance = graph.mean(graph.square(centred), [-1], keep_dims=True)
        unit = graph.mul(centred, graph.rsqrt(graph.add(variance, self._number(_EPSILON))))
        scale = graph.constant(self._random.uniform(0.9, 1.1, width).astype(np.float32))
        return graph.add(graph.mul(unit, scale), self.random((width,), 0.02))

    def attend(self, x: Value) -> Value:
        graph, (_, tokens, width) = self.graph, x.shape
        queries, keys, values = (
            graph.transpose(graph.reshape(part, (1, tokens, self._heads, -1)), (0, 2, 1, 3))
            for part in graph.split(self.dense(x, 3 * width), 3, axis=2)
        )
        scores = graph.mul(graph.matmul(queries, keys, transpose_b=True), self._number(queries.shape[-1] ** -0.5))
        mixed = graph.transpose(graph.matmul(graph.softmax(scores), values), (0, 2, 1, 3))
        return self.dense(graph.reshape(mixed, x.shape), width)

    def layer(self, x: Value) -> Value:
        x = self.graph.add(x, self.attend(self.normalise(x)))
        hidden = self.graph.gelu(self.dense(self.normalise(x), _MLP_RATIO * x.shape[-1]))
        return self.graph.add(x, self.dense(hidden, x.shape[-1], gain=0.5))


def vit(
    size: int = 224,
    patch: int = 32,
    width: int = 768,
    layers: int = 12,
    heads: int = 12,
    classes: int = 1000,
    seed: int = 0,
) -> bytes:
    """A float32 vision transformer; ViT-B/32 by default."""
    if size % patch:
        raise HarnessError(f"size must be a multiple of patch, which is {patch}.")
    if width % heads:
        raise HarnessError(f"width must be a multiple of heads, which is {heads}.")
    if layers > _MOST_LAYERS:
        raise HarnessError(f"layers must be {_MOST_LAYERS} at most.")
    tokens = (size // patch) ** 2 + 1
    weights = width * (3 * patch**2 + tokens + classes + layers * (4 + 2 * _MLP_RATIO) * width)
    require_room(weights, 3 * size**2, heads * tokens**2, tokens * _MLP_RATIO * width)
    encoder = _Encoder(seed, heads)
    graph = encoder.graph
    kernel, bias = encoder.random((width, patch, patch, 3), 1 / patch), encoder.random((width,), 0.02)
    patches = graph.conv2d(graph.input("image", (1, size, size, 3)), kernel, bias, stride=patch, padding="valid")
    x = graph.concatenate([encoder.random((1, 1, width), 0.1), graph.reshape(patches, (1, -1, width))], axis=1)
    x = graph.add(x, encoder.random(x.shape, 0.1))
    for _ in range(layers):
        x = encoder.layer(x)
    summary = graph.gather(encoder.normalise(x), graph.constant(np.array(0, np.int32)), axis=1)
    graph.output("logits", encoder.dense(summary, classes))
    return encoder.model.to_bytes()
