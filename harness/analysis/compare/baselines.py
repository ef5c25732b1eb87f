"""The --baseline flag: which model and which configuration the others are set against."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from harness.errors import HarnessError, suggest
from harness.results.records.cells import CellRecord, ModelRecord
from harness.results.records.run import Run
from harness.units import count


def _words(cell: CellRecord) -> set[str]:
    """Every word of the cell's label in a report, and its options in full."""
    setting = cell.configuration
    options = (word for key, value in setting.options.items() for word in (key, value, f"{key}={value}"))
    words = (setting.delegate, f"x{setting.threads}", *setting.runtime.split(), *options, "on", setting.cores or "")
    return {*words, *(PurePath(value).name for value in setting.options.values())}


@dataclass(frozen=True)
class Baselines:
    model: int = 0
    words: frozenset[str] = frozenset()

    def names_configuration(self, cell: CellRecord) -> bool:
        return self.words <= _words(cell)


def kinship(model: ModelRecord) -> Hashable:
    """Only models that share this can be versions of each other. Bundles and folders are compared member by member."""
    return None if model.is_stage else (model.kind, model.member)


def members_by_collection(models: Sequence[ModelRecord]) -> dict[int, set[str | None]]:
    members: dict[int, set[str | None]] = {}
    for model in models:
        if model.collection is not None:
            members.setdefault(model.collection, set()).add(model.member)
    return members


def old_collections(models: Sequence[ModelRecord], baseline: int) -> dict[int, int]:
    """For each bundle or folder, that which holds its old versions: the baseline's or the first that shares a name."""
    members, old = members_by_collection(models), dict[int, int]()
    for collection in sorted(members, key=lambda collection: collection != models[baseline].collection):
        old[collection] = next((known for known in old.values() if members[known] & members[collection]), collection)
    return old


def counterparts(models: Sequence[ModelRecord], baseline: int) -> dict[int, int]:
    """The model that each other one is set against. Two SavedModels are compared precision by precision."""
    may_be_old = (None, *old_collections(models, baseline).values())
    first = {kinship(model): at for at, model in reversed(list(enumerate(models))) if model.collection in may_be_old}
    first[kinship(models[baseline])] = baseline
    against = {}
    for at, model in enumerate(models):
        if model.is_stage or at == (old := first.get(kinship(model), at)):
            continue
        family = models[old].original
        like = {own.precision: place for place, own in enumerate(models) if own.precision and own.original == family}
        against[at] = old if model.original == family else like.get(model.precision or "", old)
    return against


def conversions(models: Sequence[ModelRecord]) -> dict[int, int]:
    """Even among unrelated models, a SavedModel's precisions are versions of its float32."""
    return {
        at: model.original for at, model in enumerate(models) if model.original is not None and model.original != at
    }


def gated_counterparts(models: Sequence[ModelRecord], baseline: int) -> dict[int, int]:
    """The old SavedModel's other precisions are old too, unless the run has nothing newer."""
    family, every = models[baseline].original, counterparts(models, baseline)
    return {new: old for new, old in every.items() if family is None or models[new].original != family} or every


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
