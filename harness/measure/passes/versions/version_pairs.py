"""Compare the answers of a model's cell with those of the same configuration of another version."""

from collections.abc import Sequence
from dataclasses import replace

from harness.analysis.rightness.agreement import conclude
from harness.measure.passes.check.answer_log import output_facts
from harness.measure.passes.check.judging_outputs import output_values
from harness.measure.passes.check.references import Answers
from harness.outputs.scorers.interface import TaskAnswer
from harness.outputs.versions import OutputPair
from harness.plan.cells import ModelCell
from harness.results.records.answers import Agreement, Deviation


def _read(cell: ModelCell, position: int, answers: Answers) -> list[TaskAnswer]:
    reading = cell.workload.readings[position]
    return [reading.scorer.answer(reading, outputs) for outputs in answers]


class VersionPair:
    def __init__(self, old: ModelCell, new: ModelCell, old_positions: Sequence[int], remark: str | None) -> None:
        """`old_positions` has one for each of the new model's outputs."""
        self.old, self.new = old, new
        self._old_positions = old_positions
        self._remark = remark
        old_facts, new_facts = output_facts(old), output_facts(new)
        self._outputs = [
            OutputPair(old_facts[position], facts, is_alone=len(new_facts) == 1)
            for position, facts in zip(old_positions, new_facts, strict=True)
        ]
        self._samples: list[int] = []

    @property
    def users_samples(self) -> int:
        """Any after these are made up."""
        identity = self.old.workload.sample_identity
        return len(identity.digests) if identity else 0

    def add(self, samples: Sequence[int], old_answers: Answers, new_answers: Answers) -> None:
        self._samples += samples
        for position, (old_position, output) in enumerate(zip(self._old_positions, self._outputs, strict=True)):
            old_values = output_values(self.old, old_position, old_answers)
            output.add_values(old_values, output_values(self.new, position, new_answers))
            if output.scorer:
                sides = _read(self.old, old_position, old_answers), _read(self.new, position, new_answers)
                output.answers += zip(*sides, strict=True)

    def _on_made_up_inputs(self) -> Agreement:
        agreement = conclude(self._outputs, range(len(self._samples)), real_inputs=False)
        old, new = (
            {port.tensor.quantisation for port in cell.workload.signature.inputs} for cell in (self.old, self.new)
        )
        is_quantised = any(output.rules.traits.quantised for output in self._outputs)
        # Made-up values lie outside what a sound model was calibrated on, and can lie inside what a bad one was.
        if old != new or (is_quantised and agreement.max_abs_error):
            outputs = tuple(output.judged("inconclusive", None) for output in agreement.outputs)
            return replace(agreement, result="inconclusive", outputs=outputs)
        return agreement

    def agreement(self) -> Agreement:
        if (identity := self.old.workload.sample_identity) is None:
            return replace(self._on_made_up_inputs(), message=self._remark)
        real = self._samples[: self.users_samples]
        copies = set(identity.copies_among(real))
        agreement = conclude(self._outputs, [place for place in range(len(real)) if place not in copies], True)
        return replace(agreement, message=self._remark, copies=len(copies), left_out=identity.count_left_out(real))

    def deviation(self) -> Deviation:
        agreement = self.agreement()

        def figures(name: str) -> list[float]:
            # An output with NaN or another shape has no error, and the others' must not speak for it.
            outputs = self._outputs if agreement.max_abs_error is not None else []
            values = (getattr(difference, name) for output in outputs for difference in output.differences)
            return [value for value in values if value is not None]

        return Deviation(
            len(self._samples),
            agreement.max_abs_error,
            max(figures("max_rel_error"), default=None),
            min(figures("cosine_similarity"), default=None),
            agreement.top1,
        )
