"""Decide which runtimes one target measures: those of --runtime that it can load, or else its default."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.errors import HarnessError
from harness.notices import OTHER_RUNTIME, Notice
from harness.plan.cells import ResolvedConfiguration
from harness.plan.models import number_repeats
from harness.plan.trial_model import start_trial
from harness.plan.workloads import Workload
from harness.runner.connection import RunnerFailure
from harness.runner.launcher import Launcher
from harness.runner.probe import BrokenRuntimeError, Runtime, UnfitRuntimeError, probe_native, probe_python
from harness.runtimes import download, litert_lm_wheel
from harness.runtimes.delegate_kinds import kind_of
from harness.runtimes.delegates import Delegate
from harness.runtimes.libraries import NativeFiles, find_native
from harness.runtimes.specs import DEFAULT_PYTHON, LITERT_LM, NativeRuntime, PythonRuntime, RuntimeSpec
from harness.targets.platforms import platforms_of
from harness.units import first_sentence, list_names

Trial = Callable[[], Workload]


@dataclass
class Choice:
    runtimes: list[Runtime] = field(default_factory=list)
    unfit: dict[RuntimeSpec, UnfitRuntimeError] = field(default_factory=dict)
    gpu: NativeFiles | None = None  # from a --runtime that holds only a GPU library


def _label(spec: NativeRuntime) -> str:
    return spec.path.name if spec.path else f"{spec.text} {litert_lm_wheel.VERSION}"


def _find(launcher: Launcher, path: Path | None) -> NativeFiles:
    """None is LiteRT-LM's wheel."""
    platforms = platforms_of(launcher.target.facts)
    try:
        return find_native(path or litert_lm_wheel.fetch_wheel(platforms, launcher.target.progress.say), platforms)
    except HarnessError as error:
        raise UnfitRuntimeError(str(error)) from error


def _with_gpu(native: NativeFiles, gpu: NativeFiles | None) -> NativeFiles:
    fits = gpu is not None and native.gpu is None and gpu.platform == native.platform
    return replace(native, gpu=gpu.gpu) if gpu and fits else native


def _try_python(launcher: Launcher, spec: PythonRuntime, wanted: Sequence[set[str]], trial: Trial) -> Runtime:
    """Boards' makers build tflite-runtime themselves, so only a model can show whether it works with its NumPy."""
    runtime = probe_python(launcher, spec, wanted)
    if runtime.label.startswith("tflite-runtime "):
        try:
            start_trial(launcher, ResolvedConfiguration(runtime, Delegate("builtin")), trial())
        except RunnerFailure as failure:
            raise UnfitRuntimeError(f"{runtime.label} fails on a trial model: {failure}") from failure
    return runtime


def probe_given(launcher: Launcher, specs: Sequence[RuntimeSpec], wanted: Sequence[set[str]], trial: Trial) -> Choice:
    choice = Choice()
    found = {}
    for spec in specs:
        try:
            if isinstance(spec, NativeRuntime):
                found[spec] = _find(launcher, spec.path)
                choice.gpu = choice.gpu if found[spec].runtime else found[spec]
        except UnfitRuntimeError as error:
            choice.unfit[spec] = error
    for spec in specs:
        try:
            if not isinstance(spec, NativeRuntime):
                choice.runtimes.append(_try_python(launcher, spec, wanted, trial))
            elif spec in found and found[spec].runtime:
                choice.runtimes.append(probe_native(launcher, _label(spec), _with_gpu(found[spec], choice.gpu), wanted))
        except UnfitRuntimeError as error:
            choice.unfit[spec] = error
    choice.runtimes = _labelled_apart(choice.runtimes)
    return choice


def _labelled_apart(runtimes: Sequence[Runtime]) -> list[Runtime]:
    labels = number_repeats(runtime.label for runtime in runtimes)
    return [runtime.relabelled(label) for runtime, label in zip(runtimes, labels, strict=True)]


def probe_engines(launcher: Launcher, specs: Sequence[RuntimeSpec], are_for_others: bool) -> list[Runtime]:
    """For language models. Where --runtime may be meant for the run's other models, the default serves for these."""
    if not platforms_of(launcher.target.facts):
        raise UnfitRuntimeError(
            "language models need our C runner, which is built for 64-bit Linux and for Android. Here, phones work "
            "and local runs do not: add --device."
        )

    def probe(spec: RuntimeSpec) -> Runtime:
        if not isinstance(spec, NativeRuntime):
            raise UnfitRuntimeError(f"--runtime {spec.text} cannot run a language model. Leave it out.")
        return probe_native(launcher, _label(spec), _find(launcher, spec.path), [], for_language=True)

    engines, failures = [], []
    for spec in specs:
        try:
            engines.append(probe(spec))
        except UnfitRuntimeError as error:
            failures.append(type(error)(f"cannot use --runtime {spec.text}: {error}"))
    binding = [failure for failure in failures if isinstance(failure, BrokenRuntimeError) or not are_for_others]
    if binding and not engines:
        raise binding[0]
    for failure in failures:
        launcher.target.progress.say(f"{launcher.target.facts.name}: language models {failure}")
    return _labelled_apart(engines) or [probe(LITERT_LM)]


