"""Measure one device's cells: in turns, one round of each cell a turn, in seeded random order."""

import random
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from harness.analysis.metrics import NEEDS_NEW_PROCESSES
from harness.measure.instruments import Thermometer
from harness.measure.rounds import interleaved
from harness.measure.rounds.draws import Draw, Draws
from harness.measure.rounds.recording import Pace, Round
from harness.measure.rounds.sustained import sustain
from harness.measure.rounds.timed_phases import run_phase
from harness.measure.session import Station
from harness.measure.stopping import Ledger
from harness.notices import Notice
from harness.plan.cells import Cell
from harness.results.records import Condition, Second
from harness.runner.job import start_job

# Start-up and memory are reported from these; later rounds may be forks, which cost far less.
NEW_PROCESS_ROUNDS = 3
# After an interrupt, a sustained round may take this long to end its inference and be stored.
_GRACE_S = 10
_UNSETTLED = Notice("unsettled", "Latency was still falling when warm-up reached its cap. Set a longer --warmup.")


@dataclass
class _Circumstances:
    """What the host knows of a round, beside what the runner says."""

    busy: bool
    condition: Condition | None = None
    hot: bool = False
    group: int | None = None
    slices: int = 1
    timeline: tuple[Second, ...] = ()
    histogram: tuple[tuple[int, int], ...] = ()
    missed_deadlines: int = 0  # in bursts whose samples were not kept
    cut_short: bool = False


class _Stopwatch:
    """Counts only the time inside its blocks, and can be read inside one."""

    def __init__(self) -> None:
        self._before_ns = self._started_ns = 0

    def __enter__(self) -> "_Stopwatch":
        self._started_ns = time.monotonic_ns()
        return self

    def __exit__(self, *_: object) -> None:
        self._before_ns = self.read_ns()

    def read_ns(self) -> int:
        return self._before_ns + time.monotonic_ns() - self._started_ns


