"""The scorers. Where two recognise one output, the earlier has it, so the narrower rules come first."""

from harness.errors import HarnessError
from harness.model.graph import Model, Signature
from harness.outputs.scorers.classifier import Classifier
from harness.outputs.scorers.interface import Reading, Scorer

SCORERS: list[Scorer] = [Classifier()]


def scorer_for(task: str) -> Scorer:
    for scorer in SCORERS:
        if scorer.task == task:
            return scorer
    raise HarnessError(f"Its answers were stored for the task '{task}', which is unknown here. Upgrade tflite-harness.")


def recognise_outputs(model: Model, signature: Signature) -> dict[int, Reading]:
    """By position."""
    readings: dict[int, Reading] = {}
    for scorer in SCORERS:
        for reading in scorer.recognise(model, signature):
            readings.setdefault(reading.port.position, reading)
    return readings
