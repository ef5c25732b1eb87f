"""What `locate` found. It is filled in as the search goes, so that Ctrl-C keeps all that is known."""

from dataclasses import dataclass, field
from typing import Literal

from harness.record import Record
from harness.results.records.cells import Configuration, RuntimeRecord
from harness.results.records.devices import DeviceFacts

Cause = Literal["wrong_result", "overflow", "underflow", "crash", "quantisation"]
Symptom = Literal["wrong_values", "crash", "hang", "refusal"]
# `unfinished` is for a search that was interrupted before it had any result.
SearchResult = Literal["right", "wrong", "inconclusive", "not_run", "unfinished"]
RemedyKind = Literal["fp32", "fp32_sums", "backend", "cpu_nodes", "cpu"]
Loss = Literal["shared_scale", "outlier_channel", "clipped", "coarse_step", "weights"]


class WrongValue(Record):
    """The worst of a tensor's."""

    expected: float
    got: float
    place: tuple[int, ...]


class Reproducer(Record):
    folder: str
    nodes: tuple[int, ...]
    model_bytes: int
    weight_bytes: int  # of the user's weights; shapes, axes and the like do not count
    holds_inputs: bool  # the user's own, or values that were computed from them
    is_steady: bool  # it failed again, and the search saw no crash that comes only at times
    has_script: bool = True


class Remedy(Record):
    kind: RemedyKind
    delegate: str  # as --delegate takes it
    result: SearchResult
    message: str | None = None  # why it is not right
    median_ns: int | None = None  # of one process


class ChannelLoss(Record):
    """How a quantised tensor loses one channel: the one that it loses most of."""

    kind: Loss
    axis: int | None  # None is the tensor as a whole
    channel: int | None
    low: float  # of that channel, in the old version
    high: float
    largest: float  # magnitude in the whole tensor
    largest_channel: int | None  # that holds it
    step: float
    stored_low: float  # the range that the tensor can hold
    stored_high: float
    share_clipped: float


@dataclass
class Finding:
    nodes: tuple[int, ...]
    op: str  # this and the name are those of `node`
    name: str
    cause: Cause
    node: int  # the one among them whose result is wrong
    search: int  # an index into Located.searches
    remedy: str | None = None
    reproducer: str | None = None
    ops: tuple[str, ...] = ()  # of each of the nodes
    fails_at: tuple[str, ...] = ()  # precisions
    works_at: tuple[str, ...] = ()
    value: WrongValue | None = None
    message: str | None = None  # of a crash, a hang or a refusal
    unfit: float | None = None  # the value that fp16 cannot hold, or with a wrong result, not exactly enough
    lost_in: tuple[int, ...] = ()  # for an underflow: earlier nodes whose results are too small already
    helpers: tuple[int, ...] = ()  # those of the nodes that compute constants for the others, and were not tried apart
    reproducer_facts: Reproducer | None = None
    loss: ChannelLoss | None = None
    output_error: float | None = None  # that this layer causes by itself, as a share of how much the outputs vary


class LayerError(Record):
    """What one layer of the new version adds by itself, as shares of the old version's RMS values."""

    node: int
    op: str
    name: str
    of_tensor: float
    of_channels: float  # the RMS over the channels of the worst axis, in which a channel counts as 100% at most
    of_worst_channel: float
    output_error: float | None = None  # None where it was not followed to the outputs


@dataclass(eq=False)
class Search:
    """For one model in one configuration on one device."""

    model: str
    signature: str | None
    device: DeviceFacts
    configuration: Configuration
    runtime: RuntimeRecord | None
    real_inputs: bool
    old_model: str | None = None  # where two versions are compared
    result: SearchResult = "unfinished"
    automatic: bool = False
    message: str | None = None  # what is wrong, or why there is no result
    symptom: Symptom | None = None
    reference: str | None = None
    effective: dict[str, str] = field(default_factory=dict)
    driver: str | None = None  # of the GPU, as the device names it
    samples: int = 0
    nodes: int = 0
    jobs: int = 0
    tries: int = 1  # the processes that each cut had to get through; more if a crash comes only at times
    median_ns: int | None = None  # of one process
    # The first and last node of a fault that is not narrowed further, and why not.
    narrowed_to: tuple[int, int] | None = None
    why_not_narrower: str | None = None
    reproducer: Reproducer | None = None  # of that
    cleared: list[int] = field(default_factory=list)  # nodes that failed only in a cut model
    remedies: list[Remedy] = field(default_factory=list)
    layers: list[LayerError] = field(default_factory=list)  # in the order of the graph
    unpaired_nodes: list[int] = field(default_factory=list)
    output_error: float | None = None  # of the whole new version
    float_nodes: list[int] = field(default_factory=list)  # that were tried in float
    output_error_with_remedy: float | None = None


@dataclass
class Located:
    harness_version: str
    directory: str
    findings: list[Finding] = field(default_factory=list)
    searches: list[Search] = field(default_factory=list)
    interrupted: bool = False

    def findings_of(self, search: Search) -> list[Finding]:
        return [finding for finding in self.findings if self.searches[finding.search] is search]
