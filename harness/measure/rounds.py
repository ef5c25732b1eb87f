"""Measure one round of one cell."""

import statistics
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from harness.measure.job import LONGEST_BURST_NS, Ending, Job
from harness.measure.protocol import Burst
from harness.measure.settings import Effort
from harness.results.records import RoundRecord, Startup
from harness.results.store import Samples

_WARMUP_NS = 25_000_000
_TIMED_NS = 100_000_000
# These bound the memory and disk that a microsecond model takes.
_MOST_WARMUPS = 200
_MOST_RUNS = 1_000
_MOST_RUNS_IN_A_BURST = 10_000
# Below this the two clocks differ only by the time between reading them.
_SLEPT_NS = 50_000_000


@dataclass(frozen=True)
class Pace:
    warmups: int
    runs: int


class Round:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._started = datetime.now().astimezone().isoformat(timespec="milliseconds")
        self._bursts: list[Burst] = []

    def _burst(self, warmups: int, runs: int, limit_ns: int = LONGEST_BURST_NS) -> Burst:
        self._bursts.append(self._job.burst(warmups, runs, limit_ns))
        return self._bursts[-1]

    def run(self, warmups: int, runs: int) -> None:
        while warmups or runs:
            asked_warmups = min(warmups, _MOST_RUNS_IN_A_BURST)
            burst = self._burst(asked_warmups, min(runs, _MOST_RUNS_IN_A_BURST - asked_warmups))
            warmups -= burst.warmups
            runs -= len(burst.latency_ns) - burst.warmups

    def calibrate(self, effort: Effort) -> None:
        """Run a cell's first round, finding from its own times the counts that every round will use."""
        if effort.warmup is None:
            self._burst(1, 0)
            self._burst(_MOST_WARMUPS - 1, 0, _WARMUP_NS)
        else:
            self.run(effort.warmup, 0)
        self.run(0, 1)
        latencies_ns = [latency for burst in self._bursts for latency in burst.latency_ns]
        typical_ns = max(statistics.median(latencies_ns[len(latencies_ns) // 2 :]), 1)
        runs = effort.runs or min(
            max(round(_TIMED_NS / typical_ns), 3 if typical_ns < 3 * _TIMED_NS else 1), _MOST_RUNS
        )
        self.run(0, runs - 1)

    def finish(self, index: int) -> tuple[RoundRecord, Samples, Ending]:
        ending = self._job.finish()
        samples = Samples(
            timed=np.concatenate([np.arange(len(burst.latency_ns)) >= burst.warmups for burst in self._bursts]),
            start_ns=np.concatenate([np.array(burst.start_ns, np.int64) for burst in self._bursts]),
            latency_ns=np.concatenate([np.array(burst.latency_ns, np.int64) for burst in self._bursts]),
        )
        ready, usage = self._job.ready, ending.usage
        runs = int(samples.timed.sum())
        record = RoundRecord(
            cell=self._job.cell.id,
            index=index,
            started=self._started,
            forked=self._job.forked,
            startup=Startup(ready.load_ns, ready.delegate_ns, ready.allocate_ns, int(samples.latency_ns[0])),
            warmups=samples.timed.size - runs,
            runs=runs,
            baseline_rss_bytes=usage.baseline_rss_bytes,
            peak_rss_bytes=usage.peak_rss_bytes,
            threads_started=usage.threads_started,
            cores=usage.cores,
            slept=usage.slept_ns > _SLEPT_NS,
        )
        return record, samples, ending
