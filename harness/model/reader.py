"""Read a .tflite file into a Model. Slot numbers follow the field order of TFLite's schema.fbs."""

import mmap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from harness.errors import HarnessError, reason
from harness.files import hash_file
from harness.model.catalogue import OPERATORS, OPTIONS, TENSOR_TYPES
from harness.model.flatbuffer import Buffer, DamagedError, Source, Table
from harness.model.foreign import describe_foreign
from harness.model.graph import (
    Contents,
    Extent,
    Model,
    Normalisation,
    Operator,
    Port,
    Quantisation,
    Signature,
    Subgraph,
    Tensor,
)
from harness.model.metadata import METADATA_NAME, read_metadata

T = TypeVar("T")

IDENTIFIER = b"TFL3"
_MOST_RANK = 64
# The work of making a port, in the bytes of the reader's allowance.
_PORT_BYTES = 16
_ACTIVATIONS = {1: "RELU", 2: "RELU_N1_TO_1", 3: "RELU6", 4: "TANH"}
_ACTIVATION_SLOTS = {
    **dict.fromkeys(("AddOptions", "SubOptions", "MulOptions", "DivOptions", "FullyConnectedOptions"), 0),
    "ConcatenationOptions": 1,
    "Conv2DOptions": 3,
    "DepthwiseConv2DOptions": 4,
    "Pool2DOptions": 5,
}


@contextmanager
def mapped(path: Path, name: str | None = None) -> Iterator[mmap.mmap]:
    """The file's bytes, of which only the pages that are touched are read."""
    shown = name or path
    try:
        if not path.is_file():
            path.stat()
            raise HarnessError(f"{shown} is not a regular file. Pass a .tflite file.")
        with path.open("rb") as stream:
            head = stream.read(512)
            if head[4:8] != IDENTIFIER:
                raise HarnessError(f"{shown} {describe_foreign(head, path.suffix)}")
            with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
                yield data
    except OSError as error:
        raise HarnessError(f"Cannot read the model {shown}: {reason(error)}. Check the path.") from error
    except DamagedError as error:
        raise HarnessError(f"{shown} is truncated or damaged: {error}. Copy or convert it again.") from error


def read_model(path: Path, name: str | None = None) -> Model:
    """`name` is for a file whose path would mean nothing to the user."""
    with mapped(path, name) as data:
        contents = parse_contents(data)
    return Model(**vars(contents), file=hash_file(path, "model.tflite"), name=name or path.name)


def parse_contents(data: Buffer) -> Contents:
    source = Source(data)
    root = Table(source, source.follow(0))
    buffers = [_buffer(source, table) for table in root.tables(4)] or [None]
    codes = [_operator_code(table) for table in root.tables(1)]
    tables = root.tables(2)
    if not tables:
        raise DamagedError("it has no graph")
    subgraphs = tuple(_subgraph(table, codes, buffers, len(tables)) for table in tables)
    signatures = tuple(_signature(source, table, subgraphs) for table in root.tables(7))
    metadata = {table.text(0): _entry(buffers, table.integer(1, "I"), "buffer") for table in root.tables(6)}
    normalisations = read_metadata(data, metadata.get(METADATA_NAME)).normalisations
    signatures = tuple(
        _with_normalisations(signature, normalisations) if signature.subgraph == 0 else signature
        for signature in signatures or [_entry_point(None, 0, subgraphs[0], {}, {})]
    )
    return Contents(subgraphs, signatures, root.text(3), metadata)


def _with_normalisations(signature: Signature, by_position: dict[int, Normalisation]) -> Signature:
    inputs = tuple(replace(port, normalisation=by_position.get(port.position)) for port in signature.inputs)
    return replace(signature, inputs=inputs)


def _buffer(source: Source, table: Table) -> Extent | None:
    start, size_bytes = table.extent(0)
    # Past 2 GB, weights follow the flatbuffer. An offset of 1 is the converter's placeholder.
    if (offset := table.integer(1, "Q")) > 1:
        start, size_bytes = offset, table.integer(2, "Q")
        source.require(start, size_bytes)
    return Extent(start, size_bytes, appended=offset > 1) if size_bytes else None


def _entry(entries: Sequence[T], index: int, what: str) -> T:
    _require_indices([index], len(entries), what)
    return entries[index]


def _require_indices(indices: Sequence[int], count: int, what: str, lowest: int = 0) -> None:
    for index in indices:
        if not lowest <= index < count:
            raise DamagedError(f"it refers to {what} {index} but has {count}")


