"""Settle the task of each output: as --task says, or else as the scorers recognise it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from harness.errors import HarnessError
from harness.inputs.feeding.binding import find_port
from harness.inputs.request import Named
from harness.model.declarations import read_declarations
from harness.model.graph import Port
from harness.model.inspection import Inspection, inspect_model
from harness.model.reader import mapped, parse_contents
from harness.outputs.scorers import by_task
from harness.outputs.scorers.clues import Clues
from harness.outputs.scorers.interface import Reading
from harness.record import Record
from harness.results.records.answers import CLASSIFIER, VALUES, OutputTask
from harness.units import format_shape

_TOLD = "--task says so"
_BATCHED = "each sample is a batch of several inputs"


class Recognition(Record):
    ports: Sequence[Port]
    readings: dict[int, Reading]  # by position; an output that is part of another's reading has none
    told_values: Collection[int] = ()
    # Whatever its task, a run keeps its top-1 answers, by which runs from before version 0.3 can be compared with it.
    lone_vector: Reading | None = None
    batched: Collection[int] = ()  # the positions of those that would have a task, with one input in each sample

    def owner(self, position: int) -> Reading | None:
        """The reading that takes this output, by itself or as a part."""
        with_it = (reading for reading in self.readings.values() if position in reading.parts)
        return self.readings.get(position) or next(with_it, None)

    @property
    def labelled(self) -> Reading | None:
        """The one that labels would be for. Of several that are as likely, none is."""
        takers = [reading for reading in self.readings.values() if reading.takes_labels]
        for is_likelier in (is_told, _is_sure, _is_sure_classifier):
            takers = list(filter(is_likelier, takers)) or takers
        return takers[0] if len(takers) == 1 else None

    @property
    def stood_for(self) -> set[int]:
        """The positions of the outputs whose raw values their answers stand for."""
        spatial = (reading for reading in self.readings.values() if _is_sure(reading) and reading.scorer.is_spatial)
        return set().union(*map(_positions, spatial))

    def settled(self, reading: Reading, why: str) -> "Recognition":
        sure = replace(reading, certainty="sure", why=why)
        return replace(self, readings={**self.readings, reading.port.position: sure})

    def _task(self, port: Port) -> OutputTask:
        if (reading := self.owner(port.position)) is None:
            why = _BATCHED if port.position in self.batched else "it has the form of no other task"
            return OutputTask(port.name, VALUES, _TOLD if port.position in self.told_values else why)
        if _is_sure(reading):
            return OutputTask(port.name, reading.scorer.task, reading.why)
        return OutputTask(port.name, VALUES, reading.why, reading.scorer.task, not _is_readable(reading))

    @property
    def tasks(self) -> tuple[OutputTask, ...]:
        return tuple(map(self._task, self.ports))


def _is_sure(reading: Reading) -> bool:
    return reading.certainty == "sure"


def _is_readable(reading: Reading) -> bool:
    """One that is unsure because it cannot be decoded stays so, whatever the user knows of it."""
    return reading.layout is not None or not reading.unread


def is_told(reading: Reading) -> bool:
    return reading.why == _TOLD


def _is_sure_classifier(reading: Reading) -> bool:
    return _is_sure(reading) and reading.scorer.task == CLASSIFIER


def _positions(reading: Reading) -> set[int]:
    return {reading.port.position, *reading.parts}


def _as_told(clues: Clues, found: Iterable[Reading], task: str, port: Port | None) -> list[Reading]:
    """Without a name, the task is for those outputs that most have its form."""
    scorer = by_task.scorer_for(task)
    fitting = [reading for reading in found if reading.scorer is scorer]
    unreadable = {position for reading in fitting if not _is_readable(reading) for position in _positions(reading)}
    fitting = [reading for reading in fitting if _is_sure(reading) or reading.port.position not in unreadable]
    fitting = [reading for reading in fitting if port is None or port.position in _positions(reading)]
    for certainty in ("sure", "perhaps", "if told"):
        if chosen := [reading for reading in fitting if reading.certainty == certainty]:
            return [
                replace(reading, certainty="sure", why=_TOLD, takes_labels=scorer.measure is not None)
                for reading in chosen
            ]
    shown = [port] if port else clues.signature.outputs[:4]
    shapes = ", ".join(f"'{output.name}' is {format_shape(output.tensor.shape_signature)}" for output in shown)
    raise HarnessError(
        f"--task {task}: {scorer.noun} has {scorer.form}, and here {shapes}. Give another task, such as {VALUES}."
    )


def recognise(clues: Clues, asked: Sequence[Named[str]] = ()) -> Recognition:
    ports = clues.signature.outputs
    every = [reading for scorer in by_task.SCORERS for reading in scorer.recognise(clues)]
    # A scorer reads one answer from a sample.
    batched = {reading.port.position for reading in every if clues.holds_a_batch(reading.port)}
    found = [reading for reading in every if reading.port.position not in batched]
    readings: dict[int, Reading] = {}
    taken: set[int] = set()
    told_values: set[int] = set()

    def take(candidates: Iterable[Reading]) -> None:
        for reading in candidates:
            if taken.isdisjoint(_positions(reading)):
                readings[reading.port.position] = reading
                taken.update(_positions(reading))

    # One that names its output comes before one for all, and a later one before an earlier.
    for named in sorted(asked, key=lambda named: named.name is not None)[::-1]:
        if (port := find_port(ports, named.name) if named.name else None) is None and named.name:
            continue
        if named.value == VALUES:
            told_values |= ({port.position} if port else set(range(len(ports)))) - taken
            taken |= told_values
        elif batched and not found:
            raise HarnessError(f"--task {named.value}: {_BATCHED}. Give one input in each sample.")
        else:
            take(_as_told(clues, found, named.value, port))
    # A form that several outputs make up together is the better evidence.
    found.sort(key=lambda reading: not reading.parts)
    for certainty in ("sure", "perhaps"):
        take(reading for reading in found if reading.certainty == certainty)
    vectors = [reading for reading in found if reading.scorer.task == CLASSIFIER and reading.takes_labels]
    lone_vector = vectors[0] if len(vectors) == 1 else None
    return Recognition(ports, dict(sorted(readings.items())), told_values, lone_vector, batched)


def inspect_with_tasks(path: Path, name: str | None = None) -> Inspection:
    inspection = inspect_model(path, name)
    with mapped(path) as data:
        contents = parse_contents(data)
    declared = read_declarations(path, contents)
    signatures = []
    for facts, signature in zip(inspection.signatures, contents.signatures, strict=True):
        clues = Clues(contents, signature, declared, [port.tensor.shape_signature for port in signature.inputs])
        signatures.append(replace(facts, tasks=recognise(clues).tasks))
    return replace(inspection, signatures=signatures)
