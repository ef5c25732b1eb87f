"""The figures that --limit and --metric can name."""

from collections.abc import Callable

from harness.record import Record
from harness.results.records.cells import DECODE, FIRST_TOKEN, PREFILL, ModelKind
from harness.results.records.rounds import RoundRecord
from harness.units import format_bytes, format_ns


class Metric(Record):
    field: str  # what CellSummary.figure calls it, in analysis/figures/summary.py
    label: str
    best: str = "is fastest"  # what is said of the cell that has the lowest
    as_much: str = "as long"  # as in "takes 1.5 times as long"
    is_time: bool = True  # or else it is in bytes
    comparable: bool = True  # or else it can only have a limit
    # For a figure that a process has once. A fork has skipped the work, so only new processes give it.
    of_process: Callable[[RoundRecord], int | None] | None = None
    reply_column: str | None = None  # for a figure that only a language model has

    @property
    def needs_new_processes(self) -> bool:
        return self.of_process is not None

    def is_for(self, kind: ModelKind) -> bool:
        return self.reply_column is None or kind == "language"

    def format(self, value: float | None) -> str:
        return format_ns(value) if self.is_time else format_bytes(value)


METRICS = {
    "median": Metric("median_ns", "median"),
    "mean": Metric("mean_ns", "mean", comparable=False),
    "p90": Metric("p90_ns", "p90"),
    "p99": Metric("p99_ns", "p99", comparable=False),
    "first": Metric(
        "first_ns", "first run", "has the fastest first run", of_process=lambda record: record.startup.first_ns
    ),
    "startup": Metric("init_ns", "start-up", "loads fastest", of_process=lambda record: record.startup.init_ns),
    "cold": Metric(
        "cold_ns", "first result", "gives its first result soonest", of_process=lambda record: record.startup.cold_ns
    ),
    "cpu": Metric("cpu_ns", "processor time", "uses the least processor time", "as much processor time"),
    "memory": Metric(
        "peak_rss_bytes",
        "peak memory",
        "uses the least memory",
        "as much",
        is_time=False,
        of_process=lambda record: record.peak_rss_bytes,
    ),
    "prefill": Metric("prefill_token_ns", "time to read a token", "reads fastest", reply_column=PREFILL),
    "decode": Metric("decode_token_ns", "time to write a token", "writes fastest", reply_column=DECODE),
    "first_token": Metric("first_token_ns", "time to the first token", "answers soonest", reply_column=FIRST_TOKEN),
    "size": Metric("model_bytes", "size", as_much="as much", is_time=False, comparable=False),
}
COMPARABLE = [name for name, metric in METRICS.items() if metric.comparable]
