"""Time a loaded model or a pipeline, whatever runs it."""

from __future__ import annotations

import contextlib
import gc
from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Iterator
from time import perf_counter_ns, sleep

import processor_time
from channel import Events, Job, RunnerError
from samples import Samples


class Timed(ABC):
    _failures: tuple[type[Exception], ...] = (RuntimeError, ValueError, MemoryError)

    def __init__(self, job: Job, samples: Samples, events: Events) -> None:
        self._samples = samples
        self._job = job
        self._events = events
        self._finished_inferences = 0
        self._due_ns = 0
        self._spent_ns: dict[str, int] = {}

    @abstractmethod
    def _set_inputs(self) -> None:
        """Each call takes the next sample."""

    @abstractmethod
    def invoker(self) -> Callable[[], None]:
        """All that is timed."""

    @abstractmethod
    def report_outputs(self) -> None: ...

    @abstractmethod
    def report_plan(self, after: str) -> None: ...

    def set_order(self, order: list[int]) -> None:
        self._samples.set_order(order)

    def _running_stage(self) -> int:
        return self._job.index

    def _more_of_burst(self) -> dict[str, object]:
        """Further fields for the event of the burst that has just ended."""
        return {}

    @contextlib.contextmanager
    def _step(self, name: str) -> Iterator[None]:
        self._events.emit("step", name=name)
        started_ns = perf_counter_ns()
        try:
            yield
        except self._failures as error:
            if name == "invoke":
                where = {"sample": self._samples.current, "stage": self._running_stage()}
                self._events.emit("stopped", b"", finished=self._finished_inferences, **where)
            raise RunnerError("failed", str(error) or type(error).__name__) from error
        self._spent_ns[name] = self._spent_ns.get(name, 0) + perf_counter_ns() - started_ns

    def _report_ready(self) -> None:
        spent_ns = self._spent_ns
        self._events.emit(
            "ready", load_ns=spent_ns["load"], delegate_ns=spent_ns.get("delegate"), allocate_ns=spent_ns["allocate"]
        )

    def _await_slot(self) -> None:
        now_ns = perf_counter_ns()
        sleep(max(self._due_ns - now_ns, 0) / 1e9)
        # A late run starts a new schedule. Catching up would run back to back, which pacing is meant to avoid.
        self._due_ns = max(self._due_ns, now_ns)

    def _end_slot(self, end_ns: int) -> bool:
        """Say whether the run missed its deadline."""
        deadline_ns = self._due_ns + self._job.period_ns
        self._due_ns = max(deadline_ns, end_ns + self._job.delay_ns)
        return self._job.period_ns > 0 and end_ns > deadline_ns

    def burst(self, warmups: int, runs: int, limit_ns: int) -> None:
        set_inputs, invoke = self._set_inputs, self.invoker()
        clock = perf_counter_ns
        starts, latencies = array("q"), array("q")
        paced = bool(self._job.period_ns or self._job.delay_ns)
        missed = 0
        # A warm-up follows the reading, which disturbs the caches, unless that would count the first inference.
        counted_from = warmups - 1 if warmups and self._finished_inferences + warmups > 1 else warmups
        before = None
        gc.disable()
        with self._step("invoke"):
            deadline_ns = clock() + limit_ns
            for number in range(warmups + runs):
                if number == counted_from and runs:
                    before = processor_time.read()
                if paced:
                    self._await_slot()
                # Every time, because the runtime may reuse an input's memory during an inference.
                set_inputs()
                start_ns = clock()
                invoke()
                end_ns = clock()
                self._finished_inferences += 1
                starts.append(start_ns)
                latencies.append(end_ns - start_ns)
                if paced:
                    missed += self._end_slot(end_ns) and len(starts) > warmups
                if end_ns >= deadline_ns:
                    break
            spent = processor_time.spent_since(before, counted_from) if before else {}
        self._events.emit(
            "samples",
            b"",
            warmups=min(warmups, len(starts)),
            start_ns=starts.tolist(),
            latency_ns=latencies.tolist(),
            missed=missed,
            **spent,
            **self._more_of_burst(),
        )
