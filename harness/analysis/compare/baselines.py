"""The --baseline flag: which model and which configuration the others are set against."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from harness.errors import HarnessError, suggest
from harness.record import Record
from harness.results.records.cells import CellRecord, ModelRecord
from harness.results.records.run import Run
from harness.units import count


def _words(cell: CellRecord) -> set[str]:
    """Every word of the cell's label in a report, and its options in full."""
    setting = cell.configuration
    options = (word for key, value in setting.options.items() for word in (key, value, f"{key}={value}"))
    words = (setting.delegate, f"x{setting.threads}", *setting.runtime.split(), *options, "on", setting.cores or "")
    return {*words, *(PurePath(value).name for value in setting.options.values())}


class Baselines(Record):
    model: int = 0
    words: frozenset[str] = frozenset()

    def names_configuration(self, cell: CellRecord) -> bool:
        return self.words <= _words(cell)


def _named_model(text: str, models: Sequence[ModelRecord]) -> int | None:
    """By its label, or else by the end of its path. The first model of a bundle or folder stands for that."""
    if text in (labels := [model.label for model in models]):
        return labels.index(text)
    parts = PurePath(text).parts
    paths = [PurePath(model.source or model.path) for model in models]
    found = [at for at, path in enumerate(paths) if parts and path.parts[-len(parts) :] == parts]
    if len({paths[at] for at in found}) > 1:
        raise HarnessError(f"--baseline {text} fits {' and '.join(labels[at] for at in found)}. Name one of them.")
    for at, (model, path) in enumerate(zip(models, paths, strict=True)):
        if model.collection == at and model.member:
            collection = path.parts[: -len(PurePath(model.member).parts)]
            found += [at] if parts and collection[-len(parts) :] == parts else []
    return found[0] if found else None


def _given_words(text: str) -> set[str]:
    """A report's label, as in `xnnpack (2 threads on big cores)`, and the terse `xnnpack x2 on big` are the same."""
    terse = re.sub(r"\b([0-9]+) threads?\b", r"x\1", text)
    return set(re.split(r"(?:[:\s()]|,\s)+", terse)) - {"", "cores"} or {text}


def resolve_baselines(texts: Sequence[str], run: Run) -> Baselines:
    model = 0
    words: set[str] = set()
    for text in texts:
        if (named := _named_model(text, run.models)) is not None:
            model = named
            continue
        words |= _given_words(text)
        if not any(words <= _words(cell) for cell in run.cells):
            choices = [entry.label for entry in run.models]
            choices += [
                f"{cell.configuration.delegate} ({count(cell.configuration.threads, 'thread')})" for cell in run.cells
            ]
            raise HarnessError(
                f"--baseline {text}: no model or configuration of the run is that. {suggest(text, choices)}"
            )
    return Baselines(model, frozenset(words))
