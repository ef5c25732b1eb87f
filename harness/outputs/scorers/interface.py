"""What the rest of the product needs from a task, such as classifying. docs/extending.md shows how to add one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import TYPE_CHECKING, Any, Literal

from harness.inputs.dtypes import Array
from harness.inputs.labels.class_names import Labels, resolve_labels
from harness.inputs.labels.label_files import read_labels
from harness.inputs.labels.sample_files import SampleFiles
from harness.inputs.request import LabelSource
from harness.model.graph import Port
from harness.notices import Notice
from harness.outputs.scorers.clues import Clues
from harness.record import Record
from harness.results.records.answers import NO_LABEL, AgreementResult, OutputFacts, Predictions, TaskShare
from harness.stats.shares import pooled_interval
from harness.units import format_share

if TYPE_CHECKING:
    from PIL.Image import Image

Outputs = Sequence[Array | None]  # of one sample, by position, as the runtime stores them
# A whole number, or a table that `packing.pack` made into bytes. Each is kept and stored, so it must be small.
TaskAnswer = Any
AnswerPairs = Sequence[tuple[TaskAnswer, TaskAnswer]]  # for each sample, the old and the new
# Each labelled sample's answer, and its label.
Labelled = Sequence[tuple[TaskAnswer, Any]]
# With the evidence against an output, which follows its name in a sentence.
OutputFinding = tuple[AgreementResult, str | None]
# An output that is `perhaps` for a task is judged as values, and passes no gate that it would fail in that task.
Certainty = Literal["sure", "perhaps", "if told"]
OLD_MODELS = "the old model's"


def with_figure(clause: str, share: TaskShare, inputs: str, of_output: str) -> str:
    """For a clause that does not itself give the share."""
    return f"{clause}, which is {format_share(share.value)} agreement{of_output} on {inputs}"


class Measure(Record):
    """A figure from 0 to 1, of which more is better."""

    key: str  # for programs
    name: str
    title: str  # to start a sentence
    ending: str = ""  # that a sentence needs after its name, as " accuracy"

    @property
    def in_full(self) -> str:
        return self.name + self.ending


class Reading(Record):
    """An output that has the form which a scorer reads."""

    scorer: "Scorer"
    port: Port
    made_by: str  # the last op that computes anything
    why: str  # it is taken for this task; this follows "because"
    certainty: Certainty = "sure"
    classes: int | None = None  # that it has scores for
    class_names: tuple[str, ...] = ()
    takes_labels: bool = False  # at most one of a model's does
    layout: Any = None  # what else its scorer must know to read it
    parts: tuple[int, ...] = ()  # the positions of further outputs that are read with it, as scores are with boxes
    unread: str | None = None  # what it holds that its answers leave out
    # Along this axis, its scorer reads only where the largest value is. It may be given those places without the axis.
    largest_axis: int | None = None

    def class_name(self, index: int) -> str:
        return self.class_names[index] if 0 <= index < len(self.class_names) else f"class {index}"


class Tally(Record):
    """What one sample shows: of how many things, such as objects, the two versions agree on how many."""

    agreed: float
    total: float  # 0 where the sample is no evidence
    counts: Mapping[str, float] = field(default_factory=dict)  # summed over the samples, for the scorer's sentence
    distance: float | None = None  # by which the worst samples are chosen, if not by the things that they disagree on


class FurtherScore(Record):
    measure: Measure
    value: float | None
    is_telling: bool = True  # or else only programs get it


class Accuracy(Record):
    task: str
    measure: Measure
    samples: int
    value: float
    interval: tuple[float, float]  # equal samples do not narrow it
    further: tuple[FurtherScore, ...] = ()
    may_be_guessing: bool = False
    notices: tuple[Notice, ...] = ()


class AccuracyDrop(Record):
    """On the samples that both sides answered. Equal ones count once."""

    samples: int
    lost: int  # better before than now
    gained: int
    drop: float
    interval: tuple[float, float]
    unlabelled_changed: int = 0  # samples that have no label, and another answer than before


class TwoVersions(Record):
    """What one output showed in an old and a new version."""

    old: OutputFacts
    new: OutputFacts
    answers: AnswerPairs
    share: TaskShare
    first_values: Sequence[tuple[Array, Array]]  # of the first samples, where the output is one vector
    by_values: OutputFinding  # what the raw values alone would show


class Task(ABC):
    """How to speak of the agreement of two versions."""

    task: str  # as --task names it
    noun: str  # as in "taken for a detector"
    agreed_on: str  # as in the heading "same objects"

    @abstractmethod
    def describe_agreement(self, share: TaskShare, inputs: str, of_output: str = "", whose: str = OLD_MODELS) -> str:
        """The clause that an engineer would say. `of_output` is like " of output 'y'", where there are several."""

    def agreement_interval(self, share: TaskShare, alpha: float) -> tuple[float, float]:
        return pooled_interval(share.value, share.variance, share.inputs * share.evenness, alpha)


class Scorer(Task):
    form: str  # that an output must have; this follows "has" in a refusal of --task
    measure: Measure | None = None  # of its accuracy, where it takes labels
    # Its answers are places in the picture. They stand for its raw values, which are large or jump about.
    is_spatial = False
    no_evidence = "gives nothing to compare"  # this follows the output's name

    @abstractmethod
    def recognise(self, clues: Clues) -> list[Reading]: ...

    @abstractmethod
    def answer(self, reading: Reading, outputs: Outputs) -> TaskAnswer: ...

    @abstractmethod
    def tally(self, answers: AnswerPairs) -> Sequence[Tally]:
        """One for each sample."""

    def beside_agreement(self, versions: TwoVersions) -> OutputFinding:
        """Whether the answers may speak for the output, whatever became of its raw values."""
        return "agree", None

    def show(self, reading: Reading, answer: TaskAnswer, picture: "Image") -> str:
        """Draw the answer on a small copy of the input, and give its caption."""
        return ""

    def read_labels(self, reading: Reading, source: LabelSource, samples: SampleFiles) -> Labels:
        """By default, a label is a class."""
        texts = read_labels(source, samples.names, samples.count)
        return resolve_labels(texts, samples.names, reading.classes, samples.model_file, samples.folder, source)

    def mark(self, reading: Reading, outputs: Outputs, answer: TaskAnswer, label: Any) -> Any:
        """All that the accuracy needs of one labelled sample."""
        return NO_LABEL

    def with_marks(self, predictions: Predictions, marks: Sequence[Any]) -> Predictions:
        """To be stored. A sample without a label has None. By default, a mark is a word."""
        return predictions.with_marks([NO_LABEL if mark is None else mark for mark in marks])

    def score(self, predictions: Predictions) -> Accuracy | None:
        """None if no sample has a label."""
        return None

    def drop(self, old: Predictions, new: Predictions, alpha: float, at_worst: bool) -> AccuracyDrop | None:
        """For the same samples and labels. `at_worst` counts a changed answer that has no label as lost."""
        return None

    def chance(self, labelled: Labelled) -> float | None:
        """The score of guessing."""
        return None

    def doubt_about_labels(self, labelled: Labelled) -> Notice | None:
        return None
