"""Measure one device's cells: in turns, one round of each cell a turn, in seeded random order."""

import random
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

from harness.measure.instruments import Instruments
from harness.measure.rounds import interleaved, plain, sustained, timed_phases
from harness.measure.rounds.calibration import calibrate
from harness.measure.rounds.draws import Draws
from harness.measure.rounds.turn import Turn
from harness.measure.session import DeviceSession
from harness.measure.stopping import StoppingRule
from harness.plan.cells import Cell
from harness.plan.settings import Effort


def _round_policy(effort: Effort) -> Callable[[Turn, Cell], None]:
    """How a cell that is not interleaved takes its round."""
    if effort.sustain_s:
        return sustained.take_round
    return timed_phases.take_round if effort.phases else plain.take_round


class Schedule:
    def __init__(self, session: DeviceSession, cells: Sequence[Cell]) -> None:
        self._session = session
        self._cells = cells
        self._run = session.writer.run
        self._effort = session.settings.effort
        self._stopping = StoppingRule(self._run, session.settings)
        instruments = Instruments(session.target, session.settings.patience)
        self._turn = Turn(session, self._stopping, instruments, self._report)
        self._goal = 0
        ids = {cell.id for cell in cells}
        for record in self._run.rounds:
            if record.cell in ids:
                self._stopping.add(record)
                # A resumed run starts a new turn, so that no rounds are paired across the gap.
                self._turn.index = max(self._turn.index, record.index + 1)
        runs_by_cell = [sum(record.runs for record in records) for records in self._stopping.records.values()]
        self._draws = Draws(session.settings.seed, max(runs_by_cell, default=0))

    def run(self) -> None:
        while alive := self._alive():
            name = self._run.schedule_of(self._run.cells[alive[0].id])
            if name in self._run.stopped_at_look:
                return
            self._goal = self._stopping.goal(alive)
            if not (due := [cell for cell in alive if self._stopping.rounds(cell) < self._goal]):
                return
            if look := self._stopping.is_done_at_look(alive):
                self._session.writer.stop_at_look(name, look)
                return
            generator = random.Random(f"{self._session.settings.seed}/{self._turn.index}")
            groups = self._group(self._survey(due))
            generator.shuffle(groups)
            slices = self._count_slices(groups)
            self._draw([cell for group in groups for cell in group], min(slices.values(), default=1))
            for number, group in enumerate(groups):
                self._report(group[0])
                if len(group) == 1:
                    self._take_round(group[0])
                else:
                    interleaved.take_rounds(self._turn, group, number, slices[number], generator)
                for cell in group:
                    self._session.outcomes.require_placement(cell)
            self._turn.index += 1

    def _alive(self) -> list[Cell]:
        return list(filter(self._session.outcomes.is_alive, self._cells))

    def _survey(self, due: Sequence[Cell]) -> list[Cell]:
        """Cells can share their samples only once all their speeds are known. This finds them, and stores nothing."""
        effort = self._effort

        def survey(cell: Cell) -> None:
            with ExitStack() as stack:
                measured = self._turn.start(stack, cell, self._draws.order(cell.samples))
                calibrate(self._turn, measured)
                self._session.outcomes.note(cell, measured.job.finish())

        for cell in due:
            counted = effort.runs or effort.sustain_s or effort.phases or cell.id in self._stopping.counts_by_cell
            if cell.samples > 1 and not counted:
                self._session.attempt(cell, partial(survey, cell))
        return list(filter(self._session.outcomes.is_alive, due))

    def _count_slices(self, groups: Sequence[Sequence[Cell]]) -> dict[int, int]:
        """By the place of each group that is interleaved."""
        slices = {
            number: interleaved.count_slices([self._stopping.counts_by_cell[cell.id] for cell in group])
            for number, group in enumerate(groups)
            if len(group) > 1
        }
        # One draw of samples has to divide into the slices of every group.
        shared = any(cell.samples > 1 for group in groups for cell in group)
        return dict.fromkeys(slices, min(slices.values(), default=1)) if shared else slices

    def _draw(self, due: Sequence[Cell], slices: int) -> None:
        several = [cell for cell in due if cell.samples > 1]
        if self._effort.sustain_s or self._effort.phases:
            # These end by the clock. However far each cell gets, it has been evenly over the folder.
            self._turn.draws = {cell.id: self._draws.order(cell.samples) for cell in several}
        else:
            runs = {cell.id: self._effort.runs or self._stopping.counts_by_cell[cell.id].runs for cell in several}
            self._turn.draws = self._draws.for_turn(several, runs, slices)

    def _group(self, due: Sequence[Cell]) -> list[list[Cell]]:
        effort, counts_by_cell = self._effort, self._stopping.counts_by_cell
        # Fixed counts and paced runs are taken as they are given. Start-up is steadiest with nothing else alive.
        as_given = effort.runs or effort.warmup is not None or effort.sustain_s or self._run.pacing
        # A cell's first round shows how much memory it takes.
        known = [cell for cell in due if cell.id in counts_by_cell and self._stopping.rounds(cell)]
        free = [] if as_given or self._run.judging.metric != "median" else known
        able = [
            cell
            for cell in free
            if interleaved.can_interleave(self._session.target.traits, cell, counts_by_cell[cell.id])
        ]
        if self._run.judging.fail_if_slower is not None:
            # Where not all fit in one group, a gate needs the models together.
            able.sort(
                key=lambda cell: (
                    str(cell.configuration.delegate),
                    cell.configuration.runtime.label,
                    cell.configuration.cores or "",
                )
            )
        rss_bytes = {cell.id: self._stopping.records[cell.id][0].peak_rss_bytes or 0 for cell in able}
        return interleaved.form_groups(able, rss_bytes) + [[cell] for cell in due if cell.id not in rss_bytes]

    def _report(self, cell: Cell, part_done: float = 0) -> None:
        stopping, alive = self._stopping, self._alive()
        left: dict[int, float] = {other.id: max(self._goal - stopping.rounds(other), 0) for other in alive}
        if cell.id in left:
            left[cell.id] -= part_done
        costs_s = [self._effort.sustain_s or stopping.round_s(other) for other in alive]
        seconds_left = None
        if None not in costs_s:
            seconds_left = sum((cost_s or 0) * rounds for cost_s, rounds in zip(costs_s, left.values(), strict=True))
        doing = f"round {stopping.rounds(cell) + 1}: {cell.name}, {cell.configuration.delegate.name}"
        self._session.progress.advance(
            cell.device.name, 1 - sum(left.values()) / (self._goal * len(alive)), seconds_left, doing
        )

    def _take_round(self, cell: Cell) -> None:
        tries = 0

        def measure() -> None:
            nonlocal tries
            # After a drop the device may have restarted, so what follows is not paired with what came before.
            if tries:
                self._turn.index += 1
            tries += 1
            _round_policy(self._effort)(self._turn, cell)

        self._session.attempt(cell, measure)
