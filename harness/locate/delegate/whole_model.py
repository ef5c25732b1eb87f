"""Run the whole model on a delegate, and say what is wrong with it, by the rules of the output check."""

import statistics
from collections.abc import Sequence
from dataclasses import field, replace
from pathlib import Path

from harness.measure.passes.check.check_inputs import CheckInputs
from harness.measure.passes.check.judging_outputs import Judge, Judgement, output_rules
from harness.measure.passes.check.kernels import Answers, Kernels, job_options, read_answer
from harness.measure.passes.check.references import FirstReference
from harness.outputs.comparison import combine
from harness.outputs.rules import Tolerance
from harness.plan.cells import ModelCell
from harness.record import Record
from harness.results.records.located import SearchResult, Symptom
from harness.runner.connection import RunnerFailure
from harness.runner.job import JobResult, start_job
from harness.runner.logs import condense, delegate_reason, effective_settings, was_refused

# After the samples, for a second at most. They give a rough time, and a damaged heap the time to crash.
RUNS = 200
_SYMPTOMS: dict[str, Symptom] = {"crashed": "crash", "timeout": "hang", "failed": "refusal"}
_RESULTS: dict[str, SearchResult] = {"match": "right", "mismatch": "wrong", "inconclusive": "inconclusive"}


def symptom_of(failure: RunnerFailure) -> Symptom | None:
    """None where it says nothing of the model's nodes."""
    return None if failure.is_ours else _SYMPTOMS.get(failure.status)


def tries_to_rule_out(symptom: Symptom | None) -> int:
    """A damaged heap does not crash every process. If it crashes half of them, six get through once in 64 times."""
    return 6 if symptom == "crash" else 1


def describe_failure(failure: RunnerFailure) -> str:
    """Without the advice that a run adds to a crash."""
    if failure.status == "crashed":
        return f"{str(failure).partition('. ')[0].rstrip('.')}."
    reason = delegate_reason(failure.evidence) if failure.status == "failed" else None
    return condense("\n".join(filter(None, (str(failure), reason))))


def took_nothing(job: JobResult, kernels: Kernels) -> bool:
    return kernels.configuration.delegate.kind.delegates and job.placement is not None and not job.placement.delegated


def _settled_ns(latencies_ns: Sequence[int]) -> int:
    """The first half is the warm-up."""
    return statistics.median_low(latencies_ns[len(latencies_ns) // 2 :])


class WholeRun(Record):
    result: SearchResult
    message: str | None = None
    symptom: Symptom | None = None
    got: Answers = field(default_factory=list)  # to the samples that it got through
    job: JobResult | None = None
    log: str = ""
    failed_in_an_inference: bool = False  # it crashed, hung or gave an error after the delegate was applied
    median_ns: int | None = None
    judge: Judge | None = None
    judgement: Judgement = field(default_factory=Judgement)


class WholeModel(Record):
    """All that stays the same when another delegate is tried."""

    cell: ModelCell
    checked: CheckInputs
    first: FirstReference
    tolerance: Tolerance | None
    folder: Path

    def run(self, kernels: Kernels) -> WholeRun:
        cell, got = replace(self.cell, configuration=kernels.configuration), []
        doing = f"running {cell.name} with {kernels.configuration.delegate.name}"
        try:
            with start_job(kernels.launcher, cell.job, job_options(self.checked)) as job:
                for sample in kernels.launcher.target.progress.counting(cell.device.name, self.checked.samples, doing):
                    got.append(read_answer(job, sample))
                # A model that keeps state may have no more inferences in it.
                burst = job.burst(0, RUNS, samples=self.checked.samples[:1]) if self._may_run_on else None
                result = job.finish()
        except RunnerFailure as failure:
            symptom = symptom_of(failure)
            return WholeRun(
                "wrong" if symptom else "not_run",
                describe_failure(failure),
                symptom,
                got,
                log=failure.evidence,
                failed_in_an_inference=symptom is not None and failure.step == "invoke",
            )
        run = WholeRun("not_run", got=got, job=result, log=result.log)
        if took_nothing(result, kernels):
            reason = f"it took none of the model's nodes. {delegate_reason(result.log) or ''}".strip()
            return (
                replace(run, result="wrong", symptom="refusal", message=reason)
                if was_refused(result.log)
                else replace(run, message=reason)
            )
        delegate = kernels.configuration.delegate
        asked, used = delegate.options.get("backend"), effective_settings(delegate.name, result.log).get("backend")
        if asked and used not in (asked, "unknown", None):
            return replace(run, message=f"this runtime's GPU library uses {used}, not {asked}.")
        return self.judged(replace(run, median_ns=_settled_ns(burst.latency_ns) if burst else None), kernels)

    @property
    def _may_run_on(self) -> bool:
        graphs = self.cell.workload.model.subgraphs
        return not any(operator.name == "ASSIGN_VARIABLE" for graph in graphs for operator in graph.operators)

    def judged(self, run: WholeRun, kernels: Kernels) -> WholeRun:
        cell = replace(self.cell, configuration=kernels.configuration)
        rules = {
            port.position: output_rules(cell, port.position, self.tolerance, self.checked.own_samples, golden=False)
            for port in cell.workload.signature.outputs
        }
        placement = run.job.placement if run.job else None
        judge = Judge(cell, rules, self.checked, kernels, placement, self.folder, has_room=True)
        judgement = judge.compare(self.first.answers, run.got, self.first.reference)
        check = combine(list(judgement.differences.values()), "")
        symptom: Symptom | None = "wrong_values" if judgement.is_wrong else None
        return replace(
            run, result=_RESULTS[check.result], message=check.message, symptom=symptom, judge=judge, judgement=judgement
        )
