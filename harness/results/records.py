"""What a run stores. docs/results.md describes each field. A new field needs a default, so that old runs open."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

from harness.notices import Notice
from harness.results.answer_records import Agreement, Deviation, LabelRecord, Predictions, StoredAnswers
from harness.units import format_ns

FORMAT = 1
# The name in --delegate that runs a SavedModel in TensorFlow, unconverted.
SAVED_MODEL = "savedmodel"
# The codes of warnings that more than one part gives or reads.
RANDOM_CALIBRATION = "random_calibration"
DATA_DEPENDENT = "data_dependent"
DISTURBED = "disturbed"
LABELS_OFF_BY_ONE = "labels_off_by_one"
LABELS_IN_OTHER_ORDER = "labels_in_other_order"
SAMPLES_LOST = "samples_lost"
# The columns of samples.csv that hold the parts of a language model's reply.
REPLY_COLUMNS = PREFILL, DECODE, FIRST_TOKEN = "prefill_ns", "decode_ns", "first_token_ns"
# As the index of a profile's op.
UNKNOWN_NODE = -1
Status = Literal["ok", "fallback", "mismatch", "unavailable", "failed", "crashed", "timeout"]
ModelKind = Literal["tflite", "pipeline", "language"]
CheckResult = Literal["match", "mismatch", "inconclusive"]


@dataclass(frozen=True)
class Cluster:
    cores: tuple[int, ...]
    max_khz: int | None
    capacity: int | None = None  # the scheduler's own measure of a core's speed


@dataclass(frozen=True)
class DeviceFacts:
    name: str  # as --device takes it
    system: str  # android, linux, darwin or windows
    abis: tuple[str, ...]  # best first
    identity: str | None = None  # the same over USB and Wi-Fi
    model: str | None = None
    soc: str | None = None
    os_version: str | None = None
    os_build: str | None = None
    api_level: int | None = None
    emulator: bool = False
    clusters: tuple[Cluster, ...] = ()  # slowest first
    page_bytes: int | None = None


@dataclass(frozen=True)
class Condition:
    """None is unknown."""

    thermal_status: int | None = None  # Android's scale: 0 is none, 1 light throttling, 6 shutdown
    cpu_celsius: float | None = None
    skin_celsius: float | None = None
    battery_celsius: float | None = None
    battery_percent: int | None = None
    charging: bool | None = None
    battery_saver: bool | None = None
    screen_on: bool | None = None
    throttled: bool | None = None  # a Raspberry Pi's own flag, which heat or a low voltage sets
    under_voltage: bool | None = None


@dataclass(frozen=True)
class ModelRecord:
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


@dataclass(frozen=True)
class RuntimeRecord:
    label: str
    device: str
    runner: str
    version: str
    path: str
    sha256: str
    gpu_sha256: str | None = None


@dataclass(frozen=True)
class InputRecord:
    name: str
    dtype: str
    shape: tuple[int, ...]
    source: str
    samples: int | None = None  # None in a run stored by version 0.1
    folder: str | None = None  # that they came from; a key of Run.sample_names
    steers: str | None = None  # the branch, loop or size that depends on its values


@dataclass(frozen=True)
class Configuration:
    runtime: str
    delegate: str
    options: dict[str, str]
    threads: int
    cores: str | None


@dataclass(frozen=True)
class StageRecord:
    name: str
    times: int  # that it runs in one frame
    candidates: tuple[int, ...]  # the cells that measure its model alone, of which it takes the best


@dataclass(frozen=True)
class ReplyRecord:
    """What a language model is asked for."""

    prefill_tokens: int | None  # None is as many as the prompt has
    decode_tokens: int
    context_tokens: int


@dataclass(frozen=True)
class CellRecord:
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

    @property
    def part_columns(self) -> tuple[str, ...]:
        """Those of samples.csv that hold the parts of each of its inferences."""
        return REPLY_COLUMNS if self.reply else tuple(f"stage_{at + 1}_ns" for at in range(len(self.stages)))

    @property
    def samples(self) -> int | None:
        """How many sets of inputs it has, where that was recorded."""
        counts = [entry.samples for entry in self.inputs]
        return None if None in counts else max(filter(None, counts), default=1)


@dataclass(frozen=True)
class Placement:
    nodes: int
    delegated: int
    partitions: int | None
    left_on_cpu: dict[str, int] | None  # all that the delegate left, by op; None where the runtime does not say
    left_to_xnnpack: int | None = None  # how many of those XNNPACK then took
    reason: str | None = None

    @property
    def is_partial(self) -> bool:
        return 0 < self.delegated < self.nodes


@dataclass(frozen=True)
class OutputDifference:
    name: str
    result: CheckResult
    max_abs_error: float | None = None
    max_rel_error: float | None = None
    cosine_similarity: float | None = None
    top1_agreement: float | None = None
    tolerance: float | None = None
    nan: bool = False
    infinity: bool = False
    all_zeros: bool = False
    message: str | None = None


@dataclass(frozen=True)
class OutputCheck:
    result: CheckResult
    max_abs_error: float | None = None
    against: str | None = None
    message: str | None = None
    outputs: tuple[OutputDifference, ...] = ()
    samples: int | None = None  # that were compared; None in a run stored by version 0.1
    own_samples: int | None = None  # how many of those the cell times too; the rest were made up for the check
    real_inputs: bool = False  # the cell's own samples are the user's


@dataclass(frozen=True)
class OpTime:
    subgraph: int
    partition: int | None  # the delegates' partitions, in the order in which they ran; None for the CPU's ops
    index: int  # the model's node, or the op's place in its partition
    op: str
    ran_on: str
    mean_ns: int  # in one inference
    first_ns: int | None = None  # of its first call in the profile
    calls: int | None = None  # in one inference; an op in a loop has several
    median_ns: int | None = None  # over the profiled inferences
    # Of the layer that it computes. All are None where that cannot be known.
    name: str | None = None
    nodes: tuple[int, ...] | None = None  # of its subgraph, with any that were fused into it; the layer's own is first
    output_shape: tuple[int, ...] | None = None
    macs: int | None = None


@dataclass(frozen=True)
class Layer:
    """A node of a model, as much as tells it from another version's."""

    subgraph: int
    graph: str  # the name of its subgraph
    node: int
    op: str
    name: str  # that of its output tensor, or else its op and node
    dtype: str  # of its output
    output_shape: tuple[int, ...] | None
    weights_shape: tuple[int, ...] | None
    weights_dtype: str | None
    macs: int | None


