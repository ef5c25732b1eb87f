"""Turn labels, which are numbers or names, into a model's classes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.errors import HarnessError, suggest
from harness.flag_spelling import spelt
from harness.inputs.label_files import LabelTexts
from harness.inputs.sources import blaming
from harness.inputs.text import read_text
from harness.model.packed_files import read_packed_texts
from harness.notices import Notice
from harness.results.records import LABELS_OFF_BY_ONE
from harness.units import count, list_names

_BESIDE_THE_SAMPLES = ("labels.txt", "classes.txt", "class_names.txt", "synsets.txt")
# What a list of classes may write before a name: its number, or its WordNet id.
_PREFIX = re.compile(r"([0-9]+|n[0-9]{8}):?\s+(.+)")
_MOST_NAMED = 3


@dataclass(frozen=True)
class Labels:
    classes: Sequence[tuple[int, ...]]  # for each sample: empty where it has no label, and several for a shared name
    notices: tuple[Notice, ...]


def _key(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())


def _index(text: str) -> int | None:
    """Spreadsheets and NumPy write 7 as 7.0, 7,0 or 7.000e+00."""
    if not re.fullmatch(r"[0-9]{1,9}([.,][0-9]*)?([eE]\+?0[0-9])?", text):
        return None
    number = float(text.replace(",", "."))
    return int(number) if number.is_integer() else None


def _class_lists(model_file: Path, folder: Path | None) -> Iterator[list[str]]:
    texts = read_packed_texts(model_file)
    for path in (folder / name for name in _BESIDE_THE_SAMPLES if folder and (folder / name).is_file()):
        with blaming(path):
            texts.append(read_text(path))
    return (text.strip().splitlines() for text in texts)


def _by_name(lines: Sequence[str]) -> dict[str, tuple[int, ...]]:
    whole, parts = defaultdict(list), defaultdict(list)
    for index, line in enumerate(lines):
        whole[_key(line)].append(index)
        names = list(match.groups()) if (match := _PREFIX.fullmatch(line.strip())) else [line]
        for name in {*names, *names[-1].split(",")}:
            parts[_key(name)].append(index)
    return {name: tuple(dict.fromkeys(indices)) for name, indices in (parts | whole).items()}


def _classes_of(
    labels: Sequence[str], lists: Sequence[Sequence[str]], classes: int | None
) -> tuple[Mapping[str, tuple[int, ...]], list[Notice]]:
    """By each distinct label. Numbers are taken as names only where the model's own classes are named so."""
    indices = {label: (index,) for label in labels if (index := _index(label)) is not None}
    are_numbers = len(indices) == len(labels)
    fitting = sorted(
        (own for own in lists if not classes or abs(len(own) - classes) <= 1), key=lambda own: len(own) != classes
    )
    for lines in fitting:
        known = _by_name(lines)
        if all(_key(label) in known for label in labels) and (not are_numbers or all(map(str.isdecimal, lines))):
            return {label: known[_key(label)] for label in labels}, []
    if are_numbers:
        return indices, []
    if fitting:
        known = _by_name(fitting[0])
        unknown = next(label for label in labels if _key(label) not in known)
        raise HarnessError(f"--labels: the model has no class '{unknown}'. {suggest(unknown, fitting[0])}")
    if len(labels) != classes or indices:
        raise HarnessError(
            f"--labels: '{next(label for label in labels if label not in indices)}' is not a number, and the model "
            "does not name its classes. Give numbers, or list the names in order in labels.txt in the "
            f"{spelt('--input')} folder."
        )
    ordered = sorted(labels)
    message = (
        f"The model does not name its classes, so they were taken in alphabetical order, as Keras and PyTorch do: "
        f"{ordered[0]} is 0. For another order, list them in labels.txt in the {spelt('--input')} folder."
    )
    return {label: (index,) for index, label in enumerate(ordered)}, [Notice("labels_assumed", message)]


def _gaps(texts: LabelTexts, names: Sequence[str]) -> Iterator[Notice]:
    sentences = []
    if bare := [name for name, label in zip(names, texts.by_sample, strict=False) if label is None]:
        sentences.append(
            f"Accuracy leaves out {count(len(bare), 'sample')} with no label: {list_names(bare, _MOST_NAMED)}."
        )
    if unused := texts.unused_rows:
        sentences.append(
            f"No sample fits {count(len(unused), 'row')} of the labels: {list_names(unused, _MOST_NAMED)}."
        )
    if sentences:
        yield Notice("labels_missing", " ".join(sentences))


def resolve_labels(
    texts: LabelTexts, names: Sequence[str], classes: int | None, model_file: Path, folder: Path | None
) -> Labels:
    """`classes` is None where the model gives no scores, and so does not show how many it has."""
    distinct = list(dict.fromkeys(label for label in texts.by_sample if label is not None))
    if not distinct:
        raise HarnessError("--labels gives no sample a label. Fill in its column of labels.")
    classes_of, notices = _classes_of(distinct, list(_class_lists(model_file, folder)), classes)
    highest = max(index for own in classes_of.values() for index in own)
    if classes and highest >= classes:
        beyond = f"the labels go up to {highest}, and the model's classes from 0 to {classes - 1}"
        if highest > classes:
            raise HarnessError(f"--labels: {beyond}. Check that they are for this model.")
        notices.append(Notice(LABELS_OFF_BY_ONE, f"The labels seem off by one: {beyond}. Count them from 0."))
    by_sample = [() if label is None else classes_of[label] for label in texts.by_sample]
    return Labels(by_sample, (*notices, *_gaps(texts, names)))
