"""Write some of a model's nodes as a model of their own, with their options and weights as they are."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from harness.errors import CannotCutError, HarnessError, reason
from harness.model import slots
from harness.model.flatbuffer import Buffer, Source, Table
from harness.model.graph import Model, Signature, Tensor
from harness.model.reader import mapped, read_buffer
from harness.model.tables import Renumber, copy_table
from harness.model.writer import MOST_WEIGHT_BYTES, Fields, operator_code, pack, signature_table
from harness.record import Record
from harness.units import format_bytes

Shapes = Mapping[int, tuple[int, ...]]

# XNNPACK computes in fp16 where this allows it. No other metadata changes what a node computes.
_KEPT_METADATA = "reduced_precision_support"
_ADDABLE_INTEGERS = ("int8", "uint8", "int16")


class Cut(Record):
    """Nodes and tensors have the numbers that they have in the whole model."""

    nodes: tuple[int, ...]
    # Its first inputs. A node reads such a tensor from there, even if another of the nodes computes it too.
    fed: tuple[int, ...]
    returned: tuple[int, ...]
    # Its other inputs: an error for each of these tensors, which is added to it before any node reads it.
    disturbed: tuple[int, ...] = ()


def can_disturb(tensor: Tensor) -> bool:
    if tensor.quantisation:
        return tensor.dtype in _ADDABLE_INTEGERS and len(tensor.quantisation.scales) == 1
    return tensor.dtype == "float32"


def no_error(tensor: Tensor) -> int:
    """The stored value that adds nothing to a disturbed tensor."""
    return 128 if tensor.dtype == "uint8" else 0


class _ModelCopy:
    """What the subgraphs share. Each thing is copied when it is first asked for, so nothing unused is kept."""

    def __init__(self, data: Buffer) -> None:
        self._data = data
        self._source = Source(data)
        self._root = Table(self._source, self._source.follow(0))
        self.old_subgraphs = self._root.tables(slots.Model.SUBGRAPHS)
        self._old_codes = self._root.tables(slots.Model.OPERATOR_CODES)
        self._old_buffers = self._root.tables(slots.Model.BUFFERS)
        # The schema reserves buffer 0 for tensors with no data, and subgraph 0 will be the cut.
        self.copies: dict[str, list[Fields]] = {"buffer": [{}], "subgraph": [{}], "code": []}
        self._numbers: dict[tuple[str, int], int] = {}
        self.weight_bytes = 0

    def renumber(self, kind: str, index: int) -> int:
        if (kind, index) not in self._numbers:
            copy = {"buffer": self._buffer, "subgraph": self._subgraph, "code": self._code}[kind](index)
            self._numbers[kind, index] = self.add(kind, copy) if copy or kind != "buffer" else 0
        return self._numbers[kind, index]

    def add(self, kind: str, fields: Fields) -> int:
        self.copies[kind].append(fields)
        return len(self.copies[kind]) - 1

    def bytes_at(self, start: int, size_bytes: int) -> Any:
        self.weight_bytes += size_bytes
        if self.weight_bytes > MOST_WEIGHT_BYTES:
            raise CannotCutError(f"its weights pass the limit of {format_bytes(MOST_WEIGHT_BYTES)} for a cut model")
        return lambda: bytes(self._data[start : start + size_bytes])

    def _buffer(self, index: int) -> Fields:
        extent = read_buffer(self._source, self._old_buffers[index]) if self._old_buffers else None
        return {slots.Buffer.DATA: self.bytes_at(extent.start, extent.size_bytes)} if extent else {}

    def _code(self, index: int) -> Fields:
        return copy_table(self._old_codes[index], "OperatorCode", self.renumber)

    def _subgraph(self, index: int) -> Fields:
        """A loop's body, a branch or the like, which is kept whole."""

        def keeping_tensors(kind: str, number: int) -> int:
            return number if kind == "tensor" else self.renumber(kind, number)

        table = self.old_subgraphs[index]
        left_out = (slots.Subgraph.OPERATORS, slots.Subgraph.DEBUG_METADATA)
        operators = [self.operator(node, keeping_tensors) for node in table.tables(slots.Subgraph.OPERATORS)]
        return {**copy_table(table, "SubGraph", keeping_tensors, left_out), slots.Subgraph.OPERATORS: operators}

    def operator(self, table: Table, renumber: Renumber, without: tuple[int, ...] = ()) -> dict[int, Any]:
        large = (slots.Operator.LARGE_OPTIONS_OFFSET, slots.Operator.LARGE_OPTIONS_SIZE)
        fields = copy_table(table, "Operator", renumber, (*without, *large, slots.Operator.DEBUG_METADATA))
        # Such options lie after the flatbuffer. An offset of 1 is the converter's placeholder.
        start, size_bytes = (table.integer(slot, "Q") for slot in large)
        if start > 1:
            fields[slots.Operator.CUSTOM_OPTIONS] = self.bytes_at(start, size_bytes)
        return fields

    def metadata(self) -> list[Fields]:
        kept = (
            entry
            for entry in self._root.tables(slots.Model.METADATA)
            if entry.text(slots.Metadata.NAME) == _KEPT_METADATA
        )
        return [
            {
                slots.Metadata.NAME: _KEPT_METADATA,
                slots.Metadata.BUFFER: np.uint32(self.renumber("buffer", entry.integer(slots.Metadata.BUFFER, "I"))),
            }
            for entry in kept
        ]