@dataclass(frozen=True)
class Profile:
    runner: str
    runs: int
    inference_ns: int  # the mean, with the profiler's own cost
    ops: tuple[OpTime, ...]
    totals_ns: tuple[int, ...] = ()  # the sum of the ops in each run
    layers: tuple[Layer, ...] = ()  # all that the signature can run

    @property
    def ops_ns(self) -> int:
        return sum(op.mean_ns for op in self.ops)

    def unattributed_ns(self, median_ns: int | None) -> int:
        """The part of an inference that is in no op. A profiler can slow one many times over, so the median caps it."""
        return max(min(self.inference_ns, median_ns or self.inference_ns) - self.ops_ns, 0)

    def whole(self, median_ns: int | None) -> "Profile":
        """With a row for that part, so that shares are of the whole inference."""
        rest = OpTime(0, None, UNKNOWN_NODE, "(in no op)", "unknown", self.unattributed_ns(median_ns))
        return replace(self, ops=(*self.ops, rest)) if rest.mean_ns else self

    def slowest(self, most: int) -> list[OpTime]:
        return sorted(self.ops, key=lambda op: -op.mean_ns)[:most]

    def by_type(self) -> list[tuple[str, str, int, int]]:
        """(op, where it ran, how many there are, their time in ns), slowest first."""
        groups: dict[tuple[str, str], list[int]] = {}
        for op in self.ops:
            groups.setdefault((op.op, op.ran_on), []).append(op.mean_ns)
        return sorted(((*key, len(times), sum(times)) for key, times in groups.items()), key=lambda row: -row[3])


