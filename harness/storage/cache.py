"""The folder of files that are downloaded, unpacked or converted once."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, get_args

import platformdirs

from harness.errors import HarnessError, reason
from harness.storage.file_lock import FileLock

# How long another run may take to make the same file.
_LIMIT_S = 1800
_POLL_S = 0.05
_BOUND_VARIABLE = "TFLITE_HARNESS_CACHE_MB"
_DEFAULT_BOUND_MB = 5000
# Another run may still be reading what was used more lately than this.
_IN_USE_S = 24 * 3600
# Nothing outside these subfolders is ever removed. Only earlier releases unpacked bundles here.
Kind = Literal["downloads", "converted", "runtimes", "facts", "runners", "versions", "bundles"]


def _cache_folder() -> Path:
    return Path(os.environ.get("TFLITE_HARNESS_CACHE") or platformdirs.user_cache_dir("tflite-harness")).absolute()


def cache_entry(kind: Kind, key: str) -> Path:
    """The folder for one thing, which now counts as just used. It may not exist yet."""
    entry = _cache_folder() / kind / key
    with suppress(OSError):
        os.utime(entry)
    return entry


def cached_files(size_bytes: int) -> Iterator[Path]:
    """Those of this size that may be models."""
    for kind in ("versions", "downloads", "converted"):
        for path in (_cache_folder() / kind).rglob("*"):
            with suppress(OSError):
                if path.is_file() and path.stat().st_size == size_bytes:
                    yield path


def read_bound_bytes(variable: str, default_mb: int) -> int:
    """A cache's bound, from a variable of the environment that gives it in megabytes."""
    text = os.environ.get(variable, str(default_mb))
    if not text.isdecimal():
        raise HarnessError(f"{variable} is '{text}'. Set it to a whole number of megabytes.")
    return int(text) * 1_000_000


def _remove_least_used(bound_bytes: int) -> None:
    """Another run may be doing the same, and then that one finishes the job."""
    with suppress(OSError):
        entries = [entry for kind in get_args(Kind) for entry in _cache_folder().glob(f"{kind}/*") if entry.is_dir()]
        sizes_bytes = {entry: sum(file.lstat().st_size for file in entry.rglob("*")) for entry in entries}
        excess_bytes = sum(sizes_bytes.values()) - bound_bytes
        for used_at, entry in sorted((entry.stat().st_mtime, entry) for entry in entries):
            if excess_bytes <= 0 or time.time() - used_at < _IN_USE_S:
                return
            shutil.rmtree(entry)
            excess_bytes -= sizes_bytes[entry]


@contextmanager
def making(path: Path) -> Iterator[Path | None]:
    """A draft to write, which then becomes `path` in one step; None if another thread or run has made it."""
    lock = FileLock(path.with_name(f"{path.name}.lock"))
    bound_bytes = read_bound_bytes(_BOUND_VARIABLE, _DEFAULT_BOUND_MB)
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
                _remove_least_used(bound_bytes)
    except OSError as error:
        raise HarnessError(
            f"cannot write to {path.parent}: {reason(error)}. Free some space, or set TFLITE_HARNESS_CACHE."
        ) from error
    finally:
        lock.release()
