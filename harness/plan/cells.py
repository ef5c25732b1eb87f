"""A cell: what is measured, in one configuration on one device. Here it is one model; two other files have the rest."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

from harness.inputs.feeding.feeds import Feed
from harness.model.decoders import is_decoder
from harness.notices import Notice
from harness.plan.workloads import Workload
from harness.record import Record
from harness.results.records.cells import CellRecord, Configuration, InputRecord, ModelKind
from harness.results.records.devices import DeviceFacts
from harness.results.records.outcomes import Outcome, Status
from harness.runner.description import JobDescription, LanguageStage, ModelStage
from harness.runner.probe import Runner, Runtime
from harness.runtimes.delegates import Delegate
from harness.runtimes.npu_modes import MODE, choose_mode, vendor_options
from harness.runtimes.plugins import plugin_files
from harness.storage.files import HashedFile

_DECODER = Notice(
    "language_decoder",
    "This is a language model's decoder. Each graph is timed alone, and only the logits of one token are checked. For "
    "tokens a second and perplexity, run the .litertlm file that holds it.",
)
_EMULATOR = Notice("emulator", "This is an emulator: its times say nothing of a phone's. Measure on a real device.")


class Unavailable(Record):
    """Why a configuration cannot run."""

    message: str
    status: Status = "unavailable"
    evidence: str | None = None


_CACHE_MIXES_SIGNATURES = Unavailable(
    "this GPU delegate's cache does not tell a model's signatures apart, and can run one's kernels for "
    "another. Leave out cache, or convert each signature into a file of its own."
)


class ResolvedConfiguration(Record):
    """A configuration, resolved for one target."""

    runtime: Runtime
    delegate: Delegate
    threads: int = 1
    cores: str | None = None
    core_numbers: tuple[int, ...] = ()
    custom_ops: str | None = None
    automatic: bool = False
    unavailable: Unavailable | None = None
    is_sustained: bool = False  # it is to run for minutes

    @property
    def capabilities(self) -> set[str]:
        return self.delegate.capabilities | ({"custom_ops"} if self.custom_ops else set())

    @property
    def runner(self) -> Runner | None:
        return None if self.unavailable else self.runtime.runner_for(self.capabilities)

    @property
    def delegate_files(self) -> tuple[HashedFile, ...]:
        return plugin_files(self.delegate.pushed_library, self.delegate.options.get("libs"))

    @property
    def custom_op_files(self) -> tuple[HashedFile, ...]:
        return plugin_files(self.custom_ops, None)

    @cached_property
    def npu_mode(self) -> str | None:
        can_be_set = self.runner is not None and f"{self.delegate.name}:{MODE}" in self.runner.capabilities
        return choose_mode(self.delegate.options, self.is_sustained) if can_be_set else None

    @cached_property
    def delegate_in_its_mode(self) -> Delegate:
        options = self.delegate.options
        return replace(self.delegate, options=vendor_options(options, self.npu_mode) | options)

    def record(self) -> Configuration:
        delegate = self.delegate
        return Configuration(
            self.runtime.label, delegate.name, delegate.options, self.threads, self.cores, self.npu_mode
        )

    def job(self, stage: ModelStage | LanguageStage) -> JobDescription:
        return JobDescription((stage,), self.runtime, self.capabilities, self.core_numbers)


def describe_job(workload: Workload, configuration: ResolvedConfiguration) -> JobDescription:
    assert workload.inputs
    assert workload.data
    stage = ModelStage(
        model=workload.model,
        signature=workload.signature,
        saved_model=workload.saved_model,
        inputs=workload.inputs,
        data=workload.data,
        delegate=configuration.delegate_in_its_mode,
        threads=configuration.threads,
        delegate_files=configuration.delegate_files,
        custom_op_files=configuration.custom_op_files,
    )
    return configuration.job(stage)


def _input_record(feed: Feed) -> InputRecord:
    folder = str(feed.files.origin) if feed.files and feed.files.is_folder else None
    need = feed.need
    return InputRecord(
        feed.port.name, need.dtype.name, need.shape, feed.description, feed.samples, folder, feed.steering_description
    )


class Cell(Record, ABC):
    """All that the rounds need to know. Each kind of cell has a subclass."""

    kind: ClassVar[ModelKind]
    has_dear_warm_ups: ClassVar[bool] = False  # so they are kept fewer than the timed runs
    id: int
    configuration: ResolvedConfiguration
    device: DeviceFacts

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def job(self) -> JobDescription: ...

    @abstractmethod
    def record(self) -> CellRecord: ...

    @property
    def samples(self) -> int:
        """How many sets of inputs it has."""
        return 1

    @property
    def cpu_threads(self) -> int | None:
        """How many work at once. None where an accelerator or an engine adds its own."""
        return None

    @property
    def pool_threads(self) -> int | None:
        """How many compute, where an engine starts many more that mostly sleep."""
        return None

    @property
    def unavailable(self) -> Unavailable | None:
        return self.configuration.unavailable

    def first_outcome(self) -> Outcome:
        if unavailable := self.unavailable:
            return Outcome(self.id, unavailable.status, unavailable.message, evidence=unavailable.evidence)
        return Outcome(self.id, notices=tuple(self._notices()))

    def _notices(self) -> Iterator[Notice]:
        delegate = self.configuration.delegate
        yield from self.configuration.runtime.notices
        yield from delegate.kind.notices(delegate.options, self.device)
        if self.device.emulator:
            yield _EMULATOR

    def _plain_record(self, model_index: int) -> CellRecord:
        configuration = self.configuration
        return CellRecord(
            id=self.id,
            model=model_index,
            signature=None,
            sweep_step=0,
            inputs=(),
            inputs_sha256=None,
            device=self.device.name,
            configuration=configuration.record(),
            runner=configuration.runner.record.runner if configuration.runner else None,
            automatic=configuration.automatic,
            cores_asked=configuration.core_numbers,
            libraries={file.name: file.sha256 for file in configuration.delegate_files + configuration.custom_op_files},
        )


class ModelCell(Cell):
    kind = "tflite"
    workload: Workload

    @property
    def name(self) -> str:
        return self.workload.model.name

    @property
    def job(self) -> JobDescription:
        return describe_job(self.workload, self.configuration)

    @property
    def samples(self) -> int:
        return self.workload.samples

    @property
    def cpu_threads(self) -> int | None:
        return self.configuration.threads if self.configuration.delegate.kind.on_cpu else None

    def record(self) -> CellRecord:
        workload = self.workload
        return replace(
            self._plain_record(workload.model_index),
            signature=workload.signature.key,
            sweep_step=workload.sweep_step,
            inputs=tuple(map(_input_record, workload.inputs.feeds if workload.inputs else ())),
            inputs_sha256=workload.data.sha256 if workload.data else None,
            samples_sha256=workload.sample_identity.sha256 if workload.sample_identity else None,
            labels=workload.labels.record if workload.labels else None,
            tasks=workload.recognition.tasks,
        )

    @property
    def unavailable(self) -> Unavailable | None:
        runner, delegate = self.configuration.runner, self.configuration.delegate
        # OpenCL does so, in the classic delegate and in LiteRT 2 for Android.
        may_be_opencl = runner is not None and (runner.record.runner == "c-tflite" or self.device.api_level is not None)
        if may_be_opencl and delegate.kind.needs_gpu and delegate.caches and len(self.workload.model.signatures) > 1:
            return _CACHE_MIXES_SIGNATURES
        if self.workload.unavailable and not self.configuration.unavailable:
            return Unavailable(self.workload.unavailable, "failed")
        return self.configuration.unavailable

    def _notices(self) -> Iterator[Notice]:
        if is_decoder(self.workload.signature):
            yield _DECODER
        if inputs := self.workload.inputs:
            yield from inputs.notices
            yield from (notice for feed in inputs.feeds for notice in feed.need.notices)
        yield from super()._notices()
