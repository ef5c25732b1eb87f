"""Seeded random tensors: the same bytes on every run and every host."""

import math

import numpy as np

from harness.errors import HarnessError
from harness.flag_spelling import spelt
from harness.inputs.casting import dequantise
from harness.inputs.dtypes import Array
from harness.inputs.made_up.valid_ranges import as_stored
from harness.inputs.need import Need
from harness.inputs.request import ValueRange

_LONGEST_STRING = 1_000
_CHUNK_VALUES = 1 << 20


def checked_range(need: Need, asked: ValueRange) -> ValueRange:
    """The stored range for a --range. As in files, whole numbers are stored values and floats are real ones."""
    flag = f"{spelt('--range')} {need.name}={asked.low},{asked.high}"
    if need.dtype.is_string or need.dtype.is_integer:
        low, high = (0, _LONGEST_STRING) if need.dtype.is_string else need.dtype.limits
        if need.quantisation and (isinstance(asked.low, float) or isinstance(asked.high, float)):
            stored = as_stored(asked, need)
            # One step outside is the range's own end: -1..1 in 256 steps has no room for 1.0.
            asked = ValueRange(stored.low + (stored.low == low - 1), stored.high - (stored.high == high + 1))
        has_fraction = asked.low % 1 or asked.high % 1
        is_in_range = low <= asked.low <= asked.high <= high
        if has_fraction or not is_in_range:
            held = "string lengths" if need.dtype.is_string else need.dtype.name
            if need.quantisation and len(need.quantisation.scales) == 1:
                held += ", or real values from {:.3f} to {:.3f}".format(
                    *dequantise(np.array([low, high]), need.quantisation)
                )
            raise HarnessError(f"{flag} does not fit {need}. Give whole numbers from {low} to {high} ({held}).")
        return ValueRange(int(asked.low), int(asked.high))
    with np.errstate(over="ignore"):
        ends = np.array([asked.low, asked.high], np.float64).astype(need.dtype.numpy)
    if not np.isfinite(ends).all() or not math.isfinite(float(asked.high) - float(asked.low)):
        raise HarnessError(f"{flag} does not fit {need}, which is {need.dtype.name}. Give a narrower range.")
    return asked


def random_tensor(need: Need, bounds: ValueRange, seed: tuple[int, ...]) -> Array:
    # RandomState, because NumPy promises never to change its stream and makes no such promise for Generator.
    random = np.random.RandomState(seed)
    values = np.empty(math.prod(need.shape), need.dtype.numpy)
    # In chunks, so that float64 draws for a large tensor do not take several times its memory.
    for start in range(0, values.size, _CHUNK_VALUES):
        chunk = values[start : start + _CHUNK_VALUES]
        chunk[:] = _draw(random, need, chunk.size, bounds)
    return values.reshape(need.shape)


def _draw(random: np.random.RandomState, need: Need, size: int, bounds: ValueRange) -> Array:
    if need.dtype.is_string:
        lengths = random.randint(int(bounds.low), int(bounds.high) + 1, size, np.int64)
        words = [random.randint(ord("a"), ord("z") + 1, length, np.uint8).tobytes() for length in lengths]
        return np.array(words, dtype=object)
    if need.dtype.is_integer or bounds.whole:
        wide = np.uint64 if need.dtype.name == "uint64" else np.int64
        return np.asarray(random.randint(int(bounds.low), int(bounds.high) + 1, size, wide))
    if need.dtype.numpy.kind == "c":
        return random.uniform(bounds.low, bounds.high, 2 * size).view(np.complex128)
    return random.uniform(bounds.low, bounds.high, size)
