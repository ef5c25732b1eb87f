"""The run folder: written a round at a time, and readable after a kill at any moment.

While a run goes on, finished rounds are appended to a journal, because rewriting run.json after each would cost
time that grows with the run. The journal is folded into run.json at the end, or by whoever reads it next.
"""

import contextlib
import errno
import json
import os
import re
import sys
import threading
from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from harness.errors import HarnessError, reason
from harness.results.layout import COLUMNS, JOURNAL_FILE, RUN_FILE, SAMPLE_COLUMN, SAMPLES_FILE, Samples, StoredRun
from harness.results.reader import read_records, read_samples
from harness.results.records.outcomes import Outcome
from harness.results.records.rounds import RoundRecord
from harness.results.records.run import Run
from harness.storage.files import exists


class StorageError(HarnessError):
    """The run folder cannot be written."""


@contextlib.contextmanager
def writing_to(directory: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        advice = "Free some space, or choose" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Choose"
        raise StorageError(
            f"Cannot write to {directory}: {reason(error)}. {advice} another folder with --out."
        ) from error


def require_no_run(directory: Path) -> None:
    with writing_to(directory):
        if (directory / RUN_FILE).exists() or (directory / SAMPLES_FILE).exists():
            raise StorageError(
                f"{directory} already holds a run, and runs are never overwritten. Choose another --out."
            )


def require_no_part_of_a_run(path: Path) -> None:
    target = Path(os.path.realpath(path))
    if target.name in (RUN_FILE, SAMPLES_FILE, JOURNAL_FILE) and exists(target.with_name(RUN_FILE)):
        raise StorageError(f"{path} is part of a stored run, and runs are never overwritten. Choose another name.")


def remove_empty_run(directory: Path) -> None:
    """Take back a run that was just made and has no round. The folder stays if it holds anything else."""
    with writing_to(directory):
        for name in (RUN_FILE, SAMPLES_FILE):
            (directory / name).unlink()
    with contextlib.suppress(OSError):
        if directory.resolve() != Path.cwd():
            directory.rmdir()


def _claim(out: Path | None, model_label: str) -> Path:
    if out is not None:
        require_no_run(out)
        with writing_to(out):
            out.mkdir(parents=True, exist_ok=True)
            (out / SAMPLES_FILE).touch(exist_ok=False)
        return out
    return new_report_folder(model_label)


def new_report_folder(model_label: str, suffix: str = "") -> Path:
    # Only letters that this system can put in a file's name.
    stem = os.fsdecode(Path(model_label).stem.encode(sys.getfilesystemencoding(), errors="replace"))
    stem = re.sub(r"[^\w.-]+", "_", stem)[:48]
    name = f"{datetime.now():%Y%m%d-%H%M%S}-{stem}{suffix}"
    with writing_to(reports := Path("reports")):
        reports.mkdir(exist_ok=True)
        for attempt in count(1):
            directory = reports / (name if attempt == 1 else f"{name}-{attempt}")
            with contextlib.suppress(FileExistsError):
                directory.mkdir()
                break
    return directory


class RunWriter:
    """Safe to call from the thread of each device."""

    def __init__(self, directory: Path, run: Run, samples_bytes: int) -> None:
        self.directory = directory
        self.run = run
        self._samples_bytes = samples_bytes
        self._has_sample_column = run.has_several_samples
        self._part_columns = run.part_columns
        self._lock = threading.Lock()

    @classmethod
    def create(cls, out: Path | None, run: Run) -> "RunWriter":
        columns = [*COLUMNS, SAMPLE_COLUMN] if run.has_several_samples else COLUMNS
        header = (",".join([*columns, *run.part_columns]) + "\n").encode()
        writer = cls(_claim(out, next(model for model in run.models if not model.is_stage).label), run, len(header))
        try:
            with writing_to(writer.directory):
                (writer.directory / SAMPLES_FILE).write_bytes(header)
            writer.fold()
        except StorageError:
            # Half a run would make the next try with this --out fail too.
            (writer.directory / SAMPLES_FILE).unlink(missing_ok=True)
            raise
        return writer

    @classmethod
    def existing(cls, directory: Path) -> "RunWriter":
        return cls(directory, *read_records(directory))

    def reopen(self) -> None:
        """Read it again, with its samples: the run that wrote it may have gone on since."""
        self.run, self._samples_bytes = read_records(self.directory)
        read_samples(self.directory / SAMPLES_FILE, self.run, self._samples_bytes)

    def add_round(self, record: RoundRecord, samples: Samples) -> None:
        record = replace(record, total_ns=int(samples.latency_ns.sum()))
        counters = {"warmup": count(), "timed": count()}
        phases = ("timed" if timed else "warmup" for timed in samples.timed.tolist())
        runs = samples.timed.size
        columns = [samples.start_ns.tolist(), samples.latency_ns.tolist()]
        if self._has_sample_column:
            columns.append([0] * runs if samples.sample is None else samples.sample.tolist())
        for name in self._part_columns:
            columns.append(samples.parts_ns[name].tolist() if name in samples.parts_ns else [""] * runs)
        rows = "".join(
            f"{record.cell},{record.index},{phase},{next(counters[phase])},{','.join(map(str, values))}\n"
            for phase, *values in zip(phases, *columns, strict=True)
        ).encode()
        with self._lock:
            # Samples first: a round exists once the journal says so, and rows past that point are ignored.
            self._append(SAMPLES_FILE, rows)
            self._journal({"round": asdict(record), "samples_bytes": self._samples_bytes + len(rows)})
            self._samples_bytes += len(rows)
            self.run.rounds.append(record)

    def set_outcome(self, outcome: Outcome) -> None:
        with self._lock:
            if outcome != self.run.outcomes[outcome.cell]:
                self._journal({"outcome": asdict(outcome)})
                self.run.outcomes[outcome.cell] = outcome

    def so_far(self) -> StoredRun:
        """Other devices may go on adding rounds, so this is a copy."""
        with self._lock:
            run = replace(self.run, rounds=list(self.run.rounds), outcomes=list(self.run.outcomes))
            samples = read_samples(self.directory / SAMPLES_FILE, run, self._samples_bytes)
        return StoredRun(self.directory, str(self.directory), run, samples)

    def stop_at_look(self, schedule: str, look: int) -> None:
        with self._lock:
            self.run.stopped_at_look[schedule] = look
        self.fold()

    def _journal(self, entry: dict[str, Any]) -> None:
        self._append(JOURNAL_FILE, json.dumps(entry).encode() + b"\n")

    def _append(self, name: str, data: bytes) -> None:
        path = self.directory / name
        with writing_to(self.directory):
            size_bytes = path.stat().st_size if path.exists() else 0
            try:
                with path.open("ab") as stream:
                    stream.write(data)
            except OSError:
                os.truncate(path, size_bytes)
                raise

    def fold(self) -> None:
        """Bring run.json up to date and drop the journal."""
        draft = self.directory / f"{RUN_FILE}.new"
        with self._lock, writing_to(self.directory):
            # Under the lock: a round that another device added after the snapshot would be lost with the journal.
            document = {**asdict(self.run), "samples_bytes": self._samples_bytes}
            os.truncate(self.directory / SAMPLES_FILE, self._samples_bytes)
            try:
                draft.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
                draft.replace(self.directory / RUN_FILE)
            finally:
                draft.unlink(missing_ok=True)
            (self.directory / JOURNAL_FILE).unlink(missing_ok=True)
