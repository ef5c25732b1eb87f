"""What a run stores of a model's answers."""

from dataclasses import dataclass
from typing import Literal

AgreementResult = Literal["agree", "differ", "inconclusive", "not_compared"]
# Where a sample's true class stood among the scores.
TOP_1, TOP_5, MISS, NO_LABEL = "1", "5", "0", "-"
# The top-1 answer of scores that cannot be ranked.
NO_CLASS = -1
# The ops after which a vector is no longer logits.
MAKING_SCORES = ("SOFTMAX", "LOG_SOFTMAX", "LOGISTIC")


@dataclass(frozen=True)
class Deviation:
    """How far a converted model's outputs lie from float32's. Each figure is that of the worst output."""

    samples: int
    max_abs_error: float | None
    max_rel_error: float | None
    cosine_similarity: float | None
    top1_agreement: float | None


@dataclass(frozen=True)
class OutputAgreement:
    """Of one output of two versions."""

    name: str
    apart_from_top1: AgreementResult  # by its values; for class scores, whether those still mean the same
    message: str | None = None  # the evidence against it, which follows the output's name in a sentence
    top1: float | None = None  # None unless it holds class scores
    # Of a plain vector, which may be class scores for all that is known: the share on which its largest value stayed.
    same_largest: float | None = None


@dataclass(frozen=True)
class Agreement:
    """Whether two models give the same answers to the same real values."""

    result: AgreementResult
    top1: float | None = None  # the share of the samples on which both pick the same class, in the worst output
    max_abs_error: float | None = None
    samples: int = 0  # equal ones count once
    real_inputs: bool = False
    message: str | None = None  # why they were not compared, or what to bear in mind
    outputs: tuple[OutputAgreement, ...] = ()  # empty before version 0.3
    copies: int = 0  # further samples that were equal to one of those
    left_out: int = 0  # the user's samples that were not run
    class_names_changed: bool = False


@dataclass(frozen=True)
class LabelRecord:
    source: str  # as --labels named it
    column: str | None  # the heading of the one that was chosen among several
    classes_sha256: str  # of each sample's true class
    names_sha256: str | None = None  # of its name, where the model's own list turned names into classes

    def is_same_as(self, other: "LabelRecord") -> bool:
        same_names = self.names_sha256 is not None and self.names_sha256 == other.names_sha256
        return self.classes_sha256 == other.classes_sha256 or same_names


@dataclass(frozen=True)
class Predictions:
    """A classifier's answers to the user's samples. They are text, because run.json gives each number a line."""

    samples_sha256: str  # of the seed, and of each file's size and first 16 kB, which is all that version 0.2 knew
    classes: int | None  # None where the model gives the class itself, and no scores
    top1: str  # each sample's class, with spaces between; -1 where its scores were not numbers
    hits: str | None = None  # a letter for each sample: TOP_1, TOP_5, MISS or NO_LABEL
    copies: str = ""  # the places of the samples that are equal to an earlier one, with spaces between
    chance: float | None = None  # the accuracy that these answers would have by guessing
    in_text_order: bool = False  # numbered folders were taken in the order 0, 1, 10, 11, 2


@dataclass(frozen=True)
class OutputFacts:
    """What must be known of an output, beside its values, to compare it with another version's."""

    name: str
    shape: tuple[int, ...]
    is_text: bool
    step: float  # between the values that it can take; 0 for real floats
    exact: bool  # plain integers, booleans and strings
    quantised: bool
    half_precision: bool
    behind: str | None  # an op that makes it jump
    random: bool
    weights_dtype: str | None  # the narrowest type from which weights are widened to floats
    scored_by: str | None  # the op that makes it, if it has the form of class scores
    has_classes: bool  # it is known to be class scores


@dataclass(frozen=True)
class StoredAnswers:
    """A cell's outputs for the user's samples, by which a later run of another version is compared with it."""

    samples_sha256: str  # of the samples and their order
    samples: int  # that it answered
    copies: str  # as in Predictions
    left_out: int
    outputs: tuple[OutputFacts, ...]
    # For each output, of all its values. None where they never varied or were not all numbers, which proves nothing.
    values_sha256: tuple[str | None, ...]


def copy_places(copies: str) -> set[int]:
    return set(map(int, copies.split()))
