"""What is to be measured: each model's signatures and shapes, with their input data written out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.errors import HarnessError, reason, suggest
from harness.files import HashedFile, hash_file
from harness.inputs.dtypes import UnsupportedTypeError
from harness.inputs.workload import Feed, InputBinder, Workload, write_samples
from harness.limits import MAX_CELLS
from harness.model.graph import Model, Signature
from harness.model.reader import read_model
from harness.results.records import ModelRecord

_SUFFIXES = (".tflite", ".lite")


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


def require_cell_count(cells: int) -> None:
    if cells > MAX_CELLS:
        raise HarnessError(
            f"This asks for {cells:,} cells or more, and the limit is {MAX_CELLS:,}. Split it into several runs."
        )


def find_models(paths: Sequence[Path]) -> list[Path]:
    found = []
    for path in paths:
        try:
            entries = sorted(path.iterdir()) if path.is_dir() else None
        except OSError as error:
            raise HarnessError(f"Cannot read {path}: {reason(error)}. Check the path.") from error
        if entries is None:
            found.append(path)
            continue
        # macOS leaves ._NAME beside each file on a foreign disk.
        models = [entry for entry in entries if entry.suffix.lower() in _SUFFIXES and not entry.name.startswith(".")]
        if not models and (path / "saved_model.pb").exists():
            raise HarnessError(f"{path} is a SavedModel. Convert it to .tflite first, with tf.lite.TFLiteConverter.")
        if not models:
            raise HarnessError(f"{path} holds no .tflite file. Pass a model, or the folder that it is in.")
        found += models
    return found


def read_models(paths: Sequence[Path]) -> tuple[list[Model], list[ModelRecord]]:
    """A label is the file's name, with the path or a number where that alone would be ambiguous."""
    models = [read_model(path) for path in paths]
    names = Counter(path.name for path in set(paths))
    seen: Counter[str] = Counter()
    records = []
    for path, model in zip(paths, models, strict=True):
        label = path.name if names[path.name] == 1 else str(path)
        seen[label] += 1
        label += f" #{seen[label]}" if seen[label] > 1 else ""
        records.append(ModelRecord(label, str(model.file.path), model.file.sha256, model.file.size_bytes))
    return models, records


def choose_signatures(model: Model, keys: Sequence[str]) -> list[Signature]:
    by_key = {signature.key: signature for signature in model.signatures if signature.key is not None}
    keys = [part for key in keys for part in ([key] if key in by_key else key.split(","))]
    for key in keys:
        if key not in by_key:
            advice = suggest(key, by_key) if by_key else "It declares none, so leave out --signature."
            raise HarnessError(f"{model.name} has no signature '{key}'. {advice}")
    return [by_key[key] for key in dict.fromkeys(keys)] or list(model.signatures)


def write_data(feeds: Sequence[Feed], samples: int, path: Path) -> HashedFile:
    try:
        write_samples(feeds, samples, path)
    except OSError as error:
        raise HarnessError(
            f"Cannot write the inputs to {path.parent}: {reason(error)}. Free some space, or set TMPDIR."
        ) from error
    return hash_file(path, "inputs.bin")


def make_subjects(
    models: Sequence[Model], signatures: Sequence[list[Signature]], binder: InputBinder, least_cells: int, folder: Path
) -> list[Subject]:
    """`least_cells` is how many cells each subject will have at least, so that too many are refused early."""
    wanted = [
        (index, signature, step, shapes)
        for index, chosen in enumerate(signatures)
        for signature in chosen
        for step, shapes in enumerate(binder.sweep(signature))
    ]
    require_cell_count(len(wanted) * least_cells)
    subjects = []
    for number, (index, signature, step, shapes) in enumerate(wanted):
        model = models[index]
        try:
            workload = binder.bind(model, signature, shapes)
            data = write_data(workload.feeds, workload.samples, folder / f"inputs-{number}.bin")
            subjects.append(Subject(index, model, signature, step, workload, data))
        except UnsupportedTypeError as error:
            subjects.append(Subject(index, model, signature, step, obstacle=f"its inputs cannot be fed: {error}."))
        except HarnessError as error:
            raise HarnessError(f"{model.name}: {error}") from error
    return subjects
