"""The decoder as the graphs that LiteRT-LM's engine runs. They have no fused attention, unlike Google's own files."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks.smollm2.checkpoint import Checkpoint
from harness.model import slots
from harness.model.graph import Quantisation
from harness.model.writer import ModelWriter, Options

CONTEXT_TOKENS = 1024
_LENGTHS = {"decode": 1, "prefill_32": 32, "prefill_128": 128}
# By slot: it keeps the input's axes, and it quantises the input around a zero point.
_DENSE = Options("FullyConnectedOptions", {2: np.uint8(1), 3: np.uint8(1)})


class _Graph:
    """One signature, which reads `length` tokens. Tensors go by their indices."""

    def __init__(self, model: ModelWriter, key: str, checkpoint: Checkpoint, buffers: dict[str, int]) -> None:
        self.writer, self.length = model.graph(key), _LENGTHS[key]
        self._checkpoint, self._buffers = checkpoint, buffers
        self._positions = self.writer.input("input_pos", [self.length], "int32")
        self._mask = self.writer.input("mask", [1, 1, self.length, CONTEXT_TOKENS])
        angles = checkpoint.angles(CONTEXT_TOKENS)
        self._cosines = self._at_positions(np.hstack([np.cos(angles), np.cos(angles)]))
        self._sines = self._at_positions(np.hstack([-np.sin(angles), np.sin(angles)]))
        first = self.op("SLICE", [self._positions, self._whole(0), self._whole(1)], [1], dtype="int32")
        self._cache_corner = self.op("PAD", [first, self._whole((1, 2))], [4], dtype="int32")

    def _shape(self, tensor: int) -> list[int]:
        return list(self.writer.tensors[tensor][slots.Tensor.SHAPE])

    def _whole(self, *values: Any) -> int:
        return self.writer.constant(np.array(values, np.int32))

    def _real(self, values: Any) -> int:
        return self.writer.constant(np.atleast_1d(np.array(values, np.float32)))

    def op(
        self,
        name: str,
        inputs: Sequence[int],
        shape: Sequence[int] = (),
        options: Options | None = None,
        dtype: str = "float32",
    ) -> int:
        """Without a shape, it has that of its first input."""
        return self.writer.op(name, inputs, self.writer.tensor(shape or self._shape(inputs[0]), dtype), options)

    def add(self, x: int, y: int) -> int:
        return self.op("ADD", [x, y], options=Options("AddOptions"))

    def _times(self, x: int, y: int) -> int:
        return self.op("MUL", [x, y], options=Options("MulOptions"))

    def _reshape(self, x: int, *shape: int) -> int:
        return self.op("RESHAPE", [x, self._whole(*shape)], shape)

    def _at_positions(self, table: Any) -> int:
        width = table.shape[1]
        rows = self.op("GATHER", [self._real(table), self._positions], [self.length, width], Options("GatherOptions"))
        return self._reshape(rows, 1, self.length, 1, width)

    def _matrix(self, name: str) -> int:
        matrix, tensors = self._checkpoint.matrices[name], self.writer.tensors
        quantisation = Quantisation(tuple(matrix.step_sizes), (0,) * len(matrix.steps))
        index = self.writer.tensor(matrix.steps.shape, f"int{self._checkpoint.bits}", quantisation)
        tensors[index] = {**tensors[index], slots.Tensor.BUFFER: np.uint32(self._buffers[name])}
        return index

    def embed(self) -> int:
        tokens, width = self.writer.input("tokens", [1, self.length], "int32"), self._checkpoint.config["hidden_size"]
        listed = self.op("RESHAPE", [tokens, self._whole(self.length)], [self.length], dtype="int32")
        rows = self.op("EMBEDDING_LOOKUP", [listed, self._matrix("embed_tokens")], [self.length, width])
        return self._reshape(rows, 1, self.length, width)

    def dense(self, x: int, name: str) -> int:
        shape = [1, self.length, len(self._checkpoint.matrices[name].steps)]
        return self.op("FULLY_CONNECTED", [x, self._matrix(name), -1], shape, _DENSE)

    def normalise(self, x: int, name: str) -> int:
        keeping_axes = Options("ReducerOptions", {0: np.uint8(1)})
        mean_square = self.op("MEAN", [self.op("SQUARE", [x]), self._whole(2)], [1, self.length, 1], keeping_axes)
        scale = self.op("RSQRT", [self.add(mean_square, self._real(self._checkpoint.config["rms_norm_eps"]))])
        return self._times(self._times(x, scale), self._real(self._checkpoint.gains[name]))

    def _heads(self, x: int, name: str) -> int:
        projected, width = self.dense(x, name), self._checkpoint.head_width
        return self._reshape(projected, 1, self.length, self._shape(projected)[2] // width, width)

    def _turn(self, heads: int) -> int:
        half = [*self._shape(heads)[:3], self._checkpoint.head_width // 2]
        halves = [self.op("SLICE", [heads, self._whole(0, 0, 0, at), self._whole(*half)], half) for at in (half[3], 0)]
        swapped = self.op(
            "CONCATENATION", halves, self._shape(heads), Options("ConcatenationOptions", {0: np.int32(3)})
        )
        return self.add(self._times(heads, self._cosines), self._times(swapped, self._sines))

    def remember(self, x: int, layer: int, letter: str) -> int:
        """Write its keys (k) or its values (v) into their cache, and return that."""
        heads = self._heads(x, f"layers.{layer}.self_attn.{letter}_proj")
        port = f"kv_cache_{letter}_{layer}"
        cache = self.writer.input(port, [1, CONTEXT_TOKENS, *self._shape(heads)[2:]])
        new = self._turn(heads) if letter == "k" else heads
        self.writer.output(port, updated := self.op("DYNAMIC_UPDATE_SLICE", [cache, new, self._cache_corner]))
        return updated

    def _by_head(self, x: int) -> int:
        """It also undoes itself."""
        batch, tokens, heads, width = self._shape(x)
        return self.op("TRANSPOSE", [x, self._whole(0, 2, 1, 3)], [batch, heads, tokens, width])

    def _grouped_product(self, x: int, cache: int, columns: int, is_turned: bool) -> int:
        """Several heads of `x` share each head of the cache."""
        _, heads, tokens, width = self._shape(x)
        groups = self._shape(cache)[2]
        rows = heads // groups * tokens
        operands = [self._reshape(x, 1, groups, rows, width), self._by_head(cache)]
        options = Options("BatchMatMulOptions", {1: np.uint8(is_turned)})
        product = self.op("BATCH_MATMUL", operands, [1, groups, rows, columns], options)
        return self._reshape(product, 1, heads, tokens, columns)

    def attend(self, x: int, layer: int, keys: int, values: int) -> int:
        name, width = f"layers.{layer}.self_attn", self._checkpoint.head_width
        queries = self._times(self._turn(self._heads(x, f"{name}.q_proj")), self._real(width**-0.5))
        scores = self.add(self._grouped_product(self._by_head(queries), keys, CONTEXT_TOKENS, True), self._mask)
        shares = self.op("SOFTMAX", [scores], options=Options("SoftmaxOptions", {0: np.float32(1)}))
        mixed = self._by_head(self._grouped_product(shares, values, width, False))
        return self.dense(self._reshape(mixed, *self._shape(x)), f"{name}.o_proj")

    def feed_forward(self, x: int, layer: int) -> int:
        gate, up = (self.dense(x, f"layers.{layer}.mlp.{part}_proj") for part in ("gate", "up"))
        opened = self._times(gate, self.op("LOGISTIC", [gate]))
        return self.dense(self._times(opened, up), f"layers.{layer}.mlp.down_proj")


def _add_layers(graph: _Graph, layers: int) -> None:
    x = graph.embed()
    for layer in range(layers):
        normal = graph.normalise(x, f"layers.{layer}.input_layernorm")
        keys, values = (graph.remember(normal, layer, letter) for letter in "kv")
        if graph.length > 1 and layer == layers - 1:
            # The engine wants nothing of a prompt but the caches.
            return
        x = graph.add(x, graph.attend(normal, layer, keys, values))
        x = graph.add(x, graph.feed_forward(graph.normalise(x, f"layers.{layer}.post_attention_layernorm"), layer))
    graph.writer.output("logits", graph.dense(graph.normalise(x, "norm"), "embed_tokens"))


def write_decoder(checkpoint: Checkpoint) -> bytes:
    model, buffers = ModelWriter(), {}
    for name, matrix in checkpoint.matrices.items():
        stored = matrix.steps.view(np.uint8).ravel()
        if checkpoint.bits == 4:
            low, high = (stored % 16).reshape(-1, 2).T
            stored = low + 16 * high
        buffers[name] = model.add_buffer(stored.tobytes())
    for key in _LENGTHS:
        _add_layers(_Graph(model, key, checkpoint, buffers), checkpoint.config["num_hidden_layers"])
    return model.to_bytes()
