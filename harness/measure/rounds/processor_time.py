"""What a round's timed runs cost the processor, and whether other programs took time from them."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.runner.protocol import Burst

# Of the time that its threads wanted a core. Waking a sleeping worker takes a while even on an idle machine.
_MOST_LOST_BY_ONE_THREAD = 0.05
_MOST_LOST_BY_SEVERAL = 0.2
# The host's own threads take this long to fall asleep after they send a command.
_LEAST_WAIT_NS = 1_000_000


@dataclass
class ProcessorTime:
    """The sums over a round's bursts. None is unknown."""

    is_paced: bool
    runs: int = 0
    cpu_ns: float | None = 0
    wait_ns: float | None = 0

    def add(self, burst: Burst) -> None:
        timed_ns, counted_ns = burst.latency_ns[burst.warmups :], burst.latency_ns[burst.counted_from :]
        if not timed_ns:
            return
        self.runs += len(timed_ns)
        if self.cpu_ns is None or burst.cpu_ns is None:
            self.cpu_ns = self.wait_ns = None
            return
        # Between two runs the runner sets the inputs. In a paced round it mostly sleeps there, and the workers that
        # spin meanwhile are part of what an inference costs.
        gaps_ns = 0 if self.is_paced else burst.span_ns - sum(counted_ns)
        wanted_ns = max(burst.cpu_ns + (burst.wait_ns or 0), 1)
        # The count may have started one warm-up early.
        share = max(1 - gaps_ns / wanted_ns, 0) * sum(timed_ns) / max(sum(counted_ns), 1)
        self.cpu_ns += share * burst.cpu_ns
        self.wait_ns = None if self.wait_ns is None or burst.wait_ns is None else self.wait_ns + share * burst.wait_ns

    def for_one_inference(self) -> tuple[int | None, int | None]:
        """The processor time, and the wait."""
        cpu_ns, wait_ns = (None if total is None else round(total / self.runs) for total in (self.cpu_ns, self.wait_ns))
        return cpu_ns, wait_ns

    def is_disturbed(
        self,
        cpu_threads: int | None,
        threads_started: int | None,
        cores: Sequence[int] | None,
        busy: bool,
        pool_threads: int | None = None,
    ) -> bool:
        """The first and the last are as a cell gives them. `busy` says that other programs were seen to be running."""
        alive = (threads_started or 0) + 1
        threads = cpu_threads or alive
        if busy:
            return self._waited_much(threads)
        if not cores:
            return False
        # The builtin kernels start a pool for each of their libraries, so they have more threads than were asked for.
        at_work = pool_threads or (max(threads, alive) if threads > 1 else threads)
        spare_threads = max(at_work - len(cores), 0)
        return self._waited_much(threads, spare_threads / len(cores))

    def _waited_much(self, threads: int, spare_threads_per_core: float = 0) -> bool:
        """Threads beyond the cores wait for each other, but only while the others run. That part is not counted."""
        if self.cpu_ns is None or self.wait_ns is None:
            return False
        wait_ns = self.wait_ns - self.cpu_ns * spare_threads_per_core
        most_lost = _MOST_LOST_BY_ONE_THREAD if threads == 1 else _MOST_LOST_BY_SEVERAL
        return wait_ns >= _LEAST_WAIT_NS and wait_ns / (self.cpu_ns + wait_ns) > most_lost
