"""Everything that a report shows, worked out once so that all formats agree."""

import operator
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from harness.analysis.compare.beside_speed import other_tokens, other_warm_ups, perplexity_notice
from harness.analysis.compare.comparisons import Comparison, Pair, changed_shapes, contests
from harness.analysis.compare.pairs import find_versions, list_pairs
from harness.analysis.compare.ranking import Ranking, count_pairs, rank
from harness.analysis.compare.twins import Twins, paired_twins
from harness.analysis.compare.versions import Versions
from harness.analysis.figures.summary import CellSummary, summarise
from harness.analysis.gates.answer_gates import check_answers
from harness.analysis.gates.coverage import configuration_twins, version_twins
from harness.analysis.gates.limits import check_limits
from harness.analysis.gates.results import GateResult, check_slowdown
from harness.errors import HarnessError
from harness.flag_spelling import spelt
from harness.notices import NOT_ALTERNATED, Notice
from harness.record import Record
from harness.results.layout import StoredRun
from harness.results.metrics import METRICS
from harness.results.records.cells import CellRecord
from harness.results.records.judging import Judging
from harness.results.records.outcomes import ABSENT, Status
from harness.results.records.run import Run
from harness.stats.intervals import ALPHA, alpha_share
from harness.units import list_names

_MOST_NAMED = 6
_MIXED_RUNNERS = Notice(
    "mixed_runners",
    "These configurations ran in different runners, whose own memory and start-up differ, so the comparison is partly "
    "of the runners. Give a native --runtime, such as libLiteRt.so, to put them all in one.",
)


class Analysis(Record):
    stored: StoredRun
    judging: Judging
    cells: list[CellSummary]  # by id
    versions: Versions[Hashable]
    twins: list[Twins]  # those that were compared
    rankings: list[Ranking]
    gates: list[GateResult]

    @property
    def run(self) -> Run:
        return self.stored.run

    @property
    def comparisons(self) -> list[Comparison]:
        return [twins.comparison for twins in self.twins if twins.comparison]


def lacking_a_result(cells: Sequence[CellSummary]) -> list[bool]:
    """For each cell. Under auto, a delegate that is absent or takes nothing is no failure if the model ran."""
    ran = {(summary.cell.model, summary.cell.signature) for summary in cells if summary.status == "ok"}

    def is_only_absent(cell: CellRecord, status: Status) -> bool:
        return cell.automatic and status in ABSENT and (cell.model, cell.signature) in ran

    return [summary.status != "ok" and not is_only_absent(summary.cell, summary.status) for summary in cells]


def check_judging(run: Run, judging: Judging) -> None:
    """Refuse what can be refused from the plan alone."""
    versions = find_versions(run, judging)
    # Under --against, a model may be new. The gates then say that they cannot tell.
    has_versions = bool(run.against or versions.gated_pairs(run))
    if judging.versions == "runtimes" and not versions.gated:
        raise HarnessError(
            "--versions runtimes needs two runtimes that one device can load. Give --runtime twice, the old one first."
        )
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
    if judging.max_accuracy_drop is not None and len(run.cells) < 2 and not run.against:
        raise HarnessError(
            "--max-accuracy-drop has nothing to compare. Give two models or delegates, or use `compare`."
        )
    kinds = {model.kind for model in run.models}
    if judging.max_perplexity_rise is not None:
        if "language" not in kinds:
            raise HarnessError("--max-perplexity-rise is for a language model. For others, use --min-agreement.")
        if not has_versions and len({cell.configuration.arithmetic for cell in run.cells}) < 2:
            raise HarnessError(
                "--max-perplexity-rise has nothing to compare. Give two models or back ends, or use `compare`."
            )
    if not all(map(METRICS[judging.metric].is_for, kinds)):
        raise HarnessError(f"--metric {judging.metric} is for language models. Leave it out, or run those alone.")
    for limit in judging.limits:
        if not any(map(METRICS[limit.figure].is_for, kinds)):
            raise HarnessError(f"--limit {limit.figure} is for a language model. Limit another figure, such as p90.")


def schedule_alphas(run: Run) -> list[float]:
    """By cell id: the level of the intervals of those that it took turns with."""
    looks = [run.stopped_at_look.get(run.schedule_of(cell)) for cell in run.cells]
    return [ALPHA * alpha_share(run.may_stop_early, look) for look in looks]


def _differ_in_one_axis(old: CellRecord, new: CellRecord) -> bool:
    """As with another batch or length. Two pictures' sizes differ in two, and such models seldom take a new shape."""
    before, after = old.sorted_shapes, new.sorted_shapes
    if list(map(len, before)) != list(map(len, after)):
        return False
    return all(sum(map(operator.ne, *shapes)) <= 1 for shapes in zip(before, after, strict=True))


