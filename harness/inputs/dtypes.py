"""The runtime's tensor types, and their bytes as the runtime lays them out in memory."""

import math
import struct
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.errors import HarnessError
from harness.record import Record

Array = NDArray[Any]

# NumPy has no integers narrower than a byte: these are held one to a byte, and packed to travel.
_PACKED = {"int4": ("int8", 4), "uint4": ("uint8", 4), "int2": ("int8", 2)}
_FROM_ML_DTYPES = ("bfloat16", "float8_e4m3fn", "float8_e5m2")
_PLAIN = (
    *("bool", "float16", "float32", "float64", "complex64", "complex128"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)


class UnsupportedTypeError(HarnessError):
    """No values can be made for this tensor type."""


class DType(Record):
    name: str
    numpy: np.dtype[Any]
    bits: int

    @property
    def is_string(self) -> bool:
        return self.name == "string"

    @property
    def is_integer(self) -> bool:
        """True for bool too, which is an integer of 0 or 1 wherever values are made or checked."""
        return self.numpy.kind in "iub"

    @property
    def limits(self) -> tuple[int, int]:
        if self.name == "bool":
            return 0, 1
        low = -(1 << (self.bits - 1)) if self.numpy.kind == "i" else 0
        return low, low + (1 << self.bits) - 1

    def size_bytes(self, shape: tuple[int, ...]) -> int:
        return (math.prod(shape) * self.bits + 7) // 8


def dtype_named(name: str) -> DType:
    if name == "string":
        # A string's length is its own; its offset in the tensor's table takes 32 bits.
        return DType(name, np.dtype(object), 32)
    if name in _PACKED:
        return DType(name, np.dtype(_PACKED[name][0]), _PACKED[name][1])
    if name in _PLAIN:
        numpy = np.dtype(name)
    elif name in _FROM_ML_DTYPES:
        try:
            import ml_dtypes
        except ImportError as error:
            raise UnsupportedTypeError(f"{name} values need a package: pip install ml_dtypes") from error
        numpy = np.dtype(getattr(ml_dtypes, name))
    else:
        raise UnsupportedTypeError(f"no values of type {name} can be made outside the runtime")
    return DType(name, numpy, numpy.itemsize * 8)


def encode(values: Array, dtype: DType) -> bytes:
    if dtype.is_string:
        # The runtime's layout: a count, the offset of each string and of the end, then the bytes.
        strings = list(values.flat)
        offsets = accumulate((len(string) for string in strings), initial=4 * (len(strings) + 2))
        return struct.pack(f"<{len(strings) + 2}i", len(strings), *offsets) + b"".join(strings)
    if dtype.bits < 8:
        bits = np.unpackbits(values.astype(np.uint8).reshape(-1, 1), axis=1, count=dtype.bits, bitorder="little")
        return np.packbits(bits, bitorder="little").tobytes()
    return values.astype(dtype.numpy, copy=False).tobytes()


def decode(data: bytes, dtype: DType, shape: tuple[int, ...]) -> Array:
    size = math.prod(shape)
    if dtype.is_string:
        offsets = struct.unpack_from(f"<{size + 1}i", data, 4) if size else ()
        return np.array([data[start:end] for start, end in pairwise(offsets)], dtype=object).reshape(shape)
    if dtype.bits < 8:
        bits = np.unpackbits(np.frombuffer(data, np.uint8), count=size * dtype.bits, bitorder="little")
        unsigned = np.packbits(bits.reshape(-1, dtype.bits), axis=1, bitorder="little")
        # Shifting up and back down extends the sign.
        spare = 8 - dtype.bits
        return np.reshape((unsigned << spare).view(dtype.numpy) >> spare, shape)
    return np.frombuffer(data, dtype.numpy).reshape(shape)


def bytes_to_hash(values: Array) -> bytes:
    """An array of strings holds only their addresses."""
    return repr(values.tolist()).encode() if values.dtype == object else values.tobytes()
