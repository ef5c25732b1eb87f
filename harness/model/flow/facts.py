"""What is known of a step before the model runs: its constants, its sizes, and which operands it only moves."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.model.flow.spans import ANY, Span, around
from harness.model.flow.steps import LOOP_VARIABLE, RESULT, Flow, Step, Value

# A larger constant is a layer's weights, which say nothing that is worth the time to read them.
_LARGEST_CONSTANT_BYTES = 4_000_000
_NUMPY_TYPES = {"bool", "float16", "float32", "float64", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64))}
_FIRST, _ALL = slice(0, 1), slice(None)
# Ops whose every result is one of the values of these operands.
_MOVERS: dict[str, slice] = {
    **dict.fromkeys(("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "SLICE", "STRIDED_SLICE", "TILE"), _FIRST),
    **dict.fromkeys(("BROADCAST_TO", "UNPACK", "SPLIT_V", "REVERSE_V2", "GATHER", "GATHER_ND", "MIRROR_PAD"), _FIRST),
    **dict.fromkeys(("QUANTIZE", "DEQUANTIZE", "PAD", "PADV2", "REDUCE_MAX", "REDUCE_MIN", "MAX_POOL_2D"), _FIRST),
    **dict.fromkeys(("DEPTH_TO_SPACE", "SPACE_TO_DEPTH", "RESIZE_NEAREST_NEIGHBOR", "REVERSE_SEQUENCE"), _FIRST),
    # An average is none of the values, but lies between them.
    **dict.fromkeys(("MEAN", "AVERAGE_POOL_2D", "RESIZE_BILINEAR"), _FIRST),
    **dict.fromkeys(("CONCATENATION", "PACK", RESULT, LOOP_VARIABLE), _ALL),
    **dict.fromkeys(("SELECT", "SELECT_V2"), slice(1, 3)),
    **dict.fromkeys(("SPLIT", "FILL", "EMBEDDING_LOOKUP"), slice(1, 2)),
    "DYNAMIC_UPDATE_SLICE": slice(0, 2),
}
WEIGHTED_SUMS = ("FULLY_CONNECTED", "BATCH_MATMUL", "CONV_2D", "DEPTHWISE_CONV_2D")
# What each activation clips to, as an op of its own or fused into another.
CLIPS = {"RELU": Span(0), "RELU6": Span(0, 6), "RELU_N1_TO_1": Span(-1, 1), "RELU_0_TO_1": Span(0, 1)}


def moved_operands(step: Step) -> list[Value]:
    return list(filter(None, step.operands[_MOVERS[step.name]])) if step.name in _MOVERS else []


def holds_whole_numbers(value: Value) -> bool:
    return not value.tensor.quantisation and ("int" in value.tensor.dtype or value.tensor.dtype == "bool")


def read_constant(flow: Flow, value: Value | None) -> NDArray[Any] | None:
    """Its real values, flat. None for what is computed, large, or of a type that has no plain numbers."""
    while value and value.made_by and value.made_by.name == "DEQUANTIZE" and not value.inputs:
        stored = value.made_by.operand(0)
        value = stored if stored and not stored.made_by else None
    if value is None or value.tensor.dtype not in _NUMPY_TYPES:
        return None
    extent = value.tensor.weights
    if extent is None or extent.size_bytes > _LARGEST_CONSTANT_BYTES:
        return None
    dtype = np.dtype(value.tensor.dtype)
    with np.errstate(all="ignore"):
        count = extent.size_bytes // dtype.itemsize
        values = np.fromfile(flow.model.file.path, dtype, count, offset=extent.start).astype(np.float64)
        if quantisation := value.tensor.quantisation:
            # One scale for every channel keeps the signs, and bounds the sizes.
            values = (values - quantisation.zero_points[0]) * max(quantisation.scales)
    return values


def constant_span(flow: Flow, value: Value | None) -> Span:
    values = read_constant(flow, value)
    return ANY if values is None or not values.size else around([float(values.min()), float(values.max())])


def sizes_at_most(flow: Flow, value: Value) -> tuple[int, ...]:
    """A dynamic axis is stored as 1. It follows the inputs' dynamic axes, so it is taken for the longest of them."""
    if value.made_by is None:
        return value.shape
    followed = [
        size
        for given in flow.inputs
        for size, declared in zip(given.shape, given.tensor.shape_signature, strict=False)
        if declared < 0
    ]
    longest = max(followed, default=1)
    return tuple(longest if size < 0 else size for size in value.tensor.shape_signature)


def count_terms(flow: Flow, step: Step) -> Span:
    """How many values each result of a SUM or a CUMSUM adds up. A dynamic axis counts at its longest."""
    summed, axes = step.operand(0), read_constant(flow, step.operand(1))
    sizes = sizes_at_most(flow, summed) if summed else ()
    if axes is not None and all(-len(sizes) <= axis < len(sizes) for axis in axes):
        sizes = tuple(sizes[axis] for axis in {int(axis) % len(sizes) for axis in axes})
    most = max(math.prod(sizes), 1)
    return Span(most if step.name == "SUM" else 1, most)
