"""One device during a run: each piece of work for a cell ends in a result or in that cell's status."""

import copy
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.errors import HarnessError
from harness.measure.outcomes import JobReaders, Outcomes
from harness.plan.cells import Cell
from harness.plan.settings import Effort, Settings
from harness.results.writer import RunWriter, StorageError
from harness.runner.connection import RunnerFailure
from harness.runner.job import Job, JobOptions, start_job
from harness.runner.launcher import Launcher
from harness.targets.base import DeviceGoneError, RepeatedDropError


class DeviceSession:
    def __init__(
        self, launcher: Launcher, settings: Settings, writer: RunWriter, folder: Path, readers: JobReaders
    ) -> None:
        self.launcher = launcher
        self.target = launcher.target
        self.settings = settings
        self.writer = writer
        self.progress = launcher.target.progress
        self.outcomes = Outcomes(writer, settings.require_full_delegation, readers)
        self.folder = folder  # on the host, for files that last as long as the run
        self.current: Cell | None = None
        self.cache_folders: dict[int, str] = {}
        # Passes that take long leave these for the progress of the rounds.
        self.expected_round_s: dict[int, float] = {}  # by cell id
        self.share_done = 0.0

    def with_effort(self, effort: Effort) -> "DeviceSession":
        other = copy.copy(self)
        other.settings = replace(self.settings, effort=effort)
        return other

    def start_job(self, cell: Cell, **options: Any) -> AbstractContextManager[Job]:
        """`options` are fields of JobOptions. It gets the cell's cache folder unless they say otherwise."""
        # A profiled job compiles with other options. LiteRT would drop the rounds' entry from the cache for its own.
        options.setdefault("cache_folder", None if options.get("profile") else self.cache_folders.get(cell.id))
        return start_job(self.launcher, cell.job, JobOptions(**options))

    def attempt(self, cell: Cell, work: Callable[[], object]) -> None:
        """A failure ends the cell. Only the loss of the device or the disk goes further."""
        self.current = cell
        try:
            self.target.persist(work, self.settings.patience)
        except RunnerFailure as failure:
            self.outcomes.fail(cell, failure)
        except RepeatedDropError as error:
            self.outcomes.update(cell, status="crashed", message=str(error))
        except (DeviceGoneError, StorageError):
            raise
        except HarnessError as error:
            self.outcomes.update(cell, status="failed", message=str(error), unfinished=True)
