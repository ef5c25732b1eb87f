"""Copy a table out of a model's file, field by field, without knowing what any field means.

A number is copied as its bytes. Only what a field points to needs the schema, and layouts.json has that. Its kinds are
`number`, `text`, `numbers:BYTES_OF_EACH`, `table:NAME`, `tables:NAME`, `union:NAME`, `index:OF` and `indices:OF`.
"""

import json
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from harness.errors import CannotCutError
from harness.model.flatbuffer import Table

# Given what an index is of (tensor, buffer, code or subgraph) and its old number, it returns the new one.
Renumber = Callable[[str, int], int]


@cache
def _layouts() -> dict[str, dict[str, list[str]]]:
    content = json.loads(Path(__file__).with_name("layouts.json").read_text(encoding="utf-8"))
    return {part: {name: words.split() for name, words in entries.items()} for part, entries in content.items()}


def _number(held: bytes) -> Any:
    """Padding may make it wider than it was, which changes nothing for its reader."""
    width = max((width for width in (1, 2, 4, 8) if width <= len(held)), default=1)
    return np.frombuffer(held.ljust(width, b"\0"), f"<u{width}", 1)[0]


def _field(table: Table, slot: int, kind: str, renumber: Renumber) -> Any:
    form, _, of = kind.partition(":")
    if form == "text":
        return table.raw(slot).decode(errors="surrogateescape")
    if form == "numbers":
        # As bytes they are aligned for any use, which a custom op's options need.
        return table.raw(slot) if of == "1" else np.frombuffer(table.raw(slot, int(of)), f"<u{of}")
    if form == "indices":
        return np.array([renumber(of, index) for index in table.numbers(slot, "i")], np.int32)
    if form == "tables":
        return [copy_table(inner, of, renumber) for inner in table.tables(slot)]
    if form == "union":
        members, number = _layouts()["unions"][of], table.integer(slot - 1, "B")
        of = members[number] if number < len(members) else f"{of} {number}"
    inner = table.table(slot)
    assert inner
    return copy_table(inner, of, renumber)


def copy_table(table: Table, name: str, renumber: Renumber, without: Collection[int] = ()) -> dict[int, Any]:
    """In the form that writer.py packs. `name` is the schema's, and `without` has slots to leave out."""
    kinds = _layouts()["tables"].get(name, [])
    # An index of 0 is not stored, and may need another number all the same.
    fields: dict[int, Any] = {
        slot: np.int32(renumber(kind.removeprefix("index:"), table.integer(slot, "i")))
        for slot, kind in enumerate(kinds)
        if kind.startswith("index:") and slot not in without
    }
    for slot, held in table.held().items():
        if slot in without or slot in fields:
            continue
        if slot >= len(kinds) and len(held) >= 4 and table.may_point(slot):
            raise CannotCutError(f"its {name} has a field that is newer than this release of tflite-harness")
        is_number = slot >= len(kinds) or kinds[slot] == "number"
        fields[slot] = _number(held) if is_number else _field(table, slot, kinds[slot], renumber)
    return fields