@dataclass(frozen=True)
class Startup:
    load_ns: int
    delegate_ns: int | None  # None where there is no delegate
    allocate_ns: int
    first_ns: int | None = None

    @property
    def init_ns(self) -> int:
        return self.load_ns + (self.delegate_ns or 0) + self.allocate_ns

    @property
    def cold_ns(self) -> int | None:
        """From loading the model to its first result."""
        return None if self.first_ns is None else self.init_ns + self.first_ns


@dataclass(frozen=True)
class MemoryUse:
    """A runner's resident memory. The first three are its peak so far."""

    baseline_bytes: int | None = None  # before it loaded the model
    ready_bytes: int | None = None  # after start-up
    peak_bytes: int | None = None
    last_bytes: int | None = None  # as it ended
    last_anonymous_bytes: int | None = None  # the part of that which no file backs


@dataclass(frozen=True)
class Outcome:
    """What became of a cell."""

    cell: int
    status: Status = "ok"
    message: str | None = None
    unfinished: bool = False  # the status is the device's fault, so --resume tries again
    placement: Placement | None = None
    effective: dict[str, str] = field(default_factory=dict)  # settings that the runtime reports
    output_check: OutputCheck | None = None
    profile: Profile | None = None
    cold_startup: Startup | None = None  # with the delegate's cache empty
    evidence: str | None = None
    notices: tuple[Notice, ...] = ()
    deviation: Deviation | None = None
    start_memory: MemoryUse | None = None  # of a cell that was started and not run
    agreements: tuple[tuple[int, Agreement], ...] = ()  # each with the id of the other model's cell
    predictions: Predictions | None = None
    stage_cells: tuple[int, ...] = ()  # of a pipeline: the candidate whose configuration each stage has
    answers: StoredAnswers | None = None


@dataclass(frozen=True)
class Second:
    """One second of a sustained round."""

    second: int
    runs: int
    median_ns: int
    mean_ns: int
    min_ns: int
    max_ns: int
    condition: Condition | None = None


@dataclass(frozen=True)
class Clock:
    """Of cores that share one."""

    cores: tuple[int, ...]
    mean_khz: int | None  # over the round, with its start-up
    cap_khz: int | None  # the lower of those at its start and its end


@dataclass(frozen=True)
class Readings:
    """What the kernel did to a round. All but the clocks are read after its last inference. None is unknown."""

    cpuset: str | None = None
    clocks: tuple[Clock, ...] = ()
    swapped_bytes: int | None = None
    gpu_memory_bytes: int | None = None


@dataclass(frozen=True)
class Tokens:
    """What a language model really processed in each reply of a round."""

    prefill: int
    decode: int
    replies_by_clock: int = 0  # the engine's own times for these did not fit the clock, which took their place


@dataclass(frozen=True)
class RoundRecord:
    cell: int
    index: int  # cells on one device with the same index took turns, so they can be paired
    started: str
    forked: bool  # a fork's start-up and memory differ from a new process's
    startup: Startup
    warmups: int
    runs: int
    baseline_rss_bytes: int | None
    peak_rss_bytes: int | None
    threads_started: int | None
    cores: tuple[int, ...] | None
    ready_rss_bytes: int | None = None  # the peak after start-up, before any inference
    last_rss_bytes: int | None = None
    last_anonymous_rss_bytes: int | None = None
    total_ns: int | None = None  # of all its latencies, by which a change to samples.csv shows
    duration_ns: int = 0  # on the host, with the start of the process
    slept: bool = False
    hot: bool = False
    busy: bool = False  # other programs were running on this machine
    condition: Condition | None = None
    group: int | None = None  # rounds with one index and group were alive together, and alternated
    slices: int = 1  # equal parts of its timed runs
    missed_deadlines: int = 0
    timeline: tuple[Second, ...] = ()  # of a sustained round; it goes on past the samples that are kept
    # Of a sustained round, all of whose samples may not be kept: (latency in ns, how many runs took about that long).
    histogram: tuple[tuple[int, int], ...] = ()
    cut_short: bool = False  # an interrupt ended this sustained round, so --resume takes another in its place
    readings: Readings | None = None  # of a device; this machine gives none
    cpu_ns: int | None = None  # the processor time of all its threads, for one timed run
    wait_ns: int | None = None  # the time that they waited for a core, likewise
    disturbed: bool = False  # other programs made them wait enough to matter
    tokens: Tokens | None = None

    @property
    def memory(self) -> MemoryUse:
        peaks = self.baseline_rss_bytes, self.ready_rss_bytes, self.peak_rss_bytes
        return MemoryUse(*peaks, self.last_rss_bytes, self.last_anonymous_rss_bytes)


