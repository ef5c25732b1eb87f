"""Run samples through cells a batch at a time, so that neither the host nor the device ever holds them all."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from harness.inputs.feeding.data_file import write_batch
from harness.inputs.feeding.feeds import Feed, bytes_per_sample
from harness.measure.passes.check.check_inputs import output_bytes
from harness.measure.passes.check.references import Answers
from harness.measure.session import DeviceSession
from harness.notices import Notice
from harness.outputs.values import stored_values
from harness.plan.cells import ModelCell
from harness.record import Record
from harness.runner.connection import RunnerFailure
from harness.runner.job import MOST_OUTPUTS_AT_ONCE
from harness.storage.files import HashedFile

# Of one model's inputs, and likewise of all the cells' outputs. Each batch starts each cell anew.
_BATCH_BYTES = 64_000_000
_LEAST_BATCH = 2


class FedCells(Record):
    """Cells of one workload, and the values that they get."""

    cells: list[ModelCell]
    feeds: Sequence[Feed]


def _batch_size(groups: Sequence[FedCells]) -> int:
    inputs_bytes = max(bytes_per_sample(group.feeds) for group in groups)
    outputs_bytes = sum(output_bytes(cell.workload) for group in groups for cell in group.cells)
    return min(max(_BATCH_BYTES // max(inputs_bytes, outputs_bytes, 1), _LEAST_BATCH), MOST_OUTPUTS_AT_ONCE)


class Stream:
    def __init__(self, session: DeviceSession, groups: Sequence[FedCells]) -> None:
        self._session = session
        self._groups = groups
        self._answers: dict[int, Answers] = {}
        self.failed: set[int] = set()  # the cells that did not get through every sample

    def batches(self, order: Sequence[int]) -> Iterator[tuple[Sequence[int], dict[int, Answers]]]:
        """Each batch's samples, with the answers of the cells that have not failed, by id."""
        session, size = self._session, _batch_size(self._groups)
        starts = range(0, len(order), size)
        with ThreadPoolExecutor(1) as decoder:
            ahead = decoder.submit(self._decode, order[:size], 0)
            for number, start in enumerate(starts):
                doing = f"running sample {start + 1:,} of {len(order):,}"
                session.progress.advance(session.target.facts.name, start / len(order), None, doing)
                samples, files, self._answers = order[start : start + size], ahead.result(), {}
                # Nothing is timed here, so the host decodes the next batch while the target runs this one.
                ahead = decoder.submit(self._decode, order[start + size : start + 2 * size], (number + 1) % 2)
                for group, data in zip(self._groups, files, strict=True):
                    self._run_group(group, data, samples)
                yield samples, self._answers

    def _decode(self, samples: Sequence[int], slot: int) -> list[HashedFile]:
        paths = (self._session.folder / f"batch-{slot}-{at}.bin" for at in range(len(self._groups)))
        return [write_batch(group.feeds, samples, path) for group, path in zip(self._groups, paths, strict=True)]

    def _run_group(self, group: FedCells, data: HashedFile, samples: Sequence[int]) -> None:
        session = self._session
        if not (cells := [cell for cell in group.cells if cell.id not in self.failed]):
            return
        for cell in cells:
            session.attempt(cell, partial(self._run_cell, cell, data, len(samples)))
            if cell.id not in self._answers:
                self.failed.add(cell.id)
        session.attempt(cells[-1], partial(session.target.unstage, [data]))

    def _run_cell(self, cell: ModelCell, data: HashedFile, samples: int) -> None:
        session, ports = self._session, cell.workload.signature.outputs
        try:
            with session.start_job(cell, fork=True, data=data, samples=samples) as job:
                answers = [
                    [stored_values(port, given.shape, given.data) for port, given in zip(ports, outputs, strict=True)]
                    for outputs in job.all_outputs(samples)
                ]
                result = job.finish()
        except RunnerFailure as failure:
            message = f"Its accuracy and agreement are unknown, because their pass failed: {failure}"
            session.outcomes.warn(cell, Notice("no_deviation", " ".join(message.split())))
            return
        # A delegate that gave way would be credited with the CPU's answers.
        if session.outcomes.note(cell, result):
            self._answers[cell.id] = answers
