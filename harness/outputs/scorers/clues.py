"""What a model's file shows of its outputs' tasks: its metadata, its last ops and its shapes."""

import math
from collections.abc import Collection, Sequence
from functools import cached_property

from harness.inputs.files.image import picture_axes
from harness.inputs.fitting import Size
from harness.model.declarations import Declarations
from harness.model.graph import Contents, Operator, Port, Signature, Subgraph
from harness.outputs.traits import PASSING_ON, made_by, output_traits
from harness.record import Record

# These only put the values in another order.
REARRANGING = (*PASSING_ON, "TRANSPOSE")
CUTTING = ("SPLIT", "SPLIT_V", "SLICE", "STRIDED_SLICE")


def is_real(port: Port) -> bool:
    return "float" in port.tensor.dtype or port.tensor.quantisation is not None


class Clues(Record):
    model: Contents
    signature: Signature
    declared: Declarations
    input_shapes: Sequence[tuple[int, ...]]  # as they are fed

    @property
    def graph(self) -> Subgraph:
        return self.model.subgraphs[self.signature.subgraph]

    @cached_property
    def picture(self) -> dict[str, int] | None:
        """The axes of the first input that has a picture's shape, with a batch and channels."""
        return next((axes for shape in self.input_shapes if len(shape) == 4 and (axes := picture_axes(shape))), None)

    @property
    def picture_size(self) -> Size:
        """In pixels. Without a picture, a model's coordinates are left as they are."""
        return (max(self.picture["w"], 1), max(self.picture["h"], 1)) if self.picture else (1, 1)

    def holds_a_batch(self, output: Port) -> bool:
        """Whether it has several answers, because an input that the file has a batch of one for is fed more."""
        grown = [
            port.tensor
            for port, shape in zip(self.signature.inputs, self.input_shapes, strict=True)
            if len(shape) > 1 and port.tensor.shape[:1] == (1,) and shape[0] > 1
        ]
        # A file that marks the input's axis as open would mark the output's too, if it followed.
        return any(tensor.shape_signature[0] != -1 or output.tensor.shape_signature[:1] == (-1,) for tensor in grown)

    @cached_property
    def _makers(self) -> dict[int, Operator]:
        return {tensor: operator for operator in self.graph.operators for tensor in operator.outputs}

    def source(self, tensor: int, through: Collection[str] = PASSING_ON) -> int:
        """The tensor from which this one comes by those ops alone."""
        # A damaged graph can have a circle.
        for _ in self.graph.operators:
            if (operator := self._makers.get(tensor)) is None or operator.name not in through or not operator.inputs:
                break
            # SPLIT takes its axis first.
            tensor = operator.inputs[-1 if operator.name == "SPLIT" else 0]
        return tensor

    def maker(self, tensor: int, through: Collection[str] = PASSING_ON) -> Operator | None:
        return self._makers.get(self.source(tensor, through))

    def maker_name(self, tensor: int, through: Collection[str] = PASSING_ON) -> str:
        return operator.name if (operator := self.maker(tensor, through)) else "no op"

    def made_by(self, port: Port) -> str:
        return made_by(self.model, self.signature, port)

    def is_behind_a_jump(self, port: Port) -> bool:
        return bool(output_traits(self.model, self.signature, port).behind)

    def name_of(self, port: Port) -> str:
        """In lower case. The metadata's name says more than a converter's."""
        notes = self.declared.notes(port.position)
        return (notes.name if notes.name and self.signature.subgraph == 0 else port.name).lower()

    def vectors(self) -> list[Port]:
        """The outputs that are one row of several real values. A detector's scores are too, but they are of boxes."""
        return [
            port
            for port in self.signature.outputs
            if is_real(port)
            and math.prod(port.tensor.shape) == max(port.tensor.shape, default=1) > 1
            and not self.is_behind_a_jump(port)
        ]
