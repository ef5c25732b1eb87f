"""Everything that a report shows, worked out once so that all formats agree."""

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.analysis.compare.baselines import Baselines, gated_counterparts, resolve_baselines
from harness.analysis.compare.beside_speed import beside_speed, other_tokens
from harness.analysis.compare.comparisons import (
    Comparison,
    Pair,
    changed_shapes,
    compare_pair,
    contests,
    list_pairs,
    model_pairs,
)
from harness.analysis.compare.ranking import Ranking, count_pairs, rank
from harness.analysis.figures.summary import CellSummary, summarise
from harness.analysis.gates.answer_gates import check_answers
from harness.analysis.gates.coverage import Versions, configuration_twins, find_versions, version_twins
from harness.analysis.gates.limits import check_limits
from harness.analysis.gates.results import GateResult, Twins, check_slowdown, gate_alpha, gates_failed
from harness.errors import HarnessError
from harness.flag_spelling import spelt
from harness.notices import Notice
from harness.results.layout import Samples, StoredRun
from harness.results.metrics import METRICS
from harness.results.records.cells import CellRecord
from harness.results.records.judging import Judging
from harness.results.records.run import Run
from harness.stats.intervals import ALPHA, alpha_share
from harness.units import list_names

_MOST_NAMED = 6
_MIXED_RUNNERS = Notice(
    "mixed_runners",
    "These configurations ran in different runners, whose own memory and start-up differ, so the comparison is partly "
    "of the runners. Give a native --runtime, such as libLiteRt.so, to put them all in one.",
)


@dataclass(frozen=True)
class Analysis:
    directory: Path
    name: str
    run: Run
    judging: Judging
    cells: list[CellSummary]  # by id
    comparisons: list[Comparison]
    rankings: list[Ranking]
    gates: list[GateResult]
    samples: dict[tuple[int, int], Samples]  # by cell and round
    copies: tuple[str, ...]  # other folders that hold the same run

    @property
    def failed_a_gate(self) -> bool:
        return gates_failed(self.gates)

    @property
    def lacks_a_result(self) -> bool:
        return bool(lacking_a_result(self.cells))


def lacking_a_result(cells: Sequence[CellSummary]) -> set[int]:
    """Under auto, a delegate that is absent or takes nothing is no failure if the model ran somewhere."""
    ran = {(entry.cell.model, entry.cell.signature) for entry in cells if entry.status == "ok"}
    return {
        entry.cell.id
        for entry in cells
        if entry.status != "ok"
        and not (
            entry.cell.automatic
            and entry.status in ("unavailable", "fallback")
            and (entry.cell.model, entry.cell.signature) in ran
        )
    }


def check_judging(run: Run, judging: Judging) -> Baselines:
    """Refuse what can be refused from the plan alone."""
    baselines = resolve_baselines(judging.baselines, run)
    has_versions = any(model_pairs(run.cells, gated_counterparts(run.models, baselines.model)))
    for flag, gate in (("--fail-if-slower", judging.fail_if_slower), ("--min-agreement", judging.min_agreement)):
        if gate is not None and not has_versions:
            if len({model.collection for model in run.models} - {None}) > 1:
                names = list_names([model.label for model in run.models], _MOST_NAMED)
                raise HarnessError(
                    f"{flag} pairs the models of bundles and folders by name, and none of these has a counterpart: "
                    f"{names}. Give the new ones the old names, or run one pair at a time."
                )
            raise HarnessError(
                f"{flag} has nothing to compare. Give two models with a signature in common, or use `compare`."
            )
    if judging.max_accuracy_drop is not None and not run.cells[1:]:
        raise HarnessError(
            "--max-accuracy-drop has nothing to compare. Give two models or delegates, or use `compare`."
        )
    kinds = {model.kind for model in run.models}
    if METRICS[judging.metric].reply_column and kinds != {"language"}:
        raise HarnessError(f"--metric {judging.metric} is for language models. Leave it out, or run those alone.")
    for limit in judging.limits:
        if METRICS[limit.figure].reply_column and "language" not in kinds:
            raise HarnessError(f"--limit {limit.figure} is for a language model. Limit another figure, such as p90.")
    return baselines


def schedule_alphas(run: Run) -> list[float]:
    """By cell id: the level of the intervals of those that it took turns with."""
    return [ALPHA * alpha_share(run.may_stop_early, run.stopped_at_look.get(run.schedule_of(own))) for own in run.cells]


