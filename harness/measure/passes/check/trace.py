"""The reference's value of every activation, for a few samples. Returning them all is safe on the CPU's kernels."""

from collections.abc import Sequence
from pathlib import Path

from harness.errors import CannotCutError
from harness.inputs.dtypes import dtype_named
from harness.measure.passes.check.kernels import CutRequest, Kernels, Tensors
from harness.model.cut import Shapes
from harness.model.dataflow import Dataflow
from harness.outputs.values import RealValues
from harness.plan.workloads import Workload
from harness.record import Record
from harness.units import format_bytes

# Of one sample's activations, where the user has asked for a search. The host needs up to ten times as much.
MOST_BYTES_IN_A_SEARCH = 2_000_000_000


def require_within(most_bytes: int, size_bytes: int, what_takes: str) -> None:
    if size_bytes > most_bytes:
        raise CannotCutError(f"{what_takes} {format_bytes(size_bytes)}, past the limit of {format_bytes(most_bytes)}")


def always_has_shape(samples: Sequence[Tensors], tensor: int, shape: tuple[int, ...] | None) -> bool:
    return all(tensor in sample and sample[tensor].shape == shape for sample in samples)


def activation_bytes(workload: Workload, flow: Dataflow) -> int:
    """Of one sample. The file's shapes are taken to grow as its inputs were resized."""
    assert workload.inputs
    given = sum(feed.need.dtype.size_bytes(feed.need.shape) for feed in workload.inputs.feeds)
    declared = sum(feed.need.dtype.size_bytes(feed.port.tensor.shape) for feed in workload.inputs.feeds)
    tensors = (flow.tensors[index] for index in flow.activations)
    return (
        sum(dtype_named(tensor.dtype).size_bytes(tensor.shape) for tensor in tensors) * given // max(declared, 1)
        + given
    )


class Trace(Record):
    flow: Dataflow
    samples: Sequence[Tensors]  # with the model's inputs
    shapes: Shapes  # of those tensors that every sample has, in one shape that holds something

    def real(self, tensor: int, samples: Sequence[Tensors] | None = None) -> RealValues:
        """In the trace's own samples, unless others are given."""
        return RealValues(self.flow.tensors[tensor], [sample[tensor] for sample in samples or self.samples])

    def can_feed(self, tensors: Sequence[int]) -> bool:
        return all(tensor in self.shapes for tensor in tensors)


def take_trace(reference: Kernels, flow: Dataflow, inputs: Sequence[Tensors], folder: Path) -> Trace:
    shapes = {tensor: values.shape for tensor, values in inputs[0].items()}
    request = CutRequest(flow.whole(flow.activations), inputs, shapes, f"reading every layer on {reference.name}")
    results = reference.run_cut(request, folder).samples
    samples = [{**given, **computed} for given, computed in zip(inputs, results, strict=True)]
    for tensor, values in samples[0].items():
        if values.size and always_has_shape(samples, tensor, values.shape):
            shapes[tensor] = values.shape
    return Trace(flow, samples, shapes)
