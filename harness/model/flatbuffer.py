"""A FlatBuffers table reader that checks every offset.

The flatbuffers package trusts its input: a damaged offset wraps around or asks for a huge list.
"""

import mmap
import struct
from typing import Any

Buffer = bytes | mmap.mmap | memoryview

# Weights are never read, so these bound the graph alone. The longest real vectors hold a scale for each word of a
# vocabulary. Without them, one damaged length in a large file would turn its weights into gigabytes of numbers.
_MOST_ITEMS = 1 << 22
_MOST_READ_BYTES = 1 << 27


class DamagedError(Exception):
    """An offset or a length points outside the file."""


class Source:
    """A buffer, with a cap on the work spent reading it."""

    def __init__(self, data: Buffer) -> None:
        self._data = data
        self.size_bytes = len(data)
        # Tables may share vectors, so a small damaged file can describe an enormous graph.
        self._allowance_bytes = min(16 * self.size_bytes + (1 << 20), _MOST_READ_BYTES)

    def require(self, position: int, size_bytes: int) -> None:
        if position < 0 or position + size_bytes > self.size_bytes:
            raise DamagedError(f"it refers to byte {position + size_bytes:,} but has {self.size_bytes:,}")

    def spend(self, size_bytes: int) -> None:
        self._allowance_bytes -= size_bytes
        if self._allowance_bytes < 0:
            raise DamagedError("its tables overlap")

    def read(self, position: int, size_bytes: int) -> bytes:
        self.require(position, size_bytes)
        self.spend(size_bytes)
        return bytes(self._data[position : position + size_bytes])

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

    def held(self) -> dict[int, bytes]:
        """By slot: the bytes of each field that it holds, with any padding that follows them."""
        places = {slot: place for slot in range(self._vtable_bytes // 2 - 2) if (place := self._field(slot))}
        ends = [*places.values(), self._position + self._source.number("H", self._vtable + 2)]
        return {
            slot: self._source.read(place, min((end for end in ends if end > place), default=place) - place)
            for slot, place in places.items()
        }

    def may_point(self, slot: int) -> bool:
        """Whether a field of 4 bytes or more, of an unknown type, could be the offset of something in the file."""
        position = self._field(slot) or 0
        target = self._source.follow(position)
        return position % 4 == 0 and target % 4 == 0 and position < target < self._source.size_bytes

    def integer(self, slot: int, code: str, default: int = 0) -> int:
        position = self._field(slot)
        return default if position is None else int(self._source.number(code, position))

    def real(self, slot: int) -> float:
        position = self._field(slot)
        return 0.0 if position is None else float(self._source.number("f", position))

    def extent(self, slot: int, item_bytes: int = 1) -> tuple[int, int]:
        """Return where a vector's items start and how many there are, without reading them."""
        position = self._field(slot)
        if position is None:
            return 0, 0
        start = self._source.follow(position)
        length = self._source.number("I", start)
        self._source.require(start + 4, length * item_bytes)
        return start + 4, length

    def _items(self, slot: int, item_bytes: int = 1) -> tuple[int, int]:
        start, length = self.extent(slot, item_bytes)
        if length > _MOST_ITEMS:
            raise DamagedError(f"it has a list of {length:,} items")
        return start, length

    def numbers(self, slot: int, code: str) -> tuple[Any, ...]:
        item_bytes = struct.calcsize("<" + code)
        start, length = self._items(slot, item_bytes)
        return struct.unpack(f"<{length}{code}", self._source.read(start, length * item_bytes))

    def raw(self, slot: int, item_bytes: int = 1) -> bytes:
        """Those of a vector or a string."""
        start, length = self._items(slot, item_bytes)
        return self._source.read(start, length * item_bytes)

    def text(self, slot: int) -> str:
        return self.raw(slot).decode(errors="replace")

    def table(self, slot: int) -> "Table | None":
        position = self._field(slot)
        return None if position is None else Table(self._source, self._source.follow(position))

    def tables(self, slot: int) -> list["Table"]:
        start, length = self._items(slot, 4)
        return [Table(self._source, self._source.follow(start + 4 * index)) for index in range(length)]