def _comparison_notices(
    cells: Sequence[CellSummary], pairs: Sequence[Pair], groups: Sequence[Sequence[CellRecord]], metric: str
) -> Iterator[tuple[int, Notice]]:
    """Each with the id of its cell."""
    for group in groups:
        if METRICS[metric].needs_new_processes and len({cell.runner for cell in group}) > 1:
            yield from ((cell.id, _MIXED_RUNNERS) for cell in group)
    for _, old_id, new_id in pairs:
        old, new = cells[old_id], cells[new_id]
        if shapes := changed_shapes(old.cell, new.cell):
            message = (
                f"It is compared with {old.model.label} at other input shapes: {shapes}. "
                "If they are not versions of one model, add --unrelated."
            )
            if _differ_in_one_axis(old.cell, new.cell):
                message += f" If they are, and should do the same work, give both one {spelt('--shape')}."
            yield new_id, Notice("shapes_differ", message)
        if notice := other_tokens(old, new, metric) or other_warm_ups(old, new):
            yield new_id, notice


def _bent_notices(compared: Sequence[Twins]) -> Iterator[tuple[int, Notice]]:
    for comparison in (twins.comparison for twins in compared):
        if comparison and comparison.bent_interval:
            message = (
                "While it alternated with the {}, it took {:.2f} to {:.2f} times as long, which their separate rounds "
                "rule out. One probably disturbs the other, as by evicting its weights from a cache. So they were "
                "compared by separate rounds, which find only larger changes."
            ).format("old version" if comparison.kind == "model" else "baseline", *comparison.bent_interval)
            yield comparison.candidate, Notice(NOT_ALTERNATED, message)


def _perplexity_notices(run: Run, compared: Sequence[Twins], judging: Judging) -> Iterator[tuple[int, Notice]]:
    for comparison in filter(None, (twins.comparison for twins in compared)):
        old, new = run.cells[comparison.baseline], run.cells[comparison.candidate]
        setting = f"{old.configuration.delegate} on {old.configuration.runtime}"
        name = setting if old.model == new.model else run.models[old.model].label
        if notice := perplexity_notice(comparison, name, judging.max_perplexity_rise is not None):
            yield new.id, notice


def _new_model_notices(run: Run) -> Iterator[tuple[int, Notice]]:
    have_one = {model.old_version_of for model in run.models}
    for cell in run.cells if run.against else ():
        if (model := run.models[cell.model]).old_version_of is None and model.label not in have_one:
            message = f"{run.against} has no old version of it, so nothing shows whether it got slower or wrong."
            yield cell.id, Notice("no_old_version", message)


def _warn(cells: list[CellSummary], notices: Iterable[tuple[int, Notice]]) -> None:
    for cell_id, notice in list(notices):
        cells[cell_id] = replace(cells[cell_id], notices=(*cells[cell_id].notices, notice))


def analyse(stored: StoredRun, judging: Judging | None = None) -> Analysis:
    run = stored.run
    judging = judging or run.judging
    check_judging(run, judging)
    alphas = schedule_alphas(run)
    cells = summarise(stored, judging.metric, alphas)
    ok = {summary.cell.id for summary in cells if summary.status == "ok"}
    pairs, groups = list_pairs(run, ok, judging), contests(run.cells, ok)
    _warn(cells, _comparison_notices(cells, pairs, groups, judging.metric))

    # Bonferroni: the chance that any of these intervals misses stays at ALPHA.
    compared = [paired_twins(pair, cells, alphas[pair[1]] / len(pairs), judging) for pair in pairs]
    _warn(cells, _bent_notices(compared))
    _warn(cells, _perplexity_notices(run, compared, judging))
    _warn(cells, _new_model_notices(run))
    values, all_pairs = [summary.values for summary in cells], max(count_pairs(groups), 1)
    ranked = (rank(group, values, alphas[group[0].id] / all_pairs, judging.margin) for group in groups)
    rankings = list(filter(None, ranked))

    versions = find_versions(run, judging)
    is_gated = judging.gates_versions and not judging.has_no_versions
    gated = list(version_twins(run, cells, versions, alphas, judging)) if is_gated else []
    old_cells = {cell.id for cell in run.cells if (is_gated or run.against) and versions.is_old(cell)}
    configurations = [
        twins for twins in configuration_twins(cells, compared) if twins.new and twins.new.id not in old_cells
    ]
    gates = [
        *check_slowdown(gated, judging),
        *check_answers(gated, configurations, judging),
        *check_limits(cells, judging, rankings, old_cells),
    ]
    return Analysis(stored, judging, cells, versions, compared, rankings, gates)
