"""Outputs as arrays, and as the files of --save-outputs and --expect."""

import struct
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import overload

import numpy as np

from harness.errors import HarnessError
from harness.inputs.casting import dequantise
from harness.inputs.dtypes import Array, decode, dtype_named
from harness.inputs.feeding.binding import FileTensor, bind_files, open_for, require_known
from harness.inputs.feeding.bound_inputs import GoldenInputs
from harness.inputs.feeding.sharing import recall
from harness.inputs.files.sources import blaming
from harness.inputs.need import Need
from harness.inputs.request import Given
from harness.model.graph import Port, Signature, Tensor
from harness.units import count


def stored_values(port: Port, shape: tuple[int, ...], data: bytes) -> Array | None:
    """None for a tensor that holds nothing readable, such as a resource or one never allocated."""
    try:
        dtype = dtype_named(port.tensor.dtype)
        return decode(data, dtype, shape) if dtype.is_string or len(data) == dtype.size_bytes(shape) else None
    except (HarnessError, ValueError, struct.error):
        return None


def real_values(port: Port, stored: Array) -> Array:
    return real_values_of(port.tensor, stored)


def real_values_of(tensor: Tensor, stored: Array) -> Array:
    if stored.dtype == object:
        return stored
    quantisation = tensor.quantisation
    if quantisation and stored.dtype.kind in "iu" and len(quantisation.scales) == 1:
        return dequantise(stored, quantisation)
    with np.errstate(invalid="ignore"):
        return stored.astype(np.complex128 if stored.dtype.kind == "c" else np.float64)


class RealValues(Sequence[Array]):
    """One tensor's samples. Each is widened when it is read, because all together would take up to 8 times the room."""

    def __init__(self, tensor: Tensor, stored: Sequence[Array]) -> None:
        self._tensor, self._stored = tensor, stored

    def __len__(self) -> int:
        return len(self._stored)

    @overload
    def __getitem__(self, place: int) -> Array: ...

    @overload
    def __getitem__(self, place: slice) -> "RealValues": ...

    def __getitem__(self, place: int | slice) -> "Array | RealValues":
        if isinstance(place, slice):
            return RealValues(self._tensor, self._stored[place])
        return real_values_of(self._tensor, self._stored[place])


def output_key(ports: Sequence[Port], port: Port) -> str:
    """Its name where that is unique, else its index: either is what --expect takes."""
    return port.name if sum(other.name == port.name for other in ports) == 1 else str(port.position)


def save_outputs(path: Path, ports: Sequence[Port], values: Sequence[Array | None], note: bytes) -> None:
    """The note is the archive's comment, which NumPy passes over."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # np.savez takes names as keyword arguments, and an output may be called `file`.
    with zipfile.ZipFile(path, "w") as archive:
        archive.comment = note
        for port, stored in zip(ports, values, strict=True):
            if stored is not None:
                with archive.open(f"{output_key(ports, port)}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, stored.astype(bytes) if stored.dtype == object else stored)


class Expectations:
    """The user's golden outputs."""

    def __init__(self, files: Sequence[Given], signatures: Sequence[Signature]) -> None:
        groups = [signature.outputs for signature in signatures]
        self._tensors = [tensor for given in files for tensor in open_for(given, groups)]
        for tensor in self._tensors:
            if tensor.name:
                require_known(tensor.name, f"--expect {tensor.origin}", groups, "output")

    def inputs_behind(self, signature: Signature) -> GoldenInputs | None:
        """None for a signature that has no golden outputs."""
        if not (bound := bind_files(signature.outputs, self._tensors, "output")):
            return None
        for origin in (tensor.first.origin for tensor in bound.values()):
            if isinstance(origin, Path) and origin.suffix.lower() == ".npz":
                with blaming(origin), zipfile.ZipFile(origin) as archive:
                    return recall(archive.comment)
        return GoldenInputs()

    def bind(self, signature: Signature, samples: int) -> dict[int, FileTensor]:
        """By output position."""
        bound = bind_files(signature.outputs, self._tensors, "output")
        for position, tensor in bound.items():
            port = signature.outputs[position]
            tensor.files.sort_out(tensor.key, _need(port, port.tensor.shape_signature))
            if len(tensor.files) != samples:
                raise HarnessError(
                    f"--expect {tensor.origin} has {count(len(tensor.files), 'sample')} and the inputs have {samples}. "
                    "Give one file of outputs for each file of inputs."
                )
        return bound


def _need(port: Port, shape: tuple[int, ...]) -> Need:
    return Need(port.name, dtype_named(port.tensor.dtype), shape, port.tensor.quantisation, role="output")


def read_expected(tensor: FileTensor, sample: int, port: Port, shape: tuple[int, ...]) -> Array:
    return tensor.read(sample, _need(port, shape))
