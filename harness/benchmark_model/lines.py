"""The lines that scripts parse."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from harness.benchmark_model.flags import HONOURED, Flags
from harness.benchmark_model.timings import Timings
from harness.measure.settings import Phase
from harness.results.records import Placement, Profile

_TOP_OPS = 10
_MIB = 2**20


def parameter_lines(flags: Flags) -> Iterator[str]:
    for name in HONOURED if flags["verbose"] else flags.given:
        value = flags[name]
        label = {"benchmark_name": "Benchmark name"}.get(name, name.replace("_", " ").capitalize())
        yield f"{label}: [{int(value) if isinstance(value, bool) else value}]"


def delegate_line(name: str, placement: Placement | None) -> str:
    name = name.upper()
    if placement is None:
        return f"Explicitly applied {name} delegate; the runtime does not show how much of the graph it executes."
    if not placement.delegated:
        return f"Though {name} delegate is explicitly applied, the model graph will not be executed by the delegate."
    if placement.delegated == placement.nodes:
        return f"Explicitly applied {name} delegate, and the model graph will be completely executed by the delegate."
    return (
        f"Explicitly applied {name} delegate, and the model graph will be partially executed by the delegate w/ "
        f"{placement.partitions} delegate kernels."
    )


def timing_lines(timings: Timings, phases: Sequence[Phase], with_peak: bool) -> Iterator[str]:
    for phase, stat in zip(phases, (timings.warmup, timings.timed), strict=True):
        yield (
            f"Running benchmark for at least {phase.runs} iterations and at least {phase.least_s:g} seconds but "
            f"terminate if exceeding {phase.most_s:g} seconds."
        )
        yield stat.line()
        yield ""
    yield (
        f"Inference timings in us: Init: {timings.record.startup.init_ns // 1000}, First inference: "
        f"{int(timings.first_us)}, Warmup (avg): {timings.warmup.average:g}, Inference (avg): {timings.timed.average:g}"
    )
    if footprints_kib := timings.footprints_kib:
        yield "Memory footprint delta from the start of the tool (MB): init={:g} overall={:g}".format(
            *(size / 1024 for size in footprints_kib)
        )
    if with_peak and timings.record.peak_rss_bytes:
        yield f"Overall peak memory footprint (MB) via periodic monitoring: {timings.record.peak_rss_bytes / _MIB:g}"


def profile_tables(profile: Profile) -> Iterator[tuple[str, list[list[str]]]]:
    """Each table's title, and its rows from the header on. What our profiler does not measure is nan."""
    total_ns = profile.ops_ns or 1
    # How often the ops of a loop or a branch ran is not kept.
    once = len({op.subgraph for op in profile.ops}) == 1
    slowest = profile.slowest(_TOP_OPS)

    def calls(number: int) -> str:
        return str(number) if once else "nan"

    for title, ops in (("Run Order", profile.ops), ("Top by Computation Time", slowest)):
        rows = [["node type", "first", "avg ms", "%", "cdf%", "mem KB", "times called", "Name"]]
        for op, sum_ns in zip(ops, accumulate(op.mean_ns for op in ops), strict=True):
            place = op.index if op.partition is None else f"{op.partition}.{op.index}"
            shares = (f"{spent_ns / total_ns:.3%}" for spent_ns in (op.mean_ns, sum_ns))
            rows.append([op.op, "nan", f"{op.mean_ns / 1e6:.3f}", *shares, "nan", calls(1), f"[{op.ran_on}]:{place}"])
        yield title, rows
    rows = [["Node type", "count", "avg ms", "avg %", "cdf %", "mem KB", "times called"]]
    types = profile.by_type()
    for (name, _, number, own_ns), sum_ns in zip(types, accumulate(row[3] for row in types), strict=True):
        shares = (f"{spent_ns / total_ns:.3%}" for spent_ns in (own_ns, sum_ns))
        rows.append([name, str(number), f"{own_ns / 1e6:.3f}", *shares, "nan", calls(number)])
    yield "Summary by node type", rows
