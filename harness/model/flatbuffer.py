"""A FlatBuffers table reader that checks every offset.

The flatbuffers package trusts its input: a damaged offset wraps around or asks for a huge list.
"""

import mmap
import struct
from typing import Any

Buffer = bytes | mmap.mmap


class DamagedError(Exception):
    """An offset or a length points outside the file."""


class Source:
    """A buffer, with a cap on the work spent reading it."""

    def __init__(self, data: Buffer) -> None:
        self._data = data
        self.size_bytes = len(data)
        # Tables may share vectors, so a small damaged file can describe an enormous graph.
        self._allowance_bytes = 16 * self.size_bytes + (1 << 20)

    def require(self, position: int, size_bytes: int) -> None:
        if position < 0 or position + size_bytes > self.size_bytes:
            raise DamagedError(f"it refers to byte {position + size_bytes:,} but has {self.size_bytes:,}")

    def read(self, position: int, size_bytes: int) -> bytes:
        self.require(position, size_bytes)
        self._allowance_bytes -= size_bytes
        if self._allowance_bytes < 0:
            raise DamagedError("its tables overlap")
        return self._data[position : position + size_bytes]

    def number(self, code: str, position: int) -> Any:
        return struct.unpack("<" + code, self.read(position, struct.calcsize("<" + code)))[0]

    def follow(self, position: int) -> int:
        return position + int(self.number("I", position))


class Table:
    """One table. Fields are addressed by slot: their order in the schema, where a union takes two."""

    def __init__(self, source: Source, position: int) -> None:
        self._source = source
        self._position = position
        self._vtable = position - source.number("i", position)
        self._vtable_bytes = source.number("H", self._vtable)

    def _field(self, slot: int) -> int | None:
        entry = 4 + 2 * slot
        offset = self._source.number("H", self._vtable + entry) if entry < self._vtable_bytes else 0
        return self._position + offset if offset else None

    def integer(self, slot: int, code: str, default: int = 0) -> int:
        position = self._field(slot)
        return default if position is None else int(self._source.number(code, position))

    def extent(self, slot: int, item_bytes: int = 1) -> tuple[int, int]:
        """Return where a vector's items start and how many there are, without reading them."""
        position = self._field(slot)
        if position is None:
            return 0, 0
        start = self._source.follow(position)
        length = self._source.number("I", start)
        self._source.require(start + 4, length * item_bytes)
        return start + 4, length

    def numbers(self, slot: int, code: str) -> tuple[Any, ...]:
        item_bytes = struct.calcsize("<" + code)
        start, length = self.extent(slot, item_bytes)
        return struct.unpack(f"<{length}{code}", self._source.read(start, length * item_bytes))

    def text(self, slot: int) -> str:
        return self._source.read(*self.extent(slot)).decode(errors="replace")

    def table(self, slot: int) -> "Table | None":
        position = self._field(slot)
        return None if position is None else Table(self._source, self._source.follow(position))

    def tables(self, slot: int) -> list["Table"]:
        start, length = self.extent(slot, 4)
        return [Table(self._source, self._source.follow(start + 4 * index)) for index in range(length)]
