"""Find the output that says which class a sample is, and read it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from harness.inputs.dtypes import Array
from harness.model.graph import Model, Port, Signature
from harness.outputs.traits import output_traits
from harness.outputs.values import real_values
from harness.results.records.answers import MAKING_SCORES, MISS, NO_CLASS, NO_LABEL, TOP_1, TOP_5

_PASSING_ON = ("QUANTIZE", "DEQUANTIZE", "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "CAST")


@dataclass(frozen=True)
class ClassOutput:
    port: Port
    classes: int | None  # None where the model gives the class itself
    made_by: str  # the last op that computes anything

    @property
    def is_scored(self) -> bool:
        """Or else it is a plain vector: logits, but perhaps an embedding or coordinates."""
        return self.made_by in (*MAKING_SCORES, "ARG_MAX")

    @property
    def picks_one_class(self) -> bool:
        """Several scores after a sigmoid may be tags, of which any number hold."""
        tensor = self.port.tensor
        # An output that grows with its input has scores for each token or pixel, though it looks like one vector.
        has_one_vector = -1 not in tensor.shape_signature[1:]
        return self.is_scored and has_one_vector and (self.made_by != "LOGISTIC" or math.prod(tensor.shape) == 1)

    def scores(self, stored: Array | None) -> Array | None:
        """None where they cannot be ranked."""
        if stored is None or not self.classes:
            return None
        values = real_values(self.port, stored).ravel()
        if values.size == 1:
            # One probability, of class 1.
            values = np.array([1 - values[0], values[0]])
        return values if values.size == self.classes and not np.isnan(values).any() else None

    def top1(self, stored: Array | None) -> int:
        """Of equal scores the first wins, as with argmax in an app."""
        if self.classes is None:
            return int(stored.item()) if stored is not None and stored.size == 1 else NO_CLASS
        return NO_CLASS if (scores := self.scores(stored)) is None else int(scores.argmax())

    def hit(self, stored: Array | None, true_classes: Sequence[int]) -> str:
        """A name can stand for several classes, and any of them is right."""
        if not true_classes:
            return NO_LABEL
        if self.top1(stored) in true_classes:
            return TOP_1
        if (scores := self.scores(stored)) is None:
            return MISS
        ahead = (
            np.count_nonzero(scores[:own] >= scores[own]) + np.count_nonzero(scores[own:] > scores[own])
            for own in true_classes
            if own < scores.size
        )
        return TOP_5 if min(ahead, default=5) < 5 else MISS


def _made_by(model: Model, signature: Signature, port: Port) -> str:
    tensor = port.tensor_index
    for operator in reversed(model.subgraphs[signature.subgraph].operators):
        if tensor in operator.outputs:
            if operator.name not in _PASSING_ON or not operator.inputs:
                return operator.name
            tensor = operator.inputs[0]
    return "no op"


def _as_class_output(model: Model, signature: Signature, port: Port) -> ClassOutput | None:
    tensor, maker = port.tensor, _made_by(model, signature, port)
    size = math.prod(tensor.shape)
    if maker == "ARG_MAX":
        return ClassOutput(port, None, maker) if size == 1 else None
    is_real = "float" in tensor.dtype or tensor.quantisation is not None
    # A detector's scores are one vector too, but they are of boxes.
    if not is_real or size != max(tensor.shape, default=1) or output_traits(model, signature, port).behind:
        return None
    if size == 1:
        return ClassOutput(port, 2, maker) if maker == "LOGISTIC" and not signature.outputs[1:] else None
    return ClassOutput(port, size, maker)


def class_candidates(model: Model, signature: Signature) -> list[ClassOutput]:
    """The outputs that have the form of class scores."""
    return [output for port in signature.outputs if (output := _as_class_output(model, signature, port))]


def find_class_output(candidates: Iterable[ClassOutput], signature: Signature) -> ClassOutput | None:
    """None where there is none, or where several could be it."""
    # Beside other outputs, a plain vector is more likely coordinates than logits.
    likely = [output for output in candidates if output.is_scored or len(signature.outputs) == 1]
    with_scores = [output for output in likely if output.classes] or likely
    return with_scores[0] if len(with_scores) == 1 else None
