"""Which cells of one run are set against each other."""

from collections.abc import Callable, Iterable
from typing import Any

from harness.analysis.compare.baselines import resolve_baselines
from harness.analysis.compare.comparisons import Pair, contests
from harness.analysis.compare.model_versions import models_as_versions
from harness.analysis.compare.versions import Versions
from harness.results.records.judging import Judging
from harness.results.records.run import Run

# What the versions of a run can be.
AXES: dict[str, Callable[[Run, Judging], Versions[Any]]] = {"models": models_as_versions}


def find_versions(run: Run, judging: Judging) -> Versions[Any]:
    return AXES["models"](run, judging)


def ok_cells(run: Run) -> set[int]:
    return {outcome.cell for outcome in run.outcomes if outcome.status == "ok"}


def ok_version_pairs(pairs: Iterable[tuple[int, int]], ok: set[int]) -> list[Pair]:
    return [("model", old, new) for old, new in pairs if {old, new} <= ok]


def list_pairs(run: Run, ok: set[int], judging: Judging) -> list[Pair]:
    baselines = resolve_baselines(judging.baselines, run)
    pairs: list[Pair] = []
    for contest in contests(run.cells, ok):
        baseline = next(filter(baselines.names_configuration, contest), contest[0])
        pairs += [("configuration", baseline.id, cell.id) for cell in contest if cell is not baseline]
    return pairs + ok_version_pairs(find_versions(run, judging).shown_pairs(run), ok)
