"""The run folder: written a round at a time, and readable after a kill at any moment.

While a run goes on, finished rounds are appended to a journal, because rewriting run.json after each would cost
time that grows with the run. The journal is folded into run.json at the end, or by whoever reads it next.
"""

import contextlib
import errno
import json
import os
import re
import threading
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import cattrs
import numpy as np
from numpy.typing import NDArray

from harness.errors import HarnessError, reason
from harness.files import exists
from harness.results.records import FORMAT, Outcome, RoundRecord, Run
from harness.results.validation import STRICT, require_consistent

RUN_FILE = "run.json"
SAMPLES_FILE = "samples.csv"
_JOURNAL_FILE = "journal.jsonl"
_COLUMNS = ["cell", "round", "phase", "index", "start_ns", "latency_ns"]
_HEADER = (",".join(_COLUMNS) + "\n").encode()


class StorageError(HarnessError):
    """The run folder cannot be written."""


@dataclass(frozen=True)
class Samples:
    """One round's inferences, in the order in which they ran."""

    timed: NDArray[np.bool_]
    start_ns: NDArray[np.int64]
    latency_ns: NDArray[np.int64]


@dataclass(frozen=True)
class StoredRun:
    directory: Path
    run: Run
    samples: dict[tuple[int, int], Samples]  # by cell and round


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
    if target.name in (RUN_FILE, SAMPLES_FILE, _JOURNAL_FILE) and exists(target.with_name(RUN_FILE)):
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
    stem = re.sub(r"[^\w.-]+", "_", Path(model_label).stem)[:48]
    name = f"{datetime.now():%Y%m%d-%H%M%S}-{stem}"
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
        self._lock = threading.Lock()

    @classmethod
    def create(cls, out: Path | None, run: Run) -> "RunWriter":
        writer = cls(_claim(out, run.models[0].label), run, len(_HEADER))
        try:
            with writing_to(writer.directory):
                (writer.directory / SAMPLES_FILE).write_bytes(_HEADER)
            writer.fold()
        except StorageError:
            # Half a run would make the next try with this --out fail too.
            (writer.directory / SAMPLES_FILE).unlink(missing_ok=True)
            raise
        return writer

    @classmethod
    def existing(cls, directory: Path) -> "RunWriter":
        return cls(directory, *_read_records(directory))

    def reopen(self) -> None:
        """Read it again, with its samples: the run that wrote it may have gone on since."""
        self.run, self._samples_bytes = _read_records(self.directory)
        _read_samples(self.directory / SAMPLES_FILE, self.run.rounds, self._samples_bytes)

    def add_round(self, record: RoundRecord, samples: Samples) -> None:
        record = replace(record, total_ns=int(samples.latency_ns.sum()))
        counters = {"warmup": count(), "timed": count()}
        phases = ("timed" if timed else "warmup" for timed in samples.timed.tolist())
        rows = "".join(
            f"{record.cell},{record.index},{phase},{next(counters[phase])},{start_ns},{latency_ns}\n"
            for phase, start_ns, latency_ns in zip(
                phases, samples.start_ns.tolist(), samples.latency_ns.tolist(), strict=True
            )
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

    def _journal(self, entry: dict[str, Any]) -> None:
        self._append(_JOURNAL_FILE, json.dumps(entry).encode() + b"\n")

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
        document = {**asdict(self.run), "samples_bytes": self._samples_bytes}
        with self._lock, writing_to(self.directory):
            os.truncate(self.directory / SAMPLES_FILE, self._samples_bytes)
            try:
                draft.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
                draft.replace(self.directory / RUN_FILE)
            finally:
                draft.unlink(missing_ok=True)
            (self.directory / _JOURNAL_FILE).unlink(missing_ok=True)


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HarnessError(f"Cannot read {path}: {reason(error)}. Pass a folder made by tflite-harness run.") from error
    except (
        ValueError,
        KeyError,
        TypeError,
        IndexError,
        OverflowError,
        RecursionError,
        cattrs.BaseValidationError,
    ) as error:
        cause = reason(error)
        if isinstance(error, cattrs.BaseValidationError):
            cause = cattrs.transform_error(error)[0]
        elif not isinstance(error, ValueError):
            cause = f"it has no {error}" if isinstance(error, KeyError) else "it is not laid out as a run"
        raise HarnessError(f"{path} is damaged: {cause}. Restore it from a copy, or measure again.") from error


def _read_records(directory: Path) -> tuple[Run, int]:
    with _reading(directory / RUN_FILE):
        document = json.loads((directory / RUN_FILE).read_bytes())
        if document["format"] > FORMAT:
            raise HarnessError(
                f"{directory} has format {document['format']}, and this release reads up to {FORMAT}. "
                "Upgrade tflite-harness."
            )
        run, samples_bytes = STRICT.structure(document, Run), STRICT.structure(document["samples_bytes"], int)
    journal = directory / _JOURNAL_FILE
    with _reading(journal):
        # The last piece is empty, or a line that a kill cut short.
        for line in journal.read_bytes().split(b"\n")[:-1] if journal.exists() else ():
            entry = json.loads(line)
            if "outcome" in entry:
                outcome = STRICT.structure(entry["outcome"], Outcome)
                run.outcomes[outcome.cell] = outcome
            # A kill between writing run.json and dropping the journal leaves rounds in both.
            elif entry["samples_bytes"] > samples_bytes:
                run.rounds.append(STRICT.structure(entry["round"], RoundRecord))
                samples_bytes = entry["samples_bytes"]
    with _reading(directory / RUN_FILE):
        require_consistent(run)
    return run, samples_bytes


def read_run(directory: Path) -> Run:
    return _read_records(directory)[0]


def load_run(directory: Path) -> StoredRun:
    run, samples_bytes = _read_records(directory)
    return StoredRun(directory, run, _read_samples(directory / SAMPLES_FILE, run.rounds, samples_bytes))


def _read_samples(path: Path, rounds: list[RoundRecord], written_bytes: int) -> dict[tuple[int, int], Samples]:
    with _reading(path):
        # A last row cut short would still read as a number, a thousand times too small.
        if path.stat().st_size < written_bytes:
            raise ValueError("it is shorter than it was written")
        return _split_samples(path, rounds)


def _split_samples(path: Path, rounds: list[RoundRecord]) -> dict[tuple[int, int], Samples]:
    import pandas as pd

    expected_rows = sum(record.warmups + record.runs for record in rounds)
    dtypes = {**dict.fromkeys(_COLUMNS, "int64"), "phase": "category"}
    frame = pd.read_csv(path, dtype=dtypes, nrows=expected_rows, usecols=lambda name: name != "index")
    cells, indices, start_ns, latency_ns = (
        frame[name].to_numpy() for name in ("cell", "round", "start_ns", "latency_ns")
    )
    timed = (frame["phase"] == "timed").to_numpy()
    samples = {}
    rows = slice(0, 0)
    for record in rounds:
        rows = slice(rows.stop, rows.stop + record.warmups + record.runs)
        whole = rows.stop <= len(frame) and int(timed[rows].sum()) == record.runs > 0 <= latency_ns[rows].min()
        if not whole or (cells[rows] != record.cell).any() or (indices[rows] != record.index).any():
            raise ValueError(f"the rows for round {record.index} of cell {record.cell} are missing or changed")
        samples[record.cell, record.index] = Samples(timed[rows], start_ns[rows], latency_ns[rows])
    return samples


def find_runs(path: Path) -> list[Path]:
    """A run, or every run in a folder."""
    path = path.parent if path.name in (RUN_FILE, SAMPLES_FILE) else path
    with _reading(path):
        return (
            [path] if exists(path / RUN_FILE) else sorted(file.parent for file in path.glob(f"*/{RUN_FILE}")) or [path]
        )


def load_runs(path: Path) -> list[StoredRun]:
    return list(map(load_run, find_runs(path)))
