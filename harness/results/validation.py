"""Turn stored JSON into records, and refuse what no run could have written. All raise ValueError."""

import math
from typing import Any

import cattrs

from harness.results.metrics import COMPARABLE, METRICS
from harness.results.records.answers import copy_places
from harness.results.records.run import Run


def _whole_number(value: Any, _: type) -> int:
    if type(value) is not int or abs(value) >= 2**63:
        raise ValueError
    return value


def _number(value: Any, _: type) -> float:
    if not math.isfinite(value):
        raise ValueError
    return float(value)


def _exactly(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise ValueError
    return value


# cattrs would otherwise make "None" of a missing name, and 1 of 1.9.
STRICT = cattrs.Converter()
STRICT.register_structure_hook(int, _whole_number)
STRICT.register_structure_hook(float, _number)
STRICT.register_structure_hook(str, _exactly)
STRICT.register_structure_hook(bool, _exactly)


def _require_copies_within(copies: str, samples: int) -> None:
    if not all(0 < place < samples for place in copy_places(copies)):
        raise ValueError("a sample that it did not have is listed as a copy")


def require_consistent(run: Run) -> None:
    ids = list(range(len(run.cells)))
    devices = {device.name for device in run.devices}
    if not ids or [cell.id for cell in run.cells] != ids or [outcome.cell for outcome in run.outcomes] != ids:
        raise ValueError("its cells are not numbered in order")
    if any(not 0 <= cell.model < len(run.models) or cell.device not in devices for cell in run.cells):
        raise ValueError("a cell names a model or device that is not listed")
    for entry in (entry for cell in run.cells for entry in cell.inputs if entry.folder):
        if len(run.sample_names.get(entry.folder or "", ())) != entry.samples:
            raise ValueError(f"the samples of {entry.folder} are not all named")
    for cell, outcome in zip(run.cells, run.outcomes, strict=True):
        named = [*outcome.stage_cells, *(alone for stage in cell.stages for alone in stage.candidates)]
        if len(outcome.stage_cells) not in (0, len(cell.stages)) or not all(0 <= alone < cell.id for alone in named):
            raise ValueError("a pipeline's stage names a configuration that is not listed")
    if run.judging.metric not in COMPARABLE:
        raise ValueError("its metric is unknown")
    if any(limit.figure not in METRICS for limit in run.judging.limits):
        raise ValueError("a limit names no figure")
    if not all(0 < look < 100 for look in run.stopped_at_look.values()):
        raise ValueError("stopped_at_look is out of range")
    for predictions in (outcome.predictions for outcome in run.outcomes if outcome.predictions):
        samples = len(predictions.answers)
        if not samples or (predictions.hits is not None and len(predictions.marks) != samples):
            raise ValueError("a classifier's answers are incomplete")
        _require_copies_within(predictions.copies, samples)
        if predictions.whole_set and not 0 < predictions.whole_set.distinct_samples <= samples:
            raise ValueError("an accuracy is of samples that it did not have")
    for outcome in run.outcomes:
        shares = [output.share for _, agreement in outcome.agreements for output in agreement.outputs]
        for share in filter(None, [*shares, outcome.output_check.agreement if outcome.output_check else None]):
            if not (0 <= share.value <= 1 and share.inputs > 0 and share.variance >= 0 and share.evenness > 0):
                raise ValueError("an agreement has an impossible figure")
    for answers in (outcome.answers for outcome in run.outcomes if outcome.answers):
        if len(answers.outputs) != len(answers.values_sha256) or answers.samples < 1:
            raise ValueError("a model's answers are incomplete")
        _require_copies_within(answers.copies, answers.samples)
    for scored in (outcome.scored_text for outcome in run.outcomes if outcome.scored_text):
        tokens, losses = scored.tokens, scored.losses
        if len(tokens) != len(losses) or min(sum(tokens), scored.size_bytes) < 1 or min(*tokens, *losses) < 0:
            raise ValueError("the scores of a text are incomplete")
    if len({(record.cell, record.index) for record in run.rounds}) < len(run.rounds):
        raise ValueError("a round is listed twice")
    for record in run.rounds:
        startup, seconds = record.startup, [entry.second for entry in record.timeline]
        amounts = [record.warmups, record.runs - 1, record.slices - 1, *seconds]
        amounts += [startup.load_ns, startup.delegate_ns or 0, startup.allocate_ns, startup.first_ns or 0]
        amounts += [record.cpu_ns or 0, record.wait_ns or 0]
        amounts += [record.peak_rss_bytes or 0, *(entry.median_ns for entry in record.timeline)]
        amounts += [number - 1 for entry in record.histogram for number in entry]
        amounts += [slice_ns - 1 for slice_ns in record.slices_ns if slice_ns is not None]
        amounts.append(len(seconds) - record.cut_short)
        amounts += [record.tokens.prefill - 1, record.tokens.decode - 1] if record.tokens else []
        if min(amounts) < 0 or not 0 <= record.cell < len(ids) or seconds != sorted(seconds):
            raise ValueError(f"round {record.index} of cell {record.cell} has an impossible figure")
        if (record.tokens is None) != (run.cells[record.cell].reply is None):
            raise ValueError(f"round {record.index} of cell {record.cell} lacks its counts of tokens, or can have none")
