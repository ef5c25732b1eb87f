"""From what was named as models to files that have been read: folders, recipes, downloads and conversions."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TypeVar

from harness.flag_spelling import spelt
from harness.inputs.feeding.bound_inputs import InputBinder
from harness.inputs.feeding.data_file import write_data
from harness.inputs.labels.class_lists import hash_class_lists
from harness.model.bundles import bundle_around, find_member, is_bundle, unpack
from harness.model.folders import list_models
from harness.model.graph import Model
from harness.model.language_model import LanguageModel, is_language_model, read_language_model
from harness.model.reader import read_model
from harness.model.saved_model import FLOAT32, Calibration, SavedModel, is_saved_model
from harness.model.sources import materialise, source_name
from harness.notices import RANDOM_CALIBRATION, Notice
from harness.plan.settings import ModelRequest
from harness.progress import Progress
from harness.record import Record
from harness.results.records.cells import ModelRecord
from harness.storage.files import HashedFile, hash_file, readable_name


class ResolvedModel(Record):
    request: ModelRequest
    model: Model
    label: str
    source: str | None = None
    precision: str | None = None
    saved_model: SavedModel | None = None  # on its float32 conversion, which the others follow
    notices: tuple[Notice, ...] = ()
    member: str | None = None  # its name in its bundle
    bundle_bytes: int | None = None  # where all of that bundle was asked for
    old_version_of: str | None = None  # as in ModelRecord

    @property
    def is_one_of_a_whole(self) -> bool:
        """A whole bundle or folder of models was asked for."""
        source = self.request.source
        return self.bundle_bytes is not None or (isinstance(source, Path) and source.is_dir() and not self.precision)

    @property
    def file(self) -> HashedFile:
        return self.model.file

    def labelled(self, label: str) -> "ResolvedModel":
        return replace(self, label=label, model=replace(self.model, name=label))


class ResolvedLanguageModel(Record):
    request: ModelRequest
    contents: LanguageModel
    file: HashedFile
    label: str
    source: str | None = None
    old_version_of: str | None = None
    # A language model is one file by itself.
    member = precision = None
    is_one_of_a_whole = False

    def labelled(self, label: str) -> "ResolvedLanguageModel":
        return replace(self, label=label)

    def record(self) -> ModelRecord:
        file = self.file
        record = ModelRecord(self.label, str(file.path), file.sha256, file.size_bytes, self.source, kind="language")
        return replace(record, old_version_of=self.old_version_of, backends=self.contents.backends)


AnyModel = ResolvedModel | ResolvedLanguageModel
Entry = TypeVar("Entry", ResolvedModel, ResolvedLanguageModel)


def _calibrate(model: Model, request: ModelRequest, folder: Path) -> tuple[list[Calibration], tuple[Notice, ...]]:
    """The float32 conversion says what the inputs must be."""
    binder = InputBinder(request.inputs, model.signatures)
    calibrations = []
    random: list[str] = []
    folder.mkdir(exist_ok=True)
    for number, signature in enumerate(model.signatures):
        inputs = binder.bind(model, signature, binder.sweep(signature)[0])
        random += [feed.port.name for feed in inputs.feeds if feed.bounds]
        ports = tuple((feed.port.name, feed.need.dtype.name, feed.need.shape) for feed in inputs.feeds)
        data = write_data(inputs.feeds, range(inputs.samples), folder / f"calibration-{number}.bin")
        calibrations.append(Calibration(signature.key or "", ports, inputs.samples, data))
    message = (
        f"int8 was calibrated on random values for {', '.join(dict.fromkeys(random))}: its time holds, but not its "
        f"accuracy. Give real ones with {spelt('--input')}."
    )
    return calibrations, (Notice(RANDOM_CALIBRATION, message),) if random else ()


def convert(path: Path, request: ModelRequest, folder: Path, progress: Progress) -> Iterator[ResolvedModel]:
    """float32 comes first, asked for or not: the others are compared with it."""
    saved = SavedModel(path, request.conversion, request.signatures)
    name = request.label or path.resolve().name
    original = read_model(saved.convert(FLOAT32, [], progress.say))
    yield ResolvedModel(request, original, f"{name} ({FLOAT32})", str(path), FLOAT32, saved)
    for precision in dict.fromkeys(request.conversion.precisions):
        if precision != FLOAT32:
            calibrations, notices = _calibrate(original, request, folder) if precision == "int8" else ([], ())
            model = read_model(saved.convert(precision, calibrations, progress.say))
            yield ResolvedModel(request, model, f"{name} ({precision})", str(path), precision, notices=notices)


def _language_model(request: ModelRequest, path: Path) -> ResolvedLanguageModel:
    name = source_name(request.source)
    contents = read_language_model(path, name or path)
    # The engine tells the two formats by their content.
    file = hash_file(path, "model.task" if is_bundle(path) else "model.litertlm")
    label = request.label or name or readable_name(path)
    return ResolvedLanguageModel(request, contents, file, label, str(request.source) if name else None)


def _of_bundle(request: ModelRequest, path: Path, folder: Path) -> Iterator[ResolvedModel]:
    name = source_name(request.source)
    for member in unpack(path, name or path, folder / "members"):
        if member.path:
            label = f"{request.label or name or readable_name(path)}/{member.name}"
            source = f"{request.source}/{member.name}"
            yield ResolvedModel(
                request,
                read_model(member.path, label),
                label,
                source,
                member=member.name,
                bundle_bytes=path.stat().st_size,
            )


def _resolve_model(request: ModelRequest, path: Path, folder: Path, progress: Progress) -> Iterator[ResolvedModel]:
    """`folder` is this request's own, and may not exist yet."""
    source = request.source
    if path.name == "saved_model.pb" and path.is_file():
        path = path.parent
    if is_saved_model(path):
        yield from convert(path, request, folder, progress)
    elif is_bundle(path):
        yield from _of_bundle(request, path, folder)
    elif bundle := bundle_around(path):
        member = find_member(path, bundle, folder / "members")
        assert member.path
        name = request.label or f"{readable_name(bundle)}/{member.name}"
        yield ResolvedModel(request, read_model(member.path, name), name, str(path), member=member.name)
    elif isinstance(source, Path):
        files, notices = list_models(path)
        for file in files:
            label = f"{request.label}/{file.name}" if request.label and file != path else request.label
            yield ResolvedModel(
                request, read_model(file), label or readable_name(file), notices=notices if file is files[0] else ()
            )
    else:
        label = request.label or source_name(source)
        yield ResolvedModel(request, read_model(path, label), label or path.name, str(source))


