"""Read a .tflite file into a Model. Slot numbers follow the field order of TFLite's schema.fbs."""

import mmap
from collections.abc import Sequence
from pathlib import Path

from harness.errors import HarnessError, reason
from harness.files import hash_file
from harness.model.catalogue import OPERATORS, OPTIONS, TENSOR_TYPES
from harness.model.flatbuffer import Buffer, DamagedError, Source, Table
from harness.model.foreign import describe_foreign
from harness.model.graph import Model, Operator, Port, Quantisation, Signature, Subgraph, Tensor

IDENTIFIER = b"TFL3"


def read_model(path: Path) -> Model:
    try:
        if not path.is_file():
            path.stat()
            raise HarnessError(f"{path} is not a regular file. Pass a .tflite file.")
        with path.open("rb") as stream:
            head = stream.read(512)
            if head[4:8] != IDENTIFIER:
                raise HarnessError(f"{path} {describe_foreign(head, path.suffix)}")
            with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
                subgraphs, signatures = parse_graph(data)
    except OSError as error:
        raise HarnessError(f"Cannot read the model {path}: {reason(error)}. Check the path.") from error
    except DamagedError as error:
        raise HarnessError(f"{path} is truncated or damaged: {error}. Copy or convert it again.") from error
    return Model(hash_file(path, "model.tflite"), subgraphs, signatures)


def parse_graph(data: Buffer) -> tuple[tuple[Subgraph, ...], tuple[Signature, ...]]:
    source = Source(data)
    root = Table(source, source.follow(0))
    for buffer in root.tables(4):
        buffer.extent(0)
        # Past 2 GB, weights follow the flatbuffer. An offset of 1 is the converter's placeholder.
        if (offset := buffer.integer(1, "Q")) > 1:
            source.require(offset, buffer.integer(2, "Q"))
    codes = [_operator_code(table) for table in root.tables(1)]
    tables = root.tables(2)
    if not tables:
        raise DamagedError("it has no graph")
    subgraphs = tuple(_subgraph(table, codes, len(tables)) for table in tables)
    signatures = tuple(_signature(table, subgraphs) for table in root.tables(7))
    return subgraphs, signatures or (_entry_point(None, 0, subgraphs[0], {}, {}),)


def _require_indices(indices: Sequence[int], count: int, what: str, lowest: int = 0) -> None:
    for index in indices:
        if not lowest <= index < count:
            raise DamagedError(f"it refers to {what} {index} but has {count}")


def _operator_code(table: Table) -> tuple[str, bool]:
    # Codes above 127 outgrew the original byte field; old files have only that one.
    code = max(table.integer(0, "b"), table.integer(3, "i"))
    name = OPERATORS.get(code, f"OP_{code}")
    return (table.text(1), True) if name == "CUSTOM" else (name, False)


def _subgraph(table: Table, codes: list[tuple[str, bool]], subgraph_count: int) -> Subgraph:
    subgraph = Subgraph(
        tensors=tuple(_tensor(entry) for entry in table.tables(0)),
        inputs=table.numbers(1, "i"),
        outputs=table.numbers(2, "i"),
        operators=tuple(_operator(entry, codes) for entry in table.tables(3)),
    )
    _require_indices(subgraph.inputs + subgraph.outputs, len(subgraph.tensors), "tensor")
    for operator in subgraph.operators:
        _require_indices(operator.inputs + operator.outputs, len(subgraph.tensors), "tensor", lowest=-1)
        _require_indices(operator.calls, subgraph_count, "subgraph")
    return subgraph


def _tensor(table: Table) -> Tensor:
    shape, declared = table.numbers(0, "i"), table.numbers(7, "i")
    code = table.integer(1, "b")
    return Tensor(
        name=table.text(3),
        dtype=TENSOR_TYPES.get(code, f"type_{code}").lower(),
        shape=shape,
        shape_signature=declared if len(declared) == len(shape) else shape,
        quantisation=_quantisation(table.table(4)),
    )


def _quantisation(table: Table | None) -> Quantisation | None:
    if table is None or not any(scales := table.numbers(2, "f")):
        return None
    return Quantisation(scales, table.numbers(3, "q") or (0,), table.integer(6, "i"))


def _operator(table: Table, codes: list[tuple[str, bool]]) -> Operator:
    index = table.integer(0, "I")
    _require_indices([index], len(codes), "operator code")
    name, custom = codes[index]
    axis = 0
    calls: tuple[int, ...] = ()
    kind = OPTIONS.get(table.integer(3, "B"))
    if kind == "GatherOptions" and (options := table.table(4)):
        axis = options.integer(0, "i")
    # CALL_ONCE is left out: its subgraph initialises state and is no part of later inferences.
    elif kind in ("IfOptions", "WhileOptions") and (options := table.table(4)):
        calls = (options.integer(0, "i"), options.integer(1, "i"))
    elif name == "STABLEHLO_COMPOSITE" and (options := table.table(12)):
        calls = (options.integer(1, "i"),)
    return Operator(name, custom, table.numbers(1, "i"), table.numbers(2, "i"), axis, calls)


def _signature(table: Table, subgraphs: tuple[Subgraph, ...]) -> Signature:
    index = table.integer(4, "I")
    _require_indices([index], len(subgraphs), "subgraph")
    inputs, outputs = ({entry.integer(1, "I"): entry.text(0) for entry in table.tables(slot)} for slot in (0, 1))
    return _entry_point(table.text(2), index, subgraphs[index], inputs, outputs)


def _entry_point(
    key: str | None, index: int, subgraph: Subgraph, input_names: dict[int, str], output_names: dict[int, str]
) -> Signature:
    def ports(tensors: tuple[int, ...], names: dict[int, str]) -> tuple[Port, ...]:
        return tuple(
            Port(position, tensor, subgraph.tensors[tensor], names.get(tensor))
            for position, tensor in enumerate(tensors)
        )

    return Signature(key, index, ports(subgraph.inputs, input_names), ports(subgraph.outputs, output_names))
