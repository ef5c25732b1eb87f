"""The folder of files that are downloaded, unpacked or converted once."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from harness.errors import HarnessError, reason
from harness.file_lock import FileLock

# How long another run may take to make the same file.
_LIMIT_S = 1800
_POLL_S = 0.05


def cache_folder() -> Path:
    return Path(os.environ.get("TFLITE_HARNESS_CACHE") or platformdirs.user_cache_dir("tflite-harness")).absolute()


@contextmanager
def making(path: Path) -> Iterator[Path | None]:
    """A draft to write, which then becomes `path` in one step; None if another thread or run has made it."""
    lock = FileLock(path.with_name(f"{path.name}.lock"))
    try:
        deadline = time.monotonic() + _LIMIT_S
        while not lock.try_acquire():
            if time.monotonic() > deadline:
                raise HarnessError(f"another run has been making {path} for {_LIMIT_S} s. End that run, or wait.")
            time.sleep(_POLL_S)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = None if path.exists() else Path(folder, path.name)
            yield draft
            if draft:
                draft.replace(path)
    except OSError as error:
        raise HarnessError(
            f"cannot write to {path.parent}: {reason(error)}. Free some space, or set TFLITE_HARNESS_CACHE."
        ) from error
    finally:
        lock.release()
