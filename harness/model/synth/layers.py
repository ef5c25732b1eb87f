"""Convolutional layers with random weights, in float32 or int8.

A few sample pictures go through each layer in NumPy as it is made. That stands in for batch normalisation, which
keeps a deep net's activations alive, and gives int8 its ranges.
"""

import math
from itertools import product

import numpy as np
from numpy.typing import NDArray

from harness.model.builder import Activation, ModelBuilder, Value
from harness.model.graph import Quantisation
from harness.record import Record

Samples = NDArray[np.float64]

# Cells along each side of the sample pictures: from plain to fine-grained.
_SAMPLE_GRAINS = (1, 2, 4, 16)
_NOISE_SHARE = 0.2
# Around this, few values meet ReLU6's ends. A random net that clips many amplifies rounding from layer to layer.
_ACTIVE_MEAN = 1.5
_RANGE_MARGIN = 1.25


class Feature(Record):
    value: Value
    samples: Samples


def _rounded(values: Samples) -> Samples:
    """To 8 bits, so that the last digits of another machine's arithmetic do not change the file."""
    fraction, exponent = np.frexp(values)
    return np.asarray(np.ldexp(np.round(fraction * 256) / 256, exponent))


def _convolve(samples: Samples, kernel: Samples, stride: int, depthwise: bool) -> Samples:
    size, side = kernel.shape[1], samples.shape[1]
    result_side = math.ceil(side / stride)
    reach = (result_side - 1) * stride + 1
    spare = max(reach + size - 1 - side, 0)
    padded = np.pad(samples, [(0, 0), *[(spare // 2, spare - spare // 2)] * 2, (0, 0)])
    result = np.zeros((len(samples), result_side, result_side, kernel.shape[3 if depthwise else 0]))
    for row, column in product(range(size), repeat=2):
        taps = padded[:, row : row + reach : stride, column : column + reach : stride]
        result += taps * kernel[0, row, column] if depthwise else np.tensordot(taps, kernel[:, row, column], (3, 1))
    return result


class ConvNet:
    def __init__(self, dtype: str, seed: int) -> None:
        self.model = ModelBuilder()
        self.graph = self.model.signature()
        self._dtype = dtype
        # RandomState, because NumPy promises never to change its stream.
        self._random = np.random.RandomState(seed)

    def _range(self, low: float, high: float) -> Quantisation | None:
        if self._dtype != "int8":
            return None
        scale = (high - low) / 255
        return Quantisation((scale,), (round(-128 - low / scale),))

    def _range_of(self, samples: Samples) -> Quantisation | None:
        reach = float(_rounded(np.abs(samples).max())) * _RANGE_MARGIN
        return self._range(-reach, reach)

    def image(self, side: int, channels: int) -> Feature:
        pictures = []
        for grain in _SAMPLE_GRAINS:
            cells = np.arange(side) * grain // side
            blocks = self._random.uniform(-1, 1, (grain, grain, channels))[cells][:, cells]
            pictures.append((1 - _NOISE_SHARE) * blocks + _NOISE_SHARE * self._random.uniform(-1, 1, blocks.shape))
        value = self.graph.input("image", (1, side, side, channels), self._dtype, self._range(-1, 1))
        return Feature(value, np.stack(pictures))

    def _weights(self, source: Value, kernel: Samples, bias: Samples, axis: int) -> tuple[Value, Value]:
        if source.quantisation is None:
            return self.graph.constant(kernel.astype(np.float32)), self.graph.constant(bias.astype(np.float32))
        scales = np.abs(kernel).max(tuple(other for other in range(4) if other != axis), keepdims=True) / 127
        bias_scales, zeros = scales.ravel() * source.quantisation.scales[0], (0,) * bias.size
        return (
            self.graph.constant(
                np.round(kernel / scales).astype(np.int8), Quantisation(tuple(scales.ravel()), zeros, axis)
            ),
            self.graph.constant(np.round(bias / bias_scales).astype(np.int32), Quantisation(tuple(bias_scales), zeros)),
        )

    def conv(
        self,
        x: Feature,
        filters: int | None,
        size: int = 1,
        stride: int = 1,
        activation: Activation = "relu6",
        spread: float = 1,
    ) -> Feature:
        """With no `filters` it is depthwise. `spread` is the deviation of the result before its activation."""
        channels, depthwise = x.value.shape[3], filters is None
        kernel = self._random.standard_normal((filters or 1, size, size, channels))
        if depthwise:
            # Mostly a blur, as trained ones are. Taps that cancel would pass on the rounding and lose the picture.
            kernel += 1
        raw = _convolve(x.samples, kernel, stride, depthwise)
        centres = _rounded(raw.mean((0, 1, 2)))
        gain = spread / float(_rounded(np.asarray((raw - centres).std())))
        bias = (0 if activation == "none" else _ACTIVE_MEAN) - gain * centres
        samples = gain * raw + bias
        samples = samples if activation == "none" else np.clip(samples, 0, 6)
        value = (self.graph.depthwise_conv2d if depthwise else self.graph.conv2d)(
            x.value,
            *self._weights(x.value, gain * kernel, bias, 3 if depthwise else 0),
            stride=stride,
            activation=activation,
            quantisation=self._range_of(samples) if activation == "none" else self._range(0, 6),
        )
        return Feature(value, samples)

    def add(self, a: Feature, b: Feature) -> Feature:
        samples = a.samples + b.samples
        return Feature(self.graph.add(a.value, b.value, quantisation=self._range_of(samples)), samples)

    def classify(self, x: Feature, classes: int) -> bytes:
        """End the model in a pool over the whole picture, and a probability for each class."""
        pooled = Feature(self.graph.average_pool(x.value, x.value.shape[1]), x.samples.mean((1, 2), keepdims=True))
        # So wide a spread gives a few classes most of the probability, which int8 can then resolve.
        logits = self.conv(pooled, classes, activation="none", spread=3).value
        self.graph.output("scores", self.graph.softmax(self.graph.reshape(logits, (-1, classes))))
        return self.model.to_bytes()
