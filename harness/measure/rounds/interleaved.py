"""Rounds of several cells at once: their processes stay alive together, and run in short slices, one at a time.

A noisy machine changes speed within tens of milliseconds, so two whole rounds often meet different machines, and
two neighbouring slices seldom do. This is used only where waiting between slices cannot change a result: on this
machine's CPU with one thread. A phone's scheduler moves a process that often waits to a slower core, and the idle
workers of a thread pool spin on the cores that the next slice needs.
"""

import math
import os
import random
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial

from harness.measure.rounds.recording import Round, RoundCounts
from harness.measure.rounds.turn import Stopwatch, Turn
from harness.plan.cells import Cell
from harness.results.records.devices import DeviceFacts
from harness.targets.base import Traits

_MOST_CELLS = 12
_MOST_RSS_BYTES = 1_000_000_000
_SLICE_NS = 4_000_000
_LEAST_SLICES = 3
_MOST_SLICES = 12
_LEAST_RUNS_IN_A_SLICE = 2
# A longer inference spans the machine's changes of speed by itself.
_LONGEST_RUN_NS = 100_000_000
# Each slice starts with untimed runs, which bring the model back into the processor's caches.
_REWARM_NS = 300_000
_MOST_REWARMS = 20


def can_interleave(traits: Traits, cell: Cell, counts: RoundCounts) -> bool:
    return traits.is_host and cell.cpu_threads == 1 and counts.run_ns <= _LONGEST_RUN_NS


def _shared_core(device: DeviceFacts, turn: int) -> tuple[int, ...]:
    """Cores differ in speed from moment to moment, so a group shares one: each of the fastest in turn."""
    allowed = os.sched_getaffinity(0) if sys.platform == "linux" else set()
    for cluster in reversed(device.clusters):
        if usable := [core for core in cluster.cores if core in allowed]:
            return (usable[turn % len(usable)],)
    return ()


def form_groups(cells: Sequence[Cell], rss_bytes: Mapping[int, int]) -> list[list[Cell]]:
    """Neighbours in `cells` go together, as far as memory allows."""
    groups: list[list[Cell]] = []
    for cell in cells:
        last = groups[-1] if groups else []
        fits_in_memory = sum(rss_bytes[member.id] for member in (*last, cell)) <= _MOST_RSS_BYTES
        if last and len(last) < _MOST_CELLS and fits_in_memory:
            last.append(cell)
        else:
            groups.append([cell])
    return groups


def count_slices(counts_by_cell: Sequence[RoundCounts]) -> int:
    """As many as the cell with the fewest runs can fill, with no slice much shorter than a scheduler's tick."""
    filled = min(
        min(counts.runs / _LEAST_RUNS_IN_A_SLICE, counts.runs * counts.run_ns / _SLICE_NS) for counts in counts_by_cell
    )
    return min(max(math.ceil(filled), _LEAST_SLICES), _MOST_SLICES)


def _slice_counts(counts: RoundCounts, runs: int, slices: int) -> tuple[int, int]:
    """The untimed and the timed runs of each slice."""
    return min(math.ceil(_REWARM_NS / max(counts.run_ns, 1)), _MOST_REWARMS), math.ceil(runs / slices)


def take_rounds(turn: Turn, group: Sequence[Cell], number: int, slices: int, generator: random.Random) -> None:
    """`number` tells the group from the others of its turn."""
    session, counts_by_cell = turn.session, turn.stopping.counts_by_cell
    stopwatches = {cell.id: Stopwatch() for cell in group}
    rounds: dict[int, Round] = {}
    cores = _shared_core(session.target.facts, turn.index)

    def step(cell: Cell, work: Callable[[Cell], None]) -> None:
        """A cell that fails leaves the others to go on."""
        if session.outcomes.is_alive(cell):
            with stopwatches[cell.id]:
                session.attempt(cell, partial(work, cell))

    def start(cell: Cell) -> None:
        rounds[cell.id] = turn.start(stacks[cell.id], cell, turn.draws.get(cell.id), cores)
        rounds[cell.id].run(counts_by_cell[cell.id].warmups, 0)

    def run_slice(cell: Cell) -> None:
        rounds[cell.id].run(*_slice_counts(counts_by_cell[cell.id], turn.runs(cell), slices))

    def finish(cell: Cell) -> None:
        turn.store(rounds[cell.id], stacks[cell.id], stopwatches[cell.id], group=number, slices=slices, **readings)

    turn.instruments.start()
    with ExitStack() as outer:
        stacks = {cell.id: outer.enter_context(ExitStack()) for cell in group}
        for cell in generator.sample(group, len(group)):
            step(cell, start)
        for _ in range(slices):
            for cell in generator.sample(group, len(group)):
                step(cell, run_slice)
        readings = turn.instruments.stop(None)
        for cell in group:
            step(cell, finish)
