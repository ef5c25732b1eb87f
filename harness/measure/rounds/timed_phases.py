"""A round by benchmark_model's rule: go on while short of the runs or of the time, but not past the longest time."""

from harness.limits import MAX_RUNS_PER_ROUND
from harness.measure.rounds.recording import MOST_RUNS_IN_A_BURST, Round
from harness.measure.rounds.turn import Turn
from harness.plan.cells import Cell
from harness.plan.settings import Phase
from harness.runner.job import LONGEST_BURST_NS


def take_round(turn: Turn, cell: Cell) -> None:
    assert turn.session.settings.effort.phases
    warm_up, timed_runs = turn.session.settings.effort.phases
    with turn.alone(cell) as (measured, store):
        _run_phase(measured, warm_up, timed=False)
        _run_phase(measured, timed_runs, timed=True)
        store()


def _run_phase(measured: Round, phase: Phase, timed: bool) -> None:
    least_ns, most_ns = round(phase.least_s * 1e9), round(phase.most_s * 1e9)
    runs = elapsed_ns = 0
    began_ns = None
    while (runs < phase.runs or elapsed_ns < least_ns) and elapsed_ns <= most_ns and runs < MAX_RUNS_PER_ROUND:
        if runs < phase.runs:
            wanted, left_ns = phase.runs - runs, most_ns - elapsed_ns
        else:
            wanted, left_ns = MAX_RUNS_PER_ROUND - runs, min(least_ns, most_ns) - elapsed_ns
        wanted = min(wanted, MOST_RUNS_IN_A_BURST)
        burst = measured.burst(0 if timed else wanted, wanted if timed else 0, min(left_ns, LONGEST_BURST_NS))
        # By the target's clock. The last burst starts a round trip late, so a phase can run that much over its time.
        began_ns = burst.start_ns[0] if began_ns is None else began_ns
        runs += len(burst.latency_ns)
        elapsed_ns = burst.start_ns[-1] + burst.latency_ns[-1] - began_ns
