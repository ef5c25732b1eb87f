"""One job for one cell: a fresh runner process with the model loaded."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from harness.files import HashedFile
from harness.plan.cells import Cell
from harness.results.records import SAVED_MODEL, Pacing, Placement
from harness.runner.connection import Connection
from harness.runner.launcher import Launcher, Program, folder_of
from harness.runner.placement import read_placement
from harness.runner.protocol import Burst, Done, Line, Ops, Output, Ready, Usage
from harness.runtimes.delegates import ENVIRONMENT_PREFIX, LEFTOVERS, PLUGIN_PREFIX
from harness.targets.base import Target

# Between bursts the host hears from the runner, so a hang shows within this and the timeout.
LONGEST_BURST_NS = 1_000_000_000
_OWN_OPTIONS = ("path", "libs", LEFTOVERS)
# Where Qualcomm's DSP loader looks by default. Setting its variable replaces these.
_DSP_FOLDERS = "/vendor/lib/rfsa/adsp;/system/lib/rfsa/adsp;/vendor/dsp/cdsp;/dsp"


@dataclass(frozen=True)
class Variation:
    """How a job differs from one of the cell's plain rounds."""

    fork: bool = False
    data: HashedFile | None = None  # other inputs than the cell's own
    samples: int | None = None
    cache_folder: str | None = None
    pacing: Pacing | None = None
    cores: tuple[int, ...] = ()  # for a cell that asks for none
    profile: bool = False
    plain_leftovers: bool = False  # what the delegate leaves goes to the builtin kernels, not to XNNPACK


PLAIN = Variation()


@dataclass(frozen=True)
class Ending:
    usage: Usage
    placement: Placement | None
    log: str  # what the runtime said, and stderr


def _order(samples: Sequence[int]) -> list[Line]:
    return [("order", *samples)] if samples else []


class Job:
    def __init__(self, cell: Cell, connection: Connection, pacing: Pacing | None) -> None:
        self.cell = cell
        self._longest_wait_ns = pacing.period_ns + pacing.delay_ns if pacing else 0
        self.forked = connection.forked
        self._connection = connection
        self.ready = connection.expect(Ready)

    def burst(self, warmups: int, runs: int, limit_ns: int = LONGEST_BURST_NS, samples: Sequence[int] = ()) -> Burst:
        """Warm-ups and then timed runs, with no pause. It ends early at the limit, after one run at least."""
        self._connection.send(*_order(samples), ("burst", warmups, runs, limit_ns))
        return self._connection.expect(Burst, extra_s=(limit_ns + self._longest_wait_ns) / 1e9)

    def outputs(self, sample: int, timeout_s: float | None = None) -> list[Output]:
        """Run one sample from reset state."""
        self._connection.send(*_order([sample]), ("outputs",))
        return [self._connection.expect(Output, timeout_s=timeout_s) for _ in self.cell.subject.signature.outputs]

    def ops(self, sample: int = 0) -> Ops:
        self._connection.send(*_order([sample]), ("ops",))
        return self._connection.expect(Ops)

    def finish(self) -> Ending:
        connection = self._connection
        connection.send(("finish",))
        usage = connection.expect(Usage)
        connection.expect(Done)
        subject = self.cell.subject
        placement = read_placement(subject.model, subject.signature, self.cell.setup.delegate.name, connection.passed)
        return Ending(usage, placement, connection.final_log())


def _name(name: str | None) -> bytes:
    return (name or "").encode()


def _model_lines(target: Target, cell: Cell, variation: Variation) -> Iterator[Line]:
    subject = cell.subject
    assert subject.workload
    assert subject.data
    if subject.saved_model and cell.setup.delegate.name == SAVED_MODEL:
        target.stage(subject.saved_model.files)
        yield ("model", str(subject.saved_model.folder.absolute()))
        yield ("option", "tags", ",".join(subject.saved_model.tags))
    else:
        yield ("model", *target.stage([subject.model.file]))
    yield ("signature", subject.signature.subgraph, _name(subject.signature.key))
    for feed in subject.workload.feeds:
        yield ("input", feed.port.tensor_index, _name(feed.port.signature_name), feed.need.dtype.name, *feed.need.shape)
    for port in subject.signature.outputs:
        yield ("output", port.tensor_index, _name(port.signature_name), port.tensor.dtype)
    yield ("data", *target.stage([variation.data or subject.data]), variation.samples or subject.workload.samples)


def _with_delegate(target: Target, cell: Cell, program: Program) -> Program:
    """Stage the delegate's libraries, and add its lines and environment."""
    setup, delegate = cell.setup, cell.setup.delegate
    paths, custom_paths = (
        target.stage(files) if files else [] for files in (setup.delegate_files, setup.custom_op_files)
    )
    lines: list[Line] = [("delegate", delegate.name), ("threads", setup.threads)]
    lines += [("custom_ops", path) for path in custom_paths[:1]]
    environment = {}
    libs = folder_of(paths[-1]) if paths else ""
    if paths:
        lines.append(("npu_folder", libs) if delegate.name == "npu" else ("delegate_library", paths[0]))
    if "libs" in delegate.options and cell.device.system == "android":
        environment["ADSP_LIBRARY_PATH"] = f"{libs};{_DSP_FOLDERS}"
    for key, value in delegate.options.items():
        if key.startswith(ENVIRONMENT_PREFIX):
            environment[key.removeprefix(ENVIRONMENT_PREFIX)] = value.replace("{libs}", libs)
        elif key not in _OWN_OPTIONS:
            lines.append(("option", key.removeprefix(PLUGIN_PREFIX), value.replace("{libs}", libs)))
    companions = (paths if "libs" in delegate.options else paths[1:]) + custom_paths[1:]
    return replace(
        program,
        header=(*program.header, *lines),
        library_folders=tuple(dict.fromkeys([*map(folder_of, companions), *program.library_folders])),
        environment=environment,
    )


@contextmanager
def start_job(launcher: Launcher, cell: Cell, variation: Variation = PLAIN) -> Iterator[Job]:
    runner = cell.setup.runtime.runner_for(cell.setup.capabilities | ({"profile"} if variation.profile else set()))
    assert runner
    program = _with_delegate(launcher.target, cell, runner.program)
    lines = [*program.header, *_model_lines(launcher.target, cell, variation)]
    lines += [("cache", variation.cache_folder)] if variation.cache_folder else []
    lines += [("pace", variation.pacing.period_ns, variation.pacing.delay_ns)] if variation.pacing else []
    lines.append(("cores", *(cell.setup.core_numbers or variation.cores)))
    lines += [("profile",)] * variation.profile
    lines += [("plain_leftovers",)] * (variation.plain_leftovers or LEFTOVERS in cell.setup.delegate.options)
    with launcher.connect(program, variation.fork) as connection:
        connection.begin(lines)
        yield Job(cell, connection, variation.pacing)