def _fetch(launcher: Launcher, artifact: download.Artifact) -> NativeFiles:
    progress = launcher.target.progress

    def transfer(name: str, done_bytes: int, total_bytes: int | None) -> None:
        progress.pause()
        progress.transfer(name, done_bytes, total_bytes)

    try:
        path = download.fetch(artifact, transfer)
    except HarnessError as error:
        raise UnfitRuntimeError(str(error)) from error
    return _find(launcher, path)


def _probe_board(launcher: Launcher, wanted: Sequence[set[str]], trial: Trial) -> Runtime:
    has_c_runner = platforms_of(launcher.target.facts)
    others = "Or name another Python on it with --runtime python:PATH."
    if has_c_runner:
        others = f"Or add --runtime {LITERT_LM.text}, which pushes a runtime and needs no Python."
    if not launcher.target.find_python(DEFAULT_PYTHON.python_on_a_board):
        package = "ai-edge-litert" if has_c_runner else "tflite-runtime"
        raise UnfitRuntimeError(f"it has no python3. Install that and its package {package}. {others}")
    try:
        return _try_python(launcher, DEFAULT_PYTHON, wanted, trial)
    except UnfitRuntimeError as error:
        raise UnfitRuntimeError(f"{str(error).rstrip('.')}. {others}") from error


def _probe_download(launcher: Launcher, gpu: NativeFiles | None, wanted: Sequence[set[str]]) -> Runtime:
    native = _fetch(launcher, download.RUNTIME)
    unavailable = None
    if gpu is None and any(kind_of(name).needs_gpu for capabilities in wanted for name in capabilities):
        try:
            gpu = _fetch(launcher, download.GPU)
        except UnfitRuntimeError as error:
            unavailable = f"{error} {download.GPU.substitute}"
    runtime = probe_native(launcher, f"litert {download.RUNTIME.version}", _with_gpu(native, gpu), wanted)
    return replace(runtime, unavailable=unavailable)


def _noting(launcher: Launcher, runtime: Runtime, message: str) -> Runtime:
    launcher.target.progress.say(f"{launcher.target.facts.name}: {message}")
    return replace(runtime, notices=(*runtime.notices, Notice(OTHER_RUNTIME, message)))


def _probe_phone(launcher: Launcher, gpu: NativeFiles | None, wanted: Sequence[set[str]]) -> Runtime:
    try:
        return _probe_download(launcher, gpu, wanted)
    except UnfitRuntimeError as error:
        cause = first_sentence(str(error))
        problem = f"the default runtime, LiteRT {download.RUNTIME.version}, failed: {str(error).rstrip('.')}."
    if gpu:
        # The wheel has a GPU library of its own, which would take the place of the one that was named.
        raise UnfitRuntimeError(f"{problem} {download.RUNTIME.substitute}")
    try:
        runtime = probe_native(launcher, _label(LITERT_LM), _find(launcher, LITERT_LM.path), wanted)
    except UnfitRuntimeError as error:
        both = f"the default runtime failed: {cause}. Nor could {LITERT_LM.text} take its place: {error}"
        raise UnfitRuntimeError(f"{both} {download.RUNTIME.substitute}") from error
    return _noting(
        launcher,
        runtime,
        f"The runtime is {runtime.label}, because the default, LiteRT {download.RUNTIME.version}, failed: {cause}. "
        "To measure your app's own, give its .apk as --runtime.",
    )


def probe_default(launcher: Launcher, choice: Choice, wanted: Sequence[set[str]], trial: Trial) -> Runtime:
    """For a target that has none of the runtimes that were named. One that was meant for it is never replaced."""
    for spec, error in choice.unfit.items():
        if isinstance(error, BrokenRuntimeError):
            raise UnfitRuntimeError(f"cannot use --runtime {spec.text}: {error}")
    if launcher.target.traits.is_host:
        runtime = _try_python(launcher, DEFAULT_PYTHON, wanted, trial)
    elif launcher.target.traits.runs_android_libraries:
        runtime = _probe_phone(launcher, choice.gpu, wanted)
    else:
        runtime = _probe_board(launcher, wanted, trial)
    if not choice.unfit:
        return runtime
    named = list_names([spec.text for spec in choice.unfit])
    return _noting(launcher, runtime, f"The runtime is {runtime.label}, because {named} is not for this device.")
