"""Which of a run's models are versions of each other. Each model is an index into Run.models."""

from collections.abc import Hashable, Sequence

from harness.analysis.compare.baselines import resolve_baselines
from harness.analysis.compare.versions import Versions
from harness.record import Record
from harness.results.records.cells import ModelRecord, configuration_key
from harness.results.records.judging import Judging
from harness.results.records.run import Run


class _Pairing(Record):
    """These are as in Versions."""

    shown: dict[int, int]
    gated: dict[int, int]
    old: set[int]
    lost: set[int]


def _kinship(model: ModelRecord) -> Hashable:
    """Only models that share this can be versions of each other. Bundles and folders are compared member by member."""
    return None if model.is_stage else (model.kind, model.member)


def _members_by_collection(models: Sequence[ModelRecord]) -> dict[int, set[str | None]]:
    members: dict[int, set[str | None]] = {}
    for model in models:
        if model.collection is not None:
            members.setdefault(model.collection, set()).add(model.member)
    return members


def _old_collections(models: Sequence[ModelRecord], baseline: int) -> dict[int, int]:
    """For each bundle or folder, that which holds its old versions: the baseline's or the first that shares a name."""
    members, old = _members_by_collection(models), dict[int, int]()
    for collection in sorted(members, key=lambda collection: collection != models[baseline].collection):
        old[collection] = next((known for known in old.values() if members[known] & members[collection]), collection)
    return old


def _counterparts(models: Sequence[ModelRecord], baseline: int) -> dict[int, int]:
    """The model that each other one is set against. Two SavedModels are compared precision by precision."""
    may_be_old = (None, *_old_collections(models, baseline).values())
    first = {_kinship(models[baseline]): baseline}
    for index, model in enumerate(models):
        if model.collection in may_be_old:
            first.setdefault(_kinship(model), index)
    by_precision = {(model.original, model.precision): index for index, model in enumerate(models) if model.precision}
    against = {}
    for index, model in enumerate(models):
        old = first.get(_kinship(model), index)
        if not model.is_stage and old != index:
            family = models[old].original
            against[index] = old if model.original == family else by_precision.get((family, model.precision or ""), old)
    return against


def conversions(models: Sequence[ModelRecord]) -> dict[int, int]:
    """Even among unrelated models, a SavedModel's precisions are versions of its float32."""
    originals = {index: model.original for index, model in enumerate(models) if model.original is not None}
    return {index: original for index, original in originals.items() if original != index}


def _lost_members(models: Sequence[ModelRecord], baseline: int) -> set[int]:
    members, lost = _members_by_collection(models), set()
    for new, old in _old_collections(models, baseline).items():
        for index, model in enumerate(models):
            if model.collection == old and model.member not in members[new] and not model.is_stage:
                lost.add(index)
    return lost


def _as_named(run: Run, judging: Judging) -> _Pairing:
    models, baseline = run.models, resolve_baselines(judging.baselines, run).model
    every, family = _counterparts(models, baseline), models[baseline].original
    # The old SavedModel's other precisions are old too, unless the run has nothing newer.
    gated = {new: old for new, old in every.items() if family is None or models[new].original != family} or every
    with_versions = {_kinship(models[new]) for new in gated}
    old = {index for index, model in enumerate(models) if _kinship(model) in with_versions} - gated.keys()
    lost = _lost_members(models, baseline)
    return _Pairing(every, gated, old | lost, lost)


def _as_brought(models: Sequence[ModelRecord]) -> _Pairing:
    """By --against, which marks each old version. A pipeline's stages are shown, and the gates are on its frame."""
    old = {model.old_version_of: index for index, model in enumerate(models) if model.old_version_of is not None}
    new = {model.label: index for index, model in enumerate(models) if model.old_version_of is None}
    shown = {new[label]: index for label, index in old.items() if label in new}
    gated = {index: before for index, before in shown.items() if not models[index].is_stage}
    return _Pairing(shown, gated, set(old.values()), set(old.values()) - set(shown.values()))


def models_as_versions(run: Run, judging: Judging) -> Versions[int]:
    pairing = _as_brought(run.models) if run.against else _as_named(run, judging)
    return Versions(
        version_of=lambda cell: cell.model,
        shared_by_twins=configuration_key,
        name_of=lambda index: run.models[index].label,
        shown=conversions(run.models) if judging.unrelated else pairing.shown,
        gated=pairing.gated,
        old=pairing.old,
        lost=pairing.lost,
    )
