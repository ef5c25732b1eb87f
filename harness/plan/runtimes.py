"""Decide which runtimes one target measures: those of --runtime that it can load, or else its default."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.errors import HarnessError
from harness.plan.models import number_repeats
from harness.runner.launcher import Launcher
from harness.runner.probe import Runtime, UnfitRuntimeError, probe_native, probe_python
from harness.runtimes import download, litert_lm_wheel
from harness.runtimes.delegate_kinds import kind_of
from harness.runtimes.libraries import NativeFiles, find_native
from harness.runtimes.specs import DEFAULT_PYTHON, LITERT_LM, NativeRuntime, RuntimeSpec
from harness.targets.platforms import platforms_of


@dataclass
class Choice:
    runtimes: list[Runtime] = field(default_factory=list)
    unfit: dict[RuntimeSpec, str] = field(default_factory=dict)  # and why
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


def probe_given(launcher: Launcher, specs: Sequence[RuntimeSpec], wanted: Sequence[set[str]]) -> Choice:
    choice = Choice()
    found = {}
    for spec in specs:
        try:
            if isinstance(spec, NativeRuntime):
                found[spec] = _find(launcher, spec.path)
                choice.gpu = choice.gpu if found[spec].runtime else found[spec]
        except UnfitRuntimeError as error:
            choice.unfit[spec] = str(error)
    for spec in specs:
        try:
            if not isinstance(spec, NativeRuntime):
                choice.runtimes.append(probe_python(launcher, spec, wanted))
            elif spec in found and found[spec].runtime:
                choice.runtimes.append(probe_native(launcher, _label(spec), _with_gpu(found[spec], choice.gpu), wanted))
        except UnfitRuntimeError as error:
            choice.unfit[spec] = str(error)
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
            failures.append(UnfitRuntimeError(f"cannot use --runtime {spec.text}: {error}"))
    if failures and not engines and not are_for_others:
        raise failures[0]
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


def _probe_board(launcher: Launcher, wanted: Sequence[set[str]]) -> Runtime:
    has_c_runner = platforms_of(launcher.target.facts)
    others = "Or name another Python on it with --runtime python:PATH."
    if has_c_runner:
        others += " Pass a .so or .whl for it with --runtime, and it needs no Python."
    if not launcher.target.find_python(DEFAULT_PYTHON.python_on_a_board):
        package = "ai-edge-litert" if has_c_runner else "tflite-runtime 'numpy<2'"
        raise UnfitRuntimeError(f"it has no python3. Install that, and with its pip {package}. {others}")
    try:
        return probe_python(launcher, DEFAULT_PYTHON, wanted)
    except UnfitRuntimeError as error:
        raise UnfitRuntimeError(f"{str(error).rstrip('.')}. {others}") from error


def probe_default(launcher: Launcher, gpu: NativeFiles | None, wanted: Sequence[set[str]]) -> Runtime:
    traits = launcher.target.traits
    if traits.is_host:
        return probe_python(launcher, DEFAULT_PYTHON, wanted)
    if not traits.runs_android_libraries:
        return _probe_board(launcher, wanted)
    native = _fetch(launcher, download.RUNTIME)
    unavailable = None
    if gpu is None and any(kind_of(name).needs_gpu for capabilities in wanted for name in capabilities):
        try:
            gpu = _fetch(launcher, download.GPU)
        except UnfitRuntimeError as error:
            unavailable = str(error)
    try:
        runtime = probe_native(launcher, f"litert {download.RUNTIME.version}", _with_gpu(native, gpu), wanted)
    except UnfitRuntimeError as error:
        raise UnfitRuntimeError(f"the default runtime failed: {error} {download.RUNTIME.substitute}") from error
    return replace(runtime, unavailable=unavailable)
