"""What one device's cells have had so far, and from that, how many more rounds and runs they get."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from harness.analysis.compare.comparisons import Comparison, compare_pair, contests, half_width
from harness.analysis.compare.pairs import compared_pairs, count_tests, least_rounds_for, ok_cells
from harness.analysis.compare.ranking import rank
from harness.analysis.figures.round_values import PairedRatio, RoundValue, paired_ratios, round_value
from harness.limits import MAX_ROUNDS
from harness.measure.rounds.recording import RoundCounts
from harness.plan.cells import Cell
from harness.plan.settings import Settings
from harness.results.layout import Samples
from harness.results.metrics import METRICS
from harness.results.records.judging import Judging
from harness.results.records.rounds import RoundRecord
from harness.results.records.run import Run
from harness.stats.intervals import ALPHA, alpha_share, least_rounds, median_interval
from harness.stats.pacing import NEW_PROCESS_ROUNDS, choose_runs, spread

_PILOT_ROUNDS = 4
# Each look at the intervals comes after this many times the rounds of the last.
_LOOK_SPACING = 1.6
# A round's p90 needs ten runs to exist, and more to be steady.
_LEAST_RUNS_FOR_P90 = 20
_LONGEST_QUICK_ROUND_NS = 500_000_000
# "It is faster" is half an answer. How much faster must be known to within a quarter of the difference, kept between
# these shares of the ratio.
_ANSWER_WIDTHS = (0.05, 0.25)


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

    def needs_new_process(self, cell: Cell) -> bool:
        """Or else its next round may be a fork."""
        rounds, judging = self.rounds(cell), self._run.judging
        if METRICS[judging.metric].needs_new_processes:
            return True
        if not rounds:
            return True
        limited = any(METRICS[limit.figure].needs_new_processes for limit in judging.limits)
        if self._effort.rounds or limited or (self.records[cell.id][0].total_ns or 0) > _LONGEST_QUICK_ROUND_NS:
            return rounds < NEW_PROCESS_ROUNDS
        # A new process costs more than a quick round does, so the others wait until the verdicts have had a chance.
        first_look = least_rounds(count_tests(self._run), alpha_share(True, 1))
        return 0 <= rounds - first_look < NEW_PROCESS_ROUNDS - 1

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
        pilot = self._pilots[record.cell]
        # Where slices give the verdicts, longer rounds would only leave time for fewer of them.
        chooses_runs = self._effort.runs is None and record.cell in self.counts_by_cell and not record.slices_ns
        # The spread between samples is no noise that more runs would average out.
        has_one_sample = samples.sample is None
        if len(pilot) < _PILOT_ROUNDS and chooses_runs and has_one_sample:
            timed_ns = samples.timed_ns.tolist()
            pilot.append((statistics.median(timed_ns), spread(timed_ns)))
            if len(pilot) == _PILOT_ROUNDS:
                self._replan(record, pilot)

    def _replan(self, latest: RoundRecord, pilot: Sequence[tuple[float, float]]) -> None:
        counts = self.counts_by_cell[latest.cell]
        medians_ns, spreads = zip(*pilot, strict=True)
        run_ns = counts.run_ns if self._run.pacing else statistics.median(medians_ns)
        overhead_ns = max(latest.duration_ns - latest.runs * run_ns, 0)
        runs = choose_runs(run_ns, overhead_ns, statistics.median(spreads), spread(medians_ns), counts.least_runs)
        self.counts_by_cell[latest.cell] = replace(counts, runs=runs, run_ns=run_ns)

    def round_s(self, cell: Cell) -> float | None:
        """What its next round will cost."""
        recent = self.records[cell.id][-3:]
        return statistics.median(record.duration_ns for record in recent) / 1e9 if recent else None

    def _turns_of_comparisons(self, alive: Sequence[Cell]) -> list[list[PairedRatio]]:
        ids = {cell.id for cell in alive}
        pairs = [(old, new) for _, old, new in compared_pairs(self._run) if new in ids and old in ids]
        return [paired_ratios(self._values[old], self._values[new]) for old, new in pairs]

    def _rounds_to_replace(self, alive: Sequence[Cell]) -> int:
        """The most that a cell or a comparison has lost to other programs. The cap is for a machine that stays busy.

        Cells that alternate also make up for the turns in which they did not, such as their first.
        """
        if not self._run.replaces_disturbed:
            return 0
        lost = [sum(record.disturbed for record in self.records[cell.id]) for cell in alive]
        for turns in self._turns_of_comparisons(alive):
            needs_slices = any(turn.alternated for turn in turns)
            lost.append(sum(not (turn.alternated if needs_slices else turn.is_clean) for turn in turns))
        return min(max(lost), least_rounds_for(self._run))

    def goal(self, alive: Sequence[Cell]) -> int:
        """The rounds that each cell will get, as far as can be told now."""
        least = least_rounds_for(self._run)
        fewest, most = self._effort.round_range(least)
        if self._effort.budget_s is None:
            replaced = self._rounds_to_replace(alive)
            fewest, most = fewest + replaced, most + replaced
        costs_s = [self.round_s(cell) for cell in alive]
        if fewest == most or None in costs_s:
            return most if self._effort.rounds else min(least, most)
        turns = int(max(self._effort.budget_for(len(alive)) - self._spent_s, 0) / sum(filter(None, costs_s)))
        return min(max(max(map(self.rounds, alive)) + turns, fewest), most)

    def is_done_at_look(self, alive: Sequence[Cell]) -> int | None:
        """The number of this look, if one is due and finds the run done, at its own, stricter level."""
        if not self._run.may_stop_early:
            return None
        pairs, tests = compared_pairs(self._run), count_tests(self._run)
        share = alpha_share(True, self._looks + 1)
        rounds = min(map(self.rounds, alive)) - self._rounds_to_replace(alive)
        if rounds < max(self._next_look_rounds, least_rounds(tests, share)):
            return None
        self._looks += 1
        self._next_look_rounds = round(_LOOK_SPACING * rounds)
        ids = {cell.id for cell in alive}
        alpha, margin = ALPHA * share, self._run.judging.margin
        compared = [compare_pair(pair, self._values, alpha / tests, margin) for pair in pairs if pair[1] in ids]
        # A cell that is compared with nothing is measured for its own figure.
        alone = ids - {cell_id for pair in compared for cell_id in (pair.baseline, pair.candidate)}
        if not all(self._is_precise(self._cell_interval(cell_id, alpha)) for cell_id in alone):
            return None
        precise = all(self._is_precise(comparison.interval) for comparison in compared)
        return self._looks if precise or self._has_answers(compared, ids, alpha / tests) else None

    def _cell_interval(self, cell_id: int, alpha: float) -> tuple[float, float] | None:
        clean = [measured.value for measured in self._values[cell_id].values() if measured.is_clean]
        return median_interval(clean, alpha)

    def _is_precise(self, interval: tuple[float, float] | None) -> bool:
        precision = self._effort.preset.precision if self._effort.precision is None else self._effort.precision
        return interval is not None and half_width(interval) <= precision

    def _has_answers(self, compared: Sequence[Comparison], ids: set[int], alpha: float) -> bool:
        """Whether more rounds could only narrow the intervals, and would change no verdict, ranking or gate."""
        run, judging = self._run, self._run.judging
        # A limit is on a figure itself, and a folder's figures depend on how many of its samples were reached.
        if not self._effort.stops_at_answers or judging.limits or run.has_several_samples:
            return False
        rankings = [
            rank(contest, self._values, alpha, judging.margin) for contest in contests(run.cells, ids & ok_cells(run))
        ]
        ranked = [other for ranking in rankings if ranking for other in ranking.others]
        return all(_is_settled(comparison, judging) for comparison in (*compared, *ranked))


def _is_settled(comparison: Comparison, judging: Judging) -> bool:
    if comparison.interval is None or comparison.ratio is None:
        return False
    narrowest, widest = _ANSWER_WIDTHS
    if half_width(comparison.interval) > min(max(abs(math.log(comparison.ratio)) / 4, narrowest), widest):
        return False
    low, high = comparison.interval
    allowed = judging.fail_if_slower
    if comparison.kind == "model" and allowed is not None and low <= 1 + allowed < high:
        return False
    return comparison.verdict == "same" or low > 1 + judging.margin or high < 1 - judging.margin
