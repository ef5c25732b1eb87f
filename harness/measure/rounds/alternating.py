"""The rounds of a group of cells, whose processes then stay alive and alternate in short slices.

Noise lasts longer than an inference and shorter than a round. So two whole rounds often meet different machines, and
two neighbouring slices seldom do. Each cell has a process of its own, and first takes a plain round in it, which gives
its own figures. The slices give only the ratios between the cells.
"""

import math
import statistics
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

from harness.errors import HarnessError
from harness.measure.rounds.groups import shared_cores
from harness.measure.rounds.processor_time import ProcessorTime
from harness.measure.rounds.recording import Round, RoundCounts
from harness.measure.rounds.turn import Stopwatch, Turn
from harness.notices import FAILED_TOGETHER, NOT_ALTERNATED, Notice
from harness.plan.cells import Cell
from harness.results.writer import StorageError
from harness.runner.connection import RunnerFailure
from harness.runner.job import LONGEST_REST_NS
from harness.runner.logs import delegate_reason
from harness.targets.base import DeviceLostError
from harness.units import format_ns

# No slice is much shorter than a scheduler's tick.
_SLICE_NS = 4_000_000
_MOST_RUNS_IN_A_SLICE = 100
# Each slice starts with untimed runs, which wake the workers and bring the model back into the processor's caches.
_LEAD_IN_NS = 300_000
_MOST_LEAD_IN_RUNS = 20
_LEAST_SLICES = 2
_MOST_SLICES = 12

_NEVER_RESTS = Notice(
    NOT_ALTERNATED,
    f"A thread of its runtime was still at work {format_ns(LONGEST_REST_NS)} after an inference, and would have slowed "
    "any other model. So it was compared by separate rounds, which find only larger changes.",
)


def failed_together(cause: str) -> Notice:
    return Notice(
        FAILED_TOGETHER,
        "It failed while another model was loaded, and not when it tried again alone. So it was compared by separate "
        f"rounds, which find only larger changes. The failure was: {cause}",
    )


def _slice_runs(counts: RoundCounts) -> tuple[int, int]:
    """The untimed and the timed runs."""
    run_ns = max(counts.run_ns, 1)
    lead_in = min(math.ceil(_LEAD_IN_NS / run_ns), _MOST_LEAD_IN_RUNS)
    return lead_in, min(math.ceil(_SLICE_NS / run_ns), _MOST_RUNS_IN_A_SLICE)


def count_slices(group: Sequence[RoundCounts]) -> int:
    """About as many as take as long as the plain rounds did. It is even, so that each order comes equally often."""
    plain_ns = sum((counts.warmups + counts.runs) * counts.run_ns for counts in group)
    slice_ns = sum(sum(_slice_runs(counts)) * counts.run_ns for counts in group)
    return min(max(2 * round(plain_ns / max(slice_ns, 1) / 2), _LEAST_SLICES), _MOST_SLICES)


@dataclass
class _Member:
    cell: Cell
    stack: ExitStack  # its process ends with this
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    measured: Round = field(init=False)
    readings: dict[str, Any] = field(default_factory=dict)
    slices_ns: list[int | None] = field(default_factory=list)


