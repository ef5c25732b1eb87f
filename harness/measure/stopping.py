"""What one device's cells have had so far, and from that, how many more rounds and runs they get."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from harness.analysis.comparisons import compare_pair, half_width
from harness.analysis.round_values import RoundValue, round_value
from harness.analysis.rounds_needed import compared_pairs, count_tests, least_rounds_for
from harness.limits import MAX_ROUNDS
from harness.measure.rounds.recording import RoundCounts
from harness.plan.cells import Cell
from harness.plan.settings import Settings
from harness.results.layout import Samples
from harness.results.records import RoundRecord, Run
from harness.stats.intervals import ALPHA, alpha_share, least_rounds, median_interval
from harness.stats.pacing import choose_runs, spread

_PILOT_ROUNDS = 4
# Each look at the intervals comes after this many times the rounds of the last.
_LOOK_SPACING = 1.6
# A round's p90 needs ten runs to exist, and more to be steady.
_LEAST_RUNS_FOR_P90 = 20


class StoppingRule:
    def __init__(self, run: Run, settings: Settings) -> None:
        self._run = run
        self._effort = settings.effort
        self.least_runs = _LEAST_RUNS_FOR_P90 if run.judging.metric == "p90" else 1
        self.counts_by_cell: dict[int, RoundCounts] = {}
        self.records: defaultdict[int, list[RoundRecord]] = defaultdict(list)
        self._values: list[dict[int, RoundValue]] = [{} for _ in run.cells]
        self._pilots: defaultdict[int, list[tuple[float, float]]] = defaultdict(list)  # median and spread
        self._spent_s = 0.0
        self._looks = 0
        self._next_look_rounds = 0

    def rounds(self, cell: Cell) -> int:
        return len(self.records[cell.id])

    def add(self, record: RoundRecord, samples: Samples | None = None) -> None:
        """Without samples, it is a round from before the run was resumed."""
        if record.cut_short:
            return
        self.records[record.cell].append(record)
        self._spent_s += record.duration_ns / 1e9
        if samples is None:
            # A look was perhaps taken before the gap, and none may be taken twice.
            self._next_look_rounds = MAX_ROUNDS + 1
            return
        if value := round_value(self._run.judging.metric, record, samples):
            self._values[record.cell][record.index] = value
        if (
            len(pilot := self._pilots[record.cell]) < _PILOT_ROUNDS
            and self._effort.runs is None
            and record.cell in self.counts_by_cell
            # The spread between samples is no noise that more runs would average out.
            and samples.sample is None
        ):
            timed_ns = samples.latency_ns[samples.timed].tolist()
            pilot.append((statistics.median(timed_ns), spread(timed_ns)))
            if len(pilot) == _PILOT_ROUNDS:
                self._replan(record, pilot)

    def _replan(self, latest: RoundRecord, pilot: Sequence[tuple[float, float]]) -> None:
        counts = self.counts_by_cell[latest.cell]
        medians_ns, spreads = zip(*pilot, strict=True)
        run_ns = counts.run_ns if self._run.pacing else statistics.median(medians_ns)
        overhead_ns = max(latest.duration_ns - latest.runs * run_ns, 0)
        runs = choose_runs(run_ns, overhead_ns, statistics.median(spreads), spread(medians_ns), self.least_runs)
        self.counts_by_cell[latest.cell] = replace(counts, runs=runs, run_ns=run_ns)

    def round_s(self, cell: Cell) -> float | None:
        """What its next round will cost."""
        recent = self.records[cell.id][-3:]
        return statistics.median(record.duration_ns for record in recent) / 1e9 if recent else None

    def goal(self, alive: Sequence[Cell]) -> int:
        """The rounds that each cell will get, as far as can be told now."""
        least = least_rounds_for(self._run)
        fewest, most = self._effort.round_range(least)
        costs_s = [self.round_s(cell) for cell in alive]
        if fewest == most or None in costs_s:
            return most if self._effort.rounds else min(least, most)
        turns = int(max(self._effort.budget_for(len(alive)) - self._spent_s, 0) / sum(filter(None, costs_s)))
        return min(max(max(map(self.rounds, alive)) + turns, fewest), most)

    def precise_at_look(self, alive: Sequence[Cell]) -> int | None:
        """The number of this look, if one is due and finds every interval narrow enough at its own, stricter level."""
        if not self._run.may_stop_early:
            return None
        pairs, tests = compared_pairs(self._run), count_tests(self._run)
        share = alpha_share(True, self._looks + 1)
        rounds = min(map(self.rounds, alive))
        if rounds < max(self._next_look_rounds, least_rounds(tests, share)):
            return None
        self._looks += 1
        self._next_look_rounds = round(_LOOK_SPACING * rounds)
        ids = {cell.id for cell in alive}
        own = [pair for pair in pairs if pair[1] in ids]
        intervals = [compare_pair(pair, self._values, ALPHA * share / tests, 0).interval for pair in own]
        # A cell that is compared with nothing is measured for its own figure.
        for cell_id in ids - {cell_id for pair in own for cell_id in pair[1:]}:
            intervals.append(median_interval([entry.value for entry in self._values[cell_id].values()], ALPHA * share))
        precision = self._effort.preset.precision if self._effort.precision is None else self._effort.precision
        return self._looks if all(interval and half_width(interval) <= precision for interval in intervals) else None
