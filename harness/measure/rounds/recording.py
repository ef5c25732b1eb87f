"""Measure one round of one cell."""

from dataclasses import replace
from datetime import datetime

import numpy as np

from harness.measure.rounds.draws import Draw
from harness.measure.rounds.part_times import split_into_parts
from harness.measure.rounds.processor_time import ProcessorTime
from harness.plan.cells import Cell
from harness.record import Record
from harness.results.layout import Samples
from harness.results.records.rounds import RoundRecord
from harness.runner.job import LONGEST_BURST_NS, Job, JobResult
from harness.runner.protocol import Burst

MOST_RUNS_IN_A_BURST = 10_000
# Below this the two clocks differ only by the time between reading them.
_SLEPT_NS = 50_000_000


class RoundCounts(Record):
    warmups: int
    runs: int
    run_ns: float  # what one run takes, with any wait before it
    least_runs: int = 1


class FinishedRound(Record):
    record: RoundRecord
    samples: Samples
    result: JobResult


class Round:
    def __init__(self, cell: Cell, job: Job, draw: Draw | None = None) -> None:
        """The timed runs go through `draw`, and start it over if they outnumber it. None is for a single sample."""
        self.cell = cell
        self.job = job
        self.draw = draw
        self._timed_runs = 0
        self._missed_deadlines = 0
        self._processor_time = ProcessorTime(job.is_paced)
        self._samples: list[int] = []
        self._started = datetime.now().astimezone().isoformat(timespec="milliseconds")
        self._bursts: list[Burst] = []

    def burst(self, warmups: int, runs: int, limit_ns: int = LONGEST_BURST_NS, keep: bool = True) -> Burst:
        samples = self._next_samples(warmups, runs)
        burst = self.job.burst(warmups, runs, limit_ns, samples)
        self._timed_runs += len(burst.latency_ns) - burst.warmups
        self._missed_deadlines += burst.missed
        self._processor_time.add(burst)
        if keep:
            self._bursts.append(burst)
            self._samples += samples[: len(burst.latency_ns)]
        return burst

    def count_as_warm_ups(self) -> None:
        """Its runs so far, which had been asked for as timed ones."""
        self._bursts = [replace(burst, warmups=len(burst.latency_ns)) for burst in self._bursts]
        self._timed_runs = self._missed_deadlines = 0
        self._processor_time = ProcessorTime(self.job.is_paced)

    def _next_samples(self, warmups: int, runs: int) -> list[int]:
        """Warm-ups repeat the next timed sample. On changing ones, latency would never be seen to settle."""
        if self.draw is None:
            return []
        places = self._timed_runs + np.maximum(np.arange(-warmups, runs), 0)
        return list(self.draw[places % self.draw.size].tolist())

    def run(self, warmups: int, runs: int) -> None:
        while warmups or runs:
            asked_warmups = min(warmups, MOST_RUNS_IN_A_BURST)
            burst = self.burst(asked_warmups, min(runs, MOST_RUNS_IN_A_BURST - asked_warmups))
            warmups -= burst.warmups
            runs -= len(burst.latency_ns) - burst.warmups

    @property
    def latencies_ns(self) -> list[int]:
        return [latency for burst in self._bursts for latency in burst.latency_ns]

    @property
    def warmups(self) -> int:
        return sum(burst.warmups for burst in self._bursts)

    def complete(self, runs: int) -> None:
        """Go on until the round has this many timed runs."""
        self.run(0, max(runs - self._timed_runs, 0))

    def finish(self, index: int, busy: bool = False) -> FinishedRound:
        """`busy` says that other programs were seen to be running."""
        result = self.job.finish()
        parts_ns, tokens = split_into_parts(self.cell.record().part_columns, self._bursts)
        samples = Samples(
            timed=np.concatenate([np.arange(len(burst.latency_ns)) >= burst.warmups for burst in self._bursts]),
            start_ns=np.concatenate([np.array(burst.start_ns, np.int64) for burst in self._bursts]),
            latency_ns=np.concatenate([np.array(burst.latency_ns, np.int64) for burst in self._bursts]),
            sample=None if self.draw is None else np.array(self._samples, np.int64),
            parts_ns=parts_ns,
        )
        usage = result.usage
        runs = int(samples.timed.sum())
        cpu_ns, wait_ns = self._processor_time.for_one_inference()
        record = RoundRecord(
            cell=self.cell.id,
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
            missed_deadlines=self._missed_deadlines,
            slept=usage.slept_ns > _SLEPT_NS,
            cpu_ns=cpu_ns,
            wait_ns=wait_ns,
            tokens=tokens,
            disturbed=self._processor_time.is_disturbed(
                self.cell.cpu_threads, usage.threads_started, usage.cores, busy, self.cell.pool_threads
            ),
        )
        return FinishedRound(record, samples, result)
