"""Find from a cell's own times how long it warms up, and how many runs its rounds get."""

import statistics
import time

from harness.flag_spelling import spelt
from harness.measure.rounds.recording import Round, RoundCounts
from harness.measure.rounds.turn import Turn
from harness.notices import Notice
from harness.stats.pacing import MOST_RUNS, MOST_WARMUPS, SLOW_NS, WINDOW_NS, choose_runs, has_settled

_MOST_RAMP_RUNS = 3_000
_MOST_RUNS_IN_A_WINDOW = 50
_LEAST_WINDOWS_BEFORE_GIVING_UP = 4
_SURVEY_NS = 60_000_000


def warm_up(turn: Turn, measured: Round) -> int:
    """Return how many warm-ups later rounds need."""
    effort, ramp_ns = turn.session.settings.effort, turn.session.target.traits.ramp_ns
    if effort.warmup is not None:
        measured.run(effort.warmup, 0)
        return effort.warmup
    windows_ns = [measured.latencies_ns or measured.burst(1, 0).latency_ns]
    ramp = measured.burst(_MOST_RAMP_RUNS, 0, ramp_ns).warmups if ramp_ns else 0
    deadline = time.monotonic() + effort.preset.warmup_cap_s
    while True:
        windows_ns.append(measured.burst(_MOST_RUNS_IN_A_WINDOW, 0, WINDOW_NS).latency_ns)
        warmups = sum(map(len, windows_ns))
        # The first inference is no window: a slow one proves nothing of those after it, unless they match it.
        if has_settled(windows_ns[1:]) or (len(windows_ns[-1]) == 1 and has_settled(windows_ns)):
            # The last window only confirmed the one before.
            return ramp + warmups - len(windows_ns[-1])
        late = time.monotonic() > deadline and len(windows_ns) > _LEAST_WINDOWS_BEFORE_GIVING_UP
        if late or warmups >= MOST_WARMUPS:
            message = f"Latency was still falling when warm-up reached its cap. Set a longer {spelt('--warmup')}."
            turn.session.outcomes.warn(measured.cell, Notice("unsettled", message))
            return ramp + warmups


def _times_its_first_run(turn: Turn, measured: Round) -> bool:
    """A long reply runs the model once for each token, so it is its own warm-up. This takes the round's first run."""
    if not measured.cell.has_dear_warm_ups or turn.session.settings.effort.warmup is not None:
        return False
    first_ns = measured.burst(0, 1).latency_ns
    # An accelerator may put off compiling until then, so a second reply must show that it did not.
    on_cpu = measured.cell.configuration.delegate.kind.on_cpu
    if first_ns[0] > SLOW_NS and (on_cpu or has_settled([first_ns, measured.burst(0, 1).latency_ns])):
        return True
    measured.count_as_warm_ups()
    return False


def calibrate(turn: Turn, measured: Round) -> None:
    """Start a cell's first round, and give the stopping rule the counts for the next ones."""
    effort, pacing = turn.session.settings.effort, turn.session.settings.pacing
    warmups = 0 if _times_its_first_run(turn, measured) else warm_up(turn, measured)
    measured.complete(1)
    latencies_ns = measured.latencies_ns
    run_ns = statistics.median(latencies_ns[len(latencies_ns) // 2 :])
    if measured.draw is not None and not effort.runs:
        # One sample may cost a hundred times what another does.
        run_ns = statistics.mean(measured.burst(0, MOST_RUNS, _SURVEY_NS).latency_ns + latencies_ns[-1:])
    run_ns = max(run_ns + pacing.delay_ns, pacing.period_ns) if pacing else run_ns
    overhead_ns = measured.job.ready.startup(None).init_ns + sum(latencies_ns[:warmups])
    least_runs = turn.stopping.least_runs
    if measured.cell.has_dear_warm_ups and effort.warmup is None:
        least_runs = max(least_runs, measured.warmups + 1)
    runs = effort.runs or choose_runs(run_ns, overhead_ns, least=least_runs)
    turn.stopping.counts_by_cell[measured.cell.id] = RoundCounts(warmups, runs, run_ns, least_runs)
