"""Expand the requested delegates, threads and cores on one target, and find what stands in the way of each."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product

from harness.plan.cells import ResolvedConfiguration, Unavailable
from harness.plan.settings import Settings
from harness.plan.trial_model import start_trial
from harness.plan.workloads import Workload
from harness.results.records.cells import SAVED_MODEL
from harness.results.records.devices import DeviceFacts
from harness.runner.connection import RunnerFailure
from harness.runner.launcher import Launcher
from harness.runner.logs import condense, delegate_reason
from harness.runner.probe import Runtime
from harness.runtimes.delegate_kinds import KINDS, kind_of
from harness.runtimes.delegates import AUTO, Delegate
from harness.runtimes.plugins import why_unloadable
from harness.targets.cores import resolve_cores
from harness.targets.platforms import platforms_of

NO_RUNTIME = "none"
TRIED_BY_AUTO = [Delegate(name, options) for name, kind in KINDS.items() for options in kind.auto_tries]
_CPU = [delegate for delegate in TRIED_BY_AUTO if delegate.kind.on_cpu]


def wanted_capabilities(settings: Settings) -> list[set[str]]:
    """What each request may need of a runner, before it is known what the target has."""
    requests = [*settings.delegates, *(stage.delegate for stage in settings.stages if stage.delegate)]
    delegates = []
    for request in requests:
        delegates += TRIED_BY_AUTO if request.name == AUTO else [request]
    extras = {name for name in ("profile", "custom_ops") if getattr(settings, name)}
    return [delegate.capabilities | extras for delegate in delegates]


def resolve_core_sets(settings: Settings, device: DeviceFacts) -> dict[str | None, tuple[int, ...]]:
    return {choice: resolve_cores(choice, device.clusters) if choice else () for choice in settings.cores}


def _automatic(runtime: Runtime, device: DeviceFacts) -> list[Delegate]:
    def present(delegate: Delegate) -> bool:
        if (device.api_level or 0) < delegate.kind.auto_from_api_level:
            return False
        # A GPU library that could not be had is worth a row.
        missed = delegate.kind.needs_gpu and runtime.unavailable
        return bool(missed or runtime.runner_for(delegate.capabilities))

    return [delegate for delegate in TRIED_BY_AUTO if delegate.kind.on_cpu or present(delegate)]


def _requests(settings: Settings, runtime: Runtime, runtimes: Sequence[Runtime]) -> list[Delegate]:
    """TensorFlow runs a SavedModel unasked. That row comes first, as what the conversions are compared with."""
    unconverted = [delegate for delegate in settings.delegates if delegate.name == SAVED_MODEL]
    others = [delegate for delegate in settings.delegates if delegate.name != SAVED_MODEL]
    if runtime.runner_for({SAVED_MODEL}):
        return (unconverted or [Delegate(SAVED_MODEL)]) + others
    return others if any(other.runner_for({SAVED_MODEL}) for other in runtimes) else unconverted + others


def each_delegate(requested: Sequence[Delegate], automatic: Sequence[Delegate]) -> list[tuple[Delegate, bool]]:
    """Each delegate once, and whether auto alone asked for it."""
    chosen: list[Delegate] = []
    for request in requested:
        meant = automatic if request.name == AUTO else [request]
        chosen += [delegate for delegate in meant if delegate not in chosen]
    return [(delegate, delegate not in requested) for delegate in chosen]


def _try_gpu(launcher: Launcher, configuration: ResolvedConfiguration, trial: Workload) -> Unavailable | None:
    try:
        result = start_trial(launcher, configuration, trial)
        cause = delegate_reason(result.log)
        if not cause or not result.placement or result.placement.delegated:
            return None
    except RunnerFailure as failure:
        if failure.status in ("crashed", "timeout"):
            return Unavailable(f"on a trial model: {failure}", failure.status, failure.evidence or None)
        cause = delegate_reason(failure.evidence) or condense(str(failure))
    return Unavailable(cause)


class GpuTrials:
    """On one target. Each configuration is tried once."""

    def __init__(self, launcher: Launcher, workload: Callable[[], Workload]) -> None:
        self._launcher = launcher
        self._workload = workload
        self._refusals: dict[tuple[str, str], Unavailable | None] = {}

    def refusal(self, configuration: ResolvedConfiguration) -> Unavailable | None:
        key = configuration.runtime.label, str(configuration.delegate)
        if key not in self._refusals:
            self._refusals[key] = _try_gpu(self._launcher, configuration, self._workload())
        return self._refusals[key]


def _why_no_gpu(configuration: ResolvedConfiguration, trials: GpuTrials) -> Unavailable | None:
    refusal = trials.refusal(configuration)
    if refusal is None or refusal.status != "unavailable":
        return refusal
    asked = configuration.delegate
    plain = Delegate(asked.name, dict(asked.kind.defaults))
    if asked != plain and trials.refusal(replace(configuration, delegate=plain)) is None:
        return Unavailable(f"the GPU works as {plain}, but not with these options. {refusal.message}")
    return Unavailable(f"no usable GPU was found. {refusal.message}")


def _why_unavailable(launcher: Launcher, configuration: ResolvedConfiguration, trials: GpuTrials) -> Unavailable | None:
    runtime, delegate, runner = configuration.runtime, configuration.delegate, configuration.runner
    if runner is None:
        known = {capability for other in runtime.runners for capability in other.capabilities}
        missing = configuration.capabilities - known
        lacked = (
            delegate.name if delegate.name in missing else " with ".join(sorted(missing or configuration.capabilities))
        )
        advice = kind_of(lacked).advice
        if kind_of(lacked).needs_gpu and not platforms_of(launcher.target.facts):
            advice = "A GPU needs our C runner, which is built for Android and Linux only. Measure it with --device."
        return Unavailable(runtime.unavailable or f"{runtime.label} offers no {lacked} on this target. {advice}")
    page_bytes = launcher.target.facts.page_bytes
    for library in (delegate.pushed_library, configuration.custom_ops):
        mismatch = library and why_unloadable(library, runner.machine, page_bytes)
        if mismatch:
            return Unavailable(mismatch)
    return _why_no_gpu(configuration, trials) if delegate.kind.needs_gpu else None


def make_configurations(
    launcher: Launcher, settings: Settings, runtimes: Sequence[Runtime], trials: GpuTrials
) -> list[ResolvedConfiguration]:
    device = launcher.target.facts
    core_sets = resolve_core_sets(settings, device)
    configurations = []
    for runtime in runtimes:
        for delegate, automatic in each_delegate(_requests(settings, runtime, runtimes), _automatic(runtime, device)):
            configuration = ResolvedConfiguration(
                runtime,
                delegate,
                custom_ops=settings.custom_ops,
                automatic=automatic,
                is_sustained=settings.effort.sustain_s is not None,
            )
            configuration = replace(configuration, unavailable=_why_unavailable(launcher, configuration, trials))
            sweep = list(product(settings.threads, core_sets))
            # Threads and cores are the CPU's axes: auto does not multiply an accelerator's rows by them.
            for threads, cores in sweep[:1] if automatic and not delegate.kind.on_cpu else sweep:
                configurations.append(
                    replace(configuration, threads=threads, cores=cores, core_numbers=core_sets[cores])
                )
    return configurations


def unusable_configurations(settings: Settings, cause: str) -> list[ResolvedConfiguration]:
    """The rows of a device that could not be set up. That is a failure even under auto."""
    runtime, unavailable = Runtime(NO_RUNTIME, ()), Unavailable(cause)
    return [
        ResolvedConfiguration(runtime, delegate, unavailable=unavailable)
        for delegate, _ in each_delegate(settings.delegates, _CPU)
    ]
