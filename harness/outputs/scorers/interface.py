"""What the rest of the product needs from a task, such as classifying. docs/architecture.md shows how to add one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.inputs.dtypes import Array
from harness.inputs.labels.class_names import Labels, resolve_labels
from harness.inputs.labels.label_files import read_labels
from harness.inputs.request import LabelSource
from harness.model.graph import Model, Port, Signature
from harness.notices import Notice
from harness.record import Record
from harness.results.records.answers import AgreementResult, OutputFacts, Predictions
from harness.stats.shares import share_interval
from harness.units import format_share

Outputs = Sequence[Array | None]  # of one sample, by position, as the runtime stores them
# A number, or lists of numbers of one shape for every sample. Each is stored, so it must be small.
TaskAnswer = Any
# Each labelled sample's answer, and its label.
Labelled = Sequence[tuple[TaskAnswer, Any]]
# With the evidence against an output, which follows its name in a sentence.
OutputFinding = tuple[AgreementResult, str | None]


class Measure(Record):
    """A figure from 0 to 1, of which more is better."""

    key: str  # for programs
    name: str
    title: str  # to start a sentence


class Reading(Record):
    """An output that has the form which a scorer reads."""

    scorer: "Scorer"
    port: Port
    made_by: str  # the last op that computes anything
    classes: int | None = None  # that it has scores for
    is_certain: bool = True  # or else only --labels shows that it is for this task
    takes_labels: bool = True  # at most one of a model's does


class SampleFiles(Record):
    """The samples that labels are for."""

    count: int
    names: Sequence[str]
    folder: Path | None


class FurtherScore(Record):
    measure: Measure
    value: float | None
    is_telling: bool = True  # or else only programs get it


class Accuracy(Record):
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
    answers: Sequence[tuple[TaskAnswer, TaskAnswer]]  # for each sample, the old and the new
    first_values: Sequence[tuple[Array, Array]]  # likewise, of the first samples, where the output is one vector
    by_values: OutputFinding  # what the raw values alone would show


class Scorer(ABC):
    task: str
    measure: Measure

    @abstractmethod
    def recognise(self, model: Model, signature: Signature) -> list[Reading]: ...

    @abstractmethod
    def answer(self, reading: Reading, outputs: Outputs) -> TaskAnswer: ...

    @abstractmethod
    def agreement(self, answers: Sequence[tuple[TaskAnswer, TaskAnswer]]) -> float:
        """From 0 to 1, over each sample's old and new answer."""

    @abstractmethod
    def mark(self, reading: Reading, outputs: Outputs, label: Any) -> str:
        """All that `score` and `drop` need of one labelled sample, as a word. It is stored."""

    @abstractmethod
    def score(self, predictions: Predictions) -> Accuracy | None:
        """From all the marks at once, because not every measure is a mean over samples. None if none has a label."""

    @abstractmethod
    def drop(self, old: Predictions, new: Predictions, alpha: float, at_worst: bool) -> AccuracyDrop | None:
        """For the same samples and labels. `at_worst` counts a changed answer that has no label as lost."""

    def read_labels(self, reading: Reading, source: LabelSource, samples: SampleFiles, model_file: Path) -> Labels:
        """By default, a label is a class."""
        texts = read_labels(source, samples.names, samples.count)
        return resolve_labels(texts, samples.names, reading.classes, model_file, samples.folder, source)

    def agreement_interval(self, share: float, samples: int, alpha: float) -> tuple[float, float]:
        """By default, each sample agrees or does not."""
        return share_interval(round(share * samples), samples, alpha)

    def beside_agreement(self, versions: TwoVersions) -> OutputFinding:
        """Whether the answers may speak for the output, whatever became of its raw values."""
        return "agree", None

    def chance(self, labelled: Labelled) -> float | None:
        """The score of guessing."""
        return None

    def doubt_about_labels(self, labelled: Labelled) -> Notice | None:
        return None

    def describe_agreement(self, share: float, inputs: str, of_output: str = "") -> str:
        return f"{self.measure.name}{of_output} is the same for {format_share(share)} of {inputs}"
