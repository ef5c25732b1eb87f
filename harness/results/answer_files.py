"""The file that holds a cell's outputs for the user's samples."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.errors import HarnessError, reason

Arrays = Mapping[str, NDArray[Any]]


def answers_path(directory: Path, cell_id: int) -> Path:
    return directory / "answers" / f"cell-{cell_id}.npz"


def values_key(position: int) -> str:
    """Of an output's real values for the first samples."""
    return f"values_{position}"


def answers_key(position: int) -> str:
    """Of its scorer's answer to every sample, such as the place of its largest value."""
    return f"classes_{position}"


def write_answers(path: Path, arrays: dict[str, Any]) -> None:
    path.parent.mkdir(exist_ok=True)
    np.savez_compressed(path, **arrays)


@contextmanager
def open_answers(path: Path) -> Iterator[Arrays]:
    """Each array is read when it is asked for. A run that was copied without this file has none."""
    try:
        with ExitStack() as stack:
            yield np.lib.npyio.NpzFile(stack.enter_context(path.open("rb"))) if path.exists() else {}
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise HarnessError(f"{path} is damaged: {reason(error)}. Restore it from a copy, or measure again.") from error
