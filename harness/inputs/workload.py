"""Settle shapes and values: a model's signature, with everything that will be fed to it."""

import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from harness.errors import HarnessError, reason
from harness.files import HashedFile, hash_file
from harness.inputs.binding import FileTensor, bind_files, bind_values, find_port, open_for, require_known
from harness.inputs.casting import dequantise
from harness.inputs.dtypes import Array, dtype_named, encode
from harness.inputs.need import Need, accepts
from harness.inputs.random_values import checked_range, default_range, random_tensor
from harness.inputs.request import InputRequest, Named, ValueRange
from harness.inputs.safe_ranges import find_constraints
from harness.limits import MAX_INPUT_BYTES
from harness.model.graph import Model, Port, Signature
from harness.notices import Notice
from harness.units import count, format_bytes, format_shape

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Feed:
    """The values for one input."""

    port: Port
    need: Need  # with its shape settled
    description: str
    samples: int
    sample: Callable[[int], Array]
    bounds: ValueRange | None = None  # of random values; None for files


@dataclass(frozen=True)
class Workload:
    model: Model
    signature: Signature
    feeds: tuple[Feed, ...]
    notices: tuple[Notice, ...]

    @property
    def samples(self) -> int:
        return max((feed.samples for feed in self.feeds), default=1)


class InputBinder:
    """Holds one request against each signature of a run."""

    def __init__(self, request: InputRequest, signatures: Sequence[Signature]) -> None:
        self._request = request
        groups = [signature.inputs for signature in signatures]
        self._tensors = [tensor for entry in request.files for tensor in open_for(entry, groups)]
        flags: dict[str, Iterable[Named[Any]]] = {
            "--shape": request.shapes,
            "--range": request.ranges,
            "--normalize": request.normalisations,
        }
        self._names = [(flag, entry.name) for flag, entries in flags.items() for entry in entries if entry.name]
        self._names += [(f"--input {tensor.origin}", tensor.name) for tensor in self._tensors if tensor.name]
        for where, name in self._names:
            require_known(name, where, groups)

    def sweep(self, signature: Signature) -> list[dict[int, Shape]]:
        """The requested shapes by input position, for each step. Swept inputs advance together."""
        shapes = bind_values(signature.inputs, self._request.shapes, "--shape")
        steps = max((len(given) for given in shapes.values()), default=1)
        for position, given in shapes.items():
            if len(given) not in (1, steps):
                raise HarnessError(
                    f"--shape gives input '{signature.inputs[position].name}' {len(given)} shapes and another input "
                    f"{steps}. Swept inputs advance together, so give each {steps} shapes, or one."
                )
        return [{position: given[step % len(given)] for position, given in shapes.items()} for step in range(steps)]

    def bind(self, model: Model, signature: Signature, shapes: dict[int, Shape]) -> Workload:
        ports = signature.inputs
        files = bind_files(ports, self._tensors)
        ranges = bind_values(ports, self._request.ranges, "--range")
        needs = [self._need(port, ports, shapes.get(port.position)) for port in ports]
        feeds = {position: _file_feed(ports[position], needs[position], tensor) for position, tensor in files.items()}
        needs = [feeds[at].need if at in feeds else _close_open_axes(need) for at, need in enumerate(needs)]
        resized = {port.tensor_index: need.shape for port, need in zip(ports, needs, strict=True)}
        for port, need in zip(ports, needs, strict=True):
            if port.position in ranges and port.position in files:
                raise HarnessError(f"--range is for random values, but {need} comes from a file. Drop one of them.")
            if port.position in ranges:
                feeds[port.position] = self._random_feed(port, need, checked_range(need, ranges[port.position][-1]))
            elif port.position not in files:
                bounds = default_range(need, find_constraints(model, signature, port, resized))
                feeds[port.position] = self._random_feed(port, need, bounds)
        ignored = [
            Notice("flag_not_applied", f"{where} does not apply here: this signature has no input '{name}'.")
            for where, name in dict.fromkeys(self._names)
            if not find_port(ports, name)
        ]
        if self._request.normalisations and not any(t.samples[0].is_picture for t in files.values()):
            ignored.append(Notice("flag_not_applied", "--normalize does nothing here: no input is a picture."))
        workload = Workload(model, signature, tuple(feeds[port.position] for port in ports), tuple(ignored))
        _require_feedable(workload)
        return workload

    def _need(self, port: Port, ports: Sequence[Port], shape: Shape | None) -> Need:
        fitting = [
            entry.value
            for entry in self._request.normalisations
            if entry.name is None or find_port(ports, entry.name) == port
        ]
        tensor = port.tensor
        need = Need(port.name, dtype_named(tensor.dtype), tensor.shape_signature, tensor.quantisation)
        need = replace(need, normalisation=fitting[-1] if fitting else None)
        if shape is None:
            return need
        if not accepts(need.shape, shape):
            # Old converters marked no axis dynamic, yet their batch and image size can often change.
            if -1 in need.shape or len(shape) != len(need.shape) or (len(shape) > 1 and shape[-1] != need.shape[-1]):
                need.refuse_shape(f"{format_shape(shape)} from --shape", "Change only the sizes that may vary.")
            need.warn(
                "static_shape_resized",
                f"the model declares {format_shape(need.shape)} and was resized to {format_shape(shape)}. "
                "Ops with a fixed size may fail, or keep the old one.",
            )
        return replace(need, shape=shape)

    def _random_feed(self, port: Port, need: Need, bounds: ValueRange) -> Feed:
        # The seed holds the position and not the name, so that two versions of a model get the same values.
        seed = (self._request.seed, port.position)
        what = "random words, length" if need.dtype.is_string else "random,"
        description = f"{what} {bounds.low} to {bounds.high}"
        if need.quantisation and len(need.quantisation.scales) == 1 and need.dtype.is_integer:
            low, high = dequantise(np.array([bounds.low, bounds.high]), need.quantisation)
            description += f" as stored, which is {low:.3g} to {high:.3g}"
        return Feed(port, need, description, 1, lambda _: random_tensor(need, need.shape, bounds, seed), bounds)


