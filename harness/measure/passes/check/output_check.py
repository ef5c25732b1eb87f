"""Collect each cell's outputs outside the timed rounds, and compare them with a reference."""

from collections.abc import Sequence
from dataclasses import field, replace
from operator import attrgetter

from harness.inputs.feeding.sharing import doubt_about_inputs
from harness.measure.passes.check.answer_log import AnswerLog
from harness.measure.passes.check.check_inputs import LEAST_SAMPLES, CheckInputs, choose_check_inputs
from harness.measure.passes.check.golden_outputs import expected_answers, save_answers
from harness.measure.passes.check.judging_outputs import Judge, Judgement, output_rules
from harness.measure.passes.check.kernels import Answers, Kernels, job_options, read_answer
from harness.measure.passes.check.precision import FP16_NOT_APPLIED, shows_fp32
from harness.measure.passes.check.predictions import PredictionLog
from harness.measure.passes.check.references import FirstReference, builtin_kernels, find_reference
from harness.measure.passes.check.responses import read_response
from harness.measure.passes.check.second_opinion import SecondOpinion, ask_a_second_reference
from harness.measure.passes.check.task_agreement import agreement_with_reference, remark_on_agreement
from harness.measure.session import DeviceSession
from harness.model.decoders import is_cache, is_decoder, reads_one_token
from harness.model.graph import Signature
from harness.model.layer_names import short_name
from harness.notices import Notice
from harness.outputs.comparison import combine
from harness.outputs.degenerate import degenerate_notices
from harness.plan.cells import ModelCell
from harness.plan.workloads import Workload
from harness.record import Record
from harness.results.locate_command import for_a_delegate
from harness.results.records.answers import TaskShare
from harness.results.records.outcomes import (
    GOLDEN_REFERENCE,
    NO_REFERENCE,
    REFERENCE_JOINER,
    OutputDifference,
    describe_kernels,
)
from harness.runner.job import start_job
from harness.runtimes.delegates import Delegate
from harness.units import describe_node, list_names

_MOST_NODES_NAMED = 5


class _Finding(Record):
    against: str
    judgement: Judgement = field(default_factory=Judgement)
    samples: int = 0
    own_samples: int = 0
    remark: str = ""
    agreement: TaskShare | None = None


def _agreement(judge: Judge, expected: Answers, got: Answers) -> TaskShare | None:
    samples = judge.checked.samples[: judge.checked.own_samples]
    return agreement_with_reference(judge.cell.workload, judge.rules.keys(), samples, expected, got)


def _left_out(signature: Signature) -> list[int]:
    """The outputs of a language model's decoder that would take the check minutes and gigabytes.

    Its caches are mostly copies of its inputs, and what is new in them shows in its logits.
    """
    if not is_decoder(signature):
        return []
    return [port.position for port in signature.outputs if is_cache(port) or not reads_one_token(signature)]


def _where(judgement: Judgement) -> str:
    """A sentence on the nodes that are to blame, if any is known."""
    if not judgement.blamed:
        return ""
    assert judgement.examination
    flow, first = judgement.examination.flow, judgement.blamed[0]
    what = {"wrong_result": "is wrong", "overflow": "overflows fp16", "underflow": "underflows fp16"}[first.cause]
    others = [str(node) for node in dict.fromkeys(fault.node for fault in judgement.blamed) if node != first.node]
    also = f" Also wrong alone: node {list_names(others, _MOST_NODES_NAMED)}." if others else ""
    node = describe_node(first.node, flow.operators[first.node].name, short_name(flow.name_of(first.node)))
    helpers = list(map(str, flow.helpers([first.node])))
    company = f"with only node {list_names(helpers, _MOST_NODES_NAMED)}, for its constants" if helpers else "alone"
    return f"Node {node} {what} when it runs {company}.{also}"


