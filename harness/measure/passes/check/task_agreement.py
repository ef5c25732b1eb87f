"""How far a cell's answers to the user's samples agree with its reference's, in the terms of its task."""

from collections.abc import Collection, Sequence

import numpy as np

from harness.measure.passes.check.kernels import Answers
from harness.outputs.scorers.by_task import task_named
from harness.outputs.scorers.clues import is_real
from harness.outputs.scorers.plain_values import ErrorAndSpread
from harness.outputs.scorers.pooling import task_share
from harness.outputs.traits import output_step
from harness.outputs.values import real_values
from harness.plan.workloads import Workload
from harness.results.records.answers import CLASSIFIER, VALUES, TaskShare
from harness.units import count


def _of_output(workload: Workload, position: int, sides: Answers, names: Sequence[str]) -> TaskShare | None:
    """`sides` has the reference's outputs and the cell's in turn."""
    port, owner = workload.signature.outputs[position], workload.recognition.owner(position)
    if owner and owner.certainty == "sure":
        answers = [owner.scorer.answer(owner, outputs) for outputs in sides] if owner.port is port else []
        return task_share(owner.scorer, list(zip(answers[::2], answers[1::2], strict=True)), names) if answers else None
    error = ErrorAndSpread()
    for expected, got in zip(sides[::2], sides[1::2], strict=True):
        if is_real(port) and (old := expected[position]) is not None and (new := got[position]) is not None:
            with np.errstate(all="ignore"):
                error.add(real_values(port, old), real_values(port, new))
    return error.share(names, output_step(workload.model, workload.signature, port))


def agreement_with_reference(
    workload: Workload, positions: Collection[int], samples: Sequence[int], expected: Answers, got: Answers
) -> TaskShare | None:
    """Of the worst of those outputs. `samples` has those of the user's that came first, among those that are timed."""
    if (identity := workload.sample_identity) is None:
        return None
    samples = [workload.timed_samples[sample] for sample in samples[: len(got)]]
    copies = set(identity.copies_among(samples))
    places = [place for place in range(len(samples)) if place not in copies]
    sides = [side[place] for place in places for side in (expected, got)]
    names = [workload.sample_names[samples[place]] for place in places]
    shares = (
        _of_output(workload, position, sides, names)
        for position in positions
        if position not in workload.readings or set(workload.readings[position].parts) <= set(positions)
    )
    return min(filter(None, shares), key=lambda share: share.value, default=None)


def remark_on_agreement(share: TaskShare | None, samples: int) -> str:
    """What matters most of an output that is not a match. That of class scores is in the output's own message."""
    if share is None or share.task in (CLASSIFIER, VALUES):
        return ""
    clause = task_named(share.task).describe_agreement(share, f"your {count(samples, 'sample')}", "", "the reference's")
    return f"{clause[0].upper()}{clause[1:]}."
