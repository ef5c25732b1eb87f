"""What is to be measured: each model's signatures and shapes, with their input data written out."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.errors import HarnessError, suggest
from harness.files import HashedFile
from harness.inputs.binding import FileTensor
from harness.inputs.bound_inputs import GoldenInputs, InputBinder, Shape, Workload
from harness.inputs.data_file import write_data
from harness.inputs.dtypes import UnsupportedTypeError
from harness.inputs.sample_sets import require_paired, skipped_notices
from harness.inputs.sharing import Member, share_made_up_values
from harness.inputs.steering import steering_notices
from harness.limits import MAX_CELLS
from harness.model.graph import Model, Signature
from harness.model.saved_model import SavedModel
from harness.outputs.values import Expectations
from harness.plan.models import Obtained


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
    golden_inputs: GoldenInputs | None = None
    saved_model: SavedModel | None = None  # of which this is the float32 conversion
    original: "Subject | None" = None  # the float32 conversion, where this is another

    @property
    def samples(self) -> int:
        return self.workload.samples if self.workload else 1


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


@contextmanager
def _naming(entry: Obtained, signature: Signature) -> Iterator[None]:
    try:
        yield
    except UnsupportedTypeError:
        raise
    except HarnessError as error:
        if len(entry.model.signatures) == 1:
            raise HarnessError(f"{entry.label}: {error}") from error
        raise HarnessError(
            f"{entry.label}, signature '{signature.key}': {error} "
            "A flag is for one signature alone where its name is written SIGNATURE:NAME."
        ) from error


def _bind(
    subject: Subject, entry: Obtained, binder: InputBinder, expectations: Expectations, shapes: dict[int, Shape]
) -> tuple[Subject, Member | None]:
    signature = subject.signature
    try:
        with _naming(entry, signature):
            behind = expectations.inputs_behind(signature)
            workload = binder.bind(entry.model, signature, shapes, behind)
            subject = replace(subject, golden=expectations.bind(signature, workload.samples), golden_inputs=behind)
    except UnsupportedTypeError as error:
        return replace(subject, obstacle=f"its inputs cannot be fed: {error}."), None
    return subject, Member(workload, subject.model_index, subject.sweep_step, settled=behind is not None)


def _with_data(subject: Subject, entry: Obtained, workload: Workload, path: Path) -> Subject:
    sets = [*(feed.files for feed in workload.feeds if feed.files), *(own.files for own in subject.golden.values())]
    notices = (*workload.notices, *entry.notices, *skipped_notices(sets), *steering_notices(workload))
    with _naming(entry, subject.signature):
        require_paired(sets)
        data = write_data(workload.feeds, range(workload.samples), path)
    return replace(subject, workload=replace(workload, notices=notices), data=data)


def make_subjects(models: Sequence[Obtained], least_cells: int, folder: Path) -> list[Subject]:
    """`least_cells` is how many cells each subject will have at least, so that too many are refused early."""
    signatures = [choose_signatures(entry.model, entry.request.signatures) for entry in models]
    binders = _binders(models, signatures)
    wanted = []
    for index, entry in enumerate(models):
        for signature in signatures[index]:
            with _naming(entry, signature):
                for step, shapes in enumerate(binders[index][0].sweep(signature)):
                    wanted.append((Subject(index, entry.model, signature, step, saved_model=entry.saved_model), shapes))
    require_cell_count(len(wanted) * least_cells)
    # All are bound before any folder is decoded, so that one past a limit is refused at once.
    bound = [_bind(own, models[own.model_index], *binders[own.model_index], shapes) for own, shapes in wanted]
    workloads = iter(share_made_up_values([member for _, member in bound if member]))
    subjects = []
    originals: dict[tuple[str | None, int], Subject] = {}
    for number, (subject, member) in enumerate(bound):
        entry, place = models[subject.model_index], (subject.signature.key, subject.sweep_step)
        if member:
            subject = _with_data(subject, entry, next(workloads), folder / f"inputs-{number}.bin")
        if entry.saved_model:
            originals[place] = subject
        elif entry.precision:
            subject = replace(subject, original=originals[place])
        subjects.append(subject)
    return subjects
