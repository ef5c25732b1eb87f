"""A turn gives each of a device's cells one round. This is what every way of taking that round shares."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from harness.measure.instruments import Instruments
from harness.measure.rounds.draws import Draw
from harness.measure.rounds.recording import FinishedRound, Round
from harness.measure.session import DeviceSession
from harness.measure.stopping import StoppingRule
from harness.plan.cells import Cell


class Stopwatch:
    """Counts only the time inside its blocks, and can be read inside one."""

    def __init__(self) -> None:
        self._before_ns = self._started_ns = 0

    def __enter__(self) -> "Stopwatch":
        self._started_ns = time.monotonic_ns()
        return self

    def __exit__(self, *_: object) -> None:
        self._before_ns = self.read_ns()

    def read_ns(self) -> int:
        return self._before_ns + time.monotonic_ns() - self._started_ns


@dataclass
class Turn:
    session: DeviceSession
    stopping: StoppingRule
    instruments: Instruments
    report: Callable[[Cell, float], None]  # is told how much of the cell's round is done
    index: int = 0
    draws: dict[int, Draw] = field(default_factory=dict)  # by cell id

    def runs(self, cell: Cell) -> int:
        draw = self.draws.get(cell.id)
        return self.stopping.counts_by_cell[cell.id].runs if draw is None else draw.size

    def start(self, stack: ExitStack, cell: Cell, draw: Draw | None) -> Round:
        """The round's process ends with `stack`."""
        fork = not self.stopping.needs_new_process(cell)
        job = self.session.start_job(cell, fork=fork, pacing=self.session.writer.run.pacing)
        return Round(cell, stack.enter_context(job), draw)

    def store(self, cell: Cell, finished: FinishedRound, stopwatch: Stopwatch, **fields: Any) -> None:
        """`fields` go into the round's record."""
        if self.session.outcomes.note(cell, finished.result):
            record = replace(finished.record, duration_ns=stopwatch.read_ns(), **fields)
            self.session.writer.add_round(record, finished.samples)
            self.stopping.add(record, finished.samples)

    @contextmanager
    def alone(self, cell: Cell) -> Iterator[tuple[Round, Callable[..., None]]]:
        """A round with no other process alive, and the function that stores it."""
        self.instruments.start()
        with Stopwatch() as stopwatch, ExitStack() as stack:
            measured = self.start(stack, cell, self.draws.get(cell.id))

            def store(**fields: Any) -> None:
                readings = self.instruments.stop(measured.job.pid)
                finished = measured.finish(self.index, readings["busy"])
                stack.close()
                self.store(cell, finished, stopwatch, **readings, **fields)

            yield measured, store
