"""Check figures against --limit."""

import math
import statistics
from collections.abc import Collection, Hashable, Iterator, Sequence

from harness.analysis.compare.ranking import Ranking
from harness.analysis.figures.summary import CellSummary
from harness.analysis.gates.results import (
    MEASURE_LONGER,
    STOP_OTHER_PROGRAMS,
    Finding,
    Gate,
    GateResult,
    caveats,
    gate_alpha,
    gate_result,
)
from harness.record import Record
from harness.results.metrics import METRICS
from harness.results.records.cells import CellRecord, ModelRecord, contest_key
from harness.results.records.judging import Judging, Limit
from harness.results.records.outcomes import ABSENT
from harness.stats.intervals import ALPHA, median_interval
from harness.units import format_bytes


class _Checked(Record):
    """A cell that the limits apply to."""

    summary: CellSummary
    rivals: Sequence[CellSummary] = ()  # it was picked over these, and may only have been luckier


def applies(limit: Limit, cell: CellRecord, is_exempt: bool) -> bool:
    """A limit that is a model's own applies even where that model is exempt from the run's."""
    if not METRICS[limit.figure].is_for(cell.kind):
        return False
    if limit.models is not None:
        return cell.model in limit.models
    return not is_exempt and cell.model not in limit.replaced_for


def _every_cell(summaries: Sequence[CellSummary]) -> Iterator[_Checked]:
    """A delegate that auto tried and found absent is skipped, if the model ran in another way."""
    ran = {summary.cell.model for summary in summaries if summary.status == "ok"}
    for summary in summaries:
        if not (summary.cell.automatic and summary.status in ABSENT and summary.cell.model in ran):
            yield _Checked(summary)


def _best_cells(summaries: Sequence[CellSummary], rankings: Sequence[Ranking], metric: str) -> Iterator[_Checked]:
    groups: dict[Hashable, list[CellSummary]] = {}
    for summary in summaries:
        groups.setdefault(contest_key(summary.cell), []).append(summary)
    by_best = {ranking.best: ranking for ranking in rankings}
    for group in groups.values():
        # Where none is ok, one stands for the failure.
        ok = [summary for summary in group if summary.status == "ok"] or group[:1]
        best = min(ok, key=lambda summary: (summary.cell.id not in by_best, summary.figure(metric) or math.inf))
        others = by_best[best.cell.id].others if best.cell.id in by_best else ()
        beaten = {other.candidate for other in others if other.verdict == "slower"}
        yield _Checked(best, [rival for rival in ok if rival is not best and rival.cell.id not in beaten])


def _luck(checked: _Checked) -> float | None:
    """By what factor the best of several may look better than it is. None where its rounds cannot bound that."""
    values, picked_from = [entry.value for entry in checked.summary.values.values()], len(checked.rivals) + 1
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


def _judge_excess(limit: Limit, checked: _Checked, stated: str) -> Finding:
    """It cannot tell if only the waiting for a core breaks the limit, for this cell or one that may be better."""
    metric = METRICS[limit.figure]
    for summary in (checked.summary, *checked.rivals):
        if (least := summary.undisturbed.get(metric.field, math.inf)) <= limit.most:
            whom = "it, and it" if summary is checked.summary else "a close configuration, which"
            message = f"{stated}, but other programs took time from {whom} may be {metric.format(least)}"
            return Finding("unclear", message, STOP_OTHER_PROGRAMS)
    return Finding("fail", stated)


def _judge(limit: Limit, checked: _Checked, judging: Judging) -> Finding:
    summary, metric = checked.summary, METRICS[limit.figure]
    if summary.status != "ok":
        return Finding("fail", f"its status is {summary.status}")
    if limit.figure == "size":
        return _judge_size(limit, summary.model)
    if (value := summary.figure(limit.figure)) is None:
        advice = "this system does not tell it" if limit.figure == "cpu" else "measure more runs"
        return Finding("fail", f"its {limit.figure} is unknown: {advice}")
    stated = f"it is {metric.format(value)}{caveats(summary)}"
    if value > limit.most:
        return _judge_excess(limit, checked, stated)
    # Being picked for its time says nothing of its memory, and no luck was needed where its rivals pass too.
    picked_by_it = metric.is_time == METRICS[judging.metric].is_time
    if not picked_by_it or all((rival.figure(limit.figure) or math.inf) <= limit.most for rival in checked.rivals):
        return Finding("pass", stated)
    picked = f"{stated}, but it was picked as the best of {len(checked.rivals) + 1} close configurations"
    if (luck := _luck(checked)) is None:
        return Finding("unclear", f"{picked}, from too few rounds to rule out luck", MEASURE_LONGER)
    if value * luck > limit.most:
        return Finding("unclear", f"{picked}, and may really be {metric.format(value * luck)}", MEASURE_LONGER)
    return Finding("pass", stated)


def check_limits(
    summaries: Sequence[CellSummary], judging: Judging, rankings: Sequence[Ranking], old_cells: Collection[int]
) -> Iterator[GateResult]:
    only_best = judging.limit_scope == "best"
    cells = list(_best_cells(summaries, rankings, judging.metric) if only_best else _every_cell(summaries))
    # An old version cannot be mended. And a run's limits are for a pipeline's frame, and not for each of its stages.
    exempt = {*old_cells, *(summary.cell.id for summary in summaries if summary.model.is_stage)}
    for limit in judging.limits:
        gate = Gate("limit", limit.most, limit.figure)
        covered = [one for one in cells if applies(limit, one.summary.cell, one.summary.cell.id in exempt)]
        for checked in covered:
            yield gate_result(gate, checked.summary.cell.id, _judge(limit, checked, judging), judging)
        if not covered and not limit.replaced_for and limit.models != ():
            finding = Finding("unclear", "no configuration that it applies to was measured", "Check --dry-run")
            yield gate_result(gate, None, finding, judging)
