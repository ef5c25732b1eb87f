"""Ask each runtime, once on each target, whether it loads and what it can do."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.errors import HarnessError
from harness.notices import Notice
from harness.record import Record
from harness.results.records.cells import SAVED_MODEL, RuntimeRecord
from harness.runner.connection import RunnerFailure
from harness.runner.launcher import Launcher, Program, folder_of
from harness.runner.protocol import Done, Line, RuntimeInfo
from harness.runtimes.elf import CLASSIC_API, GPU_ACCELERATOR, GPU_DELEGATE, LANGUAGE_API, LITERT_API, Library
from harness.runtimes.libraries import NativeFiles, find_native
from harness.runtimes.specs import PythonRuntime, no_python_at
from harness.storage.file_facts import hash_once
from harness.storage.files import HashedFile
from harness.targets.platforms import MACHINES, c_runner, platforms_of

# Back end: (the entry point that shows its API, the one that shows a GPU library for it), in order of preference.
# The classic API comes first because it runs more models.
_BACKENDS = {"tflite": (CLASSIC_API, GPU_DELEGATE), "litert": (LITERT_API, GPU_ACCELERATOR)}
_LANGUAGE_BACKENDS = {"language": (LANGUAGE_API, GPU_ACCELERATOR)}
_LONGEST_LOG = 1500
# For TensorFlow, from a cold disk.
_IMPORT_LIMIT_S = 120


class Runner(Record):
    program: Program
    capabilities: frozenset[str]
    record: RuntimeRecord
    machine: str | None = None  # the processor that its plug-ins must be built for


class Runtime(Record):
    """One --runtime on one target, with the runners that can drive it in order of preference."""

    label: str
    runners: tuple[Runner, ...]
    unavailable: str | None = None  # why a runner or a GPU library that it should have is missing
    notices: tuple[Notice, ...] = ()  # for each of its cells

    def runner_for(self, capabilities: set[str]) -> Runner | None:
        return next((runner for runner in self.runners if capabilities <= runner.capabilities), None)

    def relabelled(self, label: str) -> "Runtime":
        runners = tuple(replace(runner, record=replace(runner.record, label=label)) for runner in self.runners)
        return replace(self, label=label, runners=runners)


class UnfitRuntimeError(HarnessError):
    """A runtime is not for this target, or does not load there."""


class BrokenRuntimeError(UnfitRuntimeError):
    """A library is built for this target, and does not load there."""


def ask(launcher: Launcher, program: Program) -> RuntimeInfo:
    try:
        with launcher.connect(program) as connection:
            connection.begin(program.header)
            info = connection.expect(RuntimeInfo)
            connection.expect(Done)
    except RunnerFailure as failure:
        # No run folder exists yet to hold the evidence.
        has_logs = failure.evidence and failure.status != "unavailable"
        logs = f" Its logs: {failure.evidence[-_LONGEST_LOG:]}" if has_logs else ""
        raise UnfitRuntimeError(f"{failure}{' | '.join(logs.splitlines())}") from failure
    return info


def probe_python(launcher: Launcher, spec: PythonRuntime, wanted: Sequence[set[str]]) -> Runtime:
    """`wanted` has the capabilities of each request. The C runner is probed only if one of them needs it."""
    target, facts = launcher.target, launcher.target.facts
    if target.traits.runs_android_libraries:
        raise UnfitRuntimeError("a Python runtime does not run on Android. Give a .aar, .apk, .whl or .so file.")
    where = spec.python if target.traits.is_host else spec.python_on_a_board
    if not (python := target.find_python(where)):
        raise UnfitRuntimeError(no_python_at(where))
    runner = python, target.python_runner()
    command = (*runner, "--load", spec.package)
    program = Program(command, (("runtime", spec.package),), start_limit_s=_IMPORT_LIMIT_S)
    # The process that answers has done nothing but import the runtime, so it can be a round's new process too.
    info = ask(launcher, replace(program, stays=facts.system == "linux"))
    if "fork" in info.capabilities:
        program = replace(program, fork_command=(*runner, "--fork", spec.package))
    else:
        # Threads that it has started would keep their cores when the round pins itself.
        launcher.end_idle(command)
        program = replace(program, command=runner)
    label = f"{info.name} {info.version}"
    record = RuntimeRecord(label, facts.name, "python", info.version, info.library, target.sha256_of(info.library))
    capabilities = frozenset(info.capabilities)
    if not target.traits.is_host:
        # A SavedModel is a folder on this machine, and the C runner loads only what this machine pushes.
        return Runtime(label, (Runner(program, capabilities - {SAVED_MODEL}, record),))
    runtime = Runtime(label, (Runner(program, capabilities, record),))
    compiled_model_api = Path(info.library).with_name("libLiteRt.so")
    if all(map(runtime.runner_for, wanted)) or not compiled_model_api.is_file() or not platforms_of(facts):
        return runtime
    try:
        native = probe_native(launcher, label, find_native(compiled_model_api, platforms_of(facts)), wanted)
    except UnfitRuntimeError as error:
        return replace(runtime, unavailable=str(error))
    return replace(runtime, runners=runtime.runners + native.runners)


def _explain(error: UnfitRuntimeError, library: Library, platform: str) -> UnfitRuntimeError:
    built_for = None
    if "libc.so.6" in library.needs:
        built_for = "linux"
    elif "libc.so" in library.needs:
        built_for = "android"
    if built_for and not platform.startswith(built_for):
        return UnfitRuntimeError(f"it is built for {built_for.capitalize()}, which this target does not run ({error}).")
    return BrokenRuntimeError(str(error))


def probe_native(
    launcher: Launcher, label: str, native: NativeFiles, wanted: Sequence[set[str]], for_language: bool = False
) -> Runtime:
    assert native.runtime
    target = launcher.target
    for library in filter(None, (native.runtime, native.gpu)):
        if misfit := library.misfit(target.facts.page_bytes):
            raise BrokenRuntimeError(f"{misfit} Use LiteRT 1.4.1 or later; without --runtime, that is downloaded.")
    files: list[HashedFile] = [hash_once(path) for path in (native.runtime.path, *native.companions)]
    gpu_files = [hash_once(native.gpu.path)] if native.gpu else []
    target.expect([files, gpu_files])
    (command,), paths = target.stage([c_runner(native.platform)]), target.stage(files)
    library_folders = (folder_of(paths[0]),) if native.companions else ()
    runners: list[Runner] = []
    failures = []
    for backend, (api, gpu_api) in (_LANGUAGE_BACKENDS if for_language else _BACKENDS).items():
        enough = runners and all(map(Runtime(label, tuple(runners)).runner_for, wanted))
        if enough or api not in native.runtime.entry_points:
            continue
        header: list[Line] = [("runtime", paths[0]), ("backend", backend)]
        has_gpu = bool(native.gpu and gpu_api in native.gpu.entry_points)
        header += [("gpu_library", path) for path in target.stage(gpu_files)] if has_gpu else []
        program = Program((command,), tuple(header), runtime_library=paths[0], library_folders=library_folders)
        try:
            info = ask(launcher, program)
        except UnfitRuntimeError as error:
            failures.append(_explain(error, native.runtime, native.platform))
            continue
        record = RuntimeRecord(
            label,
            target.facts.name,
            f"c-{backend}",
            info.version,
            str(native.runtime.path),
            files[0].sha256,
            gpu_files[0].sha256 if has_gpu else None,
        )
        runners.append(Runner(program, frozenset(info.capabilities), record, MACHINES[native.platform]))
    if not runners:
        if failures:
            raise failures[0]
        if for_language:
            raise UnfitRuntimeError("it has no LiteRT-LM engine. Leave out --runtime, and Google's is fetched.")
        raise UnfitRuntimeError("it runs only language models. Pass one with the TFLite or LiteRT C API.")
    return Runtime(label, tuple(runners))
