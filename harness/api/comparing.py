"""harness.compare, and what it returns."""

import json
import os
import shlex
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from harness import exit_status
from harness.analysis.compare.unpaired import DEFAULT_DRIFT
from harness.analysis.runs.separate_runs import RunComparison, compare_runs
from harness.api.keywords import CompareOptions, Location
from harness.api.result import Result
from harness.errors import HarnessError, suggest
from harness.options.judging import make_judging
from harness.options.parsing import parse_options, spell_options
from harness.options.table import names_in
from harness.report.answer.gate_lines import alerts
from harness.report.commands.run_comparison import cell_names, render_comparison, unfinished_notes
from harness.report.formats.by_name import FOR_COMPARE
from harness.report.formats.layout import Screen
from harness.results.copies import measurement_key, without_copies
from harness.results.reader import load_runs

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Unpack


class Compared:
    """Stored runs, set against each other. `compare` makes it."""

    def __init__(self, result: RunComparison) -> None:
        self._result = result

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
        return [*unfinished_notes(self._result), *alerts(self._result.gates, cell_names(self._result))]

    @property
    def exit_status(self) -> int:
        result = self._result
        return exit_status.judged(result.failed_a_gate, bool(result.lacking_a_result or result.unfinished))

    def report(self, format: str = "table") -> str:
        if format not in FOR_COMPARE:
            raise HarnessError(f"A comparison has no format '{format}'. {suggest(format, FOR_COMPARE)}")
        return render_comparison(self._result, format)

    def __repr__(self) -> str:
        return self.report().rstrip()


def comparison_for_stdout(compared: Compared, format_name: str) -> str:
    return render_comparison(compared._result, format_name, Screen.of_stdout())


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
    before, after = (without_copies(stored for path in side for stored in load_runs(path)) for side in sides)
    # A run that is on both sides, as the latest of a history is, would be evidence that nothing has changed.
    in_new = set(map(measurement_key, after))
    before = [stored for stored in before if measurement_key(stored) not in in_new] or before
    return Compared(compare_runs(before, after, make_judging(checked), checked.get("drift", DEFAULT_DRIFT)))
