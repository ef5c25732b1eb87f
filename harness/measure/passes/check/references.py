"""The kernels that a cell's outputs are compared with."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from harness.errors import HarnessError
from harness.measure.passes.check.check_inputs import CheckInputs
from harness.measure.passes.check.kernels import Answers, Kernels
from harness.plan.cells import ModelCell, ResolvedConfiguration
from harness.runner.connection import RunnerFailure
from harness.runner.launcher import Launcher
from harness.runner.probe import Runtime, probe_python
from harness.runtimes.delegates import Delegate
from harness.runtimes.specs import DEFAULT_PYTHON
from harness.targets.local import LocalTarget


@dataclass
class FirstReference:
    """The one that every cell of a runtime is compared with."""

    reference: Kernels | None = None  # None if nothing could run the model
    answers: Answers = field(default_factory=list)
    failures: list[tuple[ResolvedConfiguration, RunnerFailure]] = field(default_factory=list)


def _configuration(
    cell: ModelCell, cells: Sequence[ModelCell], runtime: Runtime, delegate: str
) -> ResolvedConfiguration:
    """That of a cell of the run where there is one, so that a model that hangs is not waited for twice."""
    configuration = replace(cell.configuration, runtime=runtime, delegate=Delegate(delegate), unavailable=None)
    twins = (
        other.configuration
        for other in cells
        if other.workload is cell.workload
        and (other.configuration.runtime, other.configuration.delegate) == (runtime, configuration.delegate)
    )
    return next(twins, configuration)


def builtin_kernels(launcher: Launcher, cell: ModelCell, cells: Sequence[ModelCell]) -> Kernels | None:
    source = _configuration(cell, cells, cell.configuration.runtime, "builtin")
    return Kernels("builtin", launcher, cell.workload, source) if source.runner else None


def find_reference(
    launcher: Launcher, cell: ModelCell, cells: Sequence[ModelCell], checked: CheckInputs
) -> FirstReference:
    first = FirstReference()
    for delegate in ("builtin", "xnnpack"):
        reference = Kernels(
            delegate, launcher, cell.workload, _configuration(cell, cells, cell.configuration.runtime, delegate)
        )
        if reference.configuration.runner:
            try:
                return replace(first, reference=reference, answers=reference.answers(checked))
            except RunnerFailure as failure:
                first.failures.append((reference.configuration, failure))
    return first


def _libraries(runtime: Runtime) -> set[str]:
    return {runner.record.sha256 for runner in runtime.runners}


def second_references(
    first: Kernels, cell: ModelCell, cells: Sequence[ModelCell], timeout_s: float | None
) -> Generator[Kernels, None, None]:
    """Other kernels than the cell's and the first reference's, those that share the least with either first."""
    cell_runtime = cell.configuration.runtime
    for runtime in {other.configuration.runtime.label: other.configuration.runtime for other in cells}.values():
        if not _libraries(runtime) & _libraries(cell_runtime) and runtime.runner_for({"builtin"}):
            kernels = _configuration(cell, cells, runtime, "builtin")
            yield Kernels(f"builtin of {runtime.label}", first.launcher, cell.workload, kernels)
    if cell_runtime.runner_for({"reference"}) and cell.configuration.delegate.name != "reference":
        yield Kernels(
            "reference", first.launcher, cell.workload, _configuration(cell, cells, cell_runtime, "reference")
        )
    host = LocalTarget(first.launcher.target.progress)
    with closing(host), closing(Launcher(host, timeout_s)) as launcher:
        try:
            runtime = probe_python(launcher, DEFAULT_PYTHON, [{"builtin"}])
        except HarnessError:
            return
        if not _libraries(runtime) & _libraries(cell_runtime):
            kernels = ResolvedConfiguration(runtime, Delegate("builtin"))
            yield Kernels(
                f"builtin of {runtime.label} on this machine", launcher, cell.workload, kernels, cell.device.name
            )
