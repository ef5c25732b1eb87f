"""Models whose ratio is known by construction: chains of one block of MobileNetV2, which differ only in length."""

import numpy as np

from harness.model.writer import ModelWriter, Options

_SIDE, _NARROW, _WIDE = 28, 40, 240
_RELU6 = np.int8(3)


def chain(blocks: int) -> bytes:
    """Twenty blocks have 335 million multiply-accumulates, and MobileNetV2 has 300 million."""
    random = np.random.RandomState(0)
    model = ModelWriter()
    graph = model.graph()

    def weights(shape: tuple[int, ...], fan_in: int, channels: int) -> list[int]:
        kernel = random.standard_normal(shape) / np.sqrt(fan_in)
        return [graph.constant(values.astype(np.float32)) for values in (kernel, np.zeros(channels))]

    narrow, wide = [1, _SIDE, _SIDE, _NARROW], [1, _SIDE, _SIDE, _WIDE]
    strides = {1: np.int32(1), 2: np.int32(1)}
    expand, project = Options("Conv2DOptions", {**strides, 3: _RELU6}), Options("Conv2DOptions", strides)
    filtering = Options("DepthwiseConv2DOptions", {**strides, 3: np.int32(1), 4: _RELU6})
    value = graph.input("x", narrow)
    for _ in range(blocks):
        inner = graph.op(
            "CONV_2D", [value, *weights((_WIDE, 1, 1, _NARROW), _NARROW, _WIDE)], graph.tensor(wide), expand
        )
        inner = graph.op(
            "DEPTHWISE_CONV_2D", [inner, *weights((1, 3, 3, _WIDE), 9, _WIDE)], graph.tensor(wide), filtering
        )
        inner = graph.op(
            "CONV_2D", [inner, *weights((_NARROW, 1, 1, _WIDE), _WIDE, _NARROW)], graph.tensor(narrow), project
        )
        value = graph.op("ADD", [value, inner], graph.tensor(narrow))
    graph.output("y", value)
    return model.to_bytes()
