"""Judge one cell's answers against a reference's. docs/output-check.md has the rules."""

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import CannotCutError
from harness.inputs.dtypes import Array, UnsupportedTypeError
from harness.measure.passes.check.check_inputs import CheckInputs
from harness.measure.passes.check.kernels import Answers, Kernels
from harness.measure.passes.check.precision import allow_for_fp16
from harness.model.decoders import is_decoder
from harness.outputs.comparison import Comparison, Verdict
from harness.outputs.rounding import sample_excesses
from harness.outputs.rules import Rules, Tolerance
from harness.outputs.scorers.interface import Outputs
from harness.outputs.tensor_rules import TensorRules, is_exact
from harness.outputs.traits import output_step, output_traits
from harness.outputs.values import RealValues
from harness.outputs.verdicts import of_a_decoder, plain_verdict, when_not_examined
from harness.plan.cells import ModelCell
from harness.record import Record
from harness.results.records.answers import CLASSIFIER
from harness.results.records.outcomes import OutputDifference, Placement
from harness.runner.connection import RunnerFailure

if TYPE_CHECKING:
    from harness.measure.passes.check.doubts import Decision
    from harness.measure.passes.check.examination import Examination
    from harness.outputs.node_rounding import NodeFault


def output_rules(cell: ModelCell, position: int, tolerance: Tolerance | None, own_samples: int, golden: bool) -> Rules:
    workload, half = cell.workload, cell.configuration.delegate.precision == "fp16"
    port = workload.signature.outputs[position]
    traits = output_traits(workload.model, workload.signature, port)
    return Rules(
        name=port.name,
        traits=replace(traits, half_precision=traits.half_precision or half),
        step=output_step(workload.model, workload.signature, port),
        exact=is_exact(port.tensor),
        tolerance=tolerance,
        between_versions=golden,
        golden=golden,
        own_samples=own_samples,
        real_inputs=bool(workload.inputs and workload.inputs.has_real_inputs),
        has_classes=workload.known_task(position) == CLASSIFIER,
        has_other_task=workload.known_task(position) not in (None, CLASSIFIER),
        of_a_decoder=is_decoder(workload.signature) and not golden,
    )


def output_values(cell: ModelCell, position: int, answers: Sequence[Outputs]) -> Sequence[Array] | None:
    """None if any sample's tensor held nothing readable."""
    stored = [values for answer in answers if (values := answer[position]) is not None]
    return RealValues(cell.workload.signature.outputs[position].tensor, stored) if len(stored) == len(answers) else None


class Judgement(Record):
    differences: dict[int, OutputDifference] = field(default_factory=dict)  # by position
    blamed: Sequence["NodeFault"] = ()
    examination: "Examination | None" = None  # where some output was in doubt
    nodes_alone: int | None = None  # how many of them ran so
    # Of each output that did not match at once: each sample's error, as a multiple of one node's rounding.
    excesses: Sequence[Sequence[float]] = ()
    is_wrong_at_fp16: bool = False  # for a delegate whose precision is unknown: it would be wrong even at fp16

    @property
    def is_wrong(self) -> bool:
        return any(difference.result == "mismatch" for difference in self.differences.values())


