"""Read what --labels names into the text of each sample's label."""

import csv
import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from harness.errors import HarnessError
from harness.flag_spelling import spelt
from harness.inputs.request import FOLDERS, Arrays, LabelSource
from harness.inputs.sources import blaming
from harness.inputs.text import read_text
from harness.units import count

_DELIMITERS = ",;\t| "
_LABEL_HEADINGS = ("label", "labels", "class", "class_id", "class_name", "classid", "target", "category", "y", "truth")


@dataclass(frozen=True)
class LabelTexts:
    by_sample: Sequence[str | None]  # None where it has no label
    unused_rows: Sequence[str] = ()  # they name no sample


def _from_folders(names: Sequence[str]) -> LabelTexts:
    """The class is the first folder in which the samples' paths part, so that `set/val/cat/1.jpg` is a cat."""
    folders = [PurePosixPath(name).parts[:-1] for name in names]
    if not (inside := [parts for parts in folders if parts]):
        raise HarnessError(
            f"--labels {FOLDERS} needs an {spelt('--input')} folder with a subfolder for each class. Give a file."
        )
    deepest = min(map(len, inside)) - 1
    depth = next((at for at in range(deepest) if len({parts[at] for parts in inside}) > 1), deepest)
    return LabelTexts([parts[depth] if parts else None for parts in folders])


def _sample_finder(names: Sequence[str]) -> Callable[[str], int | None]:
    """A row may write a sample's path with more folders before it, with fewer, or with no suffix."""
    by_ending = defaultdict(set)
    for sample, name in enumerate(names):
        for parts in (PurePosixPath(name).parts, PurePosixPath(name).with_suffix("").parts):
            for start in range(len(parts)):
                by_ending[parts[start:]].add(sample)
    exact = {name: sample for sample, name in enumerate(names)}

    def find(text: str) -> int | None:
        parts = tuple(part for part in text.replace("\\", "/").split("/") if part not in ("", "."))
        for start in range(len(parts)):
            if (sample := exact.get("/".join(parts[start:]))) is not None:
                return sample
        found = by_ending.get(parts, set())
        return next(iter(found)) if len(found) == 1 else None

    return find


def _split(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    try:
        rows = [[own.strip() for own in row] for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)]
    except csv.Error as error:
        raise HarnessError(f"{error}. Check its separators and quotes.") from error
    for row in rows:
        while row and not row[-1]:
            row.pop()
    return [row for row in rows if row]


def _is_heading(text: str) -> bool:
    return text.lower().replace(" ", "_") in _LABEL_HEADINGS


def _label_column(rows: Sequence[Sequence[str]], header: Sequence[str], file_column: int) -> int:
    others = [at for at in range(max(map(len, rows))) if at != file_column]
    # pandas and R write row numbers under an empty name.
    named = [at for at in others if header[at : at + 1] != [""]]
    for candidates in (others, named, [at for at in others if at < len(header) and _is_heading(header[at])]):
        if len(candidates) == 1:
            return candidates[0]
    raise HarnessError("cannot tell which column holds the labels. Head it `label`, or keep only files and labels.")


def _from_table(rows: Sequence[Sequence[str]], samples: Sequence[int | None], column: int, size: int) -> LabelTexts:
    """`samples` has the one that each row names. Titles and headings come before the first."""
    first = next(at for at, sample in enumerate(samples) if sample is not None)
    label_column = _label_column(rows[first:], rows[first - 1] if first else [], column)
    labels: list[str | None] = [None] * size
    unused = []
    for row, sample in zip(rows[first:], samples[first:], strict=True):
        label = row[label_column] if label_column < len(row) else None
        if sample is None:
            unused.append(row[min(column, len(row) - 1)])
        elif labels[sample] not in (None, label):
            raise HarnessError(f"it labels {row[column]} both '{labels[sample]}' and '{label}'. Keep one row.")
        else:
            labels[sample] = label or None
    return LabelTexts(labels, unused)