class OutputChecker:
    """For one device. Cells come grouped by workload, so only the latest reference is held in memory."""

    def __init__(self, session: DeviceSession, cells: Sequence[ModelCell]) -> None:
        self._session = session
        self._cells = cells
        self._folder = session.folder
        self._inputs: tuple[Workload, CheckInputs] | None = None
        self._first: tuple[ModelCell, FirstReference] | None = None

    def check(self, cell: ModelCell) -> None:
        session, settings = self._session, self._session.settings
        if session.outcomes.of(cell).output_check:
            # Before the run was resumed, or as the reference that another cell's second opinion outvoted.
            return
        findings = []
        wants_own_samples = cell.workload.golden or settings.save_outputs
        if wants_own_samples and (finding := self._check_own_samples(cell)):
            findings.append(finding)
        # Outputs that --expect does not cover are still compared with the kernels.
        signature, left_out = cell.workload.signature, _left_out(cell.workload.signature)
        rest = [port.position for port in signature.outputs if port.position not in {*cell.workload.golden, *left_out}]
        if settings.check and session.outcomes.is_alive(cell) and (rest or not (findings or left_out)):
            findings.append(self._check_against_kernels(cell, rest))
        if findings and session.outcomes.is_alive(cell):
            self._conclude(cell, findings)

    def _conclude(self, cell: ModelCell, findings: Sequence[_Finding]) -> None:
        by_position = {
            position: difference
            for finding in findings
            for position, difference in finding.judgement.differences.items()
        }
        against = REFERENCE_JOINER.join(finding.against for finding in findings)
        check = combine([by_position[position] for position in sorted(by_position)], against)
        share = min(filter(None, (finding.agreement for finding in findings)), key=attrgetter("value"), default=None)
        own_samples = min(finding.own_samples for finding in findings)
        remarks = [
            remark_on_agreement(share, own_samples) if check.message else "",
            *(_where(finding.judgement) for finding in findings),
            *(finding.remark for finding in findings),
        ]
        blamed = sorted({fault.node for finding in findings for fault in finding.judgement.blamed})
        # `locate` compares with the kernels, so it would find nothing of a model that merely is not what --expect has.
        can_locate = blamed or any(
            finding.judgement.is_wrong and finding.against != GOLDEN_REFERENCE for finding in findings
        )
        run = self._session.writer.run
        examined = next((finding.judgement for finding in findings if finding.judgement.nodes_alone), Judgement())
        check = replace(
            check,
            message=" ".join(filter(None, [check.message, *remarks])) or None,
            agreement=share,
            wrong_nodes=tuple(blamed),
            locate=for_a_delegate(run, run.cells[cell.id]) if can_locate else None,
            nodes_alone=examined.nodes_alone,
            samples_alone=len(examined.examination.places) if examined.examination else None,
            samples=min(finding.samples for finding in findings),
            own_samples=own_samples,
            real_inputs=bool(cell.workload.inputs and cell.workload.inputs.has_real_inputs),
        )
        self._session.outcomes.update(cell, output_check=check)
        if check.result == "mismatch":
            self._session.outcomes.update(cell, status="mismatch", message=check.complaint + check.next_step)

    def _answers(self, cell: ModelCell, checked: CheckInputs) -> Answers | None:
        """None where the cell turns out to have no time of its own."""
        session = self._session
        options = replace(job_options(checked), cache_folder=session.cache_folders.get(cell.id))
        with start_job(session.launcher, cell.job, options) as job:
            doing = f"checking {cell.name} with {cell.configuration.delegate.name}"
            got = [
                read_answer(job, sample, unread=checked.unread)
                for sample in session.progress.counting(cell.device.name, checked.samples, doing)
            ]
            result = job.finish()
        if not session.outcomes.note(cell, result):
            return None
        assert cell.workload.inputs
        session.outcomes.warn(cell, *degenerate_notices(cell.workload.inputs, got[: checked.own_samples]))
        return got

    def _judge(self, cell: ModelCell, positions: Sequence[int], checked: CheckInputs, golden: bool = False) -> Judge:
        tolerance = self._session.settings.tolerance
        rules = {
            position: output_rules(cell, position, tolerance, checked.own_samples, golden) for position in positions
        }
        subject = Kernels.of_cell(self._session.launcher, cell)
        return Judge(cell, rules, checked, subject, self._session.outcomes.of(cell).placement, self._folder)

    def _compare(self, judge: Judge, expected: Answers, got: Answers, reference: Kernels | None) -> Judgement:
        cell, outcomes = judge.cell, self._session.outcomes
        judgement, delegate = judge.compare(expected, got, reference), cell.configuration.delegate
        placement = outcomes.of(cell).placement
        whole = placement is not None and placement.delegated == placement.nodes
        if (
            delegate.kind.needs_gpu
            and delegate.precision == "fp16"
            and whole
            and shows_fp32(got, judgement.differences)
        ):
            outcomes.update(cell, effective={**outcomes.of(cell).effective, "precision": "fp32"})
            outcomes.warn(cell, FP16_NOT_APPLIED)
        return judgement

    def _check_own_samples(self, cell: ModelCell) -> _Finding | None:
        workload, session = cell.workload, self._session
        assert workload.inputs
        assert workload.data
        checked = CheckInputs(workload.inputs.feeds, workload.data, list(range(workload.samples)), workload.samples)
        if (got := self._answers(cell, checked)) is None:
            return None
        if session.settings.save_outputs:
            save_answers(session.writer.directory, cell, got)
        if not workload.golden:
            return None
        expected, misfits = expected_answers(cell, got)
        judge = self._judge(
            cell, [position for position in workload.golden if position not in misfits], checked, golden=True
        )
        judgement = self._compare(judge, expected, got, builtin_kernels(session.launcher, cell, self._cells))
        for position, message in misfits.items():
            judgement.differences[position] = OutputDifference(
                workload.signature.outputs[position].name, "mismatch", message=message
            )
        assert workload.golden_inputs
        doubt = doubt_about_inputs(workload.inputs, workload.golden_inputs) if judgement.is_wrong else ""
        return _Finding(GOLDEN_REFERENCE, judgement, len(got), len(got), doubt, _agreement(judge, expected, got))

    def _first_reference(self, cell: ModelCell) -> tuple[CheckInputs, FirstReference]:
        """The samples are cut to those that it answered."""
        if self._inputs is None or self._inputs[0] is not cell.workload:
            workload, seed = cell.workload, self._session.settings.seed
            self._inputs = workload, choose_check_inputs(workload, seed, self._folder, _left_out(workload.signature))
            self._first = None
        checked = self._inputs[1]
        if self._first is None or self._first[0].configuration.runtime is not cell.configuration.runtime:
            self._first = cell, find_reference(self._session.launcher, cell, self._cells, checked)
        first = self._first[1]
        return checked.first(max(len(first.answers), 1)), first

    def _store_answers(self, cell: ModelCell, checked: CheckInputs, got: Answers) -> None:
        """By these, a later run of another version can be compared with this one. Labels have a pass of their own."""
        workload, session = cell.workload, self._session
        is_whole_set = workload.every_sample and LEAST_SAMPLES <= workload.samples == workload.every_sample.samples
        if not is_whole_set or workload.labels:
            return
        responses = [
            read_response(workload, sample, outputs) for sample, outputs in zip(checked.samples, got, strict=False)
        ]
        answers = AnswerLog(cell, session.settings.seed)
        answers.add(responses)
        session.outcomes.update(cell, answers=answers.store(session.writer.directory))
        if workload.predicted:
            predictions = PredictionLog(workload, session.settings.seed)
            predictions.add(responses)
            session.outcomes.update(cell, predictions=predictions.predictions())

    def _check_against_kernels(self, cell: ModelCell, positions: Sequence[int]) -> _Finding:
        checked, first = self._first_reference(cell)
        for source, failure in first.failures:
            if source is cell.configuration:
                raise failure
        if (got := self._answers(cell, checked)) is None:
            return _Finding(NO_REFERENCE)
        self._store_answers(cell, checked, got)
        reference = first.reference
        if reference is None or (reference.name == "xnnpack" and cell.configuration.delegate == Delegate("xnnpack")):
            ports = cell.workload.signature.outputs
            message = "has no reference, because the builtin kernels cannot run this model. Give one with --expect."
            differences = {
                position: OutputDifference(ports[position].name, "inconclusive", message=message)
                for position in positions
            }
            return _Finding(NO_REFERENCE, Judgement(differences))
        judge = self._judge(cell, positions, checked)
        finding = _Finding(
            reference.name, self._compare(judge, first.answers, got, reference), len(got), checked.own_samples
        )
        # A cell that is its own reference would agree whatever it computed.
        if cell.configuration.delegate != reference.configuration.delegate:
            finding = replace(finding, agreement=_agreement(judge, first.answers, got))
        if finding.judgement.is_wrong:
            return self._after_a_second_opinion(judge, first, got, finding)
        return finding

    def _after_a_second_opinion(self, judge: Judge, first: FirstReference, got: Answers, finding: _Finding) -> _Finding:
        timeout_s = self._session.settings.effort.timeout_s
        second = ask_a_second_reference(judge, first, got, finding.judgement, self._cells, timeout_s)
        if second is None:
            return replace(finding, remark="No other kernels could settle which of the two is wrong.")
        if second.wrong == "cell":
            return replace(finding, remark=f"It differs from {describe_kernels(second.kernels.name)} too.")
        return (
            _undecided(finding, second.kernels)
            if second.wrong == "neither"
            else self._overrule(judge, first, got, second)
        )

    def _overrule(self, judge: Judge, first: FirstReference, got: Answers, opinion: SecondOpinion) -> _Finding:
        """The second reference sides with the cell. It takes the first one's place, and that is the mismatch."""
        assert first.reference
        second = opinion.kernels
        answers = second.answers(judge.checked)
        judge = replace(judge, checked=judge.checked.first(len(answers)))
        finding = _Finding(
            second.name, judge.compare(answers, got[: len(answers)], second), len(answers), judge.checked.own_samples
        )
        finding = replace(finding, agreement=_agreement(judge, answers, got[: len(answers)]))
        wrong = first.reference
        remark = f"{judge.cell.configuration.delegate.name} agrees with those."
        for other in self._cells:
            same_kernels = (other.configuration.runtime, other.configuration.delegate) == (
                wrong.configuration.runtime,
                wrong.configuration.delegate,
            )
            if other.workload is wrong.workload and same_kernels and self._session.outcomes.is_alive(other):
                self._conclude(other, [replace(finding, judgement=opinion.of_first, remark=remark, agreement=None)])
        message = (
            f"This runtime's {first.reference.name} kernels give other outputs than both this one and "
            f"{describe_kernels(second.name)}, so it was checked against those. "
            "Do not ship this model on those kernels."
        )
        self._session.outcomes.warn(judge.cell, Notice("reference_wrong", message))
        return finding


def _undecided(finding: _Finding, second: Kernels) -> _Finding:
    """The second reference lies between the two, so neither is shown to be wrong."""
    differences = {
        position: replace(difference, result="inconclusive") if difference.result == "mismatch" else difference
        for position, difference in finding.judgement.differences.items()
    }
    judgement = replace(finding.judgement, differences=differences, blamed=())
    return replace(finding, judgement=judgement, remark=f"But both are close to {describe_kernels(second.name)}.")