class Schedule:
    def __init__(self, station: Station, cells: Sequence[Cell]) -> None:
        self._station = station
        self._cells = cells
        self._run = station.writer.run
        self._effort = station.settings.effort
        self._thermometer = Thermometer(station.target, station.settings.patience.cooling_s)
        self._ledger = Ledger(self._run, station.settings)
        self._turn = 0
        self._goal = 0
        ids = {cell.id for cell in cells}
        for record in self._run.rounds:
            if record.cell in ids:
                self._ledger.add(record)
                # A resumed run starts a new turn, so that no rounds are paired across the gap.
                self._turn = max(self._turn, record.index + 1)
        self._draws = Draws(
            station.settings.seed, max((sum(r.runs for r in own) for own in self._ledger.records.values()), default=0)
        )
        self._turn_draws: dict[int, Draw] = {}

    def run(self) -> None:
        device = self._station.target.facts.name
        while (alive := self._alive()) and device not in self._run.stopped_at_look:
            self._goal = self._ledger.goal(alive)
            if not (due := [cell for cell in alive if self._ledger.rounds(cell) < self._goal]):
                return
            if look := self._ledger.precise_at_look(alive):
                self._station.writer.stop_at_look(device, look)
                return
            generator = random.Random(f"{self._station.settings.seed}/{self._turn}")
            groups = self._group(self._survey(due))
            generator.shuffle(groups)
            slices = self._count_slices(groups)
            self._draw([cell for group in groups for cell in group], min(slices.values(), default=1))
            for number, group in enumerate(groups):
                self._report(group[0])
                if len(group) == 1:
                    self._take_round(group[0])
                else:
                    self._alternate(group, number, slices[number], generator)
                for cell in group:
                    self._station.require_placement(cell)
            self._turn += 1

    def _alive(self) -> list[Cell]:
        return list(filter(self._station.is_alive, self._cells))

    def _survey(self, due: Sequence[Cell]) -> list[Cell]:
        """Cells can share their samples only once all their speeds are known. This finds them, and stores nothing."""
        effort = self._effort

        def survey(cell: Cell) -> None:
            with ExitStack() as stack:
                measured = self._start(stack, cell, self._draws.order(cell.subject.samples))
                self._calibrate(measured)
                self._station.note(cell, measured.job.finish())

        for cell in due:
            counted = effort.runs or effort.sustain_s or effort.phases or cell.id in self._ledger.paces
            if cell.subject.samples > 1 and not counted:
                self._station.attempt(cell, partial(survey, cell))
        return list(filter(self._station.is_alive, due))

    def _calibrate(self, measured: Round) -> Pace:
        cell = measured.job.cell
        pace = self._ledger.paces[cell.id] = measured.calibrate(self._effort, self._run.pacing, self._ledger.least_runs)
        if not pace.settled:
            self._station.warn(cell, _UNSETTLED)
        return pace

    def _count_slices(self, groups: Sequence[Sequence[Cell]]) -> dict[int, int]:
        """By the place of each group that alternates."""
        slices = {
            number: interleaved.count_slices([self._ledger.paces[cell.id] for cell in group])
            for number, group in enumerate(groups)
            if len(group) > 1
        }
        # One draw of samples has to divide into the slices of every group.
        shared = any(cell.subject.samples > 1 for group in groups for cell in group)
        return dict.fromkeys(slices, min(slices.values(), default=1)) if shared else slices

    def _draw(self, due: Sequence[Cell], slices: int) -> None:
        several = [cell for cell in due if cell.subject.samples > 1]
        if self._effort.sustain_s or self._effort.phases:
            # These end by the clock. However far each cell gets, it has been evenly over the folder.
            self._turn_draws = {cell.id: self._draws.order(cell.subject.samples) for cell in several}
        else:
            runs = {cell.id: self._effort.runs or self._ledger.paces[cell.id].runs for cell in several}
            self._turn_draws = self._draws.for_turn(several, runs, slices)

    def _runs(self, cell: Cell) -> int:
        draw = self._turn_draws.get(cell.id)
        return self._ledger.paces[cell.id].runs if draw is None else draw.size

    def _group(self, due: Sequence[Cell]) -> list[list[Cell]]:
        effort, paces = self._effort, self._ledger.paces
        # Fixed counts and paced runs are taken as they are given. Start-up is steadiest with nothing else alive.
        plain = effort.runs or effort.warmup is not None or effort.sustain_s or self._run.pacing
        # A cell's first round shows how much memory it takes.
        known = [cell for cell in due if cell.id in paces and self._ledger.rounds(cell)]
        free = [] if plain or self._run.judging.metric != "median" else known
        able = [cell for cell in free if interleaved.can_alternate(cell, paces[cell.id])]
        if self._run.judging.fail_if_slower is not None:
            # Where not all fit in one group, a gate needs the models together.
            able.sort(key=lambda cell: (str(cell.setup.delegate), cell.setup.runtime.label, cell.setup.cores or ""))
        rss_bytes = {cell.id: self._ledger.records[cell.id][0].peak_rss_bytes or 0 for cell in able}
        return interleaved.form_groups(able, rss_bytes) + [[cell] for cell in due if cell.id not in rss_bytes]

    def _report(self, cell: Cell, part_done: float = 0) -> None:
        ledger, alive = self._ledger, self._alive()
        left = {other.id: max(self._goal - ledger.rounds(other), 0) - part_done * (other is cell) for other in alive}
        costs_s = [self._effort.sustain_s or ledger.round_s(other) for other in alive]
        seconds_left = (
            None if None in costs_s else sum((c or 0) * n for c, n in zip(costs_s, left.values(), strict=True))
        )
        doing = f"round {ledger.rounds(cell) + 1}: {cell.subject.model.name}, {cell.setup.delegate.name}"
        self._station.progress.advance(
            cell.device.name, 1 - sum(left.values()) / (self._goal * len(alive)), seconds_left, doing
        )

    def _start(self, stack: ExitStack, cell: Cell, draw: Draw | None, cores: tuple[int, ...] = ()) -> Round:
        fork = self._ledger.rounds(cell) >= NEW_PROCESS_ROUNDS and self._run.judging.metric not in NEEDS_NEW_PROCESSES
        variation = self._station.variation(cell, fork=fork, pacing=self._run.pacing, cores=cores)
        return Round(stack.enter_context(start_job(self._station.launcher, cell, variation)), draw)

    def _store(self, measured: Round, stack: ExitStack, stopwatch: _Stopwatch, around: _Circumstances) -> None:
        cell = measured.job.cell
        record, samples, ending = measured.finish(self._turn)
        stack.close()
        if self._station.note(cell, ending):
            missed = record.missed_deadlines + around.missed_deadlines
            record = replace(replace(record, **vars(around)), duration_ns=stopwatch.read_ns(), missed_deadlines=missed)
            self._station.writer.add_round(record, samples)
            self._ledger.add(record, samples)

    def _take_round(self, cell: Cell) -> None:
        tries = 0

        def measure() -> None:
            nonlocal tries
            # After a drop the device may have restarted, so what follows is not paired with what came before.
            self._turn += tries > 0
            tries += 1
            self._measure_alone(cell)

        self._station.attempt(cell, measure)

    def _measure_alone(self, cell: Cell) -> None:
        condition = self._thermometer.before_round()
        around = _Circumstances(self._station.target.is_busy(), condition, self._thermometer.hot)
        with _Stopwatch() as stopwatch, ExitStack() as stack:
            measured = self._start(stack, cell, self._turn_draws.get(cell.id))
            if duration_s := self._effort.sustain_s:
                if not measured.warm_up(self._effort)[1]:
                    self._station.warn(cell, _UNSETTLED)
                watch, report = self._station.target.watch, partial(self._report, cell)
                with watch.allowing(_GRACE_S):
                    long_round = sustain(measured, duration_s, self._thermometer, report, watch.stop)
                    self._store(measured, stack, stopwatch, replace(around, **vars(long_round)))
                return
            if self._effort.phases:
                for phase, timed in zip(self._effort.phases, (False, True), strict=True):
                    run_phase(measured, phase, timed)
            elif pace := self._ledger.paces.get(cell.id):
                measured.run(pace.warmups, self._runs(cell))
            else:
                self._calibrate(measured)
                measured.complete(self._runs(cell))
            self._store(measured, stack, stopwatch, around)

    def _alternate(self, group: Sequence[Cell], number: int, slices: int, generator: random.Random) -> None:
        station, paces = self._station, self._ledger.paces
        around = _Circumstances(station.target.is_busy(), group=number, slices=slices)
        stopwatches = {cell.id: _Stopwatch() for cell in group}
        rounds: dict[int, Round] = {}
        cores = interleaved.shared_core(station.target.facts, self._turn)

        def step(cell: Cell, work: Callable[[Cell], None]) -> None:
            """A cell that fails leaves the others to go on."""
            if station.is_alive(cell):
                with stopwatches[cell.id]:
                    station.attempt(cell, partial(work, cell))

        def start(cell: Cell) -> None:
            rounds[cell.id] = self._start(stacks[cell.id], cell, self._turn_draws.get(cell.id), cores)
            rounds[cell.id].run(paces[cell.id].warmups, 0)

        def run_slice(cell: Cell) -> None:
            rounds[cell.id].run(*interleaved.slice_counts(paces[cell.id], self._runs(cell), slices))

        def finish(cell: Cell) -> None:
            self._store(rounds[cell.id], stacks[cell.id], stopwatches[cell.id], around)

        with ExitStack() as outer:
            stacks = {cell.id: outer.enter_context(ExitStack()) for cell in group}
            for cell in generator.sample(group, len(group)):
                step(cell, start)
            for cell in interleaved.slice_order(group, slices, generator):
                step(cell, run_slice)
            for cell in group:
                step(cell, finish)
