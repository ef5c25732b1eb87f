"""What is to be measured: each model's signatures and shapes, with their input data written out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.errors import HarnessError, suggest
from harness.files import HashedFile
from harness.inputs.binding import FileTensor
from harness.inputs.dtypes import UnsupportedTypeError
from harness.inputs.workload import InputBinder, Workload, write_data
from harness.limits import MAX_CELLS
from harness.measure.obtaining import Obtained
from harness.model.graph import Model, Signature
from harness.model.saved_model import SavedModel
from harness.outputs.values import Expectations


@dataclass(frozen=True)
class Subject:
    model_index: int
    model: Model
    signature: Signature
    sweep_step: int
    # Both are None when no inputs can be made, and `obstacle` says why.
    workload: Workload | None = None
    data: HashedFile | None = None
    obstacle: str | None = None
    golden: Mapping[int, FileTensor] = field(default_factory=dict)  # by output position
    saved_model: SavedModel | None = None  # of which this is the float32 conversion
    original: "Subject | None" = None  # the float32 conversion, where this is another


def require_cell_count(cells: int) -> None:
    if cells > MAX_CELLS:
        raise HarnessError(
            f"This asks for {cells:,} cells or more, and the limit is {MAX_CELLS:,}. Split it into several runs."
        )


def choose_signatures(model: Model, keys: Sequence[str]) -> list[Signature]:
    by_key = {signature.key: signature for signature in model.signatures if signature.key is not None}
    keys = [part for key in keys for part in ([key] if key in by_key else key.split(","))]
    for key in keys:
        if key not in by_key:
            advice = suggest(key, by_key) if by_key else "It declares none, so leave out --signature."
            raise HarnessError(f"{model.name} has no signature '{key}'. {advice}")
    return [by_key[key] for key in dict.fromkeys(keys)] or list(model.signatures)


def _binders(
    models: Sequence[Obtained], signatures: Sequence[list[Signature]]
) -> list[tuple[InputBinder, Expectations]]:
    """For each model. Those that were given the same inputs share them, so a name need only be known to one."""
    keys = [(entry.request.inputs, entry.request.expected) for entry in models]
    shared = {}
    for key in dict.fromkeys(keys):
        own = [
            signature for other, chosen in zip(keys, signatures, strict=True) if other == key for signature in chosen
        ]
        shared[key] = InputBinder(key[0], own), Expectations(key[1], own)
    return [shared[key] for key in keys]


def make_subjects(models: Sequence[Obtained], least_cells: int, folder: Path) -> list[Subject]:
    """`least_cells` is how many cells each subject will have at least, so that too many are refused early."""
    signatures = [choose_signatures(entry.model, entry.request.signatures) for entry in models]
    binders = _binders(models, signatures)
    wanted = [
        (index, signature, step, shapes)
        for index, chosen in enumerate(signatures)
        for signature in chosen
        for step, shapes in enumerate(binders[index][0].sweep(signature))
    ]
    require_cell_count(len(wanted) * least_cells)
    subjects = []
    originals: dict[tuple[str | None, int], Subject] = {}
    for number, (index, signature, step, shapes) in enumerate(wanted):
        entry, (binder, expectations) = models[index], binders[index]
        subject = Subject(index, entry.model, signature, step, saved_model=entry.saved_model)
        try:
            workload = binder.bind(entry.model, signature, shapes)
            subject = replace(
                subject,
                workload=replace(workload, notices=workload.notices + entry.notices),
                data=write_data(workload.feeds, workload.samples, folder / f"inputs-{number}.bin"),
                golden=expectations.bind(signature, workload.samples),
            )
        except UnsupportedTypeError as error:
            subject = replace(subject, obstacle=f"its inputs cannot be fed: {error}.")
        except HarnessError as error:
            raise HarnessError(f"{entry.label}: {error}") from error
        if entry.saved_model:
            originals[signature.key, step] = subject
        elif entry.precision:
            subject = replace(subject, original=originals[signature.key, step])
        subjects.append(subject)
    return subjects
