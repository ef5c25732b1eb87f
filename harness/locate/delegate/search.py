"""One delegate on one model: whether anything is wrong, then where, why, and what avoids it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.errors import CannotCutError
from harness.inputs.dtypes import UnsupportedTypeError
from harness.locate.delegate.blame import MOST_CULPRITS, Blame, Culprit
from harness.locate.delegate.causes import note_cause, note_precisions
from harness.locate.delegate.remedies import try_remedies
from harness.locate.delegate.reproducer import run_again, write_reproducer
from harness.locate.delegate.trials import Trial, Trials
from harness.locate.delegate.whole_model import WholeModel, WholeRun, describe_failure
from harness.measure.passes.check.check_inputs import choose_check_inputs
from harness.measure.passes.check.examination import Examination
from harness.measure.passes.check.kernels import Kernels
from harness.measure.passes.check.references import FirstReference, find_reference
from harness.measure.passes.check.second_opinion import ask_a_second_reference
from harness.outputs.node_rounding import NodeFault
from harness.outputs.tensor_rules import TensorRules
from harness.plan.cells import ModelCell
from harness.plan.settings import Settings
from harness.results.records.located import Finding, Located, Reproducer, Search
from harness.results.records.outcomes import describe_kernels
from harness.runner.connection import RunnerFailure
from harness.runner.launcher import Launcher
from harness.runner.logs import effective_settings

_CANNOT_CUT = (CannotCutError, UnsupportedTypeError)


class DelegateSearch:
    def __init__(
        self, launcher: Launcher, cell: ModelCell, settings: Settings, located: Located, search: Search, folder: Path
    ) -> None:
        self._cell, self._settings, self._folder = cell, settings, folder
        self._located, self._search = located, search
        self._subject = Kernels.of_cell(launcher, cell)
        self._to_leave_on_the_cpu: set[int] = set()

    def run(self, cells: Sequence[ModelCell]) -> None:
        """`cells` are all of that device, whose other runtimes may give a second reference."""
        search, subject = self._search, self._subject
        checked = choose_check_inputs(self._cell.workload, self._settings.seed, self._folder)
        first = find_reference(subject.launcher, self._cell, cells, checked)
        if first.reference is None or first.reference.configuration.delegate == subject.configuration.delegate:
            cause = f" They say: {describe_failure(first.failures[0][1])}" if first.failures else ""
            search.result, search.message = (
                "not_run",
                f"the builtin kernels cannot run the model, so there is nothing to compare with.{cause}",
            )
            return
        whole = WholeModel(self._cell, checked.first(len(first.answers)), first, self._settings.tolerance, self._folder)
        run = whole.run(subject)
        search.reference = first.reference.name
        # So far the reference has only answered the samples, and a model that damages the heap can get through those.
        if run.failed_in_an_inference and (control := whole.run(first.reference)).failed_in_an_inference:
            self._note_that_both_fail(run, control.message)
            return
        whole, run = self._with_a_second_opinion(whole, run, cells)
        assert whole.first.reference
        search.result, search.message, search.symptom = run.result, run.message, run.symptom
        search.reference, search.samples, search.median_ns = (
            whole.first.reference.name,
            len(whole.checked.samples),
            run.median_ns,
        )
        search.effective = effective_settings(subject.name, run.log)
        if run.result != "wrong":
            return
        search.driver = subject.launcher.target.gpu_driver() if search.effective else None
        try:
            self._find_nodes(whole, run)
        except _CANNOT_CUT as error:
            search.why_not_narrower = f"the model cannot be cut: {error}"
        except RunnerFailure as failure:
            search.why_not_narrower = f"the reference fails on a cut model: {describe_failure(failure).rstrip('.')}"
            # That job holds every activation, so it may be killed for want of memory, which says nothing of a kernel.
            if failure.signal not in (None, "SIGKILL"):
                self._note_a_crash_of_the_reference(run, describe_failure(failure))
        if search.result == "wrong":
            self._try_remedies(whole, run)

    def _note_that_both_fail(self, run: WholeRun, reference_says: str | None) -> None:
        search = self._search
        search.result, search.symptom, search.narrowed_to, search.why_not_narrower = "not_run", None, None, None
        search.message = (
            f"it fails, but so does {search.reference}, so the fault may be the model's or the runtime's. "
            f"With {self._subject.name}: {run.message} With {search.reference}: {reference_says}"
        )

    def _note_a_crash_of_the_reference(self, run: WholeRun, reference_says: str) -> None:
        """On a cut. A damaged heap does not crash every process, so it may have got through the whole model by luck."""
        if run.symptom == "crash" and run.failed_in_an_inference and not self._located.findings_of(self._search):
            self._note_that_both_fail(run, f"once the model is cut, {reference_says}")

    def _try_remedies(self, whole: WholeModel, run: WholeRun) -> None:
        search, subject = self._search, self._subject
        findings = self._located.findings_of(search)
        fails_at_fp32 = any("fp32" in finding.fails_at for finding in findings)
        for remedy in try_remedies(whole, subject, run, search.effective, self._to_leave_on_the_cpu, fails_at_fp32):
            search.remedies.append(remedy)
            for finding in findings if remedy.result == "right" else ():
                finding.remedy = finding.remedy or remedy.delegate

    def _with_a_second_opinion(
        self, whole: WholeModel, run: WholeRun, cells: Sequence[ModelCell]
    ) -> tuple[WholeModel, WholeRun]:
        if run.symptom != "wrong_values" or run.judge is None:
            return whole, run
        second = ask_a_second_reference(
            run.judge, whole.first, run.got, run.judgement, cells, self._settings.effort.timeout_s
        )
        if second is None or second.wrong == "cell":
            return whole, run
        if second.wrong == "neither":
            message = f"{run.message} But both are close to {describe_kernels(second.kernels.name)}."
            return whole, replace(run, result="inconclusive", symptom=None, message=message)
        answers = second.kernels.answers(whole.checked)
        whole = replace(whole, checked=whole.checked.first(len(answers)), first=FirstReference(second.kernels, answers))
        run = whole.judged(replace(run, got=run.got[: len(answers)]), self._subject)
        return whole, replace(
            run, message=f"{run.message or ''} This runtime's builtin kernels are wrong for this model.".strip()
        )

    def _rules(self, run: WholeRun) -> TensorRules:
        workload, delegate = self._subject.workload, self._subject.configuration.delegate
        # A plug-in that does not say may compute in fp16, unless the fault is one that only fp32's rules show.
        half = delegate.precision == "fp16" or (delegate.precision is None and run.judgement.is_wrong_at_fp16)
        return TensorRules(
            workload.model, workload.signature, half, self._settings.tolerance, is_on_cpu=delegate.kind.on_cpu
        )

    def _find_nodes(self, whole: WholeModel, run: WholeRun) -> None:
        assert whole.first.reference
        assert run.symptom
        # The sample on which it failed comes first.
        failed_on = [[float(place == len(run.got)) for place in range(len(whole.checked.samples))]]
        examination = run.judgement.examination or Examination(
            self._subject, whole.first.reference, whole.checked, failed_on, None, self._folder, has_room=True
        )
        flow, rules = examination.flow, self._rules(run)
        self._search.nodes, self._search.narrowed_to = len(flow.operators), (0, len(flow.operators) - 1)
        trials = Trials(self._subject, examination.trace, rules, run.symptom, self._folder)
        reference = whole.first.reference
        if run.symptom != "wrong_values":
            blame = Blame(trials, reference, self._search, ())
            culprits = blame.culprits(
                Trial(tuple(flow.nodes), flow.joined(flow.nodes), True, message=run.message or ""), flow.nodes
            )
        else:
            faults: Sequence[NodeFault] = ()
            with suppress(*_CANNOT_CUT, RunnerFailure):
                faults = examination.alone.faults(rules)
                watched = [tensor for tensor in flow.activations if examination.trace.can_feed([tensor])]
                trials.noises = examination.alone.noise(rules, faults, flow.whole(watched))
            blame = Blame(trials, reference, self._search, [fault.node for fault in faults if not fault.is_inherited])
            culprits = self._with_wrong_values(trials, blame, examination, run)
        for culprit in culprits:
            # The cut itself must be sound.
            if (on_reference := replace(trials, kernels=reference).run(culprit.window.nodes)).fails is not False:
                self._search.narrowed_to = culprit.window.nodes[0], culprit.window.nodes[-1]
                self._search.why_not_narrower = "those nodes fail on the reference too once they are cut out"
                if on_reference.fails:
                    self._note_a_crash_of_the_reference(run, on_reference.message)
                return
            self._add_finding(trials, culprit)
        if blame.unnarrowed and len(blame.unnarrowed.nodes) < len(flow.nodes):
            self._search.reproducer = self._reproducer(*run_again(trials, blame.unnarrowed))

    def _with_wrong_values(
        self, trials: Trials, blame: Blame, examination: Examination, run: WholeRun
    ) -> Iterator[Culprit]:
        flow = examination.flow
        outputs = [tensor for tensor in flow.outputs if tensor in flow.activations]
        got = [
            {tensor: values for tensor, values in zip(flow.outputs, run.got[place], strict=True) if values is not None}
            for place in examination.places
        ]
        # Behind a discontinuous op rounding can hide a fault, so the nodes before those are searched first.
        steady = [node for node in flow.nodes if not trials.rules.of_a_tensor(flow.results(node)[0]).traits.behind]
        if 0 < len(steady) < len(flow.nodes) and (before_jumps := trials.of(steady)).fails:
            yield from blame.culprits(before_jumps, steady)
        elif (of_all := trials.judged(flow.nodes, flow.whole(outputs), got)).fails:
            yield from blame.culprits(of_all, flow.nodes)
        else:
            # The fault is smaller than the rounding of the nodes before it, so it shows only in its node alone.
            nodes = list(dict.fromkeys(fault.node for fault in run.judgement.blamed))
            self._search.why_not_narrower = "it does not show in any cut of the model"
            for place, node in enumerate(nodes[:MOST_CULPRITS], 1):
                if (alone := trials.of([node])).fails:
                    self._search.narrowed_to = (nodes[place], nodes[-1]) if place < len(nodes) else None
                    self._search.why_not_narrower = (
                        f"the search stops after {MOST_CULPRITS} faults" if place < len(nodes) else None
                    )
                    yield Culprit(alone.nodes, alone)

    def _reproducer(self, trials: Trials, window: Trial, is_steady: bool) -> Reproducer:
        written = len(list(Path(self._located.directory).glob("reproducer*")))
        folder = Path(self._located.directory, f"reproducer-{written + 1}" if written else "reproducer")
        return write_reproducer(trials, window, is_steady, folder)

    def _add_finding(self, trials: Trials, culprit: Culprit) -> None:
        flow, window = trials.trace.flow, culprit.window
        node = flow.producer[window.wrong[0]] if window.wrong else culprit.nodes[-1]
        helpers = tuple(flow.helpers(culprit.nodes))
        nodes = tuple(sorted({*culprit.nodes, *helpers}))
        finding = Finding(
            nodes=nodes,
            op=flow.operators[node].name,
            name=flow.name_of(node),
            cause="wrong_result" if window.wrong else "crash",
            node=node,
            search=self._located.searches.index(self._search),
            ops=tuple(flow.operators[member].name for member in nodes),
            message=window.message or None,
            helpers=helpers,
        )
        self._located.findings.append(finding)
        trials, window, is_steady = run_again(trials, window)
        finding.reproducer_facts = self._reproducer(trials, window, is_steady)
        finding.reproducer = finding.reproducer_facts.folder
        note_precisions(finding, trials, window)
        note_cause(finding, trials, window)
        self._to_leave_on_the_cpu |= {*nodes, *culprit.unfit_readers, *finding.lost_in}
