"""Convert between the runtime's memory layout, which the protocol carries, and the arrays that its binding takes."""

from __future__ import annotations

import importlib
import struct
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np
from channel import RunnerError, Tensor

if TYPE_CHECKING:
    from numpy.typing import NDArray

# The binding takes these one value to a byte.
_NIBBLES = {"int4": np.int8, "uint4": np.uint8}


def _numpy_dtype(name: str) -> np.dtype[Any]:
    try:
        if name == "bfloat16":
            # Importing it teaches NumPy the name.
            importlib.import_module("ml_dtypes")
        return np.dtype("uint8" if name.startswith("float8") else name)
    except (ImportError, TypeError) as error:
        raise RunnerError("unavailable", f"this runtime's Python binding cannot take {name} values") from error


def is_laid_out_alike(tensor: Tensor) -> bool:
    """Whether the array's memory is the protocol's bytes."""
    return tensor.dtype != "string" and tensor.dtype not in _NIBBLES


def to_array(data: memoryview, tensor: Tensor) -> NDArray[Any]:
    size = int(np.prod(tensor.shape))
    if tensor.dtype == "string":
        offsets = struct.unpack_from(f"<{size + 1}i", data, 4)
        values = np.array([bytes(data[start:end]) for start, end in zip(offsets, offsets[1:])], dtype=object)
    elif tensor.dtype in _NIBBLES:
        packed = np.frombuffer(data, _NIBBLES[tensor.dtype])
        values = np.stack([packed << 4 >> 4, packed >> 4], axis=1).ravel()[:size]
    else:
        # A copy is aligned; the binding would otherwise make one before every inference.
        values = np.frombuffer(data, _numpy_dtype(tensor.dtype)).copy()
    return values.reshape(tensor.shape)


def to_bytes(values: NDArray[Any], dtype: str) -> bytes:
    if dtype == "string":
        strings = list(values.flat)
        offsets = accumulate([4 * (len(strings) + 2), *map(len, strings)])
        return struct.pack(f"<{len(strings) + 2}i", len(strings), *offsets) + b"".join(strings)
    if dtype in _NIBBLES:
        nibbles = np.append(values.ravel(), 0).astype(np.uint8) & 0x0F
        return bytes((nibbles[:-1:2] | nibbles[1::2] << 4).tobytes())
    return values.tobytes()