def _operator_code(table: Table) -> Operator:
    """What the operators with this code have in common."""
    # Codes above 127 outgrew the original byte field; old files have only that one.
    code = max(table.integer(0, "b"), table.integer(3, "i"))
    name = OPERATORS.get(code, f"OP_{code}")
    custom = name == "CUSTOM"
    return Operator(table.text(1) if custom else name, custom, (), (), version=table.integer(2, "i", default=1))


def _subgraph(table: Table, codes: list[Operator], buffers: list[Extent | None], subgraph_count: int) -> Subgraph:
    subgraph = Subgraph(
        tensors=tuple(_tensor(entry, buffers) for entry in table.tables(0)),
        inputs=table.numbers(1, "i"),
        outputs=table.numbers(2, "i"),
        operators=tuple(_operator(entry, codes) for entry in table.tables(3)),
    )
    _require_indices(subgraph.inputs + subgraph.outputs, len(subgraph.tensors), "tensor")
    for operator in subgraph.operators:
        _require_indices(operator.inputs + operator.outputs, len(subgraph.tensors), "tensor", lowest=-1)
        _require_indices(operator.calls, subgraph_count, "subgraph")
    return subgraph


def _tensor(table: Table, buffers: list[Extent | None]) -> Tensor:
    shape, declared = table.numbers(0, "i"), table.numbers(7, "i")
    if len(shape) > _MOST_RANK:
        raise DamagedError(f"it has a tensor of {len(shape):,} dimensions")
    code = table.integer(1, "b")
    return Tensor(
        name=table.text(3),
        dtype=TENSOR_TYPES.get(code, f"type_{code}").lower(),
        shape=shape,
        shape_signature=declared if len(declared) == len(shape) else shape,
        quantisation=_quantisation(table.table(4)),
        weights=_entry(buffers, table.integer(2, "I"), "buffer"),
        variable=bool(table.integer(5, "B")),
    )


def _quantisation(table: Table | None) -> Quantisation | None:
    if table is None or not any(scales := table.numbers(2, "f")):
        return None
    return Quantisation(scales, table.numbers(3, "q") or (0,), table.integer(6, "i"))


def _operator(table: Table, codes: list[Operator]) -> Operator:
    code = _entry(codes, table.integer(0, "I"), "operator code")
    axis = 0
    calls: tuple[int, ...] = ()
    kind = OPTIONS.get(table.integer(3, "B"))
    if kind in ("GatherOptions", "ReverseSequenceOptions") and (options := table.table(4)):
        axis = options.integer(0, "i")
    elif code.name == "BATCH_MATMUL":
        axis = -2 if (options := table.table(4)) and options.integer(0, "B") else -1
    # CALL_ONCE is left out: its subgraph initialises state and is no part of later inferences.
    elif kind in ("IfOptions", "WhileOptions") and (options := table.table(4)):
        calls = (options.integer(0, "i"), options.integer(1, "i"))
    elif code.name == "STABLEHLO_COMPOSITE" and (options := table.table(12)):
        calls = (options.integer(1, "i"),)
    activation = ""
    if kind in _ACTIVATION_SLOTS and (options := table.table(4)):
        activation = _ACTIVATIONS.get(options.integer(_ACTIVATION_SLOTS[kind], "b"), "")
    inputs, outputs = table.numbers(1, "i"), table.numbers(2, "i")
    return replace(code, inputs=inputs, outputs=outputs, axis=axis, calls=calls, activation=activation)


def _signature(source: Source, table: Table, subgraphs: tuple[Subgraph, ...]) -> Signature:
    index = table.integer(4, "I")
    subgraph = _entry(subgraphs, index, "subgraph")
    source.spend(_PORT_BYTES * (len(subgraph.inputs) + len(subgraph.outputs)) + len(subgraph.operators))
    inputs, outputs = ({entry.integer(1, "I"): entry.text(0) for entry in table.tables(slot)} for slot in (0, 1))
    return _entry_point(table.text(2), index, subgraph, inputs, outputs)


def _entry_point(
    key: str | None, index: int, subgraph: Subgraph, input_names: dict[int, str], output_names: dict[int, str]
) -> Signature:
    def ports(tensors: tuple[int, ...], names: dict[int, str]) -> tuple[Port, ...]:
        return tuple(
            Port(position, tensor, subgraph.tensors[tensor], names.get(tensor), signature_key=key)
            for position, tensor in enumerate(tensors)
        )

    return Signature(key, index, ports(subgraph.inputs, input_names), ports(subgraph.outputs, output_names))
