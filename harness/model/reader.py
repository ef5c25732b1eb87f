"""Read a .tflite file into a Model."""

import mmap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from harness.errors import HarnessError, reason
from harness.model import slots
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
from harness.storage.files import hash_file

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
    buffers = [read_buffer(source, table) for table in root.tables(slots.Model.BUFFERS)] or [None]
    codes = [_operator_code(table) for table in root.tables(slots.Model.OPERATOR_CODES)]
    tables = root.tables(slots.Model.SUBGRAPHS)
    if not tables:
        raise DamagedError("it has no graph")
    subgraphs = tuple(_subgraph(table, codes, buffers, len(tables)) for table in tables)
    signatures = tuple(_signature(source, table, subgraphs) for table in root.tables(slots.Model.SIGNATURES))
    metadata = {
        table.text(slots.Metadata.NAME): _entry(buffers, table.integer(slots.Metadata.BUFFER, "I"), "buffer")
        for table in root.tables(slots.Model.METADATA)
    }
    normalisations = read_metadata(data, metadata.get(METADATA_NAME)).normalisations
    signatures = tuple(
        _with_normalisations(signature, normalisations) if signature.subgraph == 0 else signature
        for signature in signatures or [_entry_point(None, 0, subgraphs[0], {}, {})]
    )
    return Contents(subgraphs, signatures, root.text(slots.Model.DESCRIPTION), metadata)


def _with_normalisations(signature: Signature, by_position: dict[int, Normalisation]) -> Signature:
    inputs = tuple(replace(port, normalisation=by_position.get(port.position)) for port in signature.inputs)
    return replace(signature, inputs=inputs)


def read_buffer(source: Source, table: Table) -> Extent | None:
    start, size_bytes = table.extent(slots.Buffer.DATA)
    # Past 2 GB, weights follow the flatbuffer. An offset of 1 is the converter's placeholder.
    if (offset := table.integer(slots.Buffer.OFFSET, "Q")) > 1:
        start, size_bytes = offset, table.integer(slots.Buffer.SIZE, "Q")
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
    code = max(table.integer(slots.OperatorCode.BYTE_CODE, "b"), table.integer(slots.OperatorCode.CODE, "i"))
    name = OPERATORS.get(code, f"OP_{code}")
    custom = name == "CUSTOM"
    return Operator(
        table.text(slots.OperatorCode.CUSTOM_CODE) if custom else name,
        custom,
        (),
        (),
        version=table.integer(slots.OperatorCode.VERSION, "i", default=1),
    )


def _subgraph(table: Table, codes: list[Operator], buffers: list[Extent | None], subgraph_count: int) -> Subgraph:
    subgraph = Subgraph(
        tensors=tuple(_tensor(tensor, buffers) for tensor in table.tables(slots.Subgraph.TENSORS)),
        inputs=table.numbers(slots.Subgraph.INPUTS, "i"),
        outputs=table.numbers(slots.Subgraph.OUTPUTS, "i"),
        operators=tuple(_operator(operator, codes) for operator in table.tables(slots.Subgraph.OPERATORS)),
        name=table.text(slots.Subgraph.NAME),
    )
    _require_indices(subgraph.inputs + subgraph.outputs, len(subgraph.tensors), "tensor")
    for operator in subgraph.operators:
        _require_indices(operator.inputs + operator.outputs, len(subgraph.tensors), "tensor", lowest=-1)
        _require_indices(operator.calls, subgraph_count, "subgraph")
    return subgraph


def _tensor(table: Table, buffers: list[Extent | None]) -> Tensor:
    shape, declared = table.numbers(slots.Tensor.SHAPE, "i"), table.numbers(slots.Tensor.SHAPE_SIGNATURE, "i")
    if len(shape) > _MOST_RANK:
        raise DamagedError(f"it has a tensor of {len(shape):,} dimensions")
    code = table.integer(slots.Tensor.TYPE, "b")
    return Tensor(
        name=table.text(slots.Tensor.NAME),
        dtype=TENSOR_TYPES.get(code, f"type_{code}").lower(),
        shape=shape,
        shape_signature=declared if len(declared) == len(shape) else shape,
        quantisation=_quantisation(table.table(slots.Tensor.QUANTISATION)),
        weights=_entry(buffers, table.integer(slots.Tensor.BUFFER, "I"), "buffer"),
        variable=bool(table.integer(slots.Tensor.IS_VARIABLE, "B")),
    )


