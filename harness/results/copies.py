"""Tell a copy of a run from another run. However often a run is copied, it is one piece of evidence."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from pathlib import Path

from harness.results.layout import StoredRun
from harness.results.reader import load_runs


def measurement_key(stored: StoredRun) -> Hashable:
    """Equal for copies, also for one that was taken before the run was finished."""
    run = stored.run
    asked = run.started, tuple(model.sha256 for model in run.models), repr(run.cells)
    if not run.rounds:
        return asked, repr(run.outcomes)
    first = stored.samples[run.rounds[0].cell, run.rounds[0].index]
    return asked, run.rounds[0].started, first.start_ns.tobytes(), first.latency_ns.tobytes()


def _ending(stored: StoredRun) -> Hashable:
    return tuple(outcome.status for outcome in stored.run.outcomes), tuple(entry.started for entry in stored.run.rounds)


def load_distinct_runs(paths: Iterable[Path]) -> list[StoredRun]:
    """Of each run, the copy that got the furthest."""
    by_key: dict[Hashable, list[StoredRun]] = {}
    for stored in (stored for path in paths for stored in load_runs(path)):
        by_key.setdefault(measurement_key(stored), []).append(stored)
    kept = []
    for copies in by_key.values():
        # Copies of an unfinished run may each have been resumed, and then ended otherwise.
        finished = {_ending(stored): stored for stored in reversed(copies) if stored.run.complete}
        first, *others = [*reversed(finished.values())] or [max(copies, key=lambda stored: len(stored.run.rounds))]
        # A folder that was named twice is no copy.
        names = {stored.directory.resolve(): stored.name for stored in copies}
        for stored in (first, *others):
            del names[stored.directory.resolve()]
        kept += [replace(first, copies=tuple(names.values())), *others]
    return kept