def _from_list(labels: Sequence[str], size: int) -> LabelTexts:
    is_headed = bool(labels) and (_is_heading(labels[0]) or (labels[-1].isdecimal() and labels[0][:1].isalpha()))
    if len(labels := labels[is_headed:]) != size:
        raise HarnessError(
            f"it has {count(len(labels), 'label')} for {count(size, 'sample')}, and names none of their files. Give "
            "one label for each sample in order, or rows of a file and its label."
        )
    return LabelTexts(labels)


def _file_columns(rows: Sequence[Sequence[str]], names: Sequence[str]) -> list[int]:
    """Beside a column of files, a column of labels must not pass for the names of 1.png and 2.png."""
    columns = list(range(min(max(map(len, rows)), len(_LABEL_HEADINGS))))
    suffixes = tuple({PurePosixPath(name).suffix for name in names} - {""})
    return [at for at, text in zip(columns, rows[-1], strict=False) if text.endswith(suffixes)] or columns


def _from_rows(tables: Sequence[Sequence[Sequence[str]]], names: Sequence[str], size: int) -> LabelTexts | None:
    """Each table is one way to split the file. That whose column names the most samples is the right one."""
    find = _sample_finder(names)
    readings = [
        (rows, [find(row[column]) if column < len(row) else None for row in rows], column)
        for rows in tables
        if sum(len(row) > 1 for row in rows) > max(len(rows) // 2, size > 1)
        for column in _file_columns(rows, names)
    ]

    def fit(reading: tuple[Sequence[Sequence[str]], Sequence[int | None], int]) -> tuple[int, bool]:
        rows, samples, column = reading
        # Row numbers would name 0.png, 1.png and so on just as well.
        return len(set(samples) - {None}), not "".join(rows[-1][column : column + 1]).isdecimal()

    best = max(readings, key=fit, default=None)
    return _from_table(*best, size) if best and fit(best)[0] else None


def _from_text(text: str, names: Sequence[str], size: int) -> LabelTexts:
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith(("#", "sep="))]
    tables = [_split(lines, delimiter) for delimiter in _DELIMITERS]
    # pandas writes a list with its row numbers, under an empty name. They are not the names of 0.png and 1.png.
    for rows in tables:
        is_numbered = [row[0] for row in rows[1:] if len(row) == 2] == list(map(str, range(size)))
        if is_numbered and (not rows[0][0] or not _from_rows([rows], names, size)):
            return _from_list([row[1] for row in rows[1:] if row[1:]], size)
    if by_name := _from_rows(tables, names, size):
        return by_name
    if lines and names and (suffix := PurePosixPath(names[0]).suffix) and suffix in lines[-1]:
        raise HarnessError(
            f"it names none of the samples, such as {names[0]}. Check its paths, and {spelt('--input')}."
        )
    if len(lines) == 1 and size > 1:
        return _from_list(max((rows[0] for rows in tables if rows), key=len, default=[]), size)
    return _from_list([own for line in lines if (own := line.strip(_DELIMITERS).strip('"'))], size)


def _from_values(values: object, names: Sequence[str], size: int) -> LabelTexts:
    if isinstance(values, Mapping):
        rows = [[str(name), str(label)] for name, label in values.items()]
        return _from_rows([rows], names, size) or _from_list([], size)
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] > 1 and np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all():
        array = array.argmax(axis=1)
    return _from_list(array.ravel().astype(str).tolist(), size)


def read_labels(source: LabelSource, names: Sequence[str], size: int) -> LabelTexts:
    """`names` has each of the `size` samples' paths in its folder, or is empty where they have none."""
    if not isinstance(source, Path | Arrays):
        return _from_folders(names)
    with blaming(f"--labels {source}"):
        if isinstance(source, Arrays):
            return _from_values(source.samples[0], names, size)
        if source.suffix.lower() == ".npy":
            return _from_values(np.load(source), names, size)
        if source.suffix.lower() == ".json":
            return _from_values(json.loads(read_text(source)), names, size)
        return _from_text(read_text(source), names, size)
