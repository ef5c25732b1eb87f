"""Open a run folder, finished or not. A damaged one gives a message, and no figures."""

import contextlib
import csv
import dataclasses
import json
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import cattrs
import numpy as np
from numpy.typing import NDArray

from harness.errors import HarnessError, reason
from harness.results.layout import COLUMNS, JOURNAL_FILE, RUN_FILE, SAMPLE_COLUMN, SAMPLES_FILE, Samples, StoredRun
from harness.results.records.judging import Judging, Limit
from harness.results.records.outcomes import Outcome
from harness.results.records.rounds import RoundRecord
from harness.results.records.run import FORMAT, Run
from harness.results.validation import STRICT, require_consistent
from harness.storage.files import exists
from harness.version import __version__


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
        csv.Error,
        cattrs.BaseValidationError,
    ) as error:
        cause = reason(error)
        if isinstance(error, cattrs.BaseValidationError):
            cause = cattrs.transform_error(error)[0]
        elif not isinstance(error, ValueError):
            cause = f"it has no {error}" if isinstance(error, KeyError) else "it is not laid out as a run"
        raise HarnessError(f"{path} is damaged: {cause}. Restore it from a copy, or measure again.") from error


def _release(version: object) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"[0-9]{1,9}", str(version))[:3])


def _from_a_newer_release(directory: Path, version: object, cause: str) -> HarnessError:
    return HarnessError(
        f"{directory} was stored by a newer release of tflite-harness ({version}), and this one ({__version__}) "
        f"cannot read it: {cause}. Upgrade tflite-harness."
    )


@contextlib.contextmanager
def _unless_newer(directory: Path, version: object) -> Iterator[None]:
    """What looks like damage in a newer release's run is more likely a change of that release."""
    try:
        yield
    except HarnessError as error:
        if _release(version) > _release(__version__):
            raise _from_a_newer_release(directory, version, "it holds values that are unknown here") from error
        raise


def _unknown_gates(judging: dict[str, Any]) -> Iterator[str]:
    """Other unknown fields are passed over. To pass over a gate would be to pass it."""
    for record, stored in ((Judging, judging), *((Limit, limit) for limit in judging.get("limits", ()))):
        known = {field.name for field in dataclasses.fields(record)}
        yield from (name for name, value in dict(stored).items() if name not in known and value is not None)


def read_records(directory: Path) -> tuple[Run, int]:
    with _reading(directory / RUN_FILE):
        document = json.loads((directory / RUN_FILE).read_bytes())
        stored_format, version = document["format"], document.get("harness_version", "unknown")
    with _unless_newer(directory, version), _reading(directory / RUN_FILE):
        has_newer_format = stored_format > FORMAT
        gates = (
            list(_unknown_gates(dict(document.get("judging", {})))) if _release(version) > _release(__version__) else []
        )
    if has_newer_format:
        cause = f"it has format {stored_format}, and this release reads up to {FORMAT}"
        raise _from_a_newer_release(directory, version, cause)
    if gates:
        raise _from_a_newer_release(directory, version, f"it is judged by {gates[0]}, which is unknown here")
    with _unless_newer(directory, version):
        return _structure(directory, document)


def _structure(directory: Path, document: dict[str, Any]) -> tuple[Run, int]:
    with _reading(directory / RUN_FILE):
        run, samples_bytes = STRICT.structure(document, Run), STRICT.structure(document["samples_bytes"], int)
    journal = directory / JOURNAL_FILE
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
    return read_records(directory)[0]


def load_run(directory: Path) -> StoredRun:
    run, samples_bytes = read_records(directory)
    with _unless_newer(directory, run.harness_version):
        samples = read_samples(directory / SAMPLES_FILE, run, samples_bytes)
    return StoredRun(directory.absolute(), str(directory), run, samples)


