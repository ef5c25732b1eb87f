"""The figures that benchmark_model prints, by its definitions."""

import numpy as np
from numpy.typing import NDArray

from harness.record import Record
from harness.results.records.rounds import MemoryUse, Startup


class Stat(Record):
    """In microseconds. The average keeps its fraction, and the rest are cut to whole numbers when printed."""

    values_us: NDArray[np.float64]

    @property
    def average(self) -> float:
        """The original prints 0 for a phase without runs."""
        return float(self.values_us.mean()) if self.values_us.size else 0

    def percentile(self, percent: int) -> float:
        """A value of the sample, without interpolation."""
        return float(np.sort(self.values_us)[min(self.values_us.size * percent // 100, self.values_us.size - 1)])

    def line(self) -> str:
        values = self.values_us
        if values.size < 2:
            return f"count={values.size}" + "".join(f" curr={int(value)}" for value in values)
        if values.min() == values.max():
            return f"count={values.size} curr={int(values[-1])}(all same)"
        return (
            f"count={values.size} first={int(values[0])} curr={int(values[-1])} min={int(values.min())} "
            f"max={int(values.max())} avg={self.average:g} std={int(values.std())} p5={int(self.percentile(5))} "
            f"median={int(self.percentile(50))} p95={int(self.percentile(95))}"
        )


class Timings(Record):
    startup: Startup
    memory: MemoryUse
    warmup: Stat
    timed: Stat

    @property
    def first_us(self) -> float:
        """The first warm-up. The original prints 0 where there is none."""
        return float(self.warmup.values_us[0]) if self.warmup.values_us.size else 0

    @property
    def footprints_kib(self) -> tuple[int, int] | None:
        """The growth of peak memory by the end of start-up, and by the end."""
        memory = self.memory
        if memory.baseline_bytes is None or memory.ready_bytes is None or memory.peak_bytes is None:
            return None
        return (memory.ready_bytes - memory.baseline_bytes) // 1024, (memory.peak_bytes - memory.baseline_bytes) // 1024
