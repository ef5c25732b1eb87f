"""One job: a fresh runner process with the model loaded."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from harness.files import HashedFile
from harness.results.records import SAVED_MODEL, Pacing, Placement
from harness.runner.connection import Connection
from harness.runner.description import JobDescription
from harness.runner.launcher import Launcher, Program, folder_of
from harness.runner.placement import read_placement
from harness.runner.protocol import Burst, Done, Line, Ops, Output, Ready, Usage
from harness.runtimes.delegate_kinds import COMPUTES, LEFTOVERS
from harness.runtimes.delegates import ENVIRONMENT_PREFIX, PLUGIN_PREFIX
from harness.targets.base import Target

# Between bursts the host hears from the runner, so a hang shows within this and the timeout.
LONGEST_BURST_NS = 1_000_000_000
# To time its kernels, a GPU delegate runs each of them many times in one inference.
_PROFILED_GPU_PATIENCE = 10
MOST_OUTPUTS_AT_ONCE = 2_000
_OWN_OPTIONS = ("path", "libs", LEFTOVERS, COMPUTES)


@dataclass(frozen=True)
class JobOptions:
    """How a job differs from a plain round."""

    fork: bool = False
    data: HashedFile | None = None  # other inputs than those described
    samples: int | None = None
    cache_folder: str | None = None
    pacing: Pacing | None = None
    cores: tuple[int, ...] = ()  # where the description names none
    profile: bool = False
    plain_leftovers: bool = False  # what the delegate leaves goes to the builtin kernels, not to XNNPACK


PLAIN = JobOptions()


@dataclass(frozen=True)
class JobResult:
    usage: Usage
    placement: Placement | None
    log: str  # what the runtime said, and stderr


def _order(samples: Sequence[int]) -> list[Line]:
    return [("order", *samples)] if samples else []


class Job:
    def __init__(self, description: JobDescription, connection: Connection, pacing: Pacing | None) -> None:
        self.description = description
        self._longest_wait_ns = pacing.period_ns + pacing.delay_ns if pacing else 0
        self.is_paced = pacing is not None
        self.forked = connection.forked
        self.pid = connection.pid
        self._connection = connection
        self.ready = connection.expect(Ready)

    def burst(self, warmups: int, runs: int, limit_ns: int = LONGEST_BURST_NS, samples: Sequence[int] = ()) -> Burst:
        """Warm-ups and then timed runs, with no pause. It ends early at the limit, after one run at least."""
        self._connection.send(*_order(samples), ("burst", warmups, runs, limit_ns))
        return self._connection.expect(Burst, extra_s=(limit_ns + self._longest_wait_ns) / 1e9)

    def outputs(self, sample: int, timeout_s: float | None = None) -> list[Output]:
        """Run one sample from reset state."""
        self._connection.send(*_order([sample]), ("outputs",))
        return [self._connection.expect(Output, timeout_s=timeout_s) for _ in self.description.signature.outputs]

    def all_outputs(self, samples: int) -> Iterator[list[Output]]:
        """Of the first samples. Asking for all at once spares a round trip for each; so few lines fit in a pipe."""
        assert samples <= MOST_OUTPUTS_AT_ONCE
        self._connection.send(*(line for sample in range(samples) for line in (("order", sample), ("outputs",))))
        for _ in range(samples):
            yield [self._connection.expect(Output) for _ in self.description.signature.outputs]

    def ops(self, sample: int = 0) -> Ops:
        self._connection.send(*_order([sample]), ("ops",))
        return self._connection.expect(Ops)

    def finish(self) -> JobResult:
        connection = self._connection
        connection.send(("finish",))
        usage = connection.expect(Usage)
        connection.expect(Done)
        description = self.description
        placement = read_placement(
            description.model, description.signature, description.delegate.name, connection.passed
        )
        return JobResult(usage, placement, connection.final_log())


def _name(name: str | None) -> bytes:
    return (name or "").encode()


def _model_lines(target: Target, description: JobDescription, job_options: JobOptions) -> Iterator[Line]:
    if description.saved_model and description.delegate.name == SAVED_MODEL:
        target.stage(description.saved_model.files)
        yield ("model", str(description.saved_model.folder.absolute()))
        yield ("option", "tags", ",".join(description.saved_model.tags))
    else:
        yield ("model", *target.stage([description.model.file]))
    yield ("signature", description.signature.subgraph, _name(description.signature.key))
    for feed in description.inputs.feeds:
        yield ("input", feed.port.tensor_index, _name(feed.port.signature_name), feed.need.dtype.name, *feed.need.shape)
    for port in description.signature.outputs:
        yield ("output", port.tensor_index, _name(port.signature_name), port.tensor.dtype)
    yield (
        "data",
        *target.stage([job_options.data or description.data]),
        job_options.samples or description.inputs.samples,
    )


def _with_delegate(target: Target, description: JobDescription, program: Program) -> Program:
    """Stage the delegate's libraries, and add its lines and environment."""
    delegate = description.delegate
    paths, custom_paths = (
        target.stage(files) if files else [] for files in (description.delegate_files, description.custom_op_files)
    )
    lines: list[Line] = [("delegate", delegate.name), ("threads", description.threads)]
    lines += [("custom_ops", path) for path in custom_paths[:1]]
    environment = {}
    libs = folder_of(paths[-1]) if paths else ""
    if paths:
        lines.append(("npu_folder", libs) if delegate.kind.loads_from_folder else ("delegate_library", paths[0]))
    if "libs" in delegate.options and target.traits.dsp_folders:
        environment["ADSP_LIBRARY_PATH"] = f"{libs};{target.traits.dsp_folders}"
    for key, value in delegate.options.items():
        if key.startswith(ENVIRONMENT_PREFIX):
            environment[key.removeprefix(ENVIRONMENT_PREFIX)] = value.replace("{libs}", libs)
        elif key not in _OWN_OPTIONS:
            lines.append(("option", key.removeprefix(PLUGIN_PREFIX), value.replace("{libs}", libs)))
    if target.traits.runs_android_libraries and (custom_paths or "path" in delegate.options):
        # Such a library calls back into the runtime. Android's linker shows it the symbols of preloaded libraries, and
        # not those of one that was opened with RTLD_GLOBAL. It splits this variable at spaces and colons.
        runtime = program.runtime_library
        if runtime and not re.search(r"[ :]", runtime):
            environment["LD_PRELOAD"] = ":".join(filter(None, (runtime, environment.get("LD_PRELOAD"))))
    companions = (paths if "libs" in delegate.options else paths[1:]) + custom_paths[1:]
    return replace(
        program,
        header=(*program.header, *lines),
        library_folders=tuple(dict.fromkeys([*map(folder_of, companions), *program.library_folders])),
        environment=environment,
    )


@contextmanager
def start_job(launcher: Launcher, description: JobDescription, job_options: JobOptions = PLAIN) -> Iterator[Job]:
    runner = description.runtime.runner_for(description.capabilities | ({"profile"} if job_options.profile else set()))
    assert runner
    program = _with_delegate(launcher.target, description, runner.program)
    lines = [*program.header, *_model_lines(launcher.target, description, job_options)]
    lines += [("cache", job_options.cache_folder)] if job_options.cache_folder else []
    lines += [("pace", job_options.pacing.period_ns, job_options.pacing.delay_ns)] if job_options.pacing else []
    lines.append(("cores", *(description.core_numbers or job_options.cores)))
    if job_options.profile:
        lines.append(("profile",))
    if job_options.plain_leftovers or LEFTOVERS in description.delegate.options:
        lines.append(("plain_leftovers",))
    patience = _PROFILED_GPU_PATIENCE if job_options.profile and description.delegate.kind.needs_gpu else 1
    with launcher.connect(program, job_options.fork, patience) as connection:
        connection.begin(lines)
        yield Job(description, connection, job_options.pacing)
