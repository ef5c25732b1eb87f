"""The old versions of models: the same paths at a git ref."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from harness.model.bundles import bundle_around, unpack
from harness.model.folders import is_named_as_a_model
from harness.model.saved_model import GRAPH_FILES
from harness.model.sources import ModelSource
from harness.plan.models import AnyModel, Resolver
from harness.storage.files import readable_name
from harness.storage.git_files import Commit


def _models_among(names: list[str]) -> list[str]:
    """A SavedModel needs all its files. Any other folder may hold much that is no model, such as a data set."""
    if any(name in GRAPH_FILES for name in names):
        return names
    return [name for name in names if "/" not in name and is_named_as_a_model(PurePosixPath(name))]


def _old_source(source: ModelSource | None, ref: str, folder: Path) -> ModelSource | None:
    """One that is no path comes from the old suite, and is what it says."""
    if not isinstance(source, Path):
        return source
    path = source.parent if source.name in GRAPH_FILES else source
    bundle = bundle_around(path)
    copy = Commit.around(bundle or path, ref).copy(bundle or path, _models_among)
    if not copy or not bundle:
        return copy
    member = path.relative_to(bundle).as_posix()
    return copy / member if any(known.name == member for known in unpack(copy, f"{bundle} at {ref}", folder)) else None


def _part(model: AnyModel) -> Hashable:
    """What tells it from the other models of its request."""
    return (
        type(model).__name__,
        model.precision,
        (model.member or model.file.path.name) if model.is_one_of_a_whole else None,
    )


def old_versions(models: Sequence[AnyModel], ref: str, resolver: Resolver) -> Iterator[tuple[AnyModel, str]]:
    """Each with the label of its new version, or with its own path if its folder or bundle no longer has it."""
    for request in {id(model.request): model.request for model in models}.values():
        if source := _old_source(request.old_source, ref, resolver.new_folder()):
            labels = {_part(model): model.label for model in models if model.request is request}
            for old in resolver.resolve(replace(request, source=source, limits=())):
                yield old, labels.get(_part(old), f"{request.source}/{old.member or readable_name(old.file.path)}")