def gated_pairs(run: Run, ok: set[int], against: Mapping[int, int]) -> list[Pair]:
    return [("model", old, new) for old, new in model_pairs(run.cells, against) if {old, new} <= ok]


def _compare(run: Run, cells: Sequence[CellSummary], pair: Pair, alpha: float, judging: Judging) -> Comparison:
    comparison = compare_pair(pair, [summary.values for summary in cells], alpha, judging.margin)
    return beside_speed(comparison, (run, cells[pair[1]]), (run, cells[pair[2]]), judging.metric)


def _twins(
    run: Run, cells: Sequence[CellSummary], versions: Versions, alphas: Sequence[float], judging: Judging
) -> list[Twins]:
    gated = gated_pairs(run, {summary.cell.id for summary in cells if summary.status == "ok"}, versions.against)
    compared = {
        pair[1:]: _compare(run, cells, pair, gate_alpha(alphas[pair[1]], len(gated)), judging) for pair in gated
    }
    return list(version_twins(run, cells, versions, compared))


def _differ_in_one_axis(old: CellRecord, new: CellRecord) -> bool:
    """As with another batch or length. Two pictures' sizes differ in two, and such models seldom take a new shape."""
    before, after = (sorted(own.shape for own in cell.inputs) for cell in (old, new))
    if list(map(len, before)) != list(map(len, after)):
        return False
    return all(sum(map(operator.ne, *shapes)) <= 1 for shapes in zip(before, after, strict=True))


def _comparison_notices(
    run: Run, comparisons: Sequence[Comparison], groups: Sequence[Sequence[CellRecord]], judging: Judging
) -> Iterator[tuple[int, Notice]]:
    for group in groups:
        if METRICS[judging.metric].needs_new_processes and len({cell.runner for cell in group}) > 1:
            yield from ((cell.id, _MIXED_RUNNERS) for cell in group)
    for comparison in comparisons:
        old, new = run.cells[comparison.baseline], run.cells[comparison.candidate]
        if shapes := changed_shapes(old, new):
            message = (
                f"It is compared with {run.models[old.model].label} at other input shapes: {shapes}. "
                "If they are not versions of one model, add --unrelated."
            )
            if _differ_in_one_axis(old, new):
                message += f" If they are, and should do the same work, give both one {spelt('--shape')}."
            yield new.id, Notice("shapes_differ", message)


def analyse(stored: StoredRun, judging: Judging | None = None) -> Analysis:
    run = stored.run
    judging = judging or run.judging
    baselines = check_judging(run, judging)
    alphas = schedule_alphas(run)
    cells = summarise(stored, judging.metric, alphas)
    ok = {summary.cell.id for summary in cells if summary.status == "ok"}
    values = [summary.values for summary in cells]
    pairs = list_pairs(run, ok, baselines, judging.unrelated)
    # Bonferroni: the chance that any of these intervals misses stays at ALPHA.
    comparisons = [_compare(run, cells, p, alphas[p[1]] / len(pairs), judging) for p in pairs]
    groups = contests(run.cells, ok)
    unlike = [
        (own.candidate, other_tokens(cells[own.baseline], cells[own.candidate], judging.metric)) for own in comparisons
    ]
    for at, notice in (
        *_comparison_notices(run, comparisons, groups, judging),
        *((at, own) for at, own in unlike if own),
    ):
        cells[at] = replace(cells[at], notices=(*cells[at].notices, notice))
    all_pairs = max(count_pairs(groups), 1)
    ranked = (rank(group, values, alphas[group[0].id] / all_pairs, judging.margin) for group in groups)
    rankings = list(filter(None, ranked))
    is_gated = judging.gates_versions and not judging.unrelated
    versions = find_versions(run.models, baselines) if is_gated else Versions({})
    twins = _twins(run, cells, versions, alphas, judging)
    configurations = [
        pair for pair in configuration_twins(cells, comparisons) if pair.new and pair.new.cell.model not in versions.old
    ]
    gates = [
        *check_slowdown(twins, judging),
        *check_answers(twins, configurations, judging),
        *check_limits(run.models, cells, judging, rankings, versions.old),
    ]
    return Analysis(
        stored.directory,
        stored.name,
        run,
        judging,
        cells,
        comparisons,
        rankings,
        gates,
        stored.samples,
        stored.copies,
    )
