"""Collect each cell's outputs outside the timed rounds, and hold them against a reference."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.errors import HarnessError
from harness.files import HashedFile
from harness.inputs.dtypes import Array, UnsupportedTypeError, dtype_named
from harness.inputs.patterns import check_feed
from harness.inputs.workload import write_data
from harness.measure.cells import Cell
from harness.measure.connection import RunnerFailure
from harness.measure.job import Job, start_job
from harness.measure.station import Station
from harness.measure.subjects import Subject
from harness.outputs.comparison import Rules, combine, compare_output
from harness.outputs.traits import output_traits
from harness.outputs.values import read_expected, real_values, save_outputs, stored_values
from harness.results.records import OutputCheck, OutputDifference
from harness.results.writer import writing_to
from harness.runtimes.delegates import Delegate

# For each sample, each output.
Answers = list[list[Array | None]]

_SAMPLES = 6
# Fewer samples are used where the inputs and outputs of all would pass this.
_MOST_BYTES = 256_000_000
# A made-up sample may send a loop round for ever. It gets this many times as long as the first sample took.
_PATIENCE_FACTOR = 20
_LEAST_PATIENCE_S = 2


@dataclass
class _Reference:
    delegate: str | None = None  # None if nothing could run the model
    answers: Answers = field(default_factory=list)
    failures: list[tuple[Cell, RunnerFailure]] = field(default_factory=list)


def _answer(job: Job, timeout_s: float | None = None) -> list[Array | None]:
    ports = job.cell.subject.signature.outputs
    return [stored_values(port, out.shape, out.data) for port, out in zip(ports, job.outputs(timeout_s), strict=True)]


class OutputChecker:
    """For one device. Cells come grouped by subject, so only the latest reference is held in memory."""

    def __init__(self, cells: Sequence[Cell], folder: Path) -> None:
        self._cells = cells
        self._folder = folder
        self._data: tuple[Subject, HashedFile, int] | None = None
        self._reference: tuple[Cell, _Reference] | None = None

    def check(self, station: Station, cell: Cell) -> None:
        settings = station.settings
        by_position: dict[int, OutputDifference] = {}
        if cell.subject.golden or settings.save_outputs:
            by_position = self._check_own_samples(station, cell)
        # Outputs that --expect does not cover are still held against the kernels.
        rest = [at for at in range(len(cell.subject.signature.outputs)) if at not in by_position]
        against = ["--expect"] if by_position else []
        if settings.check and station.is_alive(cell) and (rest or not by_position):
            kernels, differences = self._check_against_kernels(station, cell, rest)
            by_position |= differences
            against.append(kernels or "nothing")
        if against and station.is_alive(cell):
            self._conclude(
                station, cell, combine([by_position[at] for at in sorted(by_position)], " and ".join(against))
            )

    def _conclude(self, station: Station, cell: Cell, check: OutputCheck) -> None:
        station.update(cell, output_check=check)
        if check.result == "mismatch":
            station.update(cell, status="mismatch", message=f"against {check.against}, {check.message}")

    def _rules(self, station: Station, cell: Cell, position: int, golden: bool = False) -> Rules:
        subject, options = cell.subject, cell.setup.delegate.options
        port = subject.signature.outputs[position]
        traits = output_traits(subject.model, subject.signature, port)
        # NPUs compute float models in 16 bits or fewer.
        half = options.get("precision") == "fp16" or options.get("fp16") == "true" or cell.setup.delegate.name == "npu"
        quantisation = port.tensor.quantisation
        return Rules(
            name=port.name,
            traits=replace(traits, half_precision=traits.half_precision or half),
            step=max(quantisation.scales) if quantisation else 0,
            exact=not quantisation and "float" not in port.tensor.dtype and "complex" not in port.tensor.dtype,
            tolerance=station.settings.tolerance,
            golden=golden,
        )

    def _compare(
        self, rules: Rules, cell: Cell, position: int, expected: list[Array], got: Answers
    ) -> OutputDifference:
        port = cell.subject.signature.outputs[position]
        values = [real_values(port, own) for answer in got if (own := answer[position]) is not None]
        if len(values) < len(got):
            return OutputDifference(port.name, "mismatch", message="holds no data.")
        return compare_output(rules, [real_values(port, stored) for stored in expected], values)

    def _check_own_samples(self, station: Station, cell: Cell) -> dict[int, OutputDifference]:
        subject = cell.subject
        assert subject.workload
        ports, samples = subject.signature.outputs, subject.workload.samples
        with start_job(station.launcher, cell, station.variation(cell, fork=True)) as job:
            got = [_answer(job) for _ in range(samples)]
            ending = job.finish()
        if not station.note(cell, ending):
            return {}
        if station.settings.save_outputs:
            place = station.writer.directory / "outputs" / f"cell-{cell.id}"
            with writing_to(station.writer.directory):
                for number, answer in enumerate(got):
                    save_outputs(place.with_suffix(".npz") if samples == 1 else place / f"{number}.npz", ports, answer)
        differences = {}
        for position, tensor in subject.golden.items():
            shapes = [() if (own := answer[position]) is None else own.shape for answer in got]
            try:
                expected = [read_expected(tensor, at, ports[position], shape) for at, shape in enumerate(shapes)]
            except HarnessError as error:
                differences[position] = OutputDifference(
                    ports[position].name, "mismatch", message=f"does not fit {error}"
                )
                continue
            differences[position] = self._compare(
                self._rules(station, cell, position, True), cell, position, expected, got
            )
        return differences

    def _check_data(self, subject: Subject, seed: int) -> tuple[HashedFile, int]:
        if self._data is None or self._data[0] is not subject:
            assert subject.workload
            feeds = subject.workload.feeds
            size_bytes = sum(feed.need.dtype.size_bytes(feed.need.shape) for feed in feeds)
            for port in subject.signature.outputs:
                with suppress(UnsupportedTypeError):
                    size_bytes += dtype_named(port.tensor.dtype).size_bytes(port.tensor.shape)
            samples = min(max(_MOST_BYTES // max(size_bytes, 1), 2), _SAMPLES)
            varied = [check_feed(feed, samples, seed) for feed in feeds]
            self._data = subject, write_data(varied, samples, self._folder / "check.bin"), samples
        return self._data[1:]

    def _reference_cell(self, cell: Cell, delegate: str) -> Cell:
        """A cell of the run where there is one, so that a model that hangs is not waited for twice."""
        setup = replace(cell.setup, delegate=Delegate(delegate), obstacle=None)
        twins = (
            other
            for other in self._cells
            if other.subject is cell.subject
            and (other.setup.runtime, other.setup.delegate) == (setup.runtime, setup.delegate)
        )
        return next(twins, replace(cell, id=-1, setup=setup))

    def _find_reference(self, station: Station, cell: Cell, data: HashedFile, samples: int) -> _Reference:
        if (
            self._reference
            and self._reference[0].subject is cell.subject
            and self._reference[0].setup.runtime is cell.setup.runtime
        ):
            return self._reference[1]
        reference = _Reference()
        for delegate in ("builtin", "xnnpack"):
            source = self._reference_cell(cell, delegate)
            if reference.answers or not source.setup.runner:
                continue
            try:
                with start_job(
                    station.launcher, source, station.variation(source, fork=True, data=data, samples=samples)
                ) as job:
                    started = time.monotonic()
                    reference.answers.append(_answer(job))
                    reference.delegate = delegate
                    patience_s = max(_PATIENCE_FACTOR * (time.monotonic() - started), _LEAST_PATIENCE_S)
                    while len(reference.answers) < samples:
                        reference.answers.append(_answer(job, patience_s))
                    job.finish()
            except RunnerFailure as failure:
                # After the first sample, which is the cell's own, a failure is the made-up input's fault.
                reference.failures += [] if reference.answers else [(source, failure)]
        self._reference = cell, reference
        return reference

    def _check_against_kernels(
        self, station: Station, cell: Cell, positions: Sequence[int]
    ) -> tuple[str | None, dict[int, OutputDifference]]:
        """Return which kernels were the reference, and the differences by output position."""
        data, samples = self._check_data(cell.subject, station.settings.seed)
        reference = self._find_reference(station, cell, data, samples)
        for source, failure in reference.failures:
            if source is cell:
                raise failure
        with start_job(station.launcher, cell, station.variation(cell, fork=True, data=data, samples=samples)) as job:
            got = [_answer(job) for _ in range(max(len(reference.answers), 1))]
            ending = job.finish()
        if not station.note(cell, ending):
            return None, {}
        if reference.delegate is None or (
            reference.delegate == "xnnpack" and cell.setup.delegate == Delegate("xnnpack")
        ):
            ports = cell.subject.signature.outputs
            message = "has no reference, because the builtin kernels cannot run this model. Give one with --expect."
            return None, {at: OutputDifference(ports[at].name, "inconclusive", message=message) for at in positions}
        differences = {}
        for at in positions:
            expected = [own for answer in reference.answers if (own := answer[at]) is not None]
            if len(expected) == len(got):
                differences[at] = self._compare(self._rules(station, cell, at), cell, at, expected, got)
        return reference.delegate, differences
