"""Before a pipeline's rounds: give each stage its best configuration, and check the stages in their shared process."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from harness.analysis.compare.ranking import rank
from harness.analysis.figures.summary import CellSummary, summarise
from harness.analysis.run_analysis import schedule_alphas
from harness.measure.passes.check.judging_outputs import output_rules
from harness.measure.passes.check.references import read_answer
from harness.measure.session import DeviceSession
from harness.notices import Notice
from harness.outputs.comparison import compare_output
from harness.outputs.values import real_values
from harness.plan.cells import ModelCell
from harness.plan.pipelines import PipelineCell
from harness.results.records.outcomes import OutputCheck
from harness.runner.job import start_job
from harness.stats.intervals import ALPHA

_WORST_FIRST = ("mismatch", "inconclusive", "match")
_NO_COMMON_RUNNER = "no one runner of this runtime has the delegates of all its stages. Give a native --runtime."


def _best(candidates: Sequence[ModelCell], summaries: Sequence[CellSummary], margin: float) -> ModelCell:
    """Where none is ok, one stands for the failure."""
    by_id = {cell.id: cell for cell in candidates}
    ok = [summaries[at].cell for at in by_id if summaries[at].status == "ok"]
    if ranking := rank(ok, [own.values for own in summaries], ALPHA, margin):
        return by_id[ranking.best]
    wrong = [at for at in by_id if summaries[at].status == "mismatch"]
    return by_id[[*(own.id for own in ok), *wrong, *by_id][0]]


def _inherit(session: DeviceSession, cell: PipelineCell) -> None:
    """What is known of each stage's model alone, in the configuration that it has here."""
    outcomes = session.outcomes
    stages = [(stage.name, outcomes.of(alone)) for stage, alone in zip(cell.pipeline.stages, cell.chosen, strict=True)]
    outcomes.update(cell, stage_cells=tuple(alone.id for alone in cell.chosen))
    for name, alone in stages:
        outcomes.warn(cell, *(Notice(own.code, f"In stage '{name}': {own.message}") for own in alone.notices))
    checks = [(name, alone.output_check) for name, alone in stages if alone.output_check]
    if len(checks) == len(stages):
        name, worst = min(checks, key=lambda own: _WORST_FIRST.index(own[1].result))
        message = f"In stage '{name}', {worst.message}" if worst.message else None
        outcomes.update(cell, output_check=OutputCheck(worst.result, worst.max_abs_error, worst.against, message))
    # A stage that is wrong can still be timed, so any other fault comes first.
    faults = sorted((own for own in stages if own[1].status != "ok"), key=lambda own: own[1].status == "mismatch")
    for name, alone in faults[:1]:
        message = f"in stage '{name}', {alone.message}"
        outcomes.update(cell, status=alone.status, message=message, unfinished=alone.unfinished)
    if outcomes.is_alive(cell) and not cell.configuration.runtime.runner_for(cell.capabilities):
        outcomes.update(cell, status="unavailable", message=_NO_COMMON_RUNNER)


def _faults_together(session: DeviceSession, cell: PipelineCell) -> Iterator[str]:
    """A delegate with state of its own can be right for each model alone, and wrong beside another."""
    with start_job(session.launcher, cell.job) as job:
        together = iter(read_answer(job, 0))
        result = job.finish()
    if not session.outcomes.note(cell, result):
        return
    for stage, alone in zip(cell.pipeline.stages, cell.chosen, strict=True):
        with start_job(session.launcher, alone.job, session.job_options(alone, fork=True)) as job:
            expected = read_answer(job, 0)
            job.finish()
        for port, ours in zip(alone.workload.signature.outputs, expected, strict=True):
            if (theirs := next(together)) is not None and ours is not None:
                rules = output_rules(alone, port.position, session.settings.tolerance, 1, golden=False)
                difference = compare_output(rules, [real_values(port, ours)], [real_values(port, theirs)])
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
        chosen = [
            _best([own for own in candidates if not kept or own.id == kept[at]], summaries, judging.margin)
            for at, candidates in enumerate(cell.candidates)
        ]
        cell = replace(cell, chosen=chosen, cache_folders=[session.cache_folders.get(own.id) for own in chosen])
        _inherit(session, cell)
        if session.settings.check and session.outcomes.of(cell).status == "ok":
            session.attempt(cell, partial(_check_together, session, cell))
        prepared.append(cell)
    return prepared
