"""One set of kernels for one model: a cell's delegate, or its reference. It runs the model, or a cut of it."""

import secrets
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from harness.inputs.dtypes import Array, dtype_named
from harness.inputs.feeding.bound_inputs import BoundInputs
from harness.inputs.feeding.data_file import write_batch
from harness.inputs.feeding.feeds import Feed
from harness.inputs.need import Need
from harness.measure.passes.check.check_inputs import LEAST_SAMPLES, CheckInputs
from harness.model.reader import read_model
from harness.outputs.values import stored_values
from harness.plan.cells import ModelCell, ResolvedConfiguration, describe_job
from harness.plan.workloads import Workload
from harness.record import Record
from harness.runner.connection import RunnerFailure
from harness.runner.job import Job, JobOptions, JobResult, start_job
from harness.runner.launcher import Launcher

if TYPE_CHECKING:
    from harness.model.cut import Cut, Shapes

# For each sample, each output.
Answers = list[list[Array | None]]
# One sample's tensors as they are stored, by their numbers in the whole model. One that held nothing is left out.
Tensors = Mapping[int, Array]

# The samples past the first few are left out once a job has taken this long.
MOST_S = 20
# A made-up sample may send a loop round for ever. It gets this many times as long as the first sample took.
_PATIENCE_FACTOR = 20
_LEAST_PATIENCE_S = 2


def read_answer(
    job: Job, sample: int, timeout_s: float | None = None, unread: Collection[int] = ()
) -> list[Array | None]:
    outputs = zip(job.output_ports, job.outputs(sample, timeout_s), strict=True)
    return [
        None if port.position in unread else stored_values(port, output.shape, output.data) for port, output in outputs
    ]


def job_options(checked: CheckInputs) -> JobOptions:
    return JobOptions(fork=True, data=checked.data, samples=max(checked.samples) + 1)


class CutRequest(Record):
    cut: "Cut"
    samples: Sequence[Tensors]  # each has what the cut is fed
    shapes: "Shapes"
    doing: str  # for the progress line
    error: Callable[[int, int], Array] | None = None  # given a sample's place and a disturbed tensor
    # It is given each sample's place and results, which are then not kept. Samples past MOST_S are left out.
    digest: Callable[[int, Tensors], None] | None = None
    more_runs: int = 0  # after the samples, for a crash that takes a while to come


class CutResult(Record):
    samples: list[Tensors]
    job: JobResult


class Kernels(Record):
    name: str
    launcher: Launcher
    workload: Workload
    configuration: ResolvedConfiguration
    shown_on: str = ""  # the device whose progress it is part of, if it runs on another

    @classmethod
    def of_cell(cls, launcher: Launcher, cell: ModelCell) -> "Kernels":
        return cls(cell.configuration.delegate.name, launcher, cell.workload, cell.configuration)

    def _counting(self, samples: Sequence[int], doing: str) -> Iterator[int]:
        target = self.launcher.target
        return target.progress.counting(self.shown_on or target.facts.name, samples, doing)

    def answers(self, checked: CheckInputs) -> Answers:
        """To as many of the samples as it gets through. It raises RunnerFailure if that is none."""
        answers: Answers = []
        try:
            with start_job(self.launcher, describe_job(self.workload, self.configuration), job_options(checked)) as job:
                started, patience_s = time.monotonic(), None
                for sample in self._counting(
                    checked.samples, f"running {self.workload.model.name} on the reference, {self.name}"
                ):
                    is_made_up = len(answers) >= checked.own_samples
                    answers.append(read_answer(job, sample, patience_s if is_made_up else None, checked.unread))
                    spent_s = time.monotonic() - started
                    patience_s = patience_s or max(_PATIENCE_FACTOR * spent_s, _LEAST_PATIENCE_S)
                    if len(answers) >= LEAST_SAMPLES and spent_s > MOST_S:
                        break
                job.finish()
        except RunnerFailure:
            # After the first sample, a failure is that input's fault, and ends the series.
            if not answers:
                raise
        return answers

    @contextmanager
    def _as_a_workload(self, request: CutRequest, folder: Path) -> Iterator[Workload]:
        # Few runs cut anything.
        from harness.model.cut import write_cut

        cut, stem = request.cut, folder / secrets.token_hex(8)

        def values(position: int) -> Callable[[int], Array]:
            if position < len(cut.fed):
                return lambda place: request.samples[place][cut.fed[position]]
            error = request.error
            assert error
            return lambda place: error(place, cut.disturbed[position - len(cut.fed)])

        write_cut(self.workload.model, self.workload.signature, cut, request.shapes, stem.with_suffix(".tflite"))
        model = read_model(stem.with_suffix(".tflite"), self.workload.model.name)
        feeds = tuple(
            Feed(
                port,
                Need(port.name, dtype_named(port.tensor.dtype), port.tensor.shape),
                "",
                len(request.samples),
                values(port.position),
            )
            for port in model.signatures[0].inputs
        )
        data = write_batch(feeds, range(len(request.samples)), stem.with_suffix(".bin"))
        try:
            yield Workload(0, model, model.signatures[0], 0, BoundInputs(model, model.signatures[0], feeds, ()), data)
        finally:
            for file in (model.file, data):
                file.path.unlink()
                # After Ctrl-C nothing more is asked of a device. Its cache evicts the files in time.
                if not self.launcher.target.progress.stop.is_set():
                    self.launcher.target.unstage([file])

    def run_cut(self, request: CutRequest, folder: Path) -> CutResult:
        """In a process of its own. `folder` is for files that last as long as the job."""
        kept: list[Tensors] = []
        places = range(len(request.samples))
        next(self._counting(places, request.doing))
        with (
            self._as_a_workload(request, folder) as workload,
            start_job(self.launcher, describe_job(workload, self.configuration), JobOptions(fork=True)) as job,
        ):
            started = time.monotonic()
            for place in self._counting(places, request.doing):
                outputs = zip(request.cut.returned, read_answer(job, place), strict=True)
                results = {tensor: values for tensor, values in outputs if values is not None}
                if request.digest is None:
                    kept.append(results)
                    continue
                request.digest(place, results)
                if place + 1 >= LEAST_SAMPLES and time.monotonic() - started > MOST_S:
                    break
            if request.more_runs:
                job.burst(0, request.more_runs)
            return CutResult(kept, job.finish())
