"""Measure one device's cells: in turns, one round of each cell a turn, in seeded random order."""

import random
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from harness.measure.instruments import Thermometer
from harness.measure.rounds import interleaved
from harness.measure.rounds.draws import Draw, Draws
from harness.measure.rounds.recording import Round, RoundCounts
from harness.measure.rounds.sustained import sustain
from harness.measure.rounds.timed_phases import run_phase
from harness.measure.session import DeviceSession
from harness.measure.stopping import StoppingRule
from harness.notices import Notice
from harness.plan.cells import Cell
from harness.results.metrics import METRICS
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
    def __init__(self, session: DeviceSession, cells: Sequence[Cell]) -> None:
        self._session = session
        self._cells = cells
        self._run = session.writer.run
        self._effort = session.settings.effort
        self._thermometer = Thermometer(session.target, session.settings.patience.cooling_s)
        self._stopping = StoppingRule(self._run, session.settings)
        self._turn = 0
        self._goal = 0
        ids = {cell.id for cell in cells}
        for record in self._run.rounds:
            if record.cell in ids:
                self._stopping.add(record)
                # A resumed run starts a new turn, so that no rounds are paired across the gap.
                self._turn = max(self._turn, record.index + 1)
        self._draws = Draws(
            session.settings.seed, max((sum(r.runs for r in own) for own in self._stopping.records.values()), default=0)
        )
        self._turn_draws: dict[int, Draw] = {}

    def run(self) -> None:
        device = self._session.target.facts.name
        while (alive := self._alive()) and device not in self._run.stopped_at_look:
            self._goal = self._stopping.goal(alive)
            if not (due := [cell for cell in alive if self._stopping.rounds(cell) < self._goal]):
                return
            if look := self._stopping.precise_at_look(alive):
                self._session.writer.stop_at_look(device, look)
                return
            generator = random.Random(f"{self._session.settings.seed}/{self._turn}")
            groups = self._group(self._survey(due))
            generator.shuffle(groups)
            slices = self._count_slices(groups)
            self._draw([cell for group in groups for cell in group], min(slices.values(), default=1))
            for number, group in enumerate(groups):
                self._report(group[0])
                if len(group) == 1:
                    self._take_round(group[0])
                else:
                    self._interleave(group, number, slices[number], generator)
                for cell in group:
                    self._session.require_placement(cell)
            self._turn += 1

    def _alive(self) -> list[Cell]:
        return list(filter(self._session.is_alive, self._cells))

    def _survey(self, due: Sequence[Cell]) -> list[Cell]:
        """Cells can share their samples only once all their speeds are known. This finds them, and stores nothing."""
        effort = self._effort

        def survey(cell: Cell) -> None:
            with ExitStack() as stack:
                measured = self._start(stack, cell, self._draws.order(cell.workload.samples))
                self._calibrate(measured)
                self._session.note(cell, measured.job.finish())

        for cell in due:
            counted = effort.runs or effort.sustain_s or effort.phases or cell.id in self._stopping.counts_by_cell
            if cell.workload.samples > 1 and not counted:
                self._session.attempt(cell, partial(survey, cell))
        return list(filter(self._session.is_alive, due))

    def _calibrate(self, measured: Round) -> RoundCounts:
        cell = measured.job.cell
        counts = self._stopping.counts_by_cell[cell.id] = measured.calibrate(
            self._effort, self._run.pacing, self._stopping.least_runs
        )
        if not counts.settled:
            self._session.warn(cell, _UNSETTLED)
        return counts

    def _count_slices(self, groups: Sequence[Sequence[Cell]]) -> dict[int, int]:
        """By the place of each group that is interleaved."""
        slices = {
            number: interleaved.count_slices([self._stopping.counts_by_cell[cell.id] for cell in group])
            for number, group in enumerate(groups)
            if len(group) > 1
        }
        # One draw of samples has to divide into the slices of every group.
        shared = any(cell.workload.samples > 1 for group in groups for cell in group)
        return dict.fromkeys(slices, min(slices.values(), default=1)) if shared else slices

    def _draw(self, due: Sequence[Cell], slices: int) -> None:
        several = [cell for cell in due if cell.workload.samples > 1]
        if self._effort.sustain_s or self._effort.phases:
            # These end by the clock. However far each cell gets, it has been evenly over the folder.
            self._turn_draws = {cell.id: self._draws.order(cell.workload.samples) for cell in several}
        else:
            runs = {cell.id: self._effort.runs or self._stopping.counts_by_cell[cell.id].runs for cell in several}
            self._turn_draws = self._draws.for_turn(several, runs, slices)

    def _runs(self, cell: Cell) -> int:
        draw = self._turn_draws.get(cell.id)
        return self._stopping.counts_by_cell[cell.id].runs if draw is None else draw.size

    def _group(self, due: Sequence[Cell]) -> list[list[Cell]]:
        effort, counts_by_cell = self._effort, self._stopping.counts_by_cell
        # Fixed counts and paced runs are taken as they are given. Start-up is steadiest with nothing else alive.
        plain = effort.runs or effort.warmup is not None or effort.sustain_s or self._run.pacing
        # A cell's first round shows how much memory it takes.
        known = [cell for cell in due if cell.id in counts_by_cell and self._stopping.rounds(cell)]
        free = [] if plain or self._run.judging.metric != "median" else known
        able = [cell for cell in free if interleaved.can_interleave(cell, counts_by_cell[cell.id])]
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
        left = {other.id: max(self._goal - stopping.rounds(other), 0) - part_done * (other is cell) for other in alive}
        costs_s = [self._effort.sustain_s or stopping.round_s(other) for other in alive]
        seconds_left = (
            None if None in costs_s else sum((c or 0) * n for c, n in zip(costs_s, left.values(), strict=True))
        )
        doing = f"round {stopping.rounds(cell) + 1}: {cell.workload.model.name}, {cell.configuration.delegate.name}"
        self._session.progress.advance(
            cell.device.name, 1 - sum(left.values()) / (self._goal * len(alive)), seconds_left, doing
        )

    def _start(self, stack: ExitStack, cell: Cell, draw: Draw | None, cores: tuple[int, ...] = ()) -> Round:
        fork = (
            self._stopping.rounds(cell) >= NEW_PROCESS_ROUNDS
            and not METRICS[self._run.judging.metric].needs_new_processes
        )
        job_options = self._session.job_options(cell, fork=fork, pacing=self._run.pacing, cores=cores)
        return Round(stack.enter_context(start_job(self._session.launcher, cell, job_options)), draw)

    def _store(self, measured: Round, stack: ExitStack, stopwatch: _Stopwatch, around: _Circumstances) -> None:
        cell = measured.job.cell
        record, samples, result = measured.finish(self._turn)
        stack.close()
        if self._session.note(cell, result):
            missed = record.missed_deadlines + around.missed_deadlines
            record = replace(replace(record, **vars(around)), duration_ns=stopwatch.read_ns(), missed_deadlines=missed)
            self._session.writer.add_round(record, samples)
            self._stopping.add(record, samples)

    def _take_round(self, cell: Cell) -> None:
        tries = 0

        def measure() -> None:
            nonlocal tries
            # After a drop the device may have restarted, so what follows is not paired with what came before.
            self._turn += tries > 0
            tries += 1
            self._measure_alone(cell)

        self._session.attempt(cell, measure)

    def _measure_alone(self, cell: Cell) -> None:
        condition = self._thermometer.before_round()
        around = _Circumstances(self._session.target.is_busy(), condition, self._thermometer.hot)
        with _Stopwatch() as stopwatch, ExitStack() as stack:
            measured = self._start(stack, cell, self._turn_draws.get(cell.id))
            if duration_s := self._effort.sustain_s:
                if not measured.warm_up(self._effort)[1]:
                    self._session.warn(cell, _UNSETTLED)
                progress, report = self._session.target.progress, partial(self._report, cell)
                with progress.allowing(_GRACE_S):
                    long_round = sustain(measured, duration_s, self._thermometer, report, progress.stop)
                    self._store(measured, stack, stopwatch, replace(around, **vars(long_round)))
                return
            if self._effort.phases:
                for phase, timed in zip(self._effort.phases, (False, True), strict=True):
                    run_phase(measured, phase, timed)
            elif counts := self._stopping.counts_by_cell.get(cell.id):
                measured.run(counts.warmups, self._runs(cell))
            else:
                self._calibrate(measured)
                measured.complete(self._runs(cell))
            self._store(measured, stack, stopwatch, around)

    def _interleave(self, group: Sequence[Cell], number: int, slices: int, generator: random.Random) -> None:
        session, counts_by_cell = self._session, self._stopping.counts_by_cell
        around = _Circumstances(session.target.is_busy(), group=number, slices=slices)
        stopwatches = {cell.id: _Stopwatch() for cell in group}
        rounds: dict[int, Round] = {}
        cores = interleaved.shared_core(session.target.facts, self._turn)

        def step(cell: Cell, work: Callable[[Cell], None]) -> None:
            """A cell that fails leaves the others to go on."""
            if session.is_alive(cell):
                with stopwatches[cell.id]:
                    session.attempt(cell, partial(work, cell))

        def start(cell: Cell) -> None:
            rounds[cell.id] = self._start(stacks[cell.id], cell, self._turn_draws.get(cell.id), cores)
            rounds[cell.id].run(counts_by_cell[cell.id].warmups, 0)

        def run_slice(cell: Cell) -> None:
            rounds[cell.id].run(*interleaved.slice_counts(counts_by_cell[cell.id], self._runs(cell), slices))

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
