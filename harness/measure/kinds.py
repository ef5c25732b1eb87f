"""How each kind of cell is measured. Their rounds are all alike."""

from collections.abc import Callable, Sequence
from typing import Any

from harness.measure.diagnosis import explain_language_model, explain_model, explain_pipeline
from harness.measure.outcomes import JobReader, Outcomes
from harness.measure.passes.language.sequence import prepare_language_models
from harness.measure.passes.pipelines import note_stages, prepare_pipelines
from harness.measure.passes.sequence import prepare_models
from harness.measure.session import DeviceSession
from harness.plan.cells import Cell
from harness.record import Record
from harness.results.records.cells import ModelKind


class KindMeasuring(Record):
    # Its passes. It is given a device's cells of this kind, and returns those to time.
    prepare: Callable[[DeviceSession, Sequence[Any]], Sequence[Cell]]
    jobs: JobReader
    waits_for_stages: bool = False  # it is prepared once they have been measured alone


KIND_MEASURING: dict[ModelKind, KindMeasuring] = {
    "tflite": KindMeasuring(prepare_models, JobReader(explain_model, Outcomes.note_one_model)),
    "language": KindMeasuring(prepare_language_models, JobReader(explain_language_model, Outcomes.note_one_model)),
    "pipeline": KindMeasuring(
        prepare_pipelines, JobReader(explain_pipeline, note_stages, has_own_placement=False), waits_for_stages=True
    ),
}
JOB_READERS = {kind: measuring.jobs for kind, measuring in KIND_MEASURING.items()}
