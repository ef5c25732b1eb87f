"""Ask each runtime, once on each target, whether it loads and what it can do."""

from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import HarnessError
from harness.files import hash_file
from harness.measure.connection import RunnerFailure
from harness.measure.launcher import Launcher, Program
from harness.measure.protocol import Done, RuntimeInfo
from harness.results.records import RuntimeRecord
from harness.runtimes.runners import python_runner
from harness.runtimes.specs import PythonRuntime, RuntimeSpec
from harness.targets.local import LOCAL


@dataclass(frozen=True)
class Runner:
    program: Program
    capabilities: frozenset[str]
    record: RuntimeRecord


@dataclass(frozen=True)
class Runtime:
    """One --runtime on one target, with the runners that can drive it in order of preference."""

    label: str
    runners: tuple[Runner, ...]

    def runner_for(self, capabilities: set[str]) -> Runner | None:
        return next((runner for runner in self.runners if capabilities <= runner.capabilities), None)


class UnfitRuntimeError(HarnessError):
    """A runtime is not for this target, or does not load there."""


def _ask(launcher: Launcher, program: Program) -> RuntimeInfo:
    try:
        with launcher.connect(program) as connection:
            connection.begin(program.header)
            info = connection.expect(RuntimeInfo)
            connection.expect(Done)
    except RunnerFailure as failure:
        raise UnfitRuntimeError(str(failure)) from failure
    return info


def _probe_python(launcher: Launcher, spec: PythonRuntime) -> Runtime:
    if launcher.target.facts.name != LOCAL:
        raise UnfitRuntimeError("a Python runtime runs on this machine only. Give a .aar, .apk, .whl or .so file.")
    command = (spec.python, str(python_runner()))
    info = _ask(launcher, Program(command, (("runtime", spec.package),)))
    program = Program(command, (("runtime", info.name),))
    if "fork" in info.capabilities:
        program = replace(program, fork_command=(*command, "--fork", info.name))
    label = f"{info.name} {info.version}"
    record = RuntimeRecord(label, LOCAL, "python", info.version, info.library, hash_file(Path(info.library)).sha256)
    return Runtime(label, (Runner(program, frozenset(info.capabilities), record),))


def probe_runtime(launcher: Launcher, spec: RuntimeSpec) -> Runtime:
    return _probe_python(launcher, spec)