def number_repeats(names: Iterable[str]) -> list[str]:
    """The second of one name becomes `name #2`, and so on."""
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(f"{name} #{seen[name]}" if seen[name] > 1 else name)
    return numbered


def _label_apart(models: Sequence[Entry]) -> list[Entry]:
    """A label gets the path, or a number, where the name alone would be ambiguous."""
    paths = Counter(label for label, _ in {(entry.label, entry.file.path) for entry in models})
    labels = []
    for entry in models:
        label, given = entry.label, entry.request.source
        if paths[label] > 1 and isinstance(given, Path) and not entry.source and not entry.request.label:
            label = str(given / label if given.is_dir() else given)
        labels.append(label)
    return [entry.labelled(label) for entry, label in zip(models, number_repeats(labels), strict=True)]


class Resolver:
    def __init__(self, folder: Path, progress: Progress, admit: Callable[[int], None] = lambda _: None) -> None:
        """`admit` is told how many models there are so far, and can refuse too many before more are read."""
        self.progress = progress
        self._folders = (folder / str(number) for number in count())
        self._admit = admit
        self._models = 0

    def new_folder(self) -> Path:
        """It does not exist yet."""
        return next(self._folders)

    def resolve(self, request: ModelRequest) -> Iterator[AnyModel]:
        folder = self.new_folder()
        path = materialise(request.source, folder, self.progress.transfer)
        if is_language_model(path):
            yield _language_model(request, path)
            return
        for entry in _resolve_model(request, path, folder, self.progress):
            self._models += 1
            self._admit(self._models)
            yield entry

    def resolve_all(self, requests: Sequence[ModelRequest]) -> tuple[list[ResolvedModel], list[ResolvedLanguageModel]]:
        models, languages = by_kind([entry for request in requests for entry in self.resolve(request)])
        return _label_apart(models), _label_apart(languages)


def by_kind(entries: Sequence[AnyModel]) -> tuple[list[ResolvedModel], list[ResolvedLanguageModel]]:
    models = [entry for entry in entries if isinstance(entry, ResolvedModel)]
    return models, [entry for entry in entries if isinstance(entry, ResolvedLanguageModel)]


def model_records(models: Sequence[ResolvedModel], stages: Collection[int]) -> list[ModelRecord]:
    """`stages` are the places of those that a pipeline has."""
    records = []
    float32_index = None
    for index, entry in enumerate(models):
        if entry.saved_model:
            float32_index = index
        elif not entry.precision:
            float32_index = None
        file = entry.file
        record = ModelRecord(entry.label, str(file.path), file.sha256, file.size_bytes, entry.source, entry.precision)
        record = replace(record, member=entry.member, bundle_bytes=entry.bundle_bytes, is_stage=index in stages)
        record = replace(record, old_version_of=entry.old_version_of)
        records.append(replace(record, original=float32_index, class_lists=hash_class_lists(file.path)))
    return records
