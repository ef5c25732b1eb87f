"""What is to be measured: each model's signatures and shapes, with their input data written out."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.errors import HarnessError, suggest
from harness.files import HashedFile
from harness.flag_spelling import spelt
from harness.inputs.binding import FileTensor
from harness.inputs.bound_inputs import BoundInputs, GoldenInputs, InputBinder, Shape
from harness.inputs.data_file import write_data
from harness.inputs.dtypes import UnsupportedTypeError
from harness.inputs.sample_sets import require_paired, skipped_notices
from harness.inputs.sharing import Member, share_made_up_values
from harness.inputs.steering import steering_notices
from harness.limits import MAX_CELLS
from harness.model.graph import Model, Signature
from harness.model.saved_model import SavedModel
from harness.outputs.values import Expectations
from harness.plan.models import ResolvedModel


@dataclass(frozen=True)
class Workload:
    model_index: int
    model: Model
    signature: Signature
    sweep_step: int
    # Both are None when no inputs can be made, and `unavailable` says why.
    inputs: BoundInputs | None = None
    data: HashedFile | None = None
    unavailable: str | None = None
    golden: Mapping[int, FileTensor] = field(default_factory=dict)  # by output position
    golden_inputs: GoldenInputs | None = None
    saved_model: SavedModel | None = None  # of which this is the float32 conversion
    original: "Workload | None" = None  # the float32 conversion, where this is another

    @property
    def samples(self) -> int:
        return self.inputs.samples if self.inputs else 1


def require_cell_count(cells: int) -> None:
    if cells > MAX_CELLS:
        raise HarnessError(
            f"This asks for {cells:,} configurations or more, and the limit is {MAX_CELLS:,}. "
            "Split it into several runs."
        )


def choose_signatures(model: Model, keys: Sequence[str]) -> list[Signature]:
    by_key = {signature.key: signature for signature in model.signatures if signature.key is not None}
    keys = [part for key in keys for part in ([key] if key in by_key else key.split(","))]
    for key in keys:
        if key not in by_key:
            advice = suggest(key, by_key) if by_key else f"It declares none, so leave out {spelt('--signature')}."
            raise HarnessError(f"{model.name} has no signature '{key}'. {advice}")
    return [by_key[key] for key in dict.fromkeys(keys)] or list(model.signatures)


def _binders(
    models: Sequence[ResolvedModel], signatures: Sequence[list[Signature]]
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
def _naming(entry: ResolvedModel, signature: Signature) -> Iterator[None]:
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
    workload: Workload, entry: ResolvedModel, binder: InputBinder, expectations: Expectations, shapes: dict[int, Shape]
) -> tuple[Workload, Member | None]:
    signature = workload.signature
    try:
        with _naming(entry, signature):
            behind = expectations.inputs_behind(signature)
            inputs = binder.bind(entry.model, signature, shapes, behind)
            workload = replace(workload, golden=expectations.bind(signature, inputs.samples), golden_inputs=behind)
    except UnsupportedTypeError as error:
        return replace(workload, unavailable=f"its inputs cannot be fed: {error}."), None
    return workload, Member(inputs, workload.model_index, workload.sweep_step, settled=behind is not None)


def _with_data(workload: Workload, entry: ResolvedModel, inputs: BoundInputs, path: Path) -> Workload:
    sets = [*(feed.files for feed in inputs.feeds if feed.files), *(own.files for own in workload.golden.values())]
    notices = (*inputs.notices, *entry.notices, *skipped_notices(sets), *steering_notices(inputs))
    with _naming(entry, workload.signature):
        require_paired(sets)
        data = write_data(inputs.feeds, range(inputs.samples), path)
    return replace(workload, inputs=replace(inputs, notices=notices), data=data)


def make_workloads(models: Sequence[ResolvedModel], least_cells: int, folder: Path) -> list[Workload]:
    """`least_cells` is how many cells each workload will have at least, so that too many are refused early."""
    signatures = [choose_signatures(entry.model, entry.request.signatures) for entry in models]
    binders = _binders(models, signatures)
    wanted = []
    for index, entry in enumerate(models):
        for signature in signatures[index]:
            with _naming(entry, signature):
                for step, shapes in enumerate(binders[index][0].sweep(signature)):
                    wanted.append(
                        (Workload(index, entry.model, signature, step, saved_model=entry.saved_model), shapes)
                    )
    require_cell_count(len(wanted) * least_cells)
    # All are bound before any folder is decoded, so that one past a limit is refused at once.
    bound = [_bind(own, models[own.model_index], *binders[own.model_index], shapes) for own, shapes in wanted]
    shared_inputs = iter(share_made_up_values([member for _, member in bound if member]))
    workloads = []
    originals: dict[tuple[str | None, int], Workload] = {}
    for number, (workload, member) in enumerate(bound):
        entry, place = models[workload.model_index], (workload.signature.key, workload.sweep_step)
        if member:
            workload = _with_data(workload, entry, next(shared_inputs), folder / f"inputs-{number}.bin")
        if entry.saved_model:
            originals[place] = workload
        elif entry.precision:
            workload = replace(workload, original=originals[place])
        workloads.append(workload)
    return workloads
