"""Measure one device's cells: in turns, one round of each cell a turn, in seeded random order."""

import random
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from harness.files import FileChangedError
from harness.measure.cells import Cell
from harness.measure.connection import RunnerFailure
from harness.measure.diagnosis import diagnose
from harness.measure.job import Ending, start_job
from harness.measure.launcher import Launcher
from harness.measure.progress import Progress
from harness.measure.rounds import Pace, Round
from harness.measure.settings import Settings
from harness.results.store import RunWriter
from harness.runtimes.delegates import CPU_KERNELS
from harness.stats.intervals import least_rounds
from harness.units import format_shape

# Start-up and memory are reported from these; later rounds may be forks, which cost far less.
_NEW_PROCESS_ROUNDS = 3
_MOST_ROUNDS = 30
_DEFAULT_BUDGET_S_PER_CELL = 2.0


class DeviceSchedule:
    def __init__(
        self, launcher: Launcher, cells: Sequence[Cell], settings: Settings, writer: RunWriter, progress: Progress
    ) -> None:
        self._launcher = launcher
        self._cells = cells
        self._settings = settings
        self._effort = settings.effort
        self._writer = writer
        self._progress = progress
        self._device = launcher.target.facts.name
        self._paces: dict[int, Pace] = {}
        self._rounds: Counter[int] = Counter()
        self._last_round_s: dict[int, float] = {}
        self._spent_s = 0.0
        self._turn = 0

    def run(self) -> None:
        while due := self._due():
            random.Random(f"{self._settings.inputs.seed}/{self._turn}").shuffle(due)
            for cell in due:
                self._report(cell)
                self._measure(cell)
            self._turn += 1

    def _alive(self) -> list[Cell]:
        return [cell for cell in self._cells if self._writer.run.outcomes[cell.id].status in ("ok", "mismatch")]

    def _goal(self) -> int:
        """The rounds that each cell will get, as far as can be told now."""
        effort, alive = self._effort, self._alive()
        if effort.rounds and effort.budget_s is None:
            return effort.rounds
        least = least_rounds(len(self._writer.run.cells) - 1)
        if any(cell.id not in self._last_round_s for cell in alive):
            return effort.rounds or least
        budget_s = effort.budget_s or _DEFAULT_BUDGET_S_PER_CELL * len(alive)
        turn_s = sum(self._last_round_s[cell.id] for cell in alive)
        done = max(self._rounds[cell.id] for cell in alive)
        affordable = done + int(max(budget_s - self._spent_s, 0) / turn_s)
        if effort.budget_s is None:
            return min(max(affordable, least), _MOST_ROUNDS)
        return min(affordable, effort.rounds or affordable)

    def _due(self) -> list[Cell]:
        alive = self._alive()
        goal = self._goal() if alive else 0
        return [cell for cell in alive if self._rounds[cell.id] < goal]

    def _report(self, cell: Cell) -> None:
        alive, goal = self._alive(), self._goal()
        left = {other.id: max(goal - self._rounds[other.id], 0) for other in alive}
        known = all(cell_id in self._last_round_s for cell_id in left)
        seconds_left = sum(self._last_round_s[cell_id] * rounds for cell_id, rounds in left.items()) if known else None
        done = 1 - sum(left.values()) / (goal * len(alive))
        doing = f"round {self._rounds[cell.id] + 1}: {cell.subject.model.name}, {cell.setup.delegate.name}"
        self._progress.advance(self._device, done, seconds_left, doing)

    def _measure(self, cell: Cell) -> None:
        started = time.monotonic()
        try:
            with start_job(self._launcher, cell, fork=self._rounds[cell.id] >= _NEW_PROCESS_ROUNDS) as job:
                measured = Round(job)
                if pace := self._paces.get(cell.id):
                    measured.run(pace.warmups, pace.runs)
                else:
                    self._paces[cell.id] = measured.calibrate(self._effort)
                record, samples, ending = measured.finish(self._turn)
        except RunnerFailure as failure:
            self._fail(cell, failure)
            return
        except FileChangedError as error:
            self._writer.set_outcome(replace(self._writer.run.outcomes[cell.id], status="failed", message=str(error)))
            return
        if self._place(cell, ending):
            self._writer.add_round(record, samples)
            self._rounds[cell.id] += 1
            self._last_round_s[cell.id] = time.monotonic() - started
            self._spent_s += self._last_round_s[cell.id]

    def _place(self, cell: Cell, ending: Ending) -> bool:
        """Record where the model ran, and say whether the round's times are the delegate's."""
        outcome = replace(self._writer.run.outcomes[cell.id], placement=ending.placement)
        delegate = cell.setup.delegate.name
        if delegate not in CPU_KERNELS and ending.placement and not ending.placement.delegated:
            message = f"{delegate} took 0 of {ending.placement.nodes} nodes, so it has no time of its own."
            outcome = replace(outcome, status="fallback", message=message)
        self._writer.set_outcome(outcome)
        return outcome.status != "fallback"

    def _fail(self, cell: Cell, failure: RunnerFailure) -> None:
        feeds = cell.subject.workload.feeds if cell.subject.workload else ()
        resized = [
            f"Input '{feed.port.name}' is declared {format_shape(feed.port.tensor.shape_signature)} and got "
            f"{format_shape(feed.need.shape)}"
            for feed in feeds
            if feed.need.shape != feed.port.tensor.shape or -1 in feed.port.tensor.shape_signature[1:]
        ]
        message = diagnose(failure, cell.subject.model, resized)
        outcome = self._writer.run.outcomes[cell.id]
        self._writer.set_outcome(
            replace(outcome, status=failure.status, message=message, evidence=failure.evidence or None)
        )
