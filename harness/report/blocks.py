"""The parts of a report, as plain text. Each format lays them out and escapes them in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Heading:
    text: str
    facts: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1  # the rest are figures


@dataclass(frozen=True)
class Lines:
    lines: Sequence[str]


Block = Heading | Table | Lines


def is_empty(block: Block) -> bool:
    if isinstance(block, Heading):
        return not block.text and not block.facts
    return not (block.rows if isinstance(block, Table) else block.lines)
