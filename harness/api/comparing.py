"""harness.compare, and what it returns."""

import json
import os
import shlex
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from harness.analysis.compare.unpaired import DEFAULT_DRIFT
from harness.analysis.runs.separate_runs import compare_runs
from harness.api.keywords import CompareOptions, Location
from harness.api.result import Result
from harness.errors import HarnessError
from harness.options.judging import make_judging
from harness.options.parsing import parse_options, spell_options
from harness.options.table import names_in
from harness.report.answer.gate_lines import alerts
from harness.report.assembly import report_of_sides
from harness.report.contents import Report
from harness.report.formats.by_name import render
from harness.report.topics.overview import unfinished_notes
from harness.results.copies import load_distinct_runs, measurement_key

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Unpack


class Compared:
    """Stored runs, set against each other. `compare` makes it."""

    def __init__(self, report: Report) -> None:
        self._report = report

    @cached_property
    def summary(self) -> "pd.DataFrame":
        """A row for each cell of each side, with the fields of the JSON report's `cells`."""
        return self._frame("cells")

    @cached_property
    def comparisons(self) -> "pd.DataFrame":
        """A row for each pair of cells. `baseline` and `candidate` are each an `id` of the summary."""
        return self._frame("comparisons")

    def _frame(self, name: str) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(json.loads(self.report("json"))[name])

    @property
    def alerts(self) -> list[str]:
        """A sentence for each run that is unfinished, and each gate that failed or could not tell."""
        return [*unfinished_notes(self._report), *alerts(self._report)]

    @property
    def exit_status(self) -> int:
        return self._report.exit_status

    def report(self, format: str = "table") -> str:
        return render(self._report, format)

    def __repr__(self) -> str:
        return self.report().rstrip()


def compare(old: Location | Result, new: Location | Result, **options: "Unpack[CompareOptions]") -> Compared:
    """Compare stored runs, and gate on the difference. The keywords are flags of `tflite-harness compare`.

    Each side is the folder of a run, a folder of runs, or what `run` returned.
    """
    if not all(isinstance(side, str | os.PathLike | Result) for side in (old, new)):
        raise HarnessError("compare takes the folders of stored runs, or what `run` returned.")
    sides = [side._directories if isinstance(side, Result) else [Path(side)] for side in (old, new)]
    if any(path.suffix.lower() == ".tflite" and not path.is_dir() for side in sides for path in side):
        command = shlex.join(["tflite-harness", "run", *(str(side[0]) for side in sides)])
        raise HarnessError(f"compare takes the folders of stored runs. To compare two models, measure both: {command}")
    checked = parse_options(spell_options(options, names_in("stored runs", "judging")))
    before, after = map(load_distinct_runs, sides)
    # A run that is on both sides, as the latest of a history is, would be evidence that nothing has changed.
    in_new = set(map(measurement_key, after))
    before = [stored for stored in before if measurement_key(stored) not in in_new] or before
    drift = checked.get("drift", DEFAULT_DRIFT)
    return Compared(report_of_sides(compare_runs(before, after, make_judging(checked), drift), drift))
