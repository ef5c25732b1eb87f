"""Keep in the cache what is slow to work out from a large file that seldom changes, such as a runtime."""

import hashlib
import json
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness.errors import HarnessError, reason
from harness.storage.cache import cache_entry, making
from harness.storage.files import HashedFile, hash_file
from harness.version import __version__

# A file that changed this lately could change again and keep its times, which FAT counts in steps of two seconds.
_SETTLED_NS = 2_000_000_000


def _state(path: Path) -> tuple[int, int, int, int]:
    """Git too takes a file as unchanged for as long as these are."""
    try:
        status = path.stat()
    except OSError as error:
        raise HarnessError(f"Cannot read {path}: {reason(error)}. Check the path.") from error
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def remembered(path: Path, name: str, work_out: Callable[[], Any]) -> Any:
    """`work_out` gives a value that JSON holds as it is."""
    state = _state(path)
    key = hashlib.sha256(ascii((__version__, str(path.resolve()), state)).encode()).hexdigest()[:32]
    kept = cache_entry("facts", key) / f"{name}.json"
    with suppress(OSError, ValueError):
        return json.loads(kept.read_bytes())
    is_settled = time.time_ns() - max(state[1:3]) > _SETTLED_NS
    value = work_out()
    if is_settled and _state(path) == state:
        # A run that brings its own runtime needs no cache that it can write to.
        with suppress(HarnessError), making(kept) as draft:
            if draft:
                draft.write_text(json.dumps(value), encoding="utf-8")
    return value


def hash_once(path: Path) -> HashedFile:
    size_bytes, modified_ns, *_ = _state(path)
    sha256 = remembered(path, "sha256", lambda: hash_file(path).sha256)
    return HashedFile(path.absolute(), path.name, sha256, size_bytes, modified_ns)
