"""What a run was asked to measure: its models, runtimes and cells."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import field
from typing import Literal

from harness.record import Record
from harness.results.records.answers import LabelRecord, OutputTask
from harness.units import format_ns

# The name in --delegate that runs a SavedModel in TensorFlow, unconverted.
SAVED_MODEL = "savedmodel"
# The columns of samples.csv that hold the parts of a language model's reply.
REPLY_COLUMNS = PREFILL, DECODE, FIRST_TOKEN = "prefill_ns", "decode_ns", "first_token_ns"
ModelKind = Literal["tflite", "pipeline", "language"]


class ModelRecord(Record):
    label: str
    path: str
    sha256: str
    size_bytes: int
    source: str | None = None  # the recipe, URL or SavedModel that the file came from
    precision: str | None = None  # of a converted SavedModel
    original: int | None = None  # the float32 conversion of the same SavedModel, as an index into Run.models
    kind: ModelKind = "tflite"  # a pipeline has no path, and the hash and size of its stages together
    member: str | None = None  # its name in its bundle, or in one of several folders
    is_stage: bool = False  # of a pipeline; it is then measured alone only for that pipeline's sake
    collection: int | None = None  # the models of one bundle, or of one of several folders, share this number
    bundle_bytes: int | None = None  # of the bundle that it came from, where all of that was asked for
    class_lists: dict[str, str] | None = None  # packed lists of class names, name to SHA-256; None before version 0.3
    old_version_of: str | None = None  # if --against brought it into the run: the label that its new version has
    backends: tuple[str, ...] = ()  # the only ones that a language model's file allows; empty allows all


class RuntimeRecord(Record):
    label: str
    device: str
    runner: str
    version: str
    path: str
    sha256: str
    gpu_sha256: str | None = None


class InputRecord(Record):
    name: str
    dtype: str
    shape: tuple[int, ...]
    source: str
    samples: int | None = None  # None in a run stored by version 0.1
    folder: str | None = None  # that they came from; a key of Run.sample_names
    steers: str | None = None  # the branch, loop or size that depends on its values


class Configuration(Record):
    runtime: str
    delegate: str
    options: dict[str, str]
    threads: int
    cores: str | None
    npu_mode: str | None = None  # that the NPU was asked for; None where none was, which leaves its vendor's default

    @property
    def runtime_name(self) -> str:
        """A runtime's label is its name, and then its version."""
        return self.runtime.split(" ")[0]

    @property
    def arithmetic(self) -> Hashable:
        """What decides the values that are computed. Threads, cores and a cache decide only how soon."""
        return self.runtime, self.delegate, tuple(option for option in self.options.items() if option[0] != "cache")


class StageRecord(Record):
    name: str
    times: int  # that it runs in one frame
    candidates: tuple[int, ...]  # the cells that measure its model alone, of which it takes the best


class ReplyRecord(Record):
    """What a language model is asked for."""

    prefill_tokens: int | None  # None is as many as the prompt has
    decode_tokens: int
    context_tokens: int
    with_template: bool = False  # the prompt is a message, which the engine puts into the file's template if it has one
    prompt_start: str | None = None

    @property
    def counts(self) -> tuple[int | None, int, int]:
        return self.prefill_tokens, self.decode_tokens, self.context_tokens


class CellRecord(Record):
    """What was asked for."""

    id: int
    model: int  # an index into Run.models
    signature: str | None
    sweep_step: int
    inputs: tuple[InputRecord, ...]
    inputs_sha256: str | None
    device: str
    configuration: Configuration
    runner: str | None
    automatic: bool  # chosen by --delegate auto
    cores_asked: tuple[int, ...] = ()
    libraries: dict[str, str] = field(default_factory=dict)  # plug-ins and their companions: name to SHA-256
    stages: tuple[StageRecord, ...] = ()  # of a pipeline
    reply: ReplyRecord | None = None
    samples_sha256: str | None = None  # of all the user's samples, timed or not; None before version 0.3
    labels: LabelRecord | None = None
    tasks: tuple[OutputTask, ...] = ()  # of each output

    @property
    def kind(self) -> ModelKind:
        """Each layer that treats the kinds differently has a table of them, in its kinds.py."""
        if self.reply:
            return "language"
        return "pipeline" if self.stages else "tflite"

    @property
    def part_columns(self) -> tuple[str, ...]:
        """Those of samples.csv that hold the parts of each of its inferences."""
        return REPLY_COLUMNS if self.reply else tuple(f"stage_{at + 1}_ns" for at in range(len(self.stages)))

    @property
    def sorted_shapes(self) -> list[tuple[int, ...]]:
        return sorted(entry.shape for entry in self.inputs)

    @property
    def samples(self) -> int | None:
        """How many sets of inputs it has, where that was recorded."""
        counts = [entry.samples for entry in self.inputs]
        return None if None in counts else max(filter(None, counts), default=1)


class Pacing(Record):
    period_ns: int = 0  # from one run's start to the next one's
    delay_ns: int = 0  # from one run's end to the next one's start

    def __str__(self) -> str:
        return (
            f"a run every {format_ns(self.period_ns)}" if self.period_ns else f"{format_ns(self.delay_ns)} between runs"
        )


def configuration_key(cell: CellRecord) -> Hashable:
    setting = cell.configuration
    return setting.runtime, setting.delegate, tuple(setting.options.items()), setting.threads, setting.cores


def contest_key(cell: CellRecord) -> tuple[int, str | None, int, str]:
    """Cells with one key run the same thing on the same device."""
    return cell.model, cell.signature, cell.sweep_step, cell.device


def count_signatures(cells: Iterable[CellRecord]) -> Counter[int]:
    """By model: how many of its signatures these cells run."""
    return Counter(model for model, _ in {(cell.model, cell.signature) for cell in cells})
