"""Find the bundles and folders whose models are paired by name, and not all compared with the first."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path

from harness.plan.models import ResolvedModel
from harness.results.records.cells import ModelRecord
from harness.storage.files import readable_name


def _is_from_a_folder(model: ResolvedModel) -> bool:
    return isinstance(model.request.source, Path) and model.request.source.is_dir()


def _by_folder(models: Sequence[ResolvedModel]) -> list[list[int]]:
    """The places of the plain files, by the folder that was named, or else by that in which they lie."""
    folders: dict[Hashable, list[int]] = {}
    for index, model in enumerate(models):
        if isinstance(model.request.source, Path) and not model.source:
            folder = id(model.request) if _is_from_a_folder(model) else model.file.path.parent
            folders.setdefault(folder, []).append(index)
    return list(folders.values())


def _are_paired_by_name(models: Sequence[ResolvedModel], folders: Sequence[Sequence[int]]) -> bool:
    """One old file is the old version of all the rest, as are the files of a single folder."""
    if len(folders) < 2 or all(len(folder) == 1 for folder in folders):
        return False
    first, *others = folders
    old_names = {models[index].file.path.name for index in first}
    later = [models[index] for folder in others for index in folder]
    shared_names = old_names & {model.file.path.name for model in later}
    if _is_from_a_folder(models[first[0]]):
        return bool(shared_names) or (len(first) > 1 and any(map(_is_from_a_folder, later)))
    # A shell has spelt out v1/*.tflite v2/*.tflite.
    return bool(shared_names) and len(first) > 1 and len(later) > 1


def with_collections(records: Sequence[ModelRecord], models: Sequence[ResolvedModel]) -> list[ModelRecord]:
    """A collection's number is the place of its first model."""
    marked = list(records)
    bundles: dict[int, int] = {}
    for index, model in enumerate(models):
        if model.bundle_bytes is not None:
            marked[index] = replace(records[index], collection=bundles.setdefault(id(model.request), index))
    folders = _by_folder(models)
    if _are_paired_by_name(models, folders):
        for folder in folders:
            # A file that was named alone stands for itself, and has not lost the others.
            is_whole = len(folder) > 1 or _is_from_a_folder(models[folder[0]])
            for index in folder:
                name = readable_name(models[index].file.path)
                marked[index] = replace(records[index], member=name, collection=folder[0] if is_whole else None)
    return marked
