"""A typed way to build models. Ops work out their results' shapes, and refuse operands that do not fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from harness.errors import HarnessError, suggest
from harness.model import op_shapes, slots
from harness.model.catalogue import CODES
from harness.model.graph import Quantisation
from harness.model.op_shapes import Padding, Shape, axis_of, require, with_size
from harness.model.writer import GraphWriter, ModelWriter, Options

Activation = Literal["none", "relu", "relu6"]

_DTYPES = [name.lower() for name in CODES["TensorType"]]
# The version of each op that brought int8, so that a runtime too old for it says so.
_INT8_VERSIONS = {"CONV_2D": 3, "DEPTHWISE_CONV_2D": 3, "FULLY_CONNECTED": 4} | dict.fromkeys(
    ("ADD", "SUB", "MUL", "AVERAGE_POOL_2D", "MAX_POOL_2D", "SOFTMAX", "MEAN", "SPLIT", "GATHER", "CONCATENATION"), 2
)
_NOT_FOR_INTEGERS = (
    *("SOFTMAX", "GELU", "RSQRT", "BATCH_MATMUL", "FULLY_CONNECTED"),
    *("CONV_2D", "DEPTHWISE_CONV_2D", "AVERAGE_POOL_2D", "MAX_POOL_2D"),
)
_OF_REAL_NUMBERS = (*_NOT_FOR_INTEGERS, "ADD", "SUB", "MUL", "MEAN")
_KEEP_DIMS_VERSION = 5
# The runtime accepts no other for an int8 softmax.
_PROBABILITIES = Quantisation((1 / 256,), (-128,))


@dataclass(frozen=True)
class Value:
    """A tensor of one graph. -1 in its shape is a dynamic size."""

    shape: Shape
    dtype: str
    quantisation: Quantisation | None
    _writer: GraphWriter = field(repr=False)
    _index: int = field(repr=False)


def _code(enum: str, name: str) -> np.int8:
    if name.upper() not in CODES[enum]:
        raise HarnessError(f"There is no {enum} '{name}'. {suggest(name, map(str.lower, CODES[enum]))}")
    return np.int8(CODES[enum][name.upper()])


def _require_usable_type(op: str, values: Sequence[Value]) -> None:
    """A runtime aborts on some of these, or fails only in the first inference."""
    dtype = values[0].dtype
    if op in _OF_REAL_NUMBERS and dtype in ("int8", "uint8") and not all(value.quantisation for value in values):
        raise HarnessError(f"{op.lower()} on {dtype} needs scales. Give its operands a Quantisation.")
    if op in _NOT_FOR_INTEGERS and dtype in ("int32", "int64", "bool"):
        raise HarnessError(f"{op.lower()} cannot take {dtype}. Use float32, or int8 with a Quantisation.")


def _window_options(kind: str, padding: Padding, stride: int, *rest: Any) -> Options:
    return Options(kind, dict(enumerate([_code("Padding", padding), np.int32(stride), np.int32(stride), *rest])))


class Graph:
    """One signature. A result has its first operand's type, and its quantisation unless another is given."""

    def __init__(self, writer: GraphWriter) -> None:
        self._writer = writer

    def input(
        self,
        name: str,
        shape: Sequence[int | None],
        dtype: DTypeLike = "float32",
        quantisation: Quantisation | None = None,
    ) -> Value:
        """A size of -1 or None is dynamic."""
        dtype = dtype if isinstance(dtype, str) else np.dtype(dtype).name
        sizes = tuple(-1 if size is None else size for size in shape)
        if dtype not in _DTYPES:
            raise HarnessError(f"Input '{name}': there is no type '{dtype}'. {suggest(dtype, _DTYPES)}")
        are_sizes_valid = all(isinstance(size, Integral) and (size == -1 or 0 < size < 2**31) for size in sizes)
        if name in self._writer.inputs or not are_sizes_valid:
            raise HarnessError(f"Input '{name}' needs a name of its own, and sizes above 0 or -1 for a dynamic one.")
        index = self._writer.input(name, sizes, dtype, quantisation)
        return Value(sizes, dtype, quantisation, self._writer, index)

    def constant(self, values: NDArray[Any], quantisation: Quantisation | None = None) -> Value:
        values = np.asarray(values)
        if values.dtype.name not in _DTYPES:
            raise HarnessError(f"A constant cannot hold {values.dtype}. Give an array of numbers.")
        index = self._writer.constant(values, quantisation)
        return Value(values.shape, values.dtype.name, quantisation, self._writer, index)

    def output(self, name: str, value: Value) -> None:
        if name in self._writer.outputs:
            raise HarnessError(f"There is an output '{name}' already. Choose another name.")
        self._writer.output(name, self._indices([value])[0])

    def _indices(self, values: Sequence[Value | None]) -> list[int]:
        if any(value is not None and getattr(value, "_writer", None) is not self._writer for value in values):
            raise HarnessError("An operand is not a value of this graph. Make it with its input, constant or an op.")
        return [-1 if value is None else value._index for value in values]

    def _result(self, like: Value, shape: Shape, quantisation: Quantisation | None = None) -> Value:
        quantisation = quantisation or like.quantisation
        return Value(
            shape, like.dtype, quantisation, self._writer, self._writer.tensor(shape, like.dtype, quantisation)
        )

    def _op(
        self,
        name: str,
        operands: Sequence[Value | None],
        result: Value,
        options: Options | None = None,
        version: int = 1,
    ) -> Value:
        indices = self._indices(operands)
        _require_usable_type(name, [result, *filter(None, operands[: 1 if name == "MEAN" else 2])])
        version = max(version, _INT8_VERSIONS.get(name, 1) if result.dtype == "int8" else 1)
        self._writer.operator(name, indices, [result._index], options, version)
        return result

    def _whole_numbers(self, values: int | Sequence[int]) -> Value:
        return self.constant(np.array(values, np.int32))

    def _require_one_type(self, op: str, values: Sequence[Value]) -> None:
        self._indices(values)
        if len({value.dtype for value in values}) != 1:
            types = " and ".join(value.dtype for value in values) or "nothing"
            raise HarnessError(f"{op} needs operands of one type but got {types}. Cast the arrays with astype.")

    def _binary(self, name: str, a: Value, b: Value, quantisation: Quantisation | None) -> Value:
        self._require_one_type(name.lower(), [a, b])
        result = self._result(a, op_shapes.broadcast(name.lower(), a.shape, b.shape), quantisation)
        return self._op(name, [a, b], result, Options(f"{name.capitalize()}Options"))

    def add(self, a: Value, b: Value, *, quantisation: Quantisation | None = None) -> Value:
        return self._binary("ADD", a, b, quantisation)

    def sub(self, a: Value, b: Value, *, quantisation: Quantisation | None = None) -> Value:
        return self._binary("SUB", a, b, quantisation)

    def mul(self, a: Value, b: Value, *, quantisation: Quantisation | None = None) -> Value:
        return self._binary("MUL", a, b, quantisation)

    def add_n(self, values: Sequence[Value]) -> Value:
        self._require_one_type("add_n", values)
        shapes = [value.shape for value in values]
        require(len(shapes) > 1 and len(set(shapes)) == 1, "add_n", shapes, "it needs two or more of one shape")
        return self._op("ADD_N", values, self._result(values[0], shapes[0]))

    def square(self, x: Value) -> Value:
        return self._op("SQUARE", [x], self._result(x, x.shape))

    def rsqrt(self, x: Value) -> Value:
        return self._op("RSQRT", [x], self._result(x, x.shape))

    def gelu(self, x: Value) -> Value:
        return self._op("GELU", [x], self._result(x, x.shape), Options("GeluOptions"))

    def softmax(self, x: Value) -> Value:
        """Along the last axis."""
        result = self._result(x, x.shape, _PROBABILITIES if x.dtype == "int8" else None)
        return self._op("SOFTMAX", [x], result, Options("SoftmaxOptions", {slots.Options.BETA: np.float32(1)}))

    def mean(self, x: Value, axes: int | Sequence[int], *, keep_dims: bool = False) -> Value:
        reduced = sorted({axis_of("mean", x.shape, axis) for axis in np.ravel(axes).tolist()})
        shape = tuple(
            1 if axis in reduced else size for axis, size in enumerate(x.shape) if keep_dims or axis not in reduced
        )
        options = Options("ReducerOptions", {slots.Options.KEEP_DIMS: np.uint8(keep_dims)})
        return self._op("MEAN", [x, self._whole_numbers(reduced)], self._result(x, shape), options)

    def matmul(self, a: Value, b: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
        """Over the last two axes. The others broadcast."""
        self._require_one_type("matmul", [a, b])
        result = self._result(a, op_shapes.matmul(a.shape, b.shape, transpose_a, transpose_b))
        options = Options(
            "BatchMatMulOptions",
            {slots.Options.TRANSPOSE_A: np.uint8(transpose_a), slots.Options.TRANSPOSE_B: np.uint8(transpose_b)},
        )
        return self._op("BATCH_MATMUL", [a, b], result, options)

    def _require_weights(self, op: str, x: Value, weights: Value, bias: Value | None, fits: bool, units: int) -> None:
        self._require_one_type(op, [x, weights] if bias is None or x.quantisation else [x, weights, bias])
        require(fits, op, [x.shape, weights.shape], "the weights do not fit the input")
        if bias:
            require(bias.shape == (units,), op, [bias.shape], f"the bias needs {units} values")

    def fully_connected(
        self,
        x: Value,
        weights: Value,
        bias: Value | None = None,
        *,
        activation: Activation = "none",
        quantisation: Quantisation | None = None,
    ) -> Value:
        """`weights` is [units, the last axis of x]."""
        fits = len(weights.shape) == 2 and len(x.shape) >= 2 and op_shapes.agree(x.shape[-1], weights.shape[1])
        self._require_weights("fully_connected", x, weights, bias, fits, weights.shape[0] if fits else 0)
        keeps = len(x.shape) > 2
        options = Options(
            "FullyConnectedOptions",
            {
                slots.Options.DENSE_ACTIVATION: _code("ActivationFunctionType", activation),
                slots.Options.DENSE_KEEP_DIMS: np.uint8(keeps),
            },
        )
        result = self._result(x, (*x.shape[:-1], weights.shape[0]), quantisation)
        return self._op("FULLY_CONNECTED", [x, weights, bias], result, options, _KEEP_DIMS_VERSION if keeps else 1)

    def conv2d(
        self,
        x: Value,
        kernel: Value,
        bias: Value,
        *,
        stride: int = 1,
        padding: Padding = "same",
        activation: Activation = "none",
        quantisation: Quantisation | None = None,
    ) -> Value:
        """`x` is [batch, height, width, channels], and `kernel` is [filters, height, width, channels]."""
        fits = len(kernel.shape) == 4 and x.shape[-1:] == kernel.shape[-1:]
        self._require_weights("conv2d", x, kernel, bias, fits, kernel.shape[0] if fits else 0)
        shape = op_shapes.window("conv2d", x.shape, kernel.shape[1:3], stride, padding, kernel.shape[0])
        options = _window_options("Conv2DOptions", padding, stride, _code("ActivationFunctionType", activation))
        return self._op("CONV_2D", [x, kernel, bias], self._result(x, shape, quantisation), options)

    def depthwise_conv2d(
        self,
        x: Value,
        kernel: Value,
        bias: Value,
        *,
        stride: int = 1,
        padding: Padding = "same",
        activation: Activation = "none",
        quantisation: Quantisation | None = None,
    ) -> Value:
        """`kernel` is [1, height, width, channels]."""
        fits = len(kernel.shape) == 4 and kernel.shape[0] == 1 and x.shape[-1:] == kernel.shape[-1:]
        self._require_weights("depthwise_conv2d", x, kernel, bias, fits, kernel.shape[3] if fits else 0)
        shape = op_shapes.window("depthwise_conv2d", x.shape, kernel.shape[1:3], stride, padding, kernel.shape[3])
        fused = _code("ActivationFunctionType", activation)
        options = _window_options("DepthwiseConv2DOptions", padding, stride, np.int32(1), fused)
        return self._op("DEPTHWISE_CONV_2D", [x, kernel, bias], self._result(x, shape, quantisation), options)

    def _pool(self, name: str, x: Value, size: int, stride: int | None, padding: Padding) -> Value:
        stride = size if stride is None else stride
        shape = op_shapes.window(name.lower(), x.shape, (size, size), stride, padding, x.shape[-1] if x.shape else 0)
        options = _window_options("Pool2DOptions", padding, stride, np.int32(size), np.int32(size))
        return self._op(name, [x], self._result(x, shape), options)

    def average_pool(self, x: Value, size: int, *, stride: int | None = None, padding: Padding = "valid") -> Value:
        """The stride is the size, unless it is given."""
        return self._pool("AVERAGE_POOL_2D", x, size, stride, padding)

    def max_pool(self, x: Value, size: int, *, stride: int | None = None, padding: Padding = "valid") -> Value:
        return self._pool("MAX_POOL_2D", x, size, stride, padding)

    def reshape(self, x: Value, shape: Sequence[int]) -> Value:
        result = self._result(x, op_shapes.reshape(x.shape, tuple(shape)))
        return self._op("RESHAPE", [x, self._whole_numbers(shape)], result)

    def transpose(self, x: Value, axes: Sequence[int]) -> Value:
        require(sorted(axes) == list(range(len(x.shape))), "transpose", [x.shape], "each axis must be named once")
        result = self._result(x, tuple(x.shape[axis] for axis in axes))
        return self._op("TRANSPOSE", [x, self._whole_numbers(axes)], result)

    def concatenate(self, values: Sequence[Value], axis: int = 0) -> Value:
        self._require_one_type("concatenate", values)
        axis = axis_of("concatenate", values[0].shape, axis)
        result = self._result(values[0], op_shapes.concatenation([value.shape for value in values], axis))
        return self._op(
            "CONCATENATION", values, result, Options("ConcatenationOptions", {slots.Options.AXIS: np.int32(axis)})
        )

    def split(self, x: Value, parts: int, axis: int = 0) -> list[Value]:
        axis = axis_of("split", x.shape, axis)
        size = x.shape[axis]
        require(parts > 0 and (size < 0 or size % parts == 0), "split", [x.shape], f"it has no {parts} equal parts")
        results = [self._result(x, with_size(x.shape, axis, size // parts)) for _ in range(parts)]
        operands = [self._whole_numbers(axis), x]
        options = Options("SplitOptions", {slots.Options.NUM_SPLITS: np.int32(parts)})
        version = _INT8_VERSIONS["SPLIT"] if x.dtype == "int8" else 1
        self._writer.operator("SPLIT", self._indices(operands), self._indices(results), options, version)
        return results

    def gather(self, table: Value, indices: Value, axis: int = 0) -> Value:
        axis = axis_of("gather", table.shape, axis)
        require(indices.dtype in ("int32", "int64"), "gather", [indices.shape], "indices are int32 or int64")
        result = self._result(table, with_size(table.shape, axis, *indices.shape))
        return self._op(
            "GATHER", [table, indices], result, Options("GatherOptions", {slots.Options.AXIS: np.int32(axis)})
        )


class ModelBuilder:
    def __init__(self) -> None:
        self._writer = ModelWriter()
        self._graphs: dict[str, GraphWriter] = {}

    def signature(self, key: str = "serving_default") -> Graph:
        """Start another entry point."""
        if not key or key in self._graphs:
            raise HarnessError(f"The signature key '{key}' is empty or taken. Choose another.")
        self._graphs[key] = self._writer.graph(key)
        return Graph(self._graphs[key])

    def to_bytes(self) -> bytes:
        """The content of the .tflite file."""
        if not self._graphs or not all(graph.outputs for graph in self._graphs.values()):
            raise HarnessError("A model needs a signature, and each signature an output. Add them first.")
        return self._writer.to_bytes()
