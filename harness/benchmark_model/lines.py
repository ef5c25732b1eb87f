"""The lines that scripts parse."""

from collections.abc import Iterator, Sequence

from harness.benchmark_model.flags import HONOURED, Flags
from harness.benchmark_model.timings import Timings
from harness.plan.settings import Phase
from harness.results.records.outcomes import Placement

_MIB = 2**20


def parameter_lines(flags: Flags) -> Iterator[str]:
    for name in HONOURED if flags["verbose"] else flags.given:
        value = flags[name]
        label = name.replace("_", " ").capitalize()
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
        f"Inference timings in us: Init: {timings.startup.init_ns // 1000}, First inference: "
        f"{int(timings.first_us)}, Warmup (avg): {timings.warmup.average:g}, Inference (avg): {timings.timed.average:g}"
    )
    if footprints_kib := timings.footprints_kib:
        yield "Memory footprint delta from the start of the tool (MB): init={:g} overall={:g}".format(
            *(size / 1024 for size in footprints_kib)
        )
    memory = timings.memory
    if with_peak and memory.peak_bytes:
        yield f"Overall peak memory footprint (MB) via periodic monitoring: {memory.peak_bytes / _MIB:g}"
    if with_peak and memory.last_bytes is not None and memory.last_anonymous_bytes is not None:
        # Scripts match the original's spelling.
        yield "Memory status at the end of exeution:"
        yield f"- VmRSS              : {memory.last_bytes // _MIB} MB"
        yield f"+ RssAnnon           : {memory.last_anonymous_bytes // _MIB} MB"
        yield f"+ RssFile + RssShmem : {(memory.last_bytes - memory.last_anonymous_bytes) // _MIB} MB"
