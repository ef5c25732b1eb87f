"""One job for one cell: a fresh runner process with the model loaded."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from harness.files import HashedFile
from harness.measure.cells import Cell
from harness.measure.connection import Connection
from harness.measure.launcher import Launcher
from harness.measure.placement import read_placement
from harness.measure.protocol import Burst, Done, Line, Ready, Usage
from harness.results.records import Placement

# Between bursts the host hears from the runner, so a hang shows within this and the timeout.
LONGEST_BURST_NS = 1_000_000_000


@dataclass(frozen=True)
class Ending:
    usage: Usage
    placement: Placement | None


class Job:
    def __init__(self, cell: Cell, connection: Connection) -> None:
        self.cell = cell
        self.forked = connection.forked
        self._connection = connection
        self.ready = connection.expect(Ready)

    def burst(self, warmups: int, runs: int, limit_ns: int = LONGEST_BURST_NS) -> Burst:
        """Warm-ups and then timed runs, with no pause. It ends early at the limit, after one run at least."""
        self._connection.send(("burst", warmups, runs, limit_ns))
        return self._connection.expect(Burst, extra_s=limit_ns / 1e9)

    def finish(self) -> Ending:
        connection = self._connection
        connection.send(("finish",))
        usage = connection.expect(Usage)
        connection.expect(Done)
        subject = self.cell.subject
        delegate = self.cell.setup.delegate.name
        return Ending(usage, read_placement(subject.model, subject.signature, delegate, connection.passed))


def _lines(cell: Cell, model_path: str, data_path: str, samples: int) -> Iterator[Line]:
    subject, setup = cell.subject, cell.setup
    assert subject.workload
    yield ("model", model_path)
    yield ("signature", subject.signature.subgraph, subject.signature.key or "")
    yield ("threads", setup.threads)
    yield ("cores", *setup.core_numbers)
    yield ("delegate", setup.delegate.name)
    for feed in subject.workload.feeds:
        yield ("input", feed.port.tensor_index, feed.port.signature_name or "", feed.need.dtype.name, *feed.need.shape)
    for port in subject.signature.outputs:
        yield ("output", port.tensor_index, port.signature_name or "", port.tensor.dtype)
    yield ("data", data_path, samples)


@contextmanager
def start_job(
    launcher: Launcher, cell: Cell, fork: bool = False, data: tuple[HashedFile, int] | None = None
) -> Iterator[Job]:
    """`data` is a file of inputs with its number of samples, in place of the cell's own."""
    subject, runner = cell.subject, cell.setup.runner
    assert runner
    assert subject.workload
    assert subject.data
    data_file, samples = data or (subject.data, subject.workload.samples)
    (model_path,), (data_path,) = (launcher.target.stage([file]) for file in (subject.model.file, data_file))
    with launcher.connect(runner.program, fork=fork) as connection:
        connection.begin([*runner.program.header, *_lines(cell, model_path, data_path, samples)])
        yield Job(cell, connection)
