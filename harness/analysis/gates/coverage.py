"""Which cells of a run the gates on versions are about, so that none is left out in silence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from harness.analysis.compare.baselines import (
    Baselines,
    gated_counterparts,
    kinship,
    members_by_collection,
    old_collections,
)
from harness.analysis.compare.comparisons import Comparison, model_pairs
from harness.analysis.figures.summary import CellSummary
from harness.analysis.gates.results import ABSENT, Twins
from harness.results.records.cells import SAVED_MODEL, ModelRecord, contest_key
from harness.results.records.run import Run


@dataclass(frozen=True)
class Versions:
    """Each model is an index into Run.models."""

    against: Mapping[int, int]  # each new model's old one
    old: frozenset[int] = frozenset()
    lost: frozenset[int] = frozenset()  # old members of a bundle or folder that a new one lacks


def _lost_members(models: Sequence[ModelRecord], baseline: int) -> set[int]:
    members = members_by_collection(models)
    return {
        at
        for new, old in old_collections(models, baseline).items()
        for at, model in enumerate(models)
        if model.collection == old and model.member not in members[new] and not model.is_stage
    }


def find_versions(models: Sequence[ModelRecord], baselines: Baselines) -> Versions:
    against, lost = gated_counterparts(models, baselines.model), _lost_members(models, baselines.model)
    versioned = {kinship(models[at]) for at in against}
    old = {at for at, model in enumerate(models) if kinship(model) in versioned} - against.keys()
    return Versions(against, frozenset(old | lost), frozenset(lost))


def version_twins(
    run: Run, cells: Sequence[CellSummary], versions: Versions, compared: Mapping[tuple[int, int], Comparison]
) -> Iterator[Twins]:
    """Every pair of cells, and then each cell that lacks its other side."""
    pairs = list(model_pairs(run.cells, versions.against))
    yield from (Twins(cells[old], cells[new], compared.get((old, new))) for old, new in pairs)
    if not versions.old:
        return
    met = {(old, run.cells[new].model) for old, new in pairs}
    with_an_old_side = {new for _, new in pairs}
    for summary in cells:
        cell = summary.cell
        if cell.configuration.delegate == SAVED_MODEL or run.models[cell.model].is_stage:
            continue
        if cell.model in versions.old:
            newer = (new for new, old in versions.against.items() if old == cell.model)
            if cell.model in versions.lost or any((cell.id, new) not in met for new in newer):
                yield Twins(summary, None)
        elif cell.id not in with_an_old_side:
            yield Twins(None, summary)


def configuration_twins(cells: Sequence[CellSummary], comparisons: Sequence[Comparison]) -> Iterator[Twins]:
    """Each configuration with the one that it is set against. One that is faulty has no comparison, and is here too."""
    baselines = {contest_key(summary.cell): summary for summary in reversed(cells) if summary.status == "ok"}
    for comparison in comparisons:
        if comparison.kind == "configuration":
            yield Twins(cells[comparison.baseline], cells[comparison.candidate], comparison)
    for summary in cells:
        if summary.status not in ("ok", *ABSENT):
            yield Twins(baselines.get(contest_key(summary.cell)), summary)
