"""Of two that disagree either may be wrong, so a third set of kernels is asked before a cell is called a mismatch."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Literal

from harness.measure.passes.check.check_inputs import LEAST_SAMPLES
from harness.measure.passes.check.judging_outputs import Judge, Judgement
from harness.measure.passes.check.kernels import Answers, Kernels
from harness.measure.passes.check.references import FirstReference, second_references
from harness.outputs.rounding import worst_places
from harness.plan.cells import ModelCell
from harness.record import Record
from harness.runner.connection import RunnerFailure


class SecondOpinion(Record):
    kernels: Kernels
    wrong: Literal["cell", "first reference", "neither"]
    of_first: Judgement  # the first reference, against these kernels


def ask_a_second_reference(
    judge: Judge,
    first: FirstReference,
    got: Answers,
    judgement: Judgement,
    cells: Sequence[ModelCell],
    timeout_s: float | None,
) -> SecondOpinion | None:
    """It runs the samples on which the two differ most. None where no other kernels can."""
    assert first.reference
    places = worst_places(judgement.excesses, LEAST_SAMPLES) or [0]
    narrow = replace(judge, checked=replace(judge.checked, samples=[judge.checked.samples[place] for place in places]))
    of_first_reference = replace(narrow, subject=first.reference, placement=None)
    with closing(second_references(first.reference, judge.cell, cells, timeout_s)) as candidates:
        for second in candidates:
            try:
                answers = second.answers(narrow.checked)
            except RunnerFailure:
                continue
            if len(answers) < len(places):
                continue
            firsts, givens = ([side[place] for place in places] for side in (first.answers, got))
            # Without kernels to run, a comparison is of the outputs alone. That is mostly enough, and costs no job.
            if any(narrow.compare(answers, givens, kernels).is_wrong for kernels in (None, second)):
                return SecondOpinion(second, "cell", Judgement())
            of_first = of_first_reference.compare(answers, firsts, second)
            return SecondOpinion(second, "first reference" if of_first.is_wrong else "neither", of_first)
    return None
