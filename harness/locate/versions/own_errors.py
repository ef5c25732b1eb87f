"""The error that each layer of a new version adds by itself, and what that does to the outputs."""

from collections.abc import Sequence

import numpy as np

from harness.errors import CannotCutError
from harness.inputs.dtypes import Array
from harness.locate.versions.alignment import Alignment, PairedLayer
from harness.locate.versions.losses import Shares, error_shares, output_error
from harness.locate.versions.mixing import Mixer, Values
from harness.outputs.tensor_rules import TensorRules, is_exact
from harness.outputs.traits import Traits

_FAR = 1e30


def _table(samples: Sequence[Array]) -> Array:
    return np.asarray(np.nan_to_num(np.stack(samples), posinf=_FAR, neginf=-_FAR))


class OwnErrors:
    """It runs each layer alone, in both versions."""

    def __init__(self, mixer: Mixer, alignment: Alignment, old_rules: TensorRules, are_real: bool) -> None:
        """`are_real` says that the samples are the user's."""
        self._mixer, self._alignment, self._old_rules, self._are_real = mixer, alignment, old_rules, are_real
        old_tensors = alignment.old_tensors
        layers = [
            layer
            for layer in alignment.layers
            if layer.is_alike
            and self.has_numbers(layer)
            and all(old_tensors.get(operand) in mixer.right for operand in layer.operands)
        ]
        if not (computed := [layer for layer in layers if layer.old_nodes]):
            raise CannotCutError("none of its layers gives real numbers in a fixed shape")
        self._old, self._new = mixer.each_alone(computed)
        measured = self._old.keys() & self._new.keys()
        self.shares = {
            layer: error_shares(*self.of(layer))
            for layer in layers
            if not layer.old_nodes or layer.old_tensor in measured
        }

    def _traits(self, layer: PairedLayer) -> Traits:
        return self._old_rules.of_a_tensor(layer.old_tensor).traits if layer.old_nodes else Traits()

    def has_numbers(self, layer: PairedLayer) -> bool:
        is_real = not is_exact(self._mixer.old.flow.tensors[layer.old_tensor])
        return is_real and layer.old_tensor in self._mixer.right and not self._traits(layer).random

    def _of_rounding(self, layer: PairedLayer) -> tuple[Array, Array]:
        right = _table(self._mixer.right[layer.old_tensor])
        return right, _table(self._mixer.rounded(layer)) - right

    def of(self, layer: PairedLayer) -> tuple[Array, Array]:
        """Two tables: the right values, and the errors."""
        if not layer.old_nodes:
            return self._of_rounding(layer)
        right = _table(self._old[layer.old_tensor])
        return right, _table(self._new[layer.old_tensor]) - right

    def lost_to_rounding(self, layer: PairedLayer) -> Shares:
        """If its result were right, and only stored as the new version stores it."""
        return error_shares(*self._of_rounding(layer))

    def _ends(self, behind_jumps: bool) -> list[PairedLayer]:
        """The outputs. Behind a discontinuous op any rounding can change those, so the layers before it end there."""
        layers = [
            layer
            for layer in self._alignment.layers
            if layer.old_nodes and bool(self._traits(layer).behind) == behind_jumps
        ]
        read = {operand for layer in layers for operand in layer.operands}
        outputs = self._mixer.old.flow.outputs
        return [
            layer
            for layer in layers
            if self.has_numbers(layer) and (layer.new_tensor not in read or layer.old_tensor in outputs)
        ]

    def in_the_outputs(self, values: Values, behind_jumps: bool = False) -> float:
        """The error of the worst of them."""
        errors = [0.0]
        for end in self._ends(behind_jumps):
            quantisation = self._mixer.new.flow.tensors[end.new_tensor].quantisation
            step = max(quantisation.scales) if quantisation else 0
            errors.append(output_error(self._mixer.right[end.old_tensor], values[end.old_tensor], step, self._are_real))
        return max(errors)

    def harm_of(self, layer: PairedLayer) -> float:
        """To the old version's outputs, if this layer's error were its only one."""
        behind_jumps = bool(self._traits(layer).behind)
        spoilt = list(np.stack(self._mixer.right[layer.old_tensor]) + self.of(layer)[1])
        watched = [end.old_tensor for end in self._ends(behind_jumps)]
        return self.in_the_outputs(self._mixer.followed(layer.old_tensor, spoilt, watched), behind_jumps)
