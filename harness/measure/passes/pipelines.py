"""Before a pipeline's rounds: give each stage its best configuration, and check the stages in their shared process."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from harness.analysis.compare.ranking import rank
from harness.analysis.figures.summary import CellSummary, summarise
from harness.analysis.run_analysis import schedule_alphas
from harness.measure.outcomes import Outcomes
from harness.measure.passes.check.judging_outputs import output_rules
from harness.measure.passes.check.kernels import read_answer
from harness.measure.session import DeviceSession
from harness.outputs.comparison import Comparison
from harness.outputs.fixed_tolerances import by_fixed_tolerances
from harness.outputs.values import real_values
from harness.plan.cells import ModelCell
from harness.plan.pipelines import PipelineCell
from harness.results.records.outcomes import OutputCheck, Placement
from harness.runner.job import JobResult
from harness.stats.intervals import ALPHA

_WORST_FIRST = ("mismatch", "inconclusive", "match")
_NO_COMMON_RUNNER = "no one runner of this runtime has the delegates of all its stages. Give a native --runtime."


def note_stages(outcomes: Outcomes, cell: PipelineCell, result: JobResult) -> None:
    """A delegate that took a model alone can give way beside the others, as when its memory runs out."""
    counted = []
    for stage, alone, seen in zip(cell.pipeline.stages, cell.chosen, result.placements, strict=True):
        delegate, placement = alone.configuration.delegate, seen or outcomes.of(alone).placement
        if not delegate.kind.delegates or not placement:
            continue
        counted.append(placement)
        took = f"in stage '{stage.name}', {delegate.name} took {placement.delegated} of {placement.nodes} nodes"
        if not placement.delegated:
            outcomes.update(cell, status="fallback", message=f"{took}, so this mix has no time of its own.")
        elif placement.is_partial:
            outcomes.require_full_delegation(cell, took)
    if counted:
        nodes, delegated = sum(part.nodes for part in counted), sum(part.delegated for part in counted)
        outcomes.update(cell, placement=Placement(nodes, delegated, None, None))


def _best(candidates: Sequence[ModelCell], summaries: Sequence[CellSummary], margin: float) -> ModelCell:
    """Where none is ok, one stands for the failure."""
    ok = [cell for cell in candidates if summaries[cell.id].status == "ok"]
    values = [summary.values for summary in summaries]
    if ranking := rank([summaries[cell.id].cell for cell in ok], values, ALPHA, margin):
        return next(cell for cell in ok if cell.id == ranking.best)
    wrong = [cell for cell in candidates if summaries[cell.id].status == "mismatch"]
    return (ok or wrong or candidates)[0]


def _inherit(session: DeviceSession, cell: PipelineCell) -> None:
    """What is known of each stage's model alone, in the configuration that it has here."""
    outcomes = session.outcomes
    stages = [(stage.name, outcomes.of(alone)) for stage, alone in zip(cell.pipeline.stages, cell.chosen, strict=True)]
    outcomes.update(cell, stage_cells=tuple(alone.id for alone in cell.chosen))
    for name, alone in stages:
        outcomes.warn(cell, *(replace(told, message=f"In stage '{name}': {told.message}") for told in alone.notices))
    checks = [(name, alone.output_check) for name, alone in stages if alone.output_check]
    if len(checks) == len(stages):
        name, worst = min(checks, key=lambda named: _WORST_FIRST.index(named[1].result))
        message = f"In stage '{name}', {worst.message}" if worst.message else None
        outcomes.update(cell, output_check=OutputCheck(worst.result, worst.max_abs_error, worst.against, message))
    # A stage that is wrong can still be timed, so any other fault comes first.
    if faults := [(name, alone) for name, alone in stages if alone.status != "ok"]:
        name, alone = min(faults, key=lambda named: named[1].status == "mismatch")
        message = f"in stage '{name}', {alone.message}"
        outcomes.update(cell, status=alone.status, message=message, unfinished=alone.unfinished)
    if outcomes.is_alive(cell) and not cell.configuration.runtime.runner_for(cell.capabilities):
        outcomes.update(cell, status="unavailable", message=_NO_COMMON_RUNNER)


def _faults_together(session: DeviceSession, cell: PipelineCell) -> Iterator[str]:
    """A delegate with state of its own can be right for each model alone, and wrong beside another."""
    with session.start_job(cell) as job:
        together = iter(read_answer(job, 0))
        result = job.finish()
    if not session.outcomes.note(cell, result):
        return
    for stage, alone in zip(cell.pipeline.stages, cell.chosen, strict=True):
        with session.start_job(alone, fork=True) as job:
            expected = read_answer(job, 0)
            job.finish()
        for port, ours in zip(alone.workload.signature.outputs, expected, strict=True):
            if (theirs := next(together)) is not None and ours is not None:
                rules = output_rules(alone, port.position, session.settings.tolerance, 1, golden=False)
                sides = [real_values(port, ours)], [real_values(port, theirs)]
                comparison = Comparison(replace(rules, between_versions=True), *sides)
                difference = comparison.difference(by_fixed_tolerances(comparison))
                if difference.result == "mismatch":
                    fault = f"output '{port.name}' {difference.message}"
                    yield f"in stage '{stage.name}', against that model alone, {fault}"


def _check_together(session: DeviceSession, cell: PipelineCell) -> None:
    if faults := list(_faults_together(session, cell)):
        check = OutputCheck("mismatch", against="each model alone", message=faults[0])
        session.outcomes.update(cell, status="mismatch", message=faults[0], output_check=check)


def prepare_pipelines(session: DeviceSession, cells: Sequence[PipelineCell]) -> list[PipelineCell]:
    """The same cells, now with their stages' configurations."""
    if not cells:
        return []
    stored = session.writer.so_far()
    judging = stored.run.judging
    summaries = summarise(stored, judging.metric, schedule_alphas(stored.run))
    prepared = []
    for cell in filter(session.outcomes.is_alive, cells):
        # A resumed run keeps the mix that its earlier rounds had.
        kept = session.outcomes.of(cell).stage_cells
        chosen = []
        for index, candidates in enumerate(cell.candidates):
            allowed = [alone for alone in candidates if not kept or alone.id == kept[index]]
            chosen.append(_best(allowed, summaries, judging.margin))
        cell = replace(cell, chosen=chosen, cache_folders=[session.cache_folders.get(alone.id) for alone in chosen])
        _inherit(session, cell)
        if session.settings.check and session.outcomes.of(cell).status == "ok":
            session.attempt(cell, partial(_check_together, session, cell))
        prepared.append(cell)
    return prepared
