"""The old versions of models: those that a stored run measured. It holds their hashes, and not their files."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePath

from harness.errors import HarnessError
from harness.model.bundles import bundle_around, find_member
from harness.model.sources import materialise, parse_source
from harness.plan.models import AnyModel, Resolver
from harness.results.reader import read_run
from harness.results.records.cells import ModelRecord
from harness.results.records.run import Run
from harness.storage.cache import cached_files
from harness.storage.files import hash_file
from harness.storage.git_files import Commit
from harness.units import list_names

_MOST_NAMED = 6


def _place(record: ModelRecord) -> PurePath:
    """Where it was said to be. A bundle's model lay in a scratch folder."""
    return PurePath(record.source if record.source and record.member else record.path)


def _counterpart(model: AnyModel, stored: Sequence[ModelRecord]) -> ModelRecord | None:
    name = model.member or model.file.path.name
    by_label = [record for record in stored if record.label == model.label]
    by_name = [record for record in stored if not record.source or record.member]
    matching = by_label or [record for record in by_name if (record.member or PurePath(record.path).name) == name]
    return matching[0] if len(matching) == 1 else None


def _paths(record: ModelRecord, run: Run) -> list[Path]:
    """As it was recorded, and from this working folder: the run may have been made in another checkout."""
    recorded = Path(run.working_directory, _place(record))
    is_inside = recorded.is_relative_to(run.working_directory)
    return [recorded, recorded.relative_to(run.working_directory)] if is_inside else [recorded]


def _in_git(path: Path, run: Run) -> Iterator[Path]:
    """A run of an earlier release has its commit as its label. A file may also have been committed after the run."""
    whole = bundle_around(path) or path
    for ref in filter(None, (run.commit or run.label, "HEAD")):
        with suppress(HarnessError):
            if copy := Commit.around(whole, ref).copy(whole):
                yield copy / path.relative_to(whole)


def _candidates(record: ModelRecord, run: Run, new: Sequence[AnyModel], resolver: Resolver) -> Iterator[Path]:
    """The cheapest come first."""
    yield from (model.file.path for model in new if model.file.sha256 == record.sha256)
    yield from _paths(record, run)
    yield from cached_files(record.size_bytes)
    for path in _paths(record, run):
        yield from _in_git(path, run)
    if record.source and not record.member and not record.precision:
        # A recipe or an address.
        with suppress(HarnessError):
            yield materialise(parse_source(record.source), resolver.new_folder(), resolver.progress.transfer)


def _find_file(record: ModelRecord, run: Run, new: Sequence[AnyModel], resolver: Resolver) -> Path:
    for path in _candidates(record, run, new, resolver):
        with suppress(HarnessError, OSError):
            bundle = bundle_around(path)
            file = (find_member(path, bundle, resolver.new_folder()).path if bundle else None) or path
            if file.stat().st_size == record.size_bytes and hash_file(file).sha256 == record.sha256:
                return path
    fetch = f", or get its commit with `git fetch origin {run.commit}`" if run.commit else ""
    raise HarnessError(
        f"its model {record.label} (SHA-256 {record.sha256[:12]}) is not at {_paths(record, run)[0]}, in git or in "
        f"the cache. Get that file back and name it before the new one{fetch}. Without it, "
        "`tflite-harness compare` can set the stored run against a new one, and finds only large changes."
    )


def old_versions(models: Sequence[AnyModel], directory: Path, resolver: Resolver) -> Iterator[tuple[AnyModel, str]]:
    """Each with the label of its new version, or with its own if the folder or bundle no longer has it."""
    run = read_run(directory)
    stored = [record for record in run.new_models if record.kind != "pipeline"]
    pairs = [(record, model) for model in models if (record := _counterpart(model, stored))]
    if len(stored) == len(models) == 1:
        pairs = [(stored[0], models[0])]
    if not pairs:
        raise HarnessError(
            f"it measured {list_names([record.label for record in stored], _MOST_NAMED)}, and no model here has one "
            "of those names. Give the new model its old name, or name the two files."
        )
    wanted = [(record, model.request, model.label) for record, model in pairs]
    wholes = {_place(record).parent: model.request for record, model in pairs if model.is_one_of_a_whole}
    for record in stored:
        if (request := wholes.get(_place(record).parent)) and all(record is not old for old, _ in pairs):
            wanted.append((record, request, record.label))
    for record, request, label in wanted:
        (old,) = resolver.resolve(replace(request, source=_find_file(record, run, models, resolver), limits=()))
        yield old, label