def _quantisation(table: Table | None) -> Quantisation | None:
    scales = table.numbers(slots.Quantisation.SCALES, "f") if table else ()
    if table is None or not any(scales):
        return None
    return Quantisation(
        scales, table.numbers(slots.Quantisation.ZERO_POINTS, "q") or (0,), table.integer(slots.Quantisation.AXIS, "i")
    )


def _operator(table: Table, codes: list[Operator]) -> Operator:
    code = _entry(codes, table.integer(slots.Operator.CODE_INDEX, "I"), "operator code")
    axis = 0
    calls: tuple[int, ...] = ()
    kind = OPTIONS.get(table.integer(slots.Operator.OPTIONS_TYPE, "B"))
    if kind in ("GatherOptions", "ReverseSequenceOptions") and (options := table.table(slots.Operator.OPTIONS)):
        axis = options.integer(slots.Options.AXIS, "i")
    elif code.name == "BATCH_MATMUL":
        options = table.table(slots.Operator.OPTIONS)
        axis = -2 if options and options.integer(slots.Options.TRANSPOSE_A, "B") else -1
    # CALL_ONCE is left out: its subgraph initialises state and is no part of later inferences.
    elif kind in ("IfOptions", "WhileOptions") and (options := table.table(slots.Operator.OPTIONS)):
        calls = (
            options.integer(slots.Options.FIRST_SUBGRAPH, "i"),
            options.integer(slots.Options.SECOND_SUBGRAPH, "i"),
        )
    elif code.name == "STABLEHLO_COMPOSITE" and (options := table.table(slots.Operator.OPTIONS_2)):
        calls = (options.integer(slots.Options.DECOMPOSITION_SUBGRAPH, "i"),)
    activation = ""
    if kind in _ACTIVATION_SLOTS and (options := table.table(slots.Operator.OPTIONS)):
        activation = _ACTIVATIONS.get(options.integer(_ACTIVATION_SLOTS[kind], "b"), "")
    inputs, outputs = table.numbers(slots.Operator.INPUTS, "i"), table.numbers(slots.Operator.OUTPUTS, "i")
    return replace(code, inputs=inputs, outputs=outputs, axis=axis, calls=calls, activation=activation)


def _signature(source: Source, table: Table, subgraphs: tuple[Subgraph, ...]) -> Signature:
    index = table.integer(slots.Signature.SUBGRAPH, "I")
    subgraph = _entry(subgraphs, index, "subgraph")
    source.spend(_PORT_BYTES * (len(subgraph.inputs) + len(subgraph.outputs)) + len(subgraph.operators))
    inputs, outputs = (
        {port.integer(slots.TensorMap.TENSOR, "I"): port.text(slots.TensorMap.NAME) for port in table.tables(slot)}
        for slot in (slots.Signature.INPUTS, slots.Signature.OUTPUTS)
    )
    return _entry_point(table.text(slots.Signature.KEY), index, subgraph, inputs, outputs)


def _entry_point(
    key: str | None, index: int, subgraph: Subgraph, input_names: dict[int, str], output_names: dict[int, str]
) -> Signature:
    def ports(tensors: tuple[int, ...], names: dict[int, str]) -> tuple[Port, ...]:
        return tuple(
            Port(position, tensor, subgraph.tensors[tensor], names.get(tensor), signature_key=key)
            for position, tensor in enumerate(tensors)
        )

    return Signature(key, index, ports(subgraph.inputs, input_names), ports(subgraph.outputs, output_names))
