"""Measure one round of one cell."""

import statistics
import time
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from harness.measure.rounds.draws import Draw
from harness.plan.settings import Effort
from harness.results.layout import Samples
from harness.results.records import Pacing, RoundRecord
from harness.runner.job import LONGEST_BURST_NS, Job, JobResult
from harness.runner.protocol import Burst
from harness.stats.pacing import MOST_RUNS, MOST_WARMUPS, choose_runs, has_settled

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
_SURVEY_NS = 60_000_000


@dataclass(frozen=True)
class RoundCounts:
    warmups: int
    runs: int
    run_ns: float  # what one run takes, with any wait before it
    settled: bool = True


class Round:
    def __init__(self, job: Job, draw: Draw | None = None) -> None:
        """The timed runs go through `draw`, and start it over if they outnumber it. None is for a single sample."""
        self.job = job
        self._draw = draw
        self._timed_runs = 0
        self._samples: list[int] = []
        self._started = datetime.now().astimezone().isoformat(timespec="milliseconds")
        self._bursts: list[Burst] = []

    def burst(self, warmups: int, runs: int, limit_ns: int = LONGEST_BURST_NS, keep: bool = True) -> Burst:
        samples = self._next_samples(warmups, runs)
        burst = self.job.burst(warmups, runs, limit_ns, samples)
        self._timed_runs += len(burst.latency_ns) - burst.warmups
        if keep:
            self._bursts.append(burst)
            self._samples += samples[: len(burst.latency_ns)]
        return burst

    def _next_samples(self, warmups: int, runs: int) -> list[int]:
        """Warm-ups repeat the next timed sample. On changing ones, latency would never be seen to settle."""
        if self._draw is None:
            return []
        places = self._timed_runs + np.maximum(np.arange(-warmups, runs), 0)
        return list(self._draw[places % self._draw.size].tolist())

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

    def calibrate(self, effort: Effort, pacing: Pacing | None, least_runs: int) -> RoundCounts:
        """Start a cell's first round, finding from its own times the counts for the next ones."""
        warmups, settled = self.warm_up(effort)
        self.run(0, 1)
        latencies_ns = [latency for burst in self._bursts for latency in burst.latency_ns]
        run_ns = statistics.median(latencies_ns[len(latencies_ns) // 2 :])
        if self._draw is not None and not effort.runs:
            # One sample may cost a hundred times what another does.
            run_ns = statistics.mean(self.burst(0, MOST_RUNS, _SURVEY_NS).latency_ns + latencies_ns[-1:])
        run_ns = max(run_ns + pacing.delay_ns, pacing.period_ns) if pacing else run_ns
        overhead_ns = self.job.ready.startup(None).init_ns + sum(latencies_ns[:warmups])
        runs = effort.runs or choose_runs(run_ns, overhead_ns, least=least_runs)
        return RoundCounts(warmups, runs, run_ns, settled)

    def complete(self, runs: int) -> None:
        """Go on until the round has this many timed runs."""
        self.run(0, max(runs - self._timed_runs, 0))

    def finish(self, index: int) -> tuple[RoundRecord, Samples, JobResult]:
        result = self.job.finish()
        samples = Samples(
            timed=np.concatenate([np.arange(len(burst.latency_ns)) >= burst.warmups for burst in self._bursts]),
            start_ns=np.concatenate([np.array(burst.start_ns, np.int64) for burst in self._bursts]),
            latency_ns=np.concatenate([np.array(burst.latency_ns, np.int64) for burst in self._bursts]),
            sample=None if self._draw is None else np.array(self._samples, np.int64),
        )
        usage = result.usage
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
            last_rss_bytes=usage.last_rss_bytes,
            last_anonymous_rss_bytes=usage.last_anonymous_rss_bytes,
            threads_started=usage.threads_started,
            cores=usage.cores,
            missed_deadlines=sum(burst.missed for burst in self._bursts),
            slept=usage.slept_ns > _SLEPT_NS,
        )
        return record, samples, result
