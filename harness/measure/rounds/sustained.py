"""One long round: latency and temperature over time."""

import statistics
import time
from collections import Counter
from collections.abc import Callable

from harness.measure.rounds.calibration import warm_up
from harness.measure.rounds.recording import MOST_RUNS_IN_A_BURST, Round
from harness.measure.rounds.turn import Turn
from harness.plan.cells import Cell
from harness.results.records.devices import Condition
from harness.results.records.rounds import Second
from harness.stats.histogram import count_by_bin

# Past this many samples, only each second's summary and a histogram are kept.
MOST_SAMPLES = 200_000
# After an interrupt, the round may take this long to end its inference and be stored.
_GRACE_S = 10


def take_round(turn: Turn, cell: Cell) -> None:
    assert turn.session.settings.effort.sustain_s
    with turn.alone(cell) as (measured, store):
        warm_up(turn, measured)
        with turn.session.progress.allowing(_GRACE_S):
            _sustain(turn, measured, turn.session.settings.effort.sustain_s, store)


def _sustain(turn: Turn, measured: Round, duration_s: float, store: Callable[..., None]) -> None:
    thermometer, stop = turn.instruments.thermometer, turn.session.progress.stop
    timeline: list[Second] = []
    bins: Counter[int] = Counter()
    pending: dict[int, list[int]] = {}
    kept = 0
    origin_ns = None
    started = time.monotonic()
    while True:
        elapsed_s = time.monotonic() - started
        is_over = elapsed_s >= duration_s or stop.is_set()
        if is_over and origin_ns is not None:
            break
        turn.report(measured.cell, elapsed_s / duration_s)
        condition = thermometer.read()
        limit_ns = int(min(max(duration_s - elapsed_s, 0), 1) * 1e9)
        if kept < MOST_SAMPLES:
            burst = measured.burst(0, min(MOST_RUNS_IN_A_BURST, MOST_SAMPLES - kept), limit_ns)
            kept += len(burst.latency_ns)
        else:
            burst = measured.burst(0, MOST_RUNS_IN_A_BURST, limit_ns, keep=False)
        bins += count_by_bin(burst.latency_ns)
        origin_ns = burst.start_ns[0] if origin_ns is None else origin_ns
        for start_ns, latency_ns in zip(burst.start_ns, burst.latency_ns, strict=True):
            pending.setdefault((start_ns - origin_ns) // 1_000_000_000, []).append(latency_ns)
        # The latest second may go on in the next burst.
        for second in list(pending)[:-1]:
            timeline.append(_summarise(second, pending.pop(second), condition))
    for second, latencies_ns in pending.items():
        timeline.append(_summarise(second, latencies_ns, thermometer.read()))
    store(timeline=tuple(timeline), histogram=tuple(sorted(bins.items())), cut_short=elapsed_s < duration_s)


def _summarise(second: int, latencies_ns: list[int], condition: Condition | None) -> Second:
    median_ns, mean_ns = round(statistics.median(latencies_ns)), round(sum(latencies_ns) / len(latencies_ns))
    return Second(second, len(latencies_ns), median_ns, mean_ns, min(latencies_ns), max(latencies_ns), condition)
