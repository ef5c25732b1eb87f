"""What is known of one round, beside its latencies."""

from harness.record import Record
from harness.results.records.devices import Condition


class Startup(Record):
    load_ns: int
    delegate_ns: int | None  # None where there is no delegate
    allocate_ns: int
    first_ns: int | None = None

    @property
    def init_ns(self) -> int:
        return self.load_ns + (self.delegate_ns or 0) + self.allocate_ns

    @property
    def cold_ns(self) -> int | None:
        """From loading the model to its first result."""
        return None if self.first_ns is None else self.init_ns + self.first_ns


class MemoryUse(Record):
    """A runner's resident memory. The first three are its peak so far."""

    baseline_bytes: int | None = None  # before it loaded the model
    ready_bytes: int | None = None  # after start-up
    peak_bytes: int | None = None
    last_bytes: int | None = None  # as it ended
    last_anonymous_bytes: int | None = None  # the part of that which no file backs


class Second(Record):
    """One second of a sustained round."""

    second: int
    runs: int
    median_ns: int
    mean_ns: int
    min_ns: int
    max_ns: int
    condition: Condition | None = None


class Clock(Record):
    """Of cores that share one."""

    cores: tuple[int, ...]
    mean_khz: int | None  # over the round, with its start-up
    cap_khz: int | None  # the lower of those at its start and its end


class Readings(Record):
    """What the kernel did to a round. All but the clocks are read after its last inference. None is unknown."""

    cpuset: str | None = None
    clocks: tuple[Clock, ...] = ()
    swapped_bytes: int | None = None
    gpu_memory_bytes: int | None = None


class Tokens(Record):
    """What a language model really processed in each reply of a round."""

    prefill: int
    decode: int
    replies_by_clock: int = 0  # the engine's own times for these did not fit the clock, which took their place
    replies_without_text: int = 0  # the model stopped at once, so their times are the engine's own


class RoundRecord(Record):
    cell: int
    index: int  # cells on one device with the same index took turns, so they can be paired
    started: str
    forked: bool  # a fork's start-up and memory differ from a new process's
    startup: Startup
    warmups: int
    runs: int
    baseline_rss_bytes: int | None
    peak_rss_bytes: int | None
    threads_started: int | None
    cores: tuple[int, ...] | None
    ready_rss_bytes: int | None = None  # the peak after start-up, before any inference
    last_rss_bytes: int | None = None
    last_anonymous_rss_bytes: int | None = None
    total_ns: int | None = None  # of all its latencies, by which a change to samples.csv shows
    duration_ns: int = 0  # on the host, with the start of the process
    slept: bool = False
    hot: bool = False
    busy: bool = False  # other programs were running on this machine
    condition: Condition | None = None
    group: int | None = None  # rounds with one index and group were alive together, and alternated
    slices: int = 1  # in runs of earlier releases, whose timed runs were themselves the slices: how many equal ones
    missed_deadlines: int = 0
    timeline: tuple[Second, ...] = ()  # of a sustained round; it goes on past the samples that are kept
    # Of a sustained round, all of whose samples may not be kept: (latency in ns, how many runs took about that long).
    histogram: tuple[tuple[int, int], ...] = ()
    cut_short: bool = False  # an interrupt ended this sustained round, so --resume takes another in its place
    readings: Readings | None = None  # of a device; this machine gives none
    cpu_ns: int | None = None  # the processor time of all its threads, for one timed run
    wait_ns: int | None = None  # the time that they waited for a core, likewise
    disturbed: bool = False  # other programs made them wait enough to matter
    tokens: Tokens | None = None
    slices_ns: tuple[int | None, ...] = ()  # each slice's median; None for one that other programs disturbed

    @property
    def memory(self) -> MemoryUse:
        peaks = self.baseline_rss_bytes, self.ready_rss_bytes, self.peak_rss_bytes
        return MemoryUse(*peaks, self.last_rss_bytes, self.last_anonymous_rss_bytes)
