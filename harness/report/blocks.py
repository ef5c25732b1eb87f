"""The parts of a report, as plain text. Each format lays them out and escapes them in its own way."""

from collections.abc import Collection, Sequence
from typing import Literal

from harness.record import Record

Tone = Literal["plain", "answer", "alert", "warning"]


class Heading(Record):
    text: str
    facts: Sequence[tuple[str, str]] = ()


class Table(Record):
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1  # the rest are figures
    best_rows: Collection[int] = ()


class Lines(Record):
    lines: Sequence[str]
    tone: Tone = "plain"
    joined: bool = False  # on a terminal, no blank line parts it from the block before


Block = Heading | Table | Lines


def is_empty(block: Block) -> bool:
    if isinstance(block, Heading):
        return not block.text and not block.facts
    return not (block.rows if isinstance(block, Table) else block.lines)