class _CutGraph:
    def __init__(self, model: _ModelCopy, subgraph: int, tensors: tuple[Tensor, ...], cut: Cut, shapes: Shapes) -> None:
        self._model, self._facts, self._shapes = model, tensors, shapes
        table = model.old_subgraphs[subgraph]
        self._old_tensors = table.tables(slots.Subgraph.TENSORS)
        self.tensors: list[Fields] = []
        self.operators: list[Fields] = []
        self._numbers: dict[int, int] = {}
        self._fed = {index: self._copy(index, ":fed") for index in cut.fed}
        self._errors = {index: self._error_for(index) for index in cut.disturbed}
        self._add_code = np.uint32(model.add("code", operator_code("ADD", 1)) if cut.disturbed else 0)
        old_operators = table.tables(slots.Subgraph.OPERATORS)
        for node in cut.nodes:
            self._add_node(old_operators[node])
        self.inputs = [*self._fed.values(), *self._errors.values()]
        self.outputs = [self._renumber("tensor", index) for index in cut.returned]

    def _copy(self, index: int, suffix: str = "") -> int:
        """Some NPUs' compilers tell tensors apart by name, so a second copy has a suffix."""
        if self._old_tensors[index].integer(slots.Tensor.EXTERNAL_BUFFER, "I"):
            raise CannotCutError("its weights are in other files")
        fields = copy_table(self._old_tensors[index], "Tensor", self._renumber)
        fields[slots.Tensor.NAME] = fields.get(slots.Tensor.NAME, f"tensor_{index}") + suffix
        # The file's shapes are out of date once an input is resized, and a custom op's results have none there.
        if (shape := self._shapes.get(index)) not in (None, self._facts[index].shape):
            fields[slots.Tensor.SHAPE] = np.array(shape, np.int32)
            fields.pop(slots.Tensor.SHAPE_SIGNATURE, None)
        self.tensors.append(fields)
        return len(self.tensors) - 1

    def _error_for(self, index: int) -> int:
        number, tensor = self._copy(index, ":error"), self._facts[index]
        if tensor.quantisation:
            # With one scale for both operands and the result, ADD adds the stored values exactly.
            quantisation = {
                slots.Quantisation.SCALES: np.array(tensor.quantisation.scales, np.float32),
                slots.Quantisation.ZERO_POINTS: np.array([no_error(tensor)], np.int64),
            }
            self.tensors[number] = {**self.tensors[number], slots.Tensor.QUANTISATION: quantisation}
        return number

    def _renumber(self, kind: str, index: int) -> int:
        if kind != "tensor":
            return self._model.renumber(kind, index)
        if index >= 0 and index not in self._numbers:
            self._numbers[index] = self._copy(index)
        return self._numbers.get(index, index)

    def _add_node(self, table: Table) -> None:
        ports = (slots.Operator.INPUTS, slots.Operator.OUTPUTS)
        reads, writes = (table.numbers(slot, "i") for slot in ports)
        undisturbed = {index: self._copy(index, ":undisturbed") for index in writes if index in self._errors}
        inputs = [self._fed[index] if index in self._fed else self._renumber("tensor", index) for index in reads]
        outputs = [undisturbed[index] if index in undisturbed else self._renumber("tensor", index) for index in writes]
        self.operators.append({**self._model.operator(table, self._renumber, ports), **_ports(inputs, outputs)})
        for index, number in undisturbed.items():
            addition = _ports([number, self._errors[index]], [self._renumber("tensor", index)])
            self.operators.append({slots.Operator.CODE_INDEX: self._add_code, **addition})


def _ports(inputs: list[int], outputs: list[int]) -> Fields:
    return {slots.Operator.INPUTS: np.array(inputs, np.int32), slots.Operator.OUTPUTS: np.array(outputs, np.int32)}


def write_cut(model: Model, signature: Signature, cut: Cut, shapes: Shapes, path: Path) -> None:
    """`shapes` has those that tensors really have. The ports are called input_0, output_0 and so on."""
    model.file.require_unchanged()
    with mapped(model.file.path, model.name) as data:
        copy = _ModelCopy(data)
        graph = _CutGraph(copy, signature.subgraph, model.subgraphs[signature.subgraph].tensors, cut, shapes)
        copy.copies["subgraph"][0] = {
            slots.Subgraph.TENSORS: graph.tensors,
            slots.Subgraph.INPUTS: np.array(graph.inputs, np.int32),
            slots.Subgraph.OUTPUTS: np.array(graph.outputs, np.int32),
            slots.Subgraph.OPERATORS: graph.operators,
        }
        inputs, outputs = (
            {f"{side}_{position}": tensor for position, tensor in enumerate(tensors)}
            for side, tensors in (("input", graph.inputs), ("output", graph.outputs))
        )
        fields = {
            slots.Model.METADATA: copy.metadata(),
            slots.Model.OPERATOR_CODES: copy.copies["code"],
            slots.Model.SUBGRAPHS: copy.copies["subgraph"],
            slots.Model.DESCRIPTION: "cut by tflite-harness",
            slots.Model.BUFFERS: copy.copies["buffer"],
            slots.Model.SIGNATURES: [signature_table("serving_default", inputs, outputs, 0)],
        }
        content = pack(fields, copy.weight_bytes)
    try:
        path.write_bytes(content)
    except OSError as error:
        raise HarnessError(f"Cannot write {path}: {reason(error)}. Free some space, or set TMPDIR.") from error
