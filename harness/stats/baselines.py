"""The --baseline flag: which model and which configuration the others are set against."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from harness.errors import HarnessError, suggest
from harness.results.records import CellRecord, Run


def _words(cell: CellRecord) -> set[str]:
    """Every word of the cell's label in a report, and its options in full."""
    setting = cell.configuration
    options = (word for key, value in setting.options.items() for word in (key, value, f"{key}={value}"))
    words = (setting.delegate, f"x{setting.threads}", *setting.runtime.split(), *options, "on", setting.cores or "")
    return {*words, *(PurePath(value).name for value in setting.options.values())}


@dataclass(frozen=True)
class Baselines:
    model: int = 0
    words: frozenset[str] = frozenset()

    def names_configuration(self, cell: CellRecord) -> bool:
        return self.words <= _words(cell)


def resolve_baselines(texts: Sequence[str], run: Run) -> Baselines:
    model = 0
    words: set[str] = set()
    for text in texts:
        named = [
            at for at, entry in enumerate(run.models) if text == entry.label or PurePath(entry.path).match(text or "-")
        ]
        if named:
            model = named[0]
            continue
        words |= set(re.split(r"[:\s]+", text.strip()))
        if not any(words <= _words(cell) for cell in run.cells):
            choices = [entry.label for entry in run.models]
            choices += [f"{cell.configuration.delegate} x{cell.configuration.threads}" for cell in run.cells]
            raise HarnessError(
                f"--baseline {text}: no model or configuration of the run is that. {suggest(text, choices)}"
            )
    return Baselines(model, frozenset(words))
