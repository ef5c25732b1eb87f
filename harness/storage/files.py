"""Users' files: finding them, knowing them by their content, and writing them whole."""

import hashlib
import os
import tempfile
from pathlib import Path

from harness.errors import HarnessError, reason
from harness.record import Record

HERE = Path()
_CHUNK_BYTES = 1 << 20


def exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - pathlib's raises on a name that is too long


def locate(written: str, base: Path = HERE) -> Path:
    """A path as a user wrote it, in a flag or in a file that lies in `base`."""
    # Shells leave a ~ alone after an =.
    path = base / os.path.expanduser(written)  # noqa: PTH111 - pathlib's raises on an unknown user
    from_windows = base / written.replace("\\", "/")
    # A suite is Unicode text, and can name a file that a locale such as Latin-1 has no letters for.
    in_utf8 = base / os.fsdecode(written.encode(errors="surrogateescape"))
    return next(filter(exists, (path, from_windows, in_utf8)), path)


def readable_name(path: Path) -> str:
    """A file's name is nearly always UTF-8, which a locale such as Latin-1 would show as other letters."""
    name = os.fsencode(path.name).decode(errors="replace")
    return path.name if "\N{REPLACEMENT CHARACTER}" in name else name


def write_whole(path: Path, content: bytes) -> None:
    """What was there before stays, unless all of the new content could be written."""
    try:
        if path.exists() and not path.is_file():
            # Such as /dev/stdout, which must not be replaced.
            path.write_bytes(content)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".tflite-harness-") as folder:
            draft = Path(folder, "draft")
            draft.write_bytes(content)
            draft.replace(target)
    except OSError as error:
        raise HarnessError(f"Cannot write {path}: {reason(error)}. Choose another path.") from error


def new_file(name: str) -> Path:
    """A name that the user did not choose must not replace a file."""
    if exists(path := Path(name)):
        raise HarnessError(f"{name} exists. Replace it with -o {name}, or give another name.")
    return path


def require_writable(path: Path) -> None:
    """Before long work, so that its result is not lost."""
    folder = next(parent for parent in path.absolute().parents if exists(parent))
    if exists(path):
        usable = os.access(path, os.W_OK) and not path.is_dir()
    else:
        usable = folder.is_dir() and os.access(folder, os.W_OK)
    if not usable:
        raise HarnessError(f"Cannot write {path}: it is a folder, or its place is not writable. Choose another path.")


class HashedFile(Record):
    path: Path
    name: str  # what it is called on a device
    sha256: str
    size_bytes: int
    modified_ns: int

    def require_unchanged(self) -> None:
        """Refuse a file rewritten since it was hashed: its times would be filed under the old hash."""
        try:
            status = self.path.stat()
        except OSError as error:
            raise FileChangedError(f"{self.path} can no longer be read: {reason(error)}.") from error
        if (status.st_size, status.st_mtime_ns) != (self.size_bytes, self.modified_ns):
            raise FileChangedError(f"{self.path} changed during the run. Leave it alone and run again.")


class FileChangedError(HarnessError):
    """A file is no longer the one that the run started with."""


def hash_file(path: Path, name: str | None = None) -> HashedFile:
    digest = hashlib.sha256()
    try:
        status = path.stat()
        with path.open("rb") as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                digest.update(chunk)
    except OSError as error:
        raise HarnessError(f"Cannot read {path}: {reason(error)}. Check the path.") from error
    return HashedFile(path.absolute(), name or path.name, digest.hexdigest(), status.st_size, status.st_mtime_ns)
