"""Decide which runtimes one target measures: those of --runtime that it can load, or else its default."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.errors import HarnessError
from harness.runner.launcher import Launcher
from harness.runner.probe import Runtime, UnfitRuntimeError, probe_native, probe_python
from harness.runtimes import download
from harness.runtimes.delegate_kinds import kind_of
from harness.runtimes.libraries import NativeFiles, find_native
from harness.runtimes.specs import DEFAULT_LOCAL, NativeRuntime, RuntimeSpec
from harness.targets.platforms import platforms_of


@dataclass
class Choice:
    runtimes: list[Runtime] = field(default_factory=list)
    unfit: dict[RuntimeSpec, str] = field(default_factory=dict)  # and why
    gpu: NativeFiles | None = None  # from a --runtime that holds only a GPU library


def _find(launcher: Launcher, path: Path) -> NativeFiles:
    try:
        return find_native(path, platforms_of(launcher.target.facts))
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
                choice.runtimes.append(
                    probe_native(launcher, spec.path.name, _with_gpu(found[spec], choice.gpu), wanted)
                )
        except UnfitRuntimeError as error:
            choice.unfit[spec] = str(error)
    seen: Counter[str] = Counter()
    for at, runtime in enumerate(choice.runtimes):
        seen[runtime.label] += 1
        if seen[runtime.label] > 1:
            choice.runtimes[at] = runtime.relabelled(f"{runtime.label} #{seen[runtime.label]}")
    return choice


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


def probe_default(launcher: Launcher, gpu: NativeFiles | None, wanted: Sequence[set[str]]) -> Runtime:
    traits = launcher.target.traits
    if traits.is_host:
        return probe_python(launcher, DEFAULT_LOCAL, wanted)
    if not traits.runs_android_libraries:
        raise UnfitRuntimeError("a Linux board has no default runtime. Pass a .so or .whl for it with --runtime.")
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
