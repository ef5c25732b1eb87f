"""A run's runtimes as its versions. Each device has its own, since one library does not run on them all."""

from collections.abc import Hashable
from dataclasses import replace

from harness.analysis.compare.baselines import resolve_baselines
from harness.analysis.compare.versions import Versions
from harness.results.records.cells import CellRecord, configuration_key
from harness.results.records.judging import Judging
from harness.results.records.run import Run

OnDevice = tuple[str, str]  # a device's name, and a runtime's label


def _version_of(cell: CellRecord) -> OnDevice:
    return cell.device, cell.configuration.runtime


def _all_but_the_runtime(cell: CellRecord) -> Hashable:
    return cell.model, configuration_key(replace(cell, configuration=replace(cell.configuration, runtime="")))


def runtimes_as_versions(run: Run, judging: Judging) -> Versions[OnDevice]:
    """The old one is the first that --baseline fits, or else the first."""
    baselines = resolve_baselines(judging.baselines, run)
    old: dict[str, OnDevice] = {}
    for cell in (*filter(baselines.names_configuration, run.cells), *run.cells):
        old.setdefault(cell.device, _version_of(cell))
    against = {new: old[new[0]] for new in map(_version_of, run.cells) if new not in old.values()}
    return Versions(
        version_of=_version_of,
        shared_by_twins=_all_but_the_runtime,
        name_of=lambda version: version[1] if len(old) == 1 else f"{version[1]} on {version[0]}",
        shown=against,
        gated=against,
        # A device that could load only one of the runtimes has no old one, so the gates cannot tell for it.
        old=set(against.values()),
    )
