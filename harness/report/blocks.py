"""The parts of a report, as plain text. Each format lays them out and escapes them in its own way."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

Tone = Literal["plain", "answer", "alert", "warning"]


@dataclass(frozen=True)
class Heading:
    text: str
    facts: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1  # the rest are figures
    best_rows: Collection[int] = ()


@dataclass(frozen=True)
class Lines:
    lines: Sequence[str]
    tone: Tone = "plain"
    joined: bool = False  # on a terminal, no blank line parts it from the block before


Block = Heading | Table | Lines


def is_empty(block: Block) -> bool:
    if isinstance(block, Heading):
        return not block.text and not block.facts
    return not (block.rows if isinstance(block, Table) else block.lines)
