"""How long a device's language models will still take. It starts as a guess from their sizes, and learns their pace."""

import time
from collections.abc import Mapping, Sequence

from harness.analysis.compare.pairs import least_rounds_for
from harness.measure.session import DeviceSession
from harness.plan.language_cells import LanguageCell

# Writing a token goes through all the weights. This is about the pace of a phone or a small computer.
_GUESSED_BYTES_PER_S = 5e9
# All work is counted in tokens written. These are roughly SmolLM2's proportions.
_READ_FOR_ONE_WRITTEN = 6
START_TOKENS = 15


def round_tokens(cell: LanguageCell, replies: int = 1) -> float:
    return START_TOKENS + replies * (cell.prompt_tokens / _READ_FOR_ONE_WRITTEN + cell.reply.decode_tokens)


class TimeLeft:
    def __init__(self, session: DeviceSession, cells: Sequence[LanguageCell], pass_tokens: Mapping[int, float]) -> None:
        """`pass_tokens` has the work of each cell's passes, by its id."""
        self._session = session
        self._cells = cells
        self._pass_tokens = dict(pass_tokens)
        self._measured_token_s: dict[tuple[int, str], float] = {}  # by model and delegate
        self._started = self._shown = time.monotonic()

    def _token_s(self, cell: LanguageCell) -> float:
        guess_s = cell.entry.file.size_bytes / _GUESSED_BYTES_PER_S
        return self._measured_token_s.get((cell.model_index, cell.configuration.delegate.name), guess_s)

    def _round_s(self, cell: LanguageCell) -> float:
        effort = self._session.settings.effort
        replies = (effort.runs or 1) + (effort.warmup or 0)
        return effort.sustain_s or round_tokens(cell, replies) * self._token_s(cell)

    def _rounds_s(self, alive: Sequence[LanguageCell]) -> float:
        effort = self._session.settings.effort
        fewest, most = effort.round_range(least_rounds_for(self._session.writer.run))
        turn_s = sum(map(self._round_s, alive))
        return fewest * turn_s if fewest == most else max(fewest * turn_s, effort.budget_for(len(alive)))

    def show(self, cell: LanguageCell, doing: str) -> None:
        session = self._session
        alive = list(filter(session.outcomes.is_alive, self._cells))
        passes_s = sum(self._pass_tokens[other.id] * self._token_s(other) for other in alive)
        left_s, self._shown = passes_s + self._rounds_s(alive), time.monotonic()
        spent_s = self._shown - self._started
        session.share_done = spent_s / (spent_s + left_s) if left_s else 0
        session.expected_round_s.update({other.id: self._round_s(other) for other in alive})
        doing = f"{doing}: {cell.name}, {cell.configuration.delegate.name}"
        session.progress.advance(cell.device.name, session.share_done, left_s, doing)

    def did(self, cell: LanguageCell, tokens: float, doing: str) -> None:
        """It has done that much since the progress was last shown."""
        token_s = (time.monotonic() - self._shown) / max(tokens, 1)
        self._measured_token_s[cell.model_index, cell.configuration.delegate.name] = token_s
        self._pass_tokens[cell.id] = max(self._pass_tokens[cell.id] - tokens, 0)
        self.show(cell, doing)
