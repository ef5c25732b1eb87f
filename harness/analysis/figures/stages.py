"""The time that each stage of a pipeline takes."""

import statistics
from collections.abc import Iterator

from harness.analysis.figures.round_values import Rounds
from harness.record import Record
from harness.results.records.cells import CellRecord
from harness.stats.intervals import median


class StageFigures(Record):
    name: str
    times: int
    median_ns: int  # in one frame, over all the times that it runs
    share: float  # of the time of all timed frames


def stage_figures(cell: CellRecord, rounds: Rounds) -> Iterator[StageFigures]:
    total_ns = sum(int(samples.timed_ns.sum()) for _, samples in rounds) or 1
    for stage, column in zip(cell.stages, cell.part_columns, strict=False):
        spent_ns = [samples.parts_ns[column][samples.timed] for _, samples in rounds]
        median_ns = round(statistics.median(map(median, spent_ns)))
        yield StageFigures(
            stage.name, stage.times, median_ns, sum(int(part_ns.sum()) for part_ns in spent_ns) / total_ns
        )