def _close_open_axes(need: Need) -> Need:
    shape = tuple(1 if size < 0 else size for size in need.shape)
    if -1 in need.shape[1:]:
        need.warn(
            "dynamic_dimension",
            f"{format_shape(need.shape)} was run as {format_shape(shape)}, which may be far less work than your "
            f"real data. Set it with --shape {need.name}=SIZES.",
        )
    return replace(need, shape=shape)


def _file_feed(port: Port, need: Need, tensor: FileTensor) -> Feed:
    # The first sample settles the shape for the rest, because a cell has one shape.
    first = tensor.samples[0]
    shape = first.read(need).shape
    if 0 in shape and 0 not in need.shape:
        raise HarnessError(f"{first.origin}: {format_shape(shape)} holds no values, so there is nothing to time.")
    need = replace(need, shape=shape)
    parts = [str(tensor.origin), count(len(tensor.samples), "sample") if len(tensor.samples) > 1 else None]
    description = ", ".join(part for part in [*parts, first.treatment(need)] if part)
    return Feed(port, need, description, len(tensor.samples), lambda index: tensor.samples[index].read(need))


def _require_feedable(workload: Workload) -> None:
    for feed in workload.feeds:
        if feed.samples not in (1, workload.samples):
            raise HarnessError(
                f"{feed.need} has {feed.samples} samples and another input has {workload.samples}. "
                "Give their folders the same number of files."
            )
        feed.need.require_within_limits(feed.need.shape, workload.samples)
    total_bytes = workload.samples * sum(feed.need.dtype.size_bytes(feed.need.shape) for feed in workload.feeds)
    if total_bytes > MAX_INPUT_BYTES:
        raise HarnessError(
            f"the inputs would take {format_bytes(total_bytes)}, past the limit of {format_bytes(MAX_INPUT_BYTES)}. "
            "Use smaller shapes or fewer samples."
        )


def write_data(feeds: Sequence[Feed], samples: int, path: Path) -> HashedFile:
    """Write the file that runners read: for each sample and input, a 64-bit length and the tensor's bytes."""
    try:
        with path.open("wb") as stream:
            for index in range(samples):
                for feed in feeds:
                    data = encode(feed.sample(index % feed.samples), feed.need.dtype)
                    stream.write(struct.pack("<Q", len(data)))
                    stream.write(data)
    except OSError as error:
        raise HarnessError(
            f"Cannot write the inputs to {path.parent}: {reason(error)}. Free some space, or set TMPDIR."
        ) from error
    return hash_file(path, "inputs.bin")
