"""What the harness knows of a model: its graph, without the weights."""

from harness.record import Record
from harness.storage.files import HashedFile


class Quantisation(Record):
    """real = scale * (stored - zero_point), for the whole tensor or along one axis."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int = 0


class Normalisation(Record):
    """value = (pixel - mean) / deviation, with pixels from 0 to 255; one of each, or one for each channel."""

    name: str
    means: tuple[float, ...]
    deviations: tuple[float, ...]

    @classmethod
    def of(cls, means: tuple[float, ...], deviations: tuple[float, ...]) -> "Normalisation":
        mean, deviation = (",".join(f"{number:g}" for number in numbers) for numbers in (means, deviations))
        return cls(f"(pixel - {mean}) / {deviation}", means, deviations)


class Extent(Record):
    start: int
    size_bytes: int
    appended: bool = False  # it lies after the flatbuffer, where some runtimes do not look


class Tensor(Record):
    name: str
    dtype: str
    shape: tuple[int, ...]  # what the runtime allocates unless it is resized
    shape_signature: tuple[int, ...]  # the same, with -1 for each dynamic dimension
    quantisation: Quantisation | None = None
    weights: Extent | None = None  # of a constant; tensors with equal values may share it
    variable: bool = False


class Operator(Record):
    name: str  # CONV_2D, or a custom op's own name
    custom: bool
    inputs: tuple[int, ...]  # -1 is an optional input left out
    outputs: tuple[int, ...]
    axis: int = 0  # of a GATHER or REVERSE_SEQUENCE; in a BATCH_MATMUL, the first operand's axis that is summed over
    calls: tuple[int, ...] = ()  # the subgraphs that it runs
    version: int = 1
    activation: str = ""  # fused into it, by the name of the op that does the same


class Subgraph(Record):
    tensors: tuple[Tensor, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    operators: tuple[Operator, ...]
    name: str = ""


class Port(Record):
    """An input or output of a signature."""

    position: int  # among the subgraph's inputs or outputs
    tensor_index: int
    tensor: Tensor
    signature_name: str | None
    normalisation: Normalisation | None = None  # of a picture, by the model's metadata
    signature_key: str | None = None

    @property
    def name(self) -> str:
        return self.signature_name or self.tensor.name or str(self.position)


class Signature(Record):
    """An entry point. A model that declares none has one with no key, for its first subgraph."""

    key: str | None
    subgraph: int
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]


class Contents(Record):
    subgraphs: tuple[Subgraph, ...]
    signatures: tuple[Signature, ...]
    description: str
    metadata: dict[str, Extent | None]

    @property
    def has_appended_weights(self) -> bool:
        tensors = (tensor for subgraph in self.subgraphs for tensor in subgraph.tensors)
        return any(tensor.weights and tensor.weights.appended for tensor in tensors)

    def subgraphs_run_by(self, signature: Signature) -> list[int]:
        """The subgraphs that an inference can run, the signature's own first."""
        found, seen = [signature.subgraph], {signature.subgraph}
        for index in found:
            callees = dict.fromkeys(callee for operator in self.subgraphs[index].operators for callee in operator.calls)
            found += [callee for callee in callees if callee not in seen]
            seen.update(callees)
        return found


class Model(Contents):
    file: HashedFile
    name: str
