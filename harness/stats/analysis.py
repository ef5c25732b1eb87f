"""Everything that a report shows, worked out once so that all formats agree."""

from dataclasses import dataclass
from pathlib import Path

from harness.results.records import Run
from harness.results.store import StoredRun
from harness.stats.comparisons import Comparison, compare
from harness.stats.summary import CellSummary, summarise


@dataclass(frozen=True)
class Analysis:
    directory: Path
    run: Run
    cells: list[CellSummary]  # by id
    comparisons: list[Comparison]

    @property
    def lacks_a_result(self) -> bool:
        """Under auto, a delegate that is absent or takes nothing is no failure if the model ran somewhere."""
        ran = {(entry.cell.model, entry.cell.signature) for entry in self.cells if entry.status == "ok"}
        return any(
            entry.status != "ok"
            and not (
                entry.cell.automatic
                and entry.status in ("unavailable", "fallback")
                and (entry.cell.model, entry.cell.signature) in ran
            )
            for entry in self.cells
        )


def analyse(stored: StoredRun) -> Analysis:
    cells = summarise(stored)
    return Analysis(stored.directory, stored.run, cells, compare(cells))