class Judge(Record):
    cell: ModelCell
    rules: dict[int, Rules]  # by the position of each output to judge
    checked: CheckInputs
    subject: Kernels  # whose answers are judged
    placement: Placement | None  # of the subject
    folder: Path
    has_room: bool = False  # for as large a model as can be cut

    def _examination(self, reference: Kernels, excesses: Sequence[Sequence[float]]) -> "Examination":
        # Most runs leave nothing in doubt.
        from harness.measure.passes.check.examination import Examination

        return Examination(self.subject, reference, self.checked, excesses, self.placement, self.folder, self.has_room)

    def compare(self, expected: Answers, got: Answers, reference: Kernels | None) -> Judgement:
        """`reference` runs again only if some value is off by more than one node's rounding."""
        strict = self._compare(expected, got, reference, None)
        if self.subject.configuration.delegate.precision is not None or not strict.is_wrong:
            return strict
        half = {
            at: replace(rules, traits=replace(rules.traits, half_precision=True)) for at, rules in self.rules.items()
        }
        lenient = replace(self, rules=half)._compare(expected, got, reference, strict.examination)
        judgement = replace(strict, differences=allow_for_fp16(strict.differences, lenient.differences, expected, got))
        judgement = replace(judgement, is_wrong_at_fp16=lenient.is_wrong)
        # If fp16 does not account for it either, then a node that is wrong at fp16 too is the one to name.
        return replace(judgement, blamed=(lenient.blamed or strict.blamed) if judgement.is_wrong else ())

    def _compare(
        self, expected: Answers, got: Answers, reference: Kernels | None, examination: "Examination | None"
    ) -> Judgement:
        comparisons, differences = {}, {}
        for position, rules in self.rules.items():
            wanted, given = (output_values(self.cell, position, answers) for answers in (expected, got))
            if wanted and given:
                comparisons[position] = Comparison(rules, wanted, given)
            elif wanted:
                differences[position] = OutputDifference(rules.name, "mismatch", message="holds no data.")
        excesses = {position: sample_excesses(comparison) for position, comparison in comparisons.items()}
        verdicts = {position: plain_verdict(comparisons[position], excesses[position]) for position in comparisons}
        open_positions = [at for at, verdict in verdicts.items() if verdict is None or verdict[0] == "mismatch"]
        open_excesses = [excesses[position] for position in open_positions]
        judgement, why_not = Judgement(excesses=open_excesses), "the builtin kernels cannot run it"
        if any(rules.of_a_decoder for rules in self.rules.values()) and not self.has_room:
            verdicts = {at: verdict or of_a_decoder(comparisons[at]) for at, verdict in verdicts.items()}
        elif open_positions and reference:
            try:
                examination = examination or self._examination(reference, open_excesses)
                decision = self._decide(examination, comparisons, verdicts, got)
                verdicts = {at: verdict or decision.verdicts[self._tensor(at)] for at, verdict in verdicts.items()}
                judgement = replace(judgement, blamed=decision.blamed, nodes_alone=len(examination.alone.nodes))
            except (CannotCutError, UnsupportedTypeError) as error:
                why_not = str(error)
            except RunnerFailure as failure:
                why_not = f"a job that runs them so has the status {failure.status}"
        for position, comparison in comparisons.items():
            verdict = verdicts[position] or when_not_examined(comparison, excesses[position], why_not)
            differences[position] = comparison.difference(verdict)
        judgement = replace(judgement, differences=dict(sorted(differences.items())), examination=examination)
        return judgement if judgement.is_wrong else replace(judgement, blamed=())

    def _tensor(self, position: int) -> int:
        return self.cell.workload.signature.outputs[position].tensor_index

    def _decide(
        self,
        examination: "Examination",
        comparisons: Mapping[int, Comparison],
        verdicts: Mapping[int, Verdict | None],
        got: Answers,
    ) -> "Decision":
        """Of the outputs that have no verdict yet."""
        from harness.measure.passes.check.doubts import Doubts

        workload, delegate, of_outputs = self.cell.workload, self.subject.configuration.delegate, self.rules.values()
        is_half = delegate.precision == "fp16" or all(rules.traits.half_precision for rules in of_outputs)
        tolerance = next(iter(of_outputs)).tolerance
        rules = TensorRules(workload.model, workload.signature, is_half, tolerance, delegate.kind.on_cpu)
        doubtful = {self._tensor(at): comparisons[at] for at, verdict in verdicts.items() if verdict is None}
        wrong = [self._tensor(at) for at, verdict in verdicts.items() if verdict and verdict[0] == "mismatch"]
        computed = [at for at in comparisons if self._tensor(at) in examination.flow.activations]
        outputs = [
            {self._tensor(at): values for at in computed if (values := got[place][at]) is not None}
            for place in examination.places
        ]
        return Doubts(examination, rules, doubtful).decide(wrong, outputs)
