"""Labels and vocabularies travel in a zip archive at the end of a model's file."""

import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

# Most models have no archive, and one whose archive is damaged still runs.
_NO_ARCHIVE = (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError, OSError, RuntimeError, zlib.error)
_LARGEST_TEXT_BYTES = 4_000_000
_MOST_TEXTS = 50


def list_packed_files(path: Path) -> list[zipfile.ZipInfo]:
    with suppress(*_NO_ARCHIVE), zipfile.ZipFile(path) as archive:
        return archive.infolist()
    return []


def read_packed_texts(path: Path) -> dict[str, str]:
    """By their names. Those that are named as labels come first."""
    entries = [entry for entry in list_packed_files(path) if entry.file_size <= _LARGEST_TEXT_BYTES]
    entries.sort(key=lambda entry: "label" not in entry.filename.lower())
    with suppress(*_NO_ARCHIVE), zipfile.ZipFile(path) as archive:
        return {entry.filename: archive.read(entry).decode("utf-8-sig", "replace") for entry in entries[:_MOST_TEXTS]}
    return {}
