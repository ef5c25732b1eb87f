"""Measure one round of one cell."""

import statistics
import time
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from harness.measure.job import LONGEST_BURST_NS, Ending, Job
from harness.measure.protocol import Burst
from harness.measure.settings import Effort
from harness.results.layout import Samples
from harness.results.records import Pacing, RoundRecord
from harness.stats.pacing import MOST_WARMUPS, choose_runs, has_settled

MOST_RUNS_IN_A_BURST = 10_000
# A phone takes tenths of a second to move a new process to a fast core and raise its clocks, in steps that can
# each pass for settled.
_RAMP_NS = 300_000_000
_MOST_RAMP_RUNS = 3_000
_WINDOW_NS = 10_000_000
_MOST_RUNS_IN_A_WINDOW = 50
_LEAST_WINDOWS_BEFORE_GIVING_UP = 4
# Below this the two clocks differ only by the time between reading them.
_SLEPT_NS = 50_000_000


@dataclass(frozen=True)
class Pace:
    warmups: int
    runs: int
    run_ns: float  # what one run takes, with any wait before it
    settled: bool = True


class Round:
    def __init__(self, job: Job) -> None:
        self.job = job
        self._started = datetime.now().astimezone().isoformat(timespec="milliseconds")
        self._bursts: list[Burst] = []

    def burst(self, warmups: int, runs: int, limit_ns: int = LONGEST_BURST_NS) -> Burst:
        self._bursts.append(self.job.burst(warmups, runs, limit_ns))
        return self._bursts[-1]

    def run(self, warmups: int, runs: int) -> None:
        while warmups or runs:
            asked_warmups = min(warmups, MOST_RUNS_IN_A_BURST)
            burst = self.burst(asked_warmups, min(runs, MOST_RUNS_IN_A_BURST - asked_warmups))
            warmups -= burst.warmups
            runs -= len(burst.latency_ns) - burst.warmups

    def warm_up(self, effort: Effort) -> tuple[int, bool]:
        """Return how many warm-ups later rounds need, and whether latency settled within the cap."""
        if effort.warmup is not None:
            self.run(effort.warmup, 0)
            return effort.warmup, True
        windows_ns = [self.burst(1, 0).latency_ns]
        ramp = self.burst(_MOST_RAMP_RUNS, 0, _RAMP_NS).warmups if self.job.cell.device.system == "android" else 0
        deadline = time.monotonic() + effort.preset.warmup_cap_s
        while True:
            windows_ns.append(self.burst(_MOST_RUNS_IN_A_WINDOW, 0, _WINDOW_NS).latency_ns)
            warmups = sum(map(len, windows_ns))
            # The first inference is no window: a slow one proves nothing of those after it, unless they match it.
            if has_settled(windows_ns[1:]) or (len(windows_ns[-1]) == 1 and has_settled(windows_ns)):
                # The last window only confirmed the one before.
                return ramp + warmups - len(windows_ns[-1]), True
            late = time.monotonic() > deadline and len(windows_ns) > _LEAST_WINDOWS_BEFORE_GIVING_UP
            if late or warmups >= MOST_WARMUPS:
                return ramp + warmups, False

    def calibrate(self, effort: Effort, pacing: Pacing | None, least_runs: int) -> Pace:
        """Run a cell's first round, finding from its own times the counts for the next ones."""
        warmups, settled = self.warm_up(effort)
        self.run(0, 1)
        latencies_ns = [latency for burst in self._bursts for latency in burst.latency_ns]
        run_ns = statistics.median(latencies_ns[len(latencies_ns) // 2 :])
        run_ns = max(run_ns + pacing.delay_ns, pacing.period_ns) if pacing else run_ns
        overhead_ns = self.job.ready.startup(None).init_ns + sum(latencies_ns[:warmups])
        runs = effort.runs or choose_runs(run_ns, overhead_ns, least=least_runs)
        self.run(0, runs - 1)
        return Pace(warmups, runs, run_ns, settled)

    def finish(self, index: int) -> tuple[RoundRecord, Samples, Ending]:
        ending = self.job.finish()
        samples = Samples(
            timed=np.concatenate([np.arange(len(burst.latency_ns)) >= burst.warmups for burst in self._bursts]),
            start_ns=np.concatenate([np.array(burst.start_ns, np.int64) for burst in self._bursts]),
            latency_ns=np.concatenate([np.array(burst.latency_ns, np.int64) for burst in self._bursts]),
        )
        usage = ending.usage
        runs = int(samples.timed.sum())
        record = RoundRecord(
            cell=self.job.cell.id,
            index=index,
            started=self._started,
            forked=self.job.forked,
            startup=self.job.ready.startup(int(samples.latency_ns[0])),
            warmups=samples.timed.size - runs,
            runs=runs,
            baseline_rss_bytes=usage.baseline_rss_bytes,
            peak_rss_bytes=usage.peak_rss_bytes,
            ready_rss_bytes=usage.ready_rss_bytes,
            threads_started=usage.threads_started,
            cores=usage.cores,
            missed_deadlines=sum(burst.missed for burst in self._bursts),
            slept=usage.slept_ns > _SLEPT_NS,
        )
        return record, samples, ending