@dataclass(frozen=True)
class Pacing:
    period_ns: int = 0  # from one run's start to the next one's
    delay_ns: int = 0  # from one run's end to the next one's start

    def __str__(self) -> str:
        return (
            f"a run every {format_ns(self.period_ns)}" if self.period_ns else f"{format_ns(self.delay_ns)} between runs"
        )


@dataclass(frozen=True)
class Limit:
    figure: str
    most: float  # nanoseconds, or bytes
    models: tuple[int, ...] | None = None  # indices into Run.models; None is all
    replaced_for: tuple[int, ...] = ()  # of all, those that have a limit of their own on this figure


@dataclass(frozen=True)
class Judging:
    metric: str = "median"  # a name in metrics.py
    margin: float = 0.02
    baselines: tuple[str, ...] = ()
    fail_if_slower: float | None = None
    fail_if_unclear: bool = False
    limits: tuple[Limit, ...] = ()
    limit_scope: Literal["all", "best"] = "all"
    unrelated: bool = False  # the models are no versions of each other
    min_agreement: float | None = None
    max_accuracy_drop: float | None = None

    @property
    def gates_answers(self) -> bool:
        return self.min_agreement is not None or self.max_accuracy_drop is not None

    @property
    def gates_versions(self) -> bool:
        """Whether a gate holds a new model against an old one."""
        return self.fail_if_slower is not None or self.gates_answers


@dataclass(frozen=True)
class Request:
    """What `run` was given, from which it can be resumed."""

    models: tuple[str, ...]
    options: dict[str, list[str]]


def _seconds(time: str) -> float:
    """Since 1970, so that times of different zones compare. It is 0 for text that is no time."""
    try:
        return datetime.fromisoformat(time).timestamp()
    except (ValueError, OverflowError, OSError):
        return 0


@dataclass
class Run:
    format: int
    harness_version: str
    started: str
    command: list[str]  # the arguments of tflite-harness
    working_directory: str
    settings: dict[str, Any]
    models: list[ModelRecord]
    devices: list[DeviceFacts]
    runtimes: list[RuntimeRecord]
    cells: list[CellRecord]
    outcomes: list[Outcome]  # in the order of the cells
    rounds: list[RoundRecord] = field(default_factory=list)
    complete: bool = False
    request: Request | None = None  # None if it cannot be given again
    judging: Judging = field(default_factory=Judging)
    pacing: Pacing | None = None
    may_stop_early: bool = False
    stopped_at_look: dict[str, int] = field(default_factory=dict)  # by schedule; it sets the intervals' level
    replaces_disturbed: bool = False  # it takes more rounds in the place of those
    sample_names: dict[str, list[str]] = field(default_factory=dict)  # by folder: each sample's file in it
    label: str | None = None  # names it in a history

    @property
    def measured_at(self) -> tuple[float, float]:
        """For putting runs in order. Two can start within a second, and then their first rounds tell."""
        return _seconds(self.started), _seconds(self.rounds[0].started if self.rounds else "")

    @property
    def has_several_samples(self) -> bool:
        return any((cell.samples or 1) > 1 for cell in self.cells)

    @property
    def part_columns(self) -> list[str]:
        return list(dict.fromkeys(column for cell in self.cells for column in cell.part_columns))

    def schedule_of(self, cell: CellRecord) -> str:
        """Cells with one schedule take turns. A pipeline's stages have their own, since they must be measured first."""
        return f"{cell.device}, stages" if self.models[cell.model].is_stage else cell.device

    def identity_of(self, device: DeviceFacts) -> str:
        """Its name stands in where it has none, or shares it with another device, as cheap ones and copies do."""
        is_shared = sum(own.identity == device.identity for own in self.devices) > 1
        return device.identity if device.identity and not is_shared else device.name

    def device_of(self, cell: CellRecord) -> DeviceFacts:
        return next(device for device in self.devices if device.name == cell.device)
