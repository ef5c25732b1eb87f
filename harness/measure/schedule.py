"""Measure one device's cells: in turns, one round of each cell a turn, in seeded random order."""

import random
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from harness.limits import MAX_ROUNDS
from harness.measure.cells import Cell
from harness.measure.cooling import Thermometer, is_hot
from harness.measure.job import start_job
from harness.measure.rounds import Pace, Round
from harness.measure.station import Station
from harness.results.records import RoundRecord
from harness.stats.intervals import least_rounds

# Start-up and memory are reported from these; later rounds may be forks, which cost far less.
_NEW_PROCESS_ROUNDS = 3
_MOST_ROUNDS = 30
_DEFAULT_BUDGET_S_PER_CELL = 2.0


class Schedule:
    def __init__(self, station: Station, cells: Sequence[Cell]) -> None:
        self._station = station
        self._cells = cells
        self._effort = station.settings.effort
        self._thermometer = Thermometer(station.target, station.settings.patience.cooling_s)
        self._paces: dict[int, Pace] = {}
        self._rounds: Counter[int] = Counter()
        self._last_round_s: dict[int, float] = {}
        self._spent_s = 0.0
        self._turn = 0
        ids = {cell.id for cell in cells}
        for record in station.writer.run.rounds:
            if record.cell in ids:
                self._count(record)
                # A resumed run starts a new turn, so that no rounds are paired across the gap.
                self._turn = max(self._turn, record.index + 1)

    def run(self) -> None:
        while due := self._due():
            random.Random(f"{self._station.settings.inputs.seed}/{self._turn}").shuffle(due)
            for cell in due:
                self._report(cell)
                self._take_round(cell)
            self._turn += 1

    def _count(self, record: RoundRecord) -> None:
        self._paces.setdefault(record.cell, Pace(record.warmups, record.runs))
        self._rounds[record.cell] += 1
        self._last_round_s[record.cell] = record.duration_ns / 1e9
        self._spent_s += record.duration_ns / 1e9

    def _alive(self) -> list[Cell]:
        return list(filter(self._station.is_alive, self._cells))

    def _goal(self, alive: Sequence[Cell]) -> int:
        """The rounds that each cell will get, as far as can be told now."""
        effort = self._effort
        if effort.rounds and effort.budget_s is None:
            return effort.rounds
        least = least_rounds(self._station.writer.run.most_comparisons)
        if any(cell.id not in self._last_round_s for cell in alive):
            return effort.rounds or least
        budget_s = effort.budget_s or _DEFAULT_BUDGET_S_PER_CELL * len(alive)
        turn_s = sum(self._last_round_s[cell.id] for cell in alive)
        done = max(self._rounds[cell.id] for cell in alive)
        affordable = done + int(max(budget_s - self._spent_s, 0) / turn_s)
        if effort.budget_s is None:
            return min(max(affordable, least), _MOST_ROUNDS)
        return min(affordable, effort.rounds or MAX_ROUNDS)

    def _due(self) -> list[Cell]:
        alive = self._alive()
        goal = self._goal(alive) if alive else 0
        return [cell for cell in alive if self._rounds[cell.id] < goal]

    def _report(self, cell: Cell) -> None:
        alive = self._alive()
        goal = self._goal(alive)
        left = {other.id: max(goal - self._rounds[other.id], 0) for other in alive}
        known = all(cell_id in self._last_round_s for cell_id in left)
        seconds_left = sum(self._last_round_s[cell_id] * rounds for cell_id, rounds in left.items()) if known else None
        done = 1 - sum(left.values()) / (goal * len(alive))
        doing = f"round {self._rounds[cell.id] + 1}: {cell.subject.model.name}, {cell.setup.delegate.name}"
        self._station.progress.advance(cell.device.name, done, seconds_left, doing)

    def _take_round(self, cell: Cell) -> None:
        station = self._station
        tries = 0

        def measure() -> None:
            nonlocal tries
            # After a drop the device may have restarted, so what follows is not paired with what came before.
            self._turn += tries > 0
            tries += 1
            self._measure(cell)

        station.attempt(cell, measure)
        station.require_placement(cell)

    def _measure(self, cell: Cell) -> None:
        station = self._station
        condition = self._thermometer.before_round()
        started_ns = time.monotonic_ns()
        variation = station.variation(cell, fork=self._rounds[cell.id] >= _NEW_PROCESS_ROUNDS)
        with start_job(station.launcher, cell, variation) as job:
            measured = Round(job)
            if pace := self._paces.get(cell.id):
                measured.run(pace.warmups, pace.runs)
            else:
                measured.calibrate(self._effort)
            record, samples, ending = measured.finish(self._turn)
        if station.note(cell, ending):
            record = replace(
                record, duration_ns=time.monotonic_ns() - started_ns, condition=condition, hot=is_hot(condition)
            )
            station.writer.add_round(record, samples)
            self._count(record)
