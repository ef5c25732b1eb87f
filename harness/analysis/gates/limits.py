"""Hold figures against --limit."""

import math
import statistics
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass

from harness.analysis.compare.ranking import Ranking
from harness.analysis.figures.summary import CellSummary
from harness.analysis.gates.results import (
    ABSENT,
    MEASURE_LONGER,
    STOP_OTHER_PROGRAMS,
    Finding,
    GateResult,
    caveats,
    gate_alpha,
    gate_result,
)
from harness.results.metrics import METRICS
from harness.results.records.cells import ModelRecord, contest_key
from harness.results.records.judging import Judging, Limit
from harness.stats.intervals import ALPHA, median_interval
from harness.units import format_bytes


@dataclass(frozen=True)
class _Held:
    """A cell that the limits are held against."""

    summary: CellSummary
    rivals: Sequence[CellSummary] = ()  # it was picked over these, and may only have been luckier


def gate_name(limit: Limit) -> str:
    return f"--limit {limit.figure}={METRICS[limit.figure].format(limit.most).replace(' ', '')}"


def applies(limit: Limit, model: int, exempt: Collection[int] = ()) -> bool:
    """The old model of a comparison cannot be mended, so it is exempt, unless the limit is its own."""
    if limit.models is not None:
        return model in limit.models
    return model not in exempt and model not in limit.replaced_for


def _every_cell(summaries: Sequence[CellSummary]) -> list[_Held]:
    """A delegate that auto tried and found absent is let off, if the model ran in another way."""
    ran = {summary.cell.model for summary in summaries if summary.status == "ok"}
    return [
        _Held(own) for own in summaries if not (own.cell.automatic and own.status in ABSENT and own.cell.model in ran)
    ]


def _best_cells(summaries: Sequence[CellSummary], rankings: Sequence[Ranking], metric: str) -> Iterator[_Held]:
    groups: dict[Hashable, list[CellSummary]] = {}
    for summary in summaries:
        groups.setdefault(contest_key(summary.cell), []).append(summary)
    by_best = {ranking.best: ranking for ranking in rankings}
    for group in groups.values():
        # Where none is ok, one stands for the failure.
        ok = [own for own in group if own.status == "ok"] or group[:1]
        best = min(ok, key=lambda own: (own.cell.id not in by_best, own.figure(metric) or math.inf))
        others = by_best[best.cell.id].others if best.cell.id in by_best else ()
        beaten = {other.candidate for other in others if other.verdict == "slower"}
        yield _Held(best, [own for own in ok if own is not best and own.cell.id not in beaten])


def _luck(held: _Held) -> float | None:
    """By what factor the best of several may look better than it is. None where its rounds cannot bound that."""
    values, picked_from = [entry.value for entry in held.summary.values.values()], len(held.rivals) + 1
    if interval := median_interval(values, gate_alpha(ALPHA, picked_from)):
        return interval[1] / statistics.median(values)
    # With this many, even the luckiest cell's worst round is more likely above its true median than below.
    return max(values) / statistics.median(values) if len(values) >= math.log2(2 * picked_from) else None


def _judge_size(limit: Limit, model: ModelRecord) -> Finding:
    """A bundle is shipped as one file."""
    size_bytes = model.bundle_bytes or model.size_bytes
    message = f"{'its bundle' if model.bundle_bytes else 'it'} is {format_bytes(size_bytes)}"
    if model.member and model.collection is None and model.source:
        message += " by itself, and its bundle was not checked"
    return Finding("fail" if size_bytes > limit.most else "pass", message)


def _judge_excess(limit: Limit, held: _Held, stated: str) -> Finding:
    """It cannot tell if only the waiting for a core breaks the limit, for this cell or one that may be better."""
    metric = METRICS[limit.figure]
    for summary in (held.summary, *held.rivals):
        if (least := summary.undisturbed.get(metric.field, math.inf)) <= limit.most:
            whom = "it, and it" if summary is held.summary else "a close configuration, which"
            message = f"{stated}, but other programs took time from {whom} may be {metric.format(least)}"
            return Finding("unclear", message, STOP_OTHER_PROGRAMS)
    return Finding("fail", stated)


def _judge(limit: Limit, held: _Held, model: ModelRecord, judging: Judging) -> Finding:
    summary, metric = held.summary, METRICS[limit.figure]
    if summary.status != "ok":
        return Finding("fail", f"its status is {summary.status}")
    if limit.figure == "size":
        return _judge_size(limit, model)
    if (value := summary.figure(limit.figure)) is None:
        advice = "this system does not tell it" if limit.figure == "cpu" else "measure more runs"
        return Finding("fail", f"its {limit.figure} is unknown: {advice}")
    stated = f"it is {metric.format(value)}{caveats(summary)}"
    if value > limit.most:
        return _judge_excess(limit, held, stated)
    # Being picked for its time says nothing of its memory, and no luck was needed where its rivals pass too.
    picked_by_it = metric.is_time == METRICS[judging.metric].is_time
    if not picked_by_it or all((rival.figure(limit.figure) or math.inf) <= limit.most for rival in held.rivals):
        return Finding("pass", stated)
    picked = f"{stated}, but it was picked as the best of {len(held.rivals) + 1} close configurations"
    if (luck := _luck(held)) is None:
        return Finding("unclear", f"{picked}, from too few rounds to rule out luck", MEASURE_LONGER)
    if value * luck > limit.most:
        return Finding("unclear", f"{picked}, and may really be {metric.format(value * luck)}", MEASURE_LONGER)
    return Finding("pass", stated)


def check_limits(
    models: Sequence[ModelRecord],
    summaries: Sequence[CellSummary],
    judging: Judging,
    rankings: Sequence[Ranking],
    old_models: Collection[int],
) -> Iterator[GateResult]:
    only_best = judging.limit_scope == "best"
    cells = list(_best_cells(summaries, rankings, judging.metric)) if only_best else _every_cell(summaries)
    # A run's limits are for a pipeline's frame, and not for each of its stages.
    exempt = {*old_models, *(at for at, model in enumerate(models) if model.is_stage)}
    for limit in judging.limits:
        can_have_it = (held for held in cells if held.summary.cell.reply or not METRICS[limit.figure].reply_column)
        covered = [held for held in can_have_it if applies(limit, held.summary.cell.model, exempt)]
        for held in covered:
            finding = _judge(limit, held, models[held.summary.cell.model], judging)
            yield gate_result(gate_name(limit), held.summary.cell.id, finding, judging)
        if not covered and not limit.replaced_for and limit.models != ():
            finding = Finding("unclear", "no configuration that it applies to was measured", "Check --dry-run")
            yield gate_result(gate_name(limit), None, finding, judging)
