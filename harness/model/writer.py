"""Write .tflite files table by table, unchecked."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any

import flatbuffers
import numpy as np
from numpy.typing import NDArray

from harness.errors import HarnessError
from harness.model import slots
from harness.model.catalogue import CODES
from harness.model.graph import Quantisation
from harness.model.reader import IDENTIFIER
from harness.record import Record

# A table is a mapping from slot to value. A scalar's NumPy type gives its width. Large bytes can be given as a function
# that reads them, so that they are not all held twice.
Fields = Mapping[int, Any]

_SCHEMA_VERSION = 3
# XNNPACK reads weights in place, with vector loads.
_WEIGHT_ALIGNMENT_BYTES = 16
_LARGEST_BYTE_CODE = 127
# A flatbuffer ends at 2 GiB, and the graph needs room beside the weights.
MOST_WEIGHT_BYTES = 2_000_000_000
_ROOM_FOR_A_TABLE_BYTES = 256


class Options(Record):
    """An operator's options: the schema's name for the table, and its fields by slot."""

    kind: str
    fields: Fields = field(default_factory=dict)


class GraphWriter:
    """One subgraph. Methods return tensor indices. Shapes are the caller's to state; -1 is dynamic."""

    def __init__(self, model: "ModelWriter", signature: str | None) -> None:
        self._model = model
        self.signature = signature
        self.tensors: list[Fields] = []
        self.operators: list[Fields] = []
        self.inputs: dict[str, int] = {}
        self.outputs: dict[str, int] = {}

    def tensor(
        self, shape: Sequence[int], dtype: str = "float32", quantisation: Quantisation | None = None, name: str = ""
    ) -> int:
        fields: dict[int, Any] = {
            slots.Tensor.SHAPE: np.array([1 if size < 0 else size for size in shape], np.int32),
            slots.Tensor.TYPE: np.int8(CODES["TensorType"][dtype.upper()]),
            slots.Tensor.NAME: name,
            slots.Tensor.SHAPE_SIGNATURE: np.array(shape, np.int32),
        }
        if quantisation:
            fields[slots.Tensor.QUANTISATION] = {
                slots.Quantisation.SCALES: np.array(quantisation.scales, np.float32),
                slots.Quantisation.ZERO_POINTS: np.array(quantisation.zero_points, np.int64),
                slots.Quantisation.AXIS: np.int32(quantisation.axis),
            }
        self.tensors.append(fields)
        return len(self.tensors) - 1

    def input(
        self, name: str, shape: Sequence[int], dtype: str = "float32", quantisation: Quantisation | None = None
    ) -> int:
        tensor_name = f"{self.signature}_{name}:0" if self.signature else name
        self.inputs[name] = self.tensor(shape, dtype, quantisation, tensor_name)
        return self.inputs[name]

    def constant(self, values: NDArray[Any], quantisation: Quantisation | None = None) -> int:
        index = self.tensor(values.shape, values.dtype.name, quantisation)
        data = values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes()
        self.tensors[index] = {**self.tensors[index], slots.Tensor.BUFFER: np.uint32(self._model.add_buffer(data))}
        return index

    def op(self, name: str, inputs: Sequence[int], output: int, options: Options | None = None) -> int:
        """Add an operator with one output, and return that."""
        self.operator(name, inputs, [output], options)
        return output

    def operator(
        self, name: str, inputs: Sequence[int], outputs: Sequence[int], options: Options | None, version: int = 1
    ) -> None:
        """A name outside the catalogue is a custom op."""
        fields: dict[int, Any] = {
            slots.Operator.CODE_INDEX: np.uint32(self._model.add_operator_code(name, version)),
            slots.Operator.INPUTS: np.array(inputs, np.int32),
            slots.Operator.OUTPUTS: np.array(outputs, np.int32),
        }
        if options:
            fields |= {
                slots.Operator.OPTIONS_TYPE: np.uint8(CODES["BuiltinOptions"][options.kind]),
                slots.Operator.OPTIONS: options.fields,
            }
        self.operators.append(fields)

    def output(self, name: str, tensor: int) -> None:
        self.outputs[name] = tensor