def read_samples(path: Path, run: Run, written_bytes: int) -> dict[tuple[int, int], Samples]:
    with _reading(path):
        # A last row cut short would still read as a number, a thousand times too small.
        if path.stat().st_size < written_bytes:
            raise ValueError("it is shorter than it was written")
        return _split_samples(path, run)


def _read_columns(path: Path, names: Sequence[str], rows: int, parts: Sequence[str]) -> NDArray[np.void]:
    """`parts` are the names that a row may leave empty. They then read as -1."""
    # One letter longer than the longest phase, so that no other word is cut down to one.
    dtype = [(name, "S7" if name == "phase" else "int64") for name in names]
    with path.open(encoding="utf-8-sig") as stream:
        header = next(csv.reader([stream.readline()]))
        if missing := [name for name in names if name not in header]:
            raise KeyError(missing[0])
        with warnings.catch_warnings():
            # NumPy remarks on a file with no rows, and on blank lines.
            warnings.simplefilter("ignore", UserWarning)
            places = [header.index(name) for name in names]
            optional: dict[int | str, Callable[[str], int]] = {
                header.index(name): lambda text: int(text or -1) for name in parts
            }
            return np.loadtxt(
                stream, dtype, delimiter=",", quotechar='"', usecols=places, max_rows=rows, ndmin=1, converters=optional
            )


def _split_samples(path: Path, run: Run) -> dict[tuple[int, int], Samples]:
    names = [name for name in COLUMNS if name != "index"] + ([SAMPLE_COLUMN] if run.has_several_samples else [])
    parts = run.part_columns
    frame = _read_columns(path, names + parts, sum(record.warmups + record.runs for record in run.rounds), parts)
    cells, indices = frame["cell"], frame["round"]
    # Copies, so that the rest of the table can be freed.
    start_ns, latency_ns = frame["start_ns"].copy(), frame["latency_ns"].copy()
    timed = frame["phase"] == b"timed"
    numbers = frame[SAMPLE_COLUMN].copy() if run.has_several_samples else None
    samples = {}
    rows = slice(0, 0)
    for record in run.rounds:
        rows = slice(rows.stop, rows.stop + record.warmups + record.runs)
        has_all_runs = rows.stop <= len(frame) and record.runs > 0 and timed[rows].sum() == record.runs
        is_whole = has_all_runs and latency_ns[rows].min() >= 0
        if not is_whole or (cells[rows] != record.cell).any() or (indices[rows] != record.index).any():
            raise ValueError(f"the rows for round {record.index} of cell {record.cell} are missing or changed")
        of_round = None if numbers is None else numbers[rows]
        if of_round is not None and (of_round.min() < 0 or of_round.max() >= (run.cells[record.cell].samples or 1)):
            raise ValueError(f"round {record.index} of cell {record.cell} names a sample that it did not have")
        parts_ns = {name: frame[name][rows].copy() for name in run.cells[record.cell].part_columns}
        if any(part.min() < 0 for part in parts_ns.values()):
            raise ValueError(f"round {record.index} of cell {record.cell} lacks the time of a part")
        samples[record.cell, record.index] = Samples(timed[rows], start_ns[rows], latency_ns[rows], of_round, parts_ns)
    return samples


def find_runs(path: Path) -> list[Path]:
    """A run, or every run in a folder."""
    if path.suffix.lower() in (".tflite", ".task", ".litertlm") and not path.is_dir():
        raise HarnessError(
            f"{path} is a model, and not the folder of a stored run. Measure it with: tflite-harness run"
        )
    path = path.parent if path.name in (RUN_FILE, SAMPLES_FILE) else path
    with _reading(path):
        if exists(path / RUN_FILE):
            return [path]
        # By either file, so that a run which has lost one is refused and not passed over.
        return sorted({file.parent for name in (RUN_FILE, SAMPLES_FILE) for file in path.glob(f"*/{name}")}) or [path]


def load_runs(path: Path) -> list[StoredRun]:
    """In the order in which they were measured."""
    return sorted(map(load_run, find_runs(path)), key=lambda stored: stored.run.measured_at)
