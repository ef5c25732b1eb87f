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
from collections.abc import Mapping, Sequence

from harness.measure.rounds.recording import RoundCounts
from harness.plan.cells import Cell
from harness.results.records import DeviceFacts
from harness.targets.local import LOCAL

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


def can_interleave(cell: Cell, counts: RoundCounts) -> bool:
    configuration = cell.configuration
    on_cpu = configuration.delegate.kind.on_cpu
    return cell.device.name == LOCAL and on_cpu and configuration.threads == 1 and counts.run_ns <= _LONGEST_RUN_NS


def shared_core(device: DeviceFacts, turn: int) -> tuple[int, ...]:
    """Cores differ in speed from moment to moment, so a group shares one: each of the fastest in turn."""
    allowed = os.sched_getaffinity(0) if sys.platform == "linux" else set()
    usable = [own for cluster in device.clusters if (own := [core for core in cluster.cores if core in allowed])]
    return (usable[-1][turn % len(usable[-1])],) if usable else ()


def form_groups(cells: Sequence[Cell], rss_bytes: Mapping[int, int]) -> list[list[Cell]]:
    """Neighbours in `cells` go together, as far as memory allows."""
    groups: list[list[Cell]] = []
    for cell in cells:
        last = groups[-1] if groups else []
        if (
            last
            and len(last) < _MOST_CELLS
            and sum(rss_bytes[member.id] for member in (*last, cell)) <= _MOST_RSS_BYTES
        ):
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


def slice_counts(counts: RoundCounts, runs: int, slices: int) -> tuple[int, int]:
    """The untimed and the timed runs of each slice."""
    return min(math.ceil(_REWARM_NS / max(counts.run_ns, 1)), _MOST_REWARMS), math.ceil(runs / slices)


def slice_order(cells: Sequence[Cell], slices: int, generator: random.Random) -> list[Cell]:
    return [cell for _ in range(slices) for cell in generator.sample(cells, len(cells))]