class ModelWriter:
    def __init__(self) -> None:
        self._graphs: list[GraphWriter] = []
        self._codes: list[tuple[str, int]] = []
        self._weight_bytes = 0
        # The schema reserves buffer 0 for tensors with no data.
        self._buffers: list[Fields] = [{}]

    def graph(self, signature: str | None = "serving_default") -> GraphWriter:
        self._graphs.append(GraphWriter(self, signature))
        return self._graphs[-1]

    def add_buffer(self, data: bytes) -> int:
        self._weight_bytes += len(data)
        if self._weight_bytes > MOST_WEIGHT_BYTES:
            raise HarnessError(f"The weights pass the limit of {MOST_WEIGHT_BYTES / 1e9:g} GB. Use smaller sizes.")
        self._buffers.append({slots.Buffer.DATA: data})
        return len(self._buffers) - 1

    def add_operator_code(self, name: str, version: int) -> int:
        if (name, version) not in self._codes:
            self._codes.append((name, version))
        return self._codes.index((name, version))

    def to_bytes(self) -> bytes:
        model = {
            slots.Model.OPERATOR_CODES: [operator_code(*code) for code in self._codes],
            slots.Model.SUBGRAPHS: [_subgraph(graph) for graph in self._graphs],
            slots.Model.DESCRIPTION: "made by tflite-harness",
            slots.Model.BUFFERS: self._buffers,
            slots.Model.SIGNATURES: [
                signature_table(graph.signature, graph.inputs, graph.outputs, index)
                for index, graph in enumerate(self._graphs)
                if graph.signature
            ],
        }
        return bytes(pack(model, self._weight_bytes))


def pack(model: Fields, weight_bytes: int) -> memoryview:
    """The file's bytes."""
    lists = (slots.Subgraph.TENSORS, slots.Subgraph.OPERATORS)
    tables = sum(len(graph.get(slot, ())) for graph in model[slots.Model.SUBGRAPHS] for slot in lists)
    # Sized at once, because growing it copies all that it holds.
    builder = flatbuffers.Builder(weight_bytes + _ROOM_FOR_A_TABLE_BYTES * (tables + 8))
    builder.Finish(_write(builder, {slots.Model.VERSION: np.uint32(_SCHEMA_VERSION), **model}), IDENTIFIER)
    return memoryview(builder.Bytes)[builder.Head() :]


def operator_code(name: str, version: int) -> Fields:
    operators = CODES["BuiltinOperator"]
    code = operators.get(name, operators["CUSTOM"])
    fields = {
        slots.OperatorCode.BYTE_CODE: np.int8(min(code, _LARGEST_BYTE_CODE)),
        slots.OperatorCode.VERSION: np.int32(version),
        slots.OperatorCode.CODE: np.int32(code),
    }
    return fields if name in operators else {**fields, slots.OperatorCode.CUSTOM_CODE: name}


def _subgraph(graph: GraphWriter) -> Fields:
    inputs, outputs = (np.array(list(ports.values()), np.int32) for ports in (graph.inputs, graph.outputs))
    return {
        slots.Subgraph.TENSORS: graph.tensors,
        slots.Subgraph.INPUTS: inputs,
        slots.Subgraph.OUTPUTS: outputs,
        slots.Subgraph.OPERATORS: graph.operators,
    }


def signature_table(key: str, inputs: Mapping[str, int], outputs: Mapping[str, int], subgraph: int) -> Fields:
    input_tables, output_tables = (
        [{slots.TensorMap.NAME: name, slots.TensorMap.TENSOR: np.uint32(tensor)} for name, tensor in ports.items()]
        for ports in (inputs, outputs)
    )
    return {
        slots.Signature.INPUTS: input_tables,
        slots.Signature.OUTPUTS: output_tables,
        slots.Signature.KEY: key,
        slots.Signature.SUBGRAPH: np.uint32(subgraph),
    }


def _write(builder: Any, value: Any) -> Any:
    """Write a string, vector or table, and return its offset."""
    if callable(value):
        value = value()
    if isinstance(value, str):
        return builder.CreateString(value, errors="surrogateescape")
    if isinstance(value, bytes):
        builder.Prep(_WEIGHT_ALIGNMENT_BYTES, len(value))
        return builder.CreateByteVector(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        offsets = [_write(builder, item) for item in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    children = {slot: _write(builder, item) for slot, item in value.items() if not isinstance(item, np.number)}
    builder.StartObject(max(value, default=-1) + 1)
    for slot, item in value.items():
        if slot in children:
            builder.PrependUOffsetTRelativeSlot(slot, children[slot], 0)
        else:
            getattr(builder, f"Prepend{item.dtype.name.capitalize()}Slot")(slot, item.item(), None)
    return builder.EndObject()
