"""The folder of files that are downloaded, unpacked or converted once."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import platformdirs

from harness.errors import HarnessError, reason

# How long another run may take to make the same file.
_LIMIT_S = 1800


def cache_folder() -> Path:
    return Path(os.environ.get("TFLITE_HARNESS_CACHE") or platformdirs.user_cache_dir("tflite-harness")).absolute()


@contextmanager
def making(path: Path) -> Iterator[Path | None]:
    """A draft to write, which then becomes `path` in one step; None if another thread or run has made it."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with (
            filelock.FileLock(f"{path}.lock", timeout=_LIMIT_S),
            tempfile.TemporaryDirectory(dir=path.parent) as folder,
        ):
            draft = None if path.exists() else Path(folder, path.name)
            yield draft
            if draft:
                draft.replace(path)
    except OSError as error:
        raise HarnessError(
            f"cannot write to {path.parent}: {reason(error)}. Free some space, or set TFLITE_HARNESS_CACHE."
        ) from error
