"""The files that benchmark_model writes. Its two protocol buffers are small enough to need no library."""

import struct
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from harness.benchmark_model.timings import Timings
from harness.inputs.dtypes import Array, dtype_named, encode
from harness.model.graph import Port, Signature
from harness.outputs.values import output_key

_WHOLE, _DELIMITED, _FLOAT = 0, 2, 5


def _varint(number: int) -> bytes:
    number %= 2**64
    groups = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([*(group | 0x80 for group in groups[:-1]), groups[-1]])


def _message(fields: Mapping[int, int | float | bytes | None]) -> bytes:
    """A value's Python type gives its wire type. None is left out."""
    parts = []
    for number, value in fields.items():
        if isinstance(value, bytes):
            parts += [_varint(number << 3 | _DELIMITED), _varint(len(value)), value]
        elif isinstance(value, float):
            parts += [_varint(number << 3 | _FLOAT), struct.pack("<f", value)]
        elif value is not None:
            parts += [_varint(number << 3 | _WHOLE), _varint(value)]
    return b"".join(parts)


def result_proto(timings: Timings, name: str, model_bytes: int, input_bytes: int, with_peak: bool) -> bytes:
    """BenchmarkResult of benchmark_result.proto."""
    timed, values_us = timings.timed, timings.timed.values_us
    latencies_us = (
        *(timed.average, values_us.min(), values_us.max(), values_us.std()),
        *map(timed.percentile, (50, 5, 95)),
        *(timings.startup.init_ns / 1000, timings.first_us, timings.warmup.average),
    )
    latency = {number: float(value_us) / 1000 for number, value_us in enumerate(latencies_us, 1)}
    peak_bytes = timings.memory.peak_bytes if with_peak else None
    memory = {**dict(enumerate(timings.footprints_kib or (), 1)), 3: peak_bytes / 2**20 if peak_bytes else None}
    throughput = input_bytes / 2**20 / (timed.average / 1e6) if timed.average else None
    other = {1: model_bytes / 1e6, 2: values_us.size, 3: timings.warmup.values_us.size, 4: throughput}
    return _message(
        {1: name.encode(errors="replace") or None, 2: _message(latency), 3: _message(memory), 4: _message(other)}
    )


def _outputs(path: Path, signature: Signature) -> Iterator[tuple[Port, Array]]:
    with np.load(path) as saved:
        for port in signature.outputs:
            if (key := output_key(signature.outputs, port)) in saved:
                yield port, saved[key].astype(object) if port.tensor.dtype == "string" else saved[key]


def raw_outputs(path: Path, signature: Signature) -> bytes:
    return b"".join(
        # NumPy saves bfloat16 and its kin as anonymous bytes.
        values.tobytes() if values.dtype.kind == "V" else encode(values, dtype_named(port.tensor.dtype))
        for port, values in _outputs(path, signature)
    )


def example_proto(path: Path, signature: Signature) -> bytes:
    """A tf.Example with a feature for each output, by its tensor's name."""
    entries = []
    for port, values in _outputs(path, signature):
        if values.dtype.kind == "O":
            feature = {1: b"".join(_message({1: bytes(item)}) for item in values.flat)}
        elif values.dtype.kind == "f":
            feature = {2: _message({1: values.astype("<f4").tobytes()})}
        elif values.dtype.kind in "iub":
            feature = {3: _message({1: b"".join(_varint(int(item)) for item in values.flat)})}
        else:
            continue
        entries.append(_message({1: _message({1: port.tensor.name.encode(), 2: _message(feature)})}))
    return _message({1: b"".join(entries)})
