"""A cell: one workload in one configuration on one device."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.files import HashedFile
from harness.inputs.feeds import Feed
from harness.notices import Notice
from harness.plan.workloads import Workload
from harness.results.records import CellRecord, Configuration, DeviceFacts, InputRecord, Outcome, Status
from harness.runner.description import JobDescription
from harness.runner.probe import Runner, Runtime
from harness.runtimes.delegates import Delegate
from harness.runtimes.plugins import plugin_files

_EMULATOR = Notice("emulator", "This is an emulator: its times say nothing of a phone's. Measure on a real device.")


@dataclass(frozen=True)
class Unavailable:
    """Why a configuration cannot run."""

    message: str
    status: Status = "unavailable"
    evidence: str | None = None


_CACHE_MIXES_SIGNATURES = Unavailable(
    "this GPU delegate's cache does not tell a model's signatures apart, and can run one's kernels for "
    "another. Leave out cache, or convert each signature into a file of its own."
)


@dataclass(frozen=True)
class ResolvedConfiguration:
    """A configuration, resolved for one target."""

    runtime: Runtime
    delegate: Delegate
    threads: int = 1
    cores: str | None = None
    core_numbers: tuple[int, ...] = ()
    custom_ops: str | None = None
    automatic: bool = False
    unavailable: Unavailable | None = None

    @property
    def capabilities(self) -> set[str]:
        return self.delegate.capabilities | ({"custom_ops"} if self.custom_ops else set())

    @property
    def runner(self) -> Runner | None:
        return None if self.unavailable else self.runtime.runner_for(self.capabilities)

    @property
    def delegate_files(self) -> tuple[HashedFile, ...]:
        options = self.delegate.options
        return plugin_files(options.get("path"), options.get("libs"))

    @property
    def custom_op_files(self) -> tuple[HashedFile, ...]:
        return plugin_files(self.custom_ops, None)


def describe_job(workload: Workload, configuration: ResolvedConfiguration) -> JobDescription:
    assert workload.inputs
    assert workload.data
    return JobDescription(
        model=workload.model,
        signature=workload.signature,
        saved_model=workload.saved_model,
        inputs=workload.inputs,
        data=workload.data,
        runtime=configuration.runtime,
        capabilities=configuration.capabilities,
        delegate=configuration.delegate,
        threads=configuration.threads,
        core_numbers=configuration.core_numbers,
        delegate_files=configuration.delegate_files,
        custom_op_files=configuration.custom_op_files,
    )


def _input_record(feed: Feed) -> InputRecord:
    folder = str(feed.files.origin) if feed.files and feed.files.is_folder else None
    need = feed.need
    return InputRecord(feed.port.name, need.dtype.name, need.shape, feed.description, feed.samples, folder, feed.steers)


@dataclass(frozen=True)
class Cell:
    id: int
    workload: Workload
    configuration: ResolvedConfiguration
    device: DeviceFacts

    @property
    def job(self) -> JobDescription:
        return describe_job(self.workload, self.configuration)

    def record(self) -> CellRecord:
        workload, configuration = self.workload, self.configuration
        feeds = workload.inputs.feeds if workload.inputs else ()
        return CellRecord(
            id=self.id,
            model=workload.model_index,
            signature=workload.signature.key,
            sweep_step=workload.sweep_step,
            inputs=tuple(map(_input_record, feeds)),
            inputs_sha256=workload.data.sha256 if workload.data else None,
            device=self.device.name,
            configuration=Configuration(
                configuration.runtime.label,
                configuration.delegate.name,
                configuration.delegate.options,
                configuration.threads,
                configuration.cores,
            ),
            runner=configuration.runner.record.runner if configuration.runner else None,
            automatic=configuration.automatic,
            cores_asked=configuration.core_numbers,
            libraries={file.name: file.sha256 for file in configuration.delegate_files + configuration.custom_op_files},
        )

    @property
    def unavailable(self) -> Unavailable | None:
        runner, delegate = self.configuration.runner, self.configuration.delegate
        # OpenCL does so, in the classic delegate and in LiteRT 2 for Android.
        may_be_opencl = runner is not None and (runner.record.runner == "c-tflite" or self.device.api_level is not None)
        if may_be_opencl and delegate.kind.needs_gpu and delegate.caches and len(self.workload.model.signatures) > 1:
            return _CACHE_MIXES_SIGNATURES
        return self.configuration.unavailable

    def first_outcome(self) -> Outcome:
        if unavailable := self.unavailable:
            return Outcome(self.id, unavailable.status, unavailable.message, evidence=unavailable.evidence)
        if self.workload.unavailable:
            return Outcome(self.id, "failed", self.workload.unavailable)
        return Outcome(self.id, notices=tuple(self._notices()))

    def _notices(self) -> Iterator[Notice]:
        if inputs := self.workload.inputs:
            yield from inputs.notices
            yield from (notice for feed in inputs.feeds for notice in feed.need.notices)
        delegate = self.configuration.delegate
        yield from delegate.kind.notices(delegate.options, self.device)
        if self.device.emulator:
            yield _EMULATOR
