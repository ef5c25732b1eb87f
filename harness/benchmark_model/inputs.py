"""The input_layer flags, which name inputs by their position."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from harness.benchmark_model.flags import Flags
from harness.errors import HarnessError, reason, suggest
from harness.inputs.dtypes import Array, decode, dtype_named
from harness.inputs.feeding.binding import find_port
from harness.inputs.request import Arrays, InputRequest, Named, ValueRange, parse_shape
from harness.limits import MAX_INPUT_BYTES
from harness.model.graph import Port, Signature
from harness.units import count, format_shape


def _split_at_single_colons(text: str) -> list[str]:
    """:: is a colon of a name or path."""
    parts = [""]
    for piece in re.findall("::|.", text, re.DOTALL):
        if piece == ":":
            parts.append("")
        else:
            parts[-1] += piece[0]
    return parts


def _layers(flags: Flags, signature: Signature) -> dict[str, Port]:
    names = [name.replace("::", ":") for name in flags["input_layer"].split(",")] if flags["input_layer"] else []
    ports = signature.inputs
    listed = ",".join(port.tensor.name or port.name for port in ports)
    if names and (len(names) != len(ports) or len(set(names)) < len(names)):
        raise HarnessError(f"--input_layer must list each of the model's {count(len(ports), 'input')} once: {listed}.")
    for name, port in zip(names, ports, strict=False):
        named = find_port(ports, name)
        if named is None:
            flags.notes.append(f"--input_layer: '{name}' is taken by its position, for the input '{port.name}'.")
        elif named is not port and not name.isdigit():
            raise HarnessError(f"--input_layer goes by position, and '{name}' is not in its place. Write {listed}.")
    return dict(zip(names, ports, strict=False))


def _port(layers: dict[str, Port], flag: str, name: str) -> Port:
    if name not in layers:
        raise HarnessError(f"--{flag}: '{name}' is not in --input_layer. {suggest(name, layers)}")
    return layers[name]


def _shapes(flags: Flags, layers: dict[str, Port]) -> Iterator[tuple[int, ...]]:
    given = flags["input_layer_shape"]
    texts = given.split(":") if given or layers else []
    if len(texts) != len(layers) or (not given and any(port.tensor.shape for port in layers.values())):
        raise HarnessError(
            "--input_layer_shape needs one shape for each name of --input_layer, as in 1,224,224,3:1,20."
        )
    for text, port in zip(texts, layers.values(), strict=True):
        if not re.fullmatch(r"([1-9][0-9]*(,[1-9][0-9]*)*)?", text):
            raise HarnessError(f"--input_layer_shape: '{text}' is no shape. Give whole numbers above 0.")
        shape = parse_shape(text).value if text else ()
        if len(shape) != len(port.tensor.shape):
            declared = format_shape(port.tensor.shape_signature)
            raise HarnessError(f"--input_layer_shape: '{port.name}' is {declared}, and '{text}' has another rank.")
        yield shape


def _ranges(flags: Flags, layers: dict[str, Port]) -> Iterator[Named[ValueRange]]:
    for item in filter(None, _split_at_single_colons(flags["input_layer_value_range"])):
        match = re.fullmatch(r"(.*),([+-]?[0-9]{1,18}),([+-]?[0-9]{1,18})", item)
        if not match or int(match[2]) > int(match[3]):
            raise HarnessError(
                f"--input_layer_value_range: '{item}' is not NAME,LOW,HIGH with whole numbers, the lower first. "
                "Write a colon in a name as ::."
            )
        port = _port(layers, "input_layer_value_range", match[1])
        yield Named(str(port.position), ValueRange(int(match[2]), int(match[3])))


def _read_raw(path: Path, port: Port, shape: tuple[int, ...]) -> Array:
    """Raw bytes, whatever the file is called."""
    dtype, where = dtype_named(port.tensor.dtype), f"--input_layer_value_files: {path}"
    try:
        size_bytes = path.stat().st_size
        if size_bytes > MAX_INPUT_BYTES or (not dtype.is_string and size_bytes != dtype.size_bytes(shape)):
            raise HarnessError(
                f"{where} has {size_bytes:,} bytes, and {dtype.name}{format_shape(shape)} takes "
                f"{dtype.size_bytes(shape):,}. Give raw values; `run --input` reads other formats."
            )
        data = path.read_bytes()
    except OSError as error:
        raise HarnessError(f"{where}: {reason(error)}. Give a path on this machine.") from error
    if not dtype.is_string:
        return decode(data, dtype, shape)
    strings = [data] if path.suffix == ".pb" else data.removesuffix(b"\0").split(b"\0")
    if len(strings) != math.prod(shape):
        raise HarnessError(f"{where} has {count(len(strings), 'string')}, and '{port.name}' takes {math.prod(shape)}.")
    return np.array(strings, dtype=object).reshape(shape)


def make_inputs(flags: Flags, signature: Signature) -> InputRequest:
    layers = _layers(flags, signature)
    shapes = list(_shapes(flags, layers))
    files = []
    for item in filter(None, flags["input_layer_value_files"].split(",")):
        parts = _split_at_single_colons(item)
        if len(parts) != 2:
            raise HarnessError(f"--input_layer_value_files: '{item}' is not NAME:PATH. Write a colon in either as ::.")
        port = _port(layers, "input_layer_value_files", parts[0])
        values = _read_raw(Path(parts[1]), port, shapes[port.position])
        files.append(Named(str(port.position), Arrays(parts[1], [values])))
    return InputRequest(
        shapes=tuple(Named(str(position), shape) for position, shape in enumerate(shapes)),
        files=tuple(files),
        # A file wins over a range.
        ranges=tuple(named for named in _ranges(flags, layers) if all(named.name != file.name for file in files)),
    )
