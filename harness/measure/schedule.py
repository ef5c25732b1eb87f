"""Measure one device's cells: in turns, one round of each cell a turn, in seeded random order."""

import random
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from itertools import chain, combinations, count
from typing import TypeVar

from harness.analysis.compare.comparisons import contests
from harness.analysis.compare.pairs import find_versions
from harness.measure.instruments import Instruments
from harness.measure.rounds import plain, sustained, timed_phases
from harness.measure.rounds.alternating import GroupRound, failed_together
from harness.measure.rounds.calibration import calibrate
from harness.measure.rounds.draws import Draws
from harness.measure.rounds.groups import LONGEST_RUN_NS, form_groups, room_bytes, too_large
from harness.measure.rounds.turn import Turn
from harness.measure.session import DeviceSession
from harness.measure.stopping import StoppingRule
from harness.notices import FAILED_TOGETHER, NOT_ALTERNATED
from harness.plan.cells import Cell
from harness.plan.settings import Effort
from harness.targets.base import RepeatedDropError

T = TypeVar("T")


def _round_policy(effort: Effort) -> Callable[[Turn, Cell], None]:
    """How a cell that is alone takes its round."""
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
            due = self._survey(due)
            self._draw(due)
            groups = self._group(due)
            random.Random(f"{self._session.settings.seed}/{self._turn.index}").shuffle(groups)
            for number, group in enumerate(groups):
                self._report(group[0])
                if len(group) == 1:
                    self._take_round(group[0])
                else:
                    self._take_rounds(group, number)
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

    def _draw(self, due: Sequence[Cell]) -> None:
        several = [cell for cell in due if cell.samples > 1]
        if self._effort.sustain_s or self._effort.phases:
            # These end by the clock. However far each cell gets, it has been evenly over the folder.
            self._turn.draws = {cell.id: self._draws.order(cell.samples) for cell in several}
        else:
            runs = {cell.id: self._effort.runs or self._stopping.counts_by_cell[cell.id].runs for cell in several}
            self._turn.draws = self._draws.for_turn(several, runs)

    def _can_alternate(self, cell: Cell) -> bool:
        counts = self._stopping.counts_by_cell.get(cell.id)
        if not self._session.settings.lets_cells_alternate:
            return False
        if any(notice.code in (NOT_ALTERNATED, FAILED_TOGETHER) for notice in self._session.outcomes.of(cell).notices):
            return False
        # Its first round, alone, shows its speed and how much memory it takes.
        return counts is not None and counts.run_ns <= LONGEST_RUN_NS and self._stopping.rounds(cell) > 0

    @cached_property
    def _room_bytes(self) -> int:
        target = self._session.target
        return room_bytes(target.persist(target.available_memory_bytes, self._session.settings.patience))

    def _group(self, due: Sequence[Cell]) -> list[list[Cell]]:
        able = {cell.id: cell for cell in due if self._can_alternate(cell)}
        if len(able) < 2:
            return [[cell] for cell in due]
        peak_bytes = {cell_id: self._stopping.records[cell_id][0].peak_rss_bytes or 0 for cell_id in able}
        versions = find_versions(self._run, self._run.judging).shown_pairs(self._run)
        for old, new in versions:
            if old in able and new in able and peak_bytes[old] + peak_bytes[new] > self._room_bytes:
                self._session.outcomes.warn(able[new], too_large(peak_bytes[old] + peak_bytes[new], self._room_bytes))
        rivals = [[cell.id for cell in contest] for contest in contests(self._run.cells, set(able))]
        # Versions come first, because the smallest changes are looked for between them.
        compared = chain(versions, *(combinations(contest, 2) for contest in rivals))
        alone = [[cell] for cell in due if cell.id not in able]
        return form_groups(list(able.values()), compared, peak_bytes, self._room_bytes) + alone

    def _report(self, cell: Cell, part_done: float = 0) -> None:
        stopping, alive = self._stopping, self._alive()
        left: dict[int, float] = {other.id: max(self._goal - stopping.rounds(other), 0) for other in alive}
        if cell.id in left:
            left[cell.id] -= part_done
        expected_s, before = self._session.expected_round_s, self._session.share_done
        costs_s = [self._effort.sustain_s or stopping.round_s(other) or expected_s.get(other.id) for other in alive]
        seconds_left = None
        if None not in costs_s:
            seconds_left = sum((cost_s or 0) * rounds for cost_s, rounds in zip(costs_s, left.values(), strict=True))
        doing = f"round {stopping.rounds(cell) + 1}: {cell.name}, {cell.configuration.delegate.name}"
        share_left = sum(left.values()) / (self._goal * len(alive))
        self._session.progress.advance(cell.device.name, 1 - (1 - before) * share_left, seconds_left, doing)

    def _anew_after_a_drop(self, work: Callable[[], T]) -> Callable[[], T]:
        """The device may have restarted, so what follows a drop is not paired with what came before."""
        tries = count()

        def attempt() -> T:
            if next(tries):
                self._turn.index += 1
            return work()

        return attempt

    def _take_round(self, cell: Cell) -> None:
        self._session.attempt(cell, self._anew_after_a_drop(partial(_round_policy(self._effort), self._turn, cell)))

    def _take_rounds(self, group: Sequence[Cell], number: int) -> None:
        session = self._session
        # Each order of loading is followed by its reverse, so that being first cannot favour a cell.
        pair_of_turns, is_second = divmod(self._stopping.rounds(group[0]) - 1, 2)
        order = random.Random(f"{session.settings.seed}/order {pair_of_turns}").sample(group, len(group))
        take = self._anew_after_a_drop(lambda: GroupRound(self._turn, number).take(order[::-1] if is_second else order))
        try:
            leavers = session.target.persist(take, session.settings.patience)
        except RepeatedDropError:
            leavers = {cell.id: failed_together("the device dropped its connection at each try.") for cell in group}
        for cell in group:
            if cell.id in leavers and session.outcomes.is_alive(cell):
                self._take_round(cell)
                if session.outcomes.is_alive(cell):
                    session.outcomes.warn(cell, leavers[cell.id])
