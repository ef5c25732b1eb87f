"""Read TOML as editors save it, and say where in it a key stands."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.errors import HarnessError, reason
from harness.inputs.files.text import read_text
from harness.limits import MAX_SUITE_BYTES
from harness.units import format_bytes

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_BACKSLASHES = "A backslash in \"double quotes\" is an escape: write paths with / or in 'single quotes'."
_HINTS = {
    "[\u2018\u2019\u201c\u201d]": "Replace the curly quotes with straight ones.",
    "[\xa0\u200b\u202f\ufeff]": "Replace the invisible or non-breaking space with a plain one.",
    r'".*\\': _BACKSLASHES,
    r"=\s*[^\s\"'\[{]": "Text needs quotes, and a list needs [brackets].",
}
# A table of an array, by the array's name and its place in it. None is the top of the file.
Table = tuple[str, int] | None


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


class TomlFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            if path.stat().st_size > MAX_SUITE_BYTES or not path.is_file():
                raise HarnessError(
                    f"a suite is a text file of {format_bytes(MAX_SUITE_BYTES)} at most. Check the path."
                )
            self._lines = re.split(r"\r\n|\r|\n", read_text(path).rstrip("\x1a"))
            self.document: dict[str, Any] = tomllib.loads("\n".join(self._lines))
        except OSError as error:
            raise HarnessError(f"Cannot read the suite {path}: {reason(error)}. Check the path.") from error
        except HarnessError as error:
            raise HarnessError(f"{path}: {error}") from error
        except (ValueError, RecursionError) as error:
            place = re.search(r"at line ([0-9]+)", str(error))
            line = self._lines[int(place[1]) - 1] if place else self._lines[-1]
            hint = next((hint for pattern, hint in _HINTS.items() if re.search(pattern, line)), "Correct the TOML.")
            raise HarnessError(f"{path}: {reason(error)}. {hint}") from error

    def _line_of(self, table: Table, key: str | None) -> int | None:
        """The parser keeps no positions. A key inside an inline table is not found."""
        current: Table = None
        counts: dict[str, int] = {}
        for number, line in enumerate(self._lines, 1):
            if header := re.match(r"\s*(\[\[?)\s*([\w.\"' -]+?)\s*\]\]?\s*(#|$)", line):
                names = header[2].split(".")
                if len(names) == 1:
                    counts[names[0]] = counts.get(names[0], -1) + 1
                    current = names[0], counts[names[0]]
                if (table is None and names[0] == key) or (current == table and key in (None, *names[1:2])):
                    return number
            elif current == table and key and re.match(rf"\s*[\"']?{re.escape(key)}[\"']?\s*[=.]", line):
                return number
        return None

    def place(self, table: Table, key: str | None = None) -> str:
        line = self._line_of(table, key)
        return str(self.path) + (f", line {line}" if line else "") + (f", {table[0]} {table[1] + 1}" if table else "")

    @contextmanager
    def blaming(self, table: Table, key: str | None = None, value: object = None) -> Iterator[None]:
        try:
            # As "models\new.tflite" does.
            if any(re.search(r"[\x00-\x1f]", text) for text in _strings(value)):
                raise HarnessError(f"{key} holds a control character. {_BACKSLASHES}")
            yield
        except HarnessError as error:
            raise HarnessError(f"{self.place(table, key)}: {error}") from error
