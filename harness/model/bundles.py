"""MediaPipe's .task files: zip archives of models, and of other such archives."""

import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from harness.errors import HarnessError, reason, suggest
from harness.limits import MAX_BUNDLE_BYTES, MAX_BUNDLE_DEPTH, MAX_BUNDLE_FILES
from harness.model.reader import IDENTIFIER
from harness.record import Record
from harness.storage.files import exists
from harness.units import format_bytes

SUFFIX = ".task"
_ZIP_MAGIC = b"PK\x03\x04"
_HEAD_BYTES = 64
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OverflowError, OSError)


class Member(Record):
    name: str  # with that of each bundle that it lies in, parted by /
    size_bytes: int
    path: Path | None = None  # of a model, unpacked


def _starts_a_zip(head: bytes) -> bool:
    """MediaPipe's writer puts zero bytes before the archive, so that the models in it are aligned."""
    return head.lstrip(b"\0").startswith(_ZIP_MAGIC)


def read_head(path: Path) -> bytes:
    """Empty for what is not a regular file, or cannot be read."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as stream:
            return stream.read(_HEAD_BYTES)
    except OSError:
        return b""


def is_bundle(path: Path) -> bool:
    """Keras and PyTorch save zip archives too, so the suffix counts."""
    return path.suffix.lower() == SUFFIX and _starts_a_zip(read_head(path))


def bundle_around(path: Path) -> Path | None:
    """For a path such as hands.task/detector.tflite."""
    return None if exists(path) else next(filter(is_bundle, path.parents), None)


@contextmanager
def open_bundle(path: Path, shown: object) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except _DAMAGED as error:
        raise HarnessError(f"{shown} is truncated or damaged: {reason(error)}. Copy or download it again.") from error


def _write(source: IO[bytes], path: Path) -> None:
    """A full disk must not pass for a damaged bundle."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as target:
            shutil.copyfileobj(source, target)
    except OSError as error:
        raise HarnessError(
            f"Cannot unpack into {path.parent}: {reason(error)}. Free some space, or set TMPDIR."
        ) from error


class _Unpacker:
    def __init__(self, shown: object, folder: Path) -> None:
        self._folder = folder
        self._shown = shown
        self._files = self._size_bytes = 0

    def _admit(self, entries: list[zipfile.ZipInfo], depth: int) -> None:
        # zipfile reads no more of an entry than its stated size, so the statement can be trusted.
        self._files += len(entries)
        self._size_bytes += sum(entry.file_size for entry in entries)
        for is_past, limit in (
            (depth > MAX_BUNDLE_DEPTH, f"{MAX_BUNDLE_DEPTH} bundles inside each other"),
            (self._files > MAX_BUNDLE_FILES, f"{MAX_BUNDLE_FILES:,} files"),
            (self._size_bytes > MAX_BUNDLE_BYTES, f"{format_bytes(MAX_BUNDLE_BYTES)} unpacked"),
        ):
            if is_past:
                raise HarnessError(f"{self._shown} is past the limit of {limit}. Unpack the models that you want.")

    def members(self, path: Path, prefix: str = "", depth: int = 1) -> Iterator[Member]:
        with open_bundle(path, f"{self._shown}/{prefix}".rstrip("/")) as archive:
            entries, first = [entry for entry in archive.infolist() if not entry.is_dir()], self._files
            self._admit(entries, depth)
            for number, entry in enumerate(entries, first):
                name = prefix + entry.filename
                with archive.open(entry) as stream:
                    head = stream.read(_HEAD_BYTES)
                # One that is named as a model and is none must be refused, and not passed over.
                is_model = head[4:8] == IDENTIFIER or name.lower().endswith(".tflite")
                if name.rpartition("/")[2].startswith("._") or not (is_model or _starts_a_zip(head)):
                    yield Member(name, entry.file_size)
                    continue
                # By number, so that no name can lead outside the folder.
                copy = self._folder / str(number)
                with archive.open(entry) as source:
                    _write(source, copy)
                if is_model:
                    yield Member(name, entry.file_size, copy)
                else:
                    yield from self.members(copy, f"{name}/", depth + 1)


def unpack(path: Path, shown: object, folder: Path) -> list[Member]:
    """`shown` is its name in messages. Its models go into `folder`, which the caller removes."""
    members = list(_Unpacker(shown, folder).members(path))
    if not any(member.path for member in members):
        raise HarnessError(f"{shown} holds no TFLite model. Pass a bundle that does.")
    return members


def find_member(path: Path, bundle: Path, folder: Path) -> Member:
    models = {member.name: member for member in unpack(bundle, bundle, folder) if member.path}
    if (name := path.relative_to(bundle).as_posix()) not in models:
        raise HarnessError(f"{bundle} holds no model '{name}'. {suggest(name, models)}")
    return models[name]
