"""The file of input data that runners read: for each sample and input, a 64-bit length and the tensor's bytes."""

import secrets
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path

from harness.errors import HarnessError, reason
from harness.inputs.dtypes import encode
from harness.inputs.feeding.feeds import Feed
from harness.storage.files import HashedFile, hash_file


def _write(feeds: Sequence[Feed], samples: Iterable[int], path: Path) -> None:
    """An input with one sample repeats it."""
    try:
        with path.open("wb") as stream:
            for index in samples:
                for feed in feeds:
                    data = encode(feed.sample(index % feed.samples), feed.need.dtype)
                    stream.write(struct.pack("<Q", len(data)))
                    stream.write(data)
    except OSError as error:
        raise HarnessError(
            f"Cannot write the inputs to {path.parent}: {reason(error)}. Free some space, or set TMPDIR."
        ) from error


def write_data(feeds: Sequence[Feed], samples: Iterable[int], path: Path) -> HashedFile:
    _write(feeds, samples, path)
    return hash_file(path, "inputs.bin")


def write_batch(feeds: Sequence[Feed], samples: Iterable[int], path: Path) -> HashedFile:
    """For a file that is used once. Nothing will look for it by its content, so it gets a random name for a hash."""
    _write(feeds, samples, path)
    status = path.stat()
    return HashedFile(path.absolute(), "batch.bin", secrets.token_hex(32), status.st_size, status.st_mtime_ns)
