"""How closely an output has to repeat its reference."""

import re
from dataclasses import KW_ONLY
from typing import Literal

from harness.errors import HarnessError
from harness.outputs.traits import Traits
from harness.record import Record

Precision = Literal["float32", "half", "quantised"]
FP16_LARGEST = 65_504
# Below this a 16-bit float loses digits, and GPUs take it for 0.
FP16_SMALLEST = 2**-14
# The most that the last bit is worth, as a share of the value.
FP16_LAST_BIT = 2**-10

# One node's rounding, as a share of the largest magnitude. A sum of n terms errs by about the root of n times the
# precision of each, which for 10,000 terms with the 11 bits of fp16 is 5%. Some GPUs' fp32 products have 11 bits too.
_SHARES: dict[Precision, float] = {"float32": 1e-3, "half": 5e-2}
# A step that has been through float32 is not quite a step.
_SLACK = 1.001
# Another version of the model may have been quantised in another way.
_SHARE_BETWEEN_VERSIONS, _STEPS_BETWEEN_VERSIONS = 0.1, 4
_LEAST_TOLERANCE = 1e-7


class Tolerance(Record):
    value: float
    relative: bool  # to the reference's largest magnitude


def parse_tolerance(text: str) -> Tolerance:
    match = re.fullmatch(r"((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e-?[0-9]{1,2})?) ?(%?)", text.strip())
    if not match:
        raise HarnessError(f"--tolerance {text}: expected an absolute error such as 0.001, or a share such as 2%.")
    return Tolerance(float(match[1]) / (100 if match[2] else 1), bool(match[2]))


class Rules(Record):
    name: str
    traits: Traits
    step: float = 0  # of a quantised output
    # A bool is an int, so mypy would not notice one of these in another's place.
    _: KW_ONLY
    steps: int = 1  # that a value may be off
    exact: bool = False  # plain integers, booleans and strings
    tolerance: Tolerance | None = None  # the user's, which is strict
    between_versions: bool = False  # the reference may be the output of another version of the model
    golden: bool = False  # the reference is the user's word, so it need not vary
    own_samples: int = 1  # the first this many are those that the cell times
    real_inputs: bool = False  # and they are the user's
    has_classes: bool = True  # or else it is no class scores, and has no top-1 answer
    has_other_task: bool = False  # so that it has none even if it is classes, as a segmenter's map is
    of_a_decoder: bool = False  # a language model's, whose nodes only `locate` runs alone

    @property
    def precision(self) -> Precision:
        if self.traits.quantised:
            return "quantised"
        # Whoever allows more than float32 needs is expecting the rounding of a narrower type.
        loosened = self.tolerance and self.tolerance.relative and self.tolerance.value > _SHARES["float32"]
        return "half" if self.traits.half_precision or loosened else "float32"

    @property
    def allows_jumps(self) -> bool:
        """Behind a discontinuous op rounding can cause an error of any size. The user's tolerance allows none."""
        return bool(self.traits.behind) and not self.tolerance

    @property
    def share(self) -> float:
        """Of a magnitude, by which a value of that size may err."""
        if self.tolerance:
            return self.tolerance.value if self.tolerance.relative else 0
        if self.exact:
            return 0
        if self.between_versions and self.traits.quantised:
            return _SHARE_BETWEEN_VERSIONS
        return _SHARES["half" if self.traits.half_precision else "float32"]

    @property
    def least_tolerance(self) -> float:
        if self.tolerance:
            return 0 if self.tolerance.relative else self.tolerance.value
        if self.exact:
            return 0
        if self.between_versions:
            return max(_STEPS_BETWEEN_VERSIONS * self.step, _LEAST_TOLERANCE)
        return max(_SLACK * self.steps * self.step, FP16_SMALLEST if self.traits.half_precision else _LEAST_TOLERANCE)

    def allowed_error(self, magnitude: float) -> float:
        return max(self.share * magnitude, self.least_tolerance)
