"""What a model's file says of it. Nothing is run, and the weights are not read."""

import math
from collections import Counter
from pathlib import Path

from harness.model.arithmetic import Arithmetic, count_arithmetic, count_values
from harness.model.catalogue import CODES, KINDS
from harness.model.flatbuffer import Buffer, DamagedError
from harness.model.graph import Contents, Extent, Normalisation, Operator, Port, Quantisation, Signature
from harness.model.layers import list_layers
from harness.model.metadata import METADATA_NAME, read_metadata
from harness.model.packed_files import list_packed_files
from harness.model.reader import mapped, parse_contents
from harness.record import Record
from harness.results.records.answers import OutputTask
from harness.results.records.profiles import Layer

_LONGEST_TEXT_BYTES = 200


class PortFacts(Record):
    name: str
    tensor_name: str
    dtype: str
    shape: tuple[int, ...]  # -1 is dynamic
    quantisation: Quantisation | None
    normalisation: Normalisation | None  # of a picture, by the model's metadata


class SignatureFacts(Record):
    key: str | None
    inputs: list[PortFacts]
    outputs: list[PortFacts]
    multiply_accumulates: int
    uncounted_ops: tuple[str, ...]
    count_is_exact: bool  # if not, it is a lower bound
    tasks: tuple[OutputTask, ...] = ()  # of each output; the scorers fill them in


class OpFacts(Record):
    name: str
    code: int
    kind: str  # builtin, stablehlo, reserved, flex, custom, or unknown for one newer than the catalogue
    count: int
    versions: list[int]


class StateFacts(Record):
    variable_tensors: int
    resource_variable_ops: int
    hash_table_ops: int


class Attachment(Record):
    name: str
    size_bytes: int
    text: str | None = None


class Inspection(Record):
    model: str
    size_bytes: int
    description: str
    subgraphs: int
    signatures: list[SignatureFacts]
    ops: list[OpFacts]  # of all subgraphs, commonest first
    parameters: int
    weight_bytes: dict[str, int]  # by type
    state: StateFacts
    metadata: list[Attachment]
    packed_files: list[Attachment]
    nodes: tuple[Layer, ...]  # of all subgraphs


def _port(port: Port) -> PortFacts:
    tensor = port.tensor
    if tensor.quantisation and not all(map(math.isfinite, tensor.quantisation.scales)):
        raise DamagedError(f"the scale of '{port.name}' is not a number")
    return PortFacts(
        port.name, tensor.name, tensor.dtype, tensor.shape_signature, tensor.quantisation, port.normalisation
    )


def _signature(signature: Signature, arithmetic: Arithmetic) -> SignatureFacts:
    inputs, outputs = (list(map(_port, ports)) for ports in (signature.inputs, signature.outputs))
    return SignatureFacts(
        signature.key, inputs, outputs, arithmetic.multiply_accumulates, arithmetic.uncounted, arithmetic.exact
    )


def _ops(operators: list[Operator]) -> list[OpFacts]:
    versions: dict[tuple[str, bool], list[int]] = {}
    for operator in operators:
        versions.setdefault((operator.name, operator.custom), []).append(operator.version)
    facts = []
    for (name, custom), seen in versions.items():
        if custom:
            kind, code = "flex" if name.startswith("Flex") else "custom", CODES["BuiltinOperator"]["CUSTOM"]
        elif name in KINDS:
            kind, code = KINDS[name], CODES["BuiltinOperator"][name]
        else:
            kind, code = "unknown", int(name.removeprefix("OP_"))
        facts.append(OpFacts(name, code, kind, len(seen), sorted(set(seen))))
    return sorted(facts, key=lambda op: (-op.count, op.name))


def count_weights(contents: Contents) -> tuple[int, dict[str, int]]:
    """Weights that tensors share count once. Plain integers are shapes and indices, and no parameters."""
    constants = {
        tensor.weights: tensor for subgraph in contents.subgraphs for tensor in subgraph.tensors if tensor.weights
    }
    size_bytes: Counter[str] = Counter()
    parameters = 0
    for extent, tensor in constants.items():
        size_bytes[tensor.dtype] += extent.size_bytes
        # Values of under a byte are always weights, though their scales may be kept in other tensors.
        if tensor.quantisation or "float" in tensor.dtype or tensor.dtype in ("int4", "uint4", "int2"):
            parameters += count_values(tensor.shape) or 0
    return parameters, dict(size_bytes.most_common())


def _metadata(data: Buffer, name: str, extent: Extent | None) -> Attachment:
    if extent is None:
        return Attachment(name, 0)
    text = None
    if name == METADATA_NAME:
        text = read_metadata(data, extent).description
    elif extent.size_bytes <= _LONGEST_TEXT_BYTES:
        text = bytes(data[extent.start : extent.start + extent.size_bytes]).rstrip(b"\0").decode(errors="replace")
        text = text if text.isascii() and text.isprintable() else None
    return Attachment(name, extent.size_bytes, text or None)


def inspect_model(path: Path, name: str | None = None) -> Inspection:
    with mapped(path, name) as data:
        contents = parse_contents(data)
        operators = [operator for subgraph in contents.subgraphs for operator in subgraph.operators]
        counts = Counter(operator.name for operator in operators)
        variables = sum(tensor.variable for subgraph in contents.subgraphs for tensor in subgraph.tensors)
        return Inspection(
            name or path.name,
            len(data),
            contents.description,
            len(contents.subgraphs),
            list(map(_signature, contents.signatures, count_arithmetic(contents))),
            _ops(operators),
            *count_weights(contents),
            StateFacts(variables, counts["VAR_HANDLE"], counts["HASHTABLE"]),
            [_metadata(data, key, extent) for key, extent in contents.metadata.items()],
            [Attachment(entry.filename, entry.file_size) for entry in list_packed_files(path)],
            list_layers(contents, range(len(contents.subgraphs))),
        )
