"""Files that travel to a target, known by their content."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from harness.errors import HarnessError, reason

_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class HashedFile:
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