class GroupRound:
    def __init__(self, turn: Turn, number: int) -> None:
        """`number` tells the group from the others of its turn."""
        self._turn = turn
        self._number = number
        self._members: list[_Member] = []
        self._leavers: dict[int, Notice] = {}

    def take(self, cells: Sequence[Cell]) -> dict[int, Notice]:
        """They are loaded in this order. Return why, by id, for each cell that must take its rounds alone instead."""
        with ExitStack() as stack:
            for cell in cells:
                self._turn.instruments.start()
                self._members.append(_Member(cell, stack.enter_context(ExitStack())))
                self._step(self._members[-1], self._take_plain_round)
            self._alternate()
            self._each(self._members, self._store)
        return self._leavers

    def _leave(self, member: _Member, why: Notice) -> None:
        self._members.remove(member)
        self._leavers[member.cell.id] = why
        member.stack.close()

    def _each(self, members: Sequence[_Member], work: Callable[[_Member], None]) -> None:
        for member in list(members):
            self._step(member, work)

    def _step(self, member: _Member, work: Callable[[_Member], None]) -> None:
        """A cell that fails beside others is not blamed yet, and leaves them to go on."""
        self._turn.session.current = member.cell
        try:
            with member.stopwatch:
                work(member)
        except (DeviceLostError, StorageError):
            raise
        except HarnessError as error:
            self._leave(member, failed_together(str(error)))
        except RunnerFailure as failure:
            outcomes = self._turn.session.outcomes
            self._leave(member, failed_together(outcomes.explain(member.cell, failure)[1]))
            if not self._members:
                outcomes.fail(member.cell, failure)

    def _take_plain_round(self, member: _Member) -> None:
        turn, cell = self._turn, member.cell
        member.measured = turn.start(member.stack, cell, turn.draws.get(cell.id))
        member.measured.run(turn.stopping.counts_by_cell[cell.id].warmups, turn.runs(cell))
        member.readings = turn.instruments.stop(member.measured.job.pid)
        self._rest(member)

    def _rest(self, member: _Member) -> None:
        """Idle workers spin for a while, on the cores that the next cell needs."""
        # Where the threads were not counted, only those that were asked for are known.
        started = self._turn.stopping.records[member.cell.id][0].threads_started
        if (started or member.cell.cpu_threads != 1) and not member.measured.job.rest():
            self._leave(member, _NEVER_RESTS)

    def _alternate(self) -> None:
        turn, members = self._turn, self._members
        if len(members) < 2:
            return
        allowed = turn.stopping.records[members[0].cell.id][-1].cores or ()
        if cores := shared_cores(members[0].cell, turn.session.target.facts.clusters, allowed, turn.index // 2):
            self._each(members, lambda member: member.measured.job.move(cores))
        wanted = count_slices([turn.stopping.counts_by_cell[member.cell.id] for member in members])
        # A slice that another program disturbed is no evidence, so more may be taken in the place of those.
        for taken in range(min(2 * wanted, _MOST_SLICES)):
            if len(members) < 2 or (taken % 2 == 0 and self._clean_slices() >= wanted):
                return
            self._each(members[::-1] if taken % 2 else members, self._take_slice)

    def _clean_slices(self) -> int:
        """The fewest that a cell shares with the first."""
        first, *others = (member.slices_ns for member in self._members)
        return min(sum(map(all, zip(first, other, strict=True))) for other in others)

    def _samples_of_slice(self, cell: Cell, number: int) -> list[int]:
        """Neighbouring slices time one sample. The cells' draws start alike, and a faster cell's then repeats."""
        draw = self._turn.draws.get(cell.id)
        if draw is None:
            return []
        different = list(dict.fromkeys(draw.tolist()))
        return [different[number % len(different)]]

    def _take_slice(self, member: _Member) -> None:
        turn, cell = self._turn, member.cell
        lead_in, runs = _slice_runs(turn.stopping.counts_by_cell[cell.id])
        samples = self._samples_of_slice(cell, len(member.slices_ns))
        burst = member.measured.job.burst(lead_in, runs, samples=samples)
        spent = ProcessorTime(is_paced=False)
        spent.add(burst)
        latest = turn.stopping.records[cell.id][-1]
        is_busy = member.readings["busy"]
        timed_ns = burst.latency_ns[burst.warmups :]
        is_clean = timed_ns and not spent.is_disturbed(
            cell.cpu_threads, latest.threads_started, latest.cores, is_busy, cell.pool_threads
        )
        member.slices_ns.append(round(statistics.median(timed_ns)) or None if is_clean else None)
        self._rest(member)

    def _store(self, member: _Member) -> None:
        turn, cell = self._turn, member.cell
        finished = member.measured.finish(turn.index, member.readings["busy"])
        alone, now = turn.session.outcomes.of(cell).placement, finished.result.placement
        if alone and now and now.delegated < alone.delegated:
            took = f"its delegate took only {now.counts} nodes."
            self._leave(member, failed_together(f"{took} {delegate_reason(finished.result.log) or ''}".strip()))
            return
        member.stack.close()
        slices = {"group": self._number, "slices_ns": tuple(member.slices_ns)} if member.slices_ns else {}
        turn.store(cell, finished, member.stopwatch, **member.readings, **slices)
