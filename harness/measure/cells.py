"""Cross subjects with configurations, and give each cell a runner that can honour it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from harness.errors import HarnessError
from harness.measure.probe import Runner, Runtime
from harness.measure.settings import Settings
from harness.measure.subjects import Subject
from harness.notices import Notice
from harness.results.records import CellRecord, Configuration, DeviceFacts, InputRecord, Outcome
from harness.runtimes.delegates import AUTO, Delegate
from harness.targets.cores import resolve_cores


@dataclass(frozen=True)
class Setup:
    """A configuration, resolved for one target."""

    runtime: Runtime
    delegate: Delegate
    threads: int
    cores: str | None
    core_numbers: tuple[int, ...]
    automatic: bool
    runner: Runner | None
    obstacle: str | None  # why there is no runner


@dataclass(frozen=True)
class Cell:
    id: int
    subject: Subject
    setup: Setup
    device: DeviceFacts

    def record(self) -> CellRecord:
        subject, setup = self.subject, self.setup
        feeds = subject.workload.feeds if subject.workload else ()
        return CellRecord(
            id=self.id,
            model=subject.model_index,
            signature=subject.signature.key,
            sweep_step=subject.sweep_step,
            inputs=tuple(InputRecord(f.port.name, f.need.dtype.name, f.need.shape, f.description) for f in feeds),
            inputs_sha256=subject.data.sha256 if subject.data else None,
            device=self.device.name,
            configuration=Configuration(
                setup.runtime.label, setup.delegate.name, setup.delegate.options, setup.threads, setup.cores
            ),
            runner=setup.runner.record.runner if setup.runner else None,
            automatic=setup.automatic,
        )

    def first_outcome(self) -> Outcome:
        notices = tuple(self._notices())
        if self.setup.obstacle:
            return Outcome(self.id, "unavailable", self.setup.obstacle)
        if self.subject.obstacle:
            return Outcome(self.id, "failed", self.subject.obstacle)
        return Outcome(self.id, notices=notices)

    def _notices(self) -> Iterator[Notice]:
        if workload := self.subject.workload:
            yield from workload.notices
            yield from (notice for feed in workload.feeds for notice in feed.need.notices)


def _delegates(requested: Sequence[Delegate]) -> list[tuple[Delegate, bool]]:
    """Each delegate once, and whether auto alone asked for it."""
    named = [delegate for delegate in requested if delegate.name != AUTO]
    chosen: list[Delegate] = []
    for request in requested:
        for delegate in [Delegate("builtin"), Delegate("xnnpack")] if request.name == AUTO else [request]:
            if delegate not in chosen:
                chosen.append(delegate)
    return [(delegate, delegate not in named) for delegate in chosen]


def make_setups(settings: Settings, device: DeviceFacts, runtimes: Sequence[Runtime]) -> list[Setup]:
    try:
        core_sets = {choice: resolve_cores(choice, device.clusters) if choice else () for choice in settings.cores}
    except HarnessError as error:
        raise HarnessError(f"{device.name}: {error}") from error
    setups = []
    for runtime in runtimes:
        for delegate, automatic in _delegates(settings.delegates):
            runner = runtime.runner_for(delegate.capabilities)
            obstacle = None if runner else f"{runtime.label} cannot run {delegate} here."
            setups += [
                Setup(runtime, delegate, threads, cores, core_sets[cores], automatic, runner, obstacle)
                for threads, cores in product(settings.threads, core_sets)
            ]
    return setups
