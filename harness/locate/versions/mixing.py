"""Run some layers as the new version has them and others as the old, on the old version's activations."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path

from harness.errors import CannotCutError
from harness.inputs.dtypes import Array
from harness.locate.versions.alignment import Alignment, PairedLayer
from harness.locate.versions.losses import rounded_as, stored_as
from harness.measure.passes.check.kernels import CutRequest, Kernels, Tensors
from harness.measure.passes.check.trace import Trace, always_has_shape
from harness.model.cut import Cut
from harness.model.dataflow import Dataflow
from harness.outputs.values import RealValues
from harness.record import Record

# Each sample's real values, by the tensor's number in the old version.
Values = Mapping[int, Sequence[Array]]


class Version(Record):
    kernels: Kernels
    flow: Dataflow
    old_tensors: Mapping[int, int]  # by its own tensors


class Mixer:
    def __init__(
        self, old: Kernels, new: Kernels, new_flow: Dataflow, alignment: Alignment, trace: Trace, folder: Path
    ) -> None:
        self._alignment, self._trace, self._folder = alignment, trace, folder
        self.old = Version(old, trace.flow, {tensor: tensor for tensor in trace.shapes})
        self.new = Version(new, new_flow, alignment.old_tensors)
        self.right: Values = {tensor: trace.real(tensor) for tensor in trace.shapes}

    def _run(self, version: Version, cut: Cut, values: Values, doing: str) -> Values:
        tensors, old_tensors = version.flow.tensors, version.old_tensors
        if any(old_tensors.get(tensor) not in values for tensor in cut.fed):
            raise CannotCutError("the shapes of its layers change with its inputs")
        samples: list[Tensors] = [
            {tensor: stored_as(tensors[tensor], values[old_tensors[tensor]][place]) for tensor in cut.fed}
            for place in range(len(self._trace.samples))
        ]
        shapes = {tensor: self._trace.shapes[old] for tensor, old in old_tensors.items() if old in self._trace.shapes}
        results = version.kernels.run_cut(CutRequest(cut, samples, shapes, doing), self._folder).samples
        return {
            old_tensors[tensor]: RealValues(tensors[tensor], [sample[tensor] for sample in results])
            for tensor in cut.returned
            if always_has_shape(results, tensor, shapes.get(tensor))
        }

    def _cut(self, layers: Iterable[PairedLayer], is_old: bool, is_apart: bool) -> Cut:
        version = self.old if is_old else self.new
        parts = [
            (layer.old_nodes, layer.old_tensor) if is_old else (layer.new_nodes, layer.new_tensor) for layer in layers
        ]
        paired = self._alignment.old_tensors
        severed = {*(paired.values() if is_old else paired)} if is_apart else ()
        return version.flow.cut(
            {node for nodes, _ in parts for node in nodes}, [tensor for _, tensor in parts], severed
        )

    def rounded(self, layer: PairedLayer) -> list[Array]:
        """The right values of its result, as the new version would store them."""
        return [rounded_as(self.new.flow.tensors[layer.new_tensor], values) for values in self.right[layer.old_tensor]]

    def each_alone(self, layers: Sequence[PairedLayer]) -> tuple[Values, Values]:
        """The old results and the new, from the same operands. Those are rounded as the new version has them.

        So an operand's rounding counts against the layer that made it, and not against the one that reads it.
        """
        operands = {
            layer.old_tensor: RealValues(tensor, [stored_as(tensor, values) for values in self.right[layer.old_tensor]])
            for layer in self._alignment.layers
            if layer.old_tensor in self.right and (tensor := self.new.flow.tensors[layer.new_tensor])
        }
        return (
            self._run(self.old, self._cut(layers, True, True), operands, "running each old layer alone"),
            self._run(self.new, self._cut(layers, False, True), operands, "running each new layer alone"),
        )

    def followed(self, tensor: int, values: Sequence[Array], watched: Collection[int]) -> Values:
        """What the old version makes of other values for one of its tensors."""
        flow = self.old.flow
        later = flow.after(flow.readers[tensor]) & set(flow.nodes)
        returned = [other for other in watched if flow.producer.get(other) in later]
        given = {**self.right, tensor: values}
        if not returned:
            return given
        cut = flow.cut(later & flow.before(flow.producer[other] for other in returned), returned)
        return {**given, **self._run(self.old, cut, given, "following a layer's error to the outputs")}

    def mixed(self, as_old: Collection[PairedLayer]) -> Values:
        """The new version, but for these layers. Each stretch of layers of one version is a job."""
        values = dict(self.right)
        computed = [layer for layer in self._alignment.layers if layer.old_nodes]
        for is_old, layers in groupby(computed, lambda layer: layer in as_old):
            version = self.old if is_old else self.new
            values |= self._run(version, self._cut(layers, is_old, False), values, "running the layers together")
        return values
