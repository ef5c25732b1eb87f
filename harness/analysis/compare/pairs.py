"""Which cells of one run are compared, and how many rounds their verdicts need."""

from collections.abc import Callable, Iterable
from typing import Any

from harness.analysis.compare.baselines import resolve_baselines
from harness.analysis.compare.comparisons import Pair, contests
from harness.analysis.compare.model_versions import models_as_versions
from harness.analysis.compare.ranking import count_pairs
from harness.analysis.compare.runtime_versions import runtimes_as_versions
from harness.analysis.compare.versions import Versions
from harness.results.records.judging import Judging
from harness.results.records.run import Run
from harness.stats.intervals import alpha_share, least_rounds

# What the versions of a run can be.
AXES: dict[str, Callable[[Run, Judging], Versions[Any]]] = {
    "models": models_as_versions,
    "runtimes": runtimes_as_versions,
}


def find_versions(run: Run, judging: Judging) -> Versions[Any]:
    return AXES[judging.versions](run, judging)


def ok_cells(run: Run) -> set[int]:
    return {outcome.cell for outcome in run.outcomes if outcome.status == "ok"}


def ok_version_pairs(pairs: Iterable[tuple[int, int]], ok: set[int]) -> list[Pair]:
    return [("model", old, new) for old, new in pairs if {old, new} <= ok]


def list_pairs(run: Run, ok: set[int], judging: Judging) -> list[Pair]:
    baselines, versions = resolve_baselines(judging.baselines, run), find_versions(run, judging)
    pairs: list[Pair] = []
    for contest in contests(run.cells, ok):
        # Configurations are compared within one version, and a model's contest can hold several runtimes.
        for version in dict.fromkeys(map(versions.version_of, contest)):
            rivals = [cell for cell in contest if versions.version_of(cell) == version]
            baseline = next(filter(baselines.names_configuration, rivals), rivals[0])
            pairs += [("configuration", baseline.id, cell.id) for cell in rivals if cell is not baseline]
    return pairs + ok_version_pairs(versions.shown_pairs(run), ok)


def compared_pairs(run: Run) -> list[Pair]:
    return list_pairs(run, ok_cells(run), run.judging)


def count_tests(run: Run) -> int:
    """The comparisons share one error rate and the rankings another. The larger family needs more rounds."""
    return max(len(compared_pairs(run)), count_pairs(contests(run.cells, ok_cells(run))))


def least_rounds_for(run: Run) -> int:
    """The rounds that its verdicts need."""
    return least_rounds(count_tests(run), alpha_share(run.may_stop_early, None))
