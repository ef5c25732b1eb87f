"""Have a language model score a text, and begin its reply to its prompt."""

import hashlib
import json
import unicodedata
from collections.abc import Callable, Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from harness.inputs.scored_text import stretch_ends
from harness.limits import MAX_TOKEN_LOSS
from harness.record import Record
from harness.results.records.outcomes import ScoredText
from harness.runner.job import Job

REPLY_START_TOKENS = 24
# Of the context, for the tokens that the runner puts before a passage.
PREFIX_TOKENS = 8
# A certain token's loss is 0, but for rounding.
_LEAST_TOKEN_LOSS = -1e-3


class TokenScores(Record):
    log_probabilities: NDArray[np.float32]
    text: ScoredText | None  # None unless all of those are the logarithms of probabilities


def _letters(text: str) -> str:
    """Tokenizers are free with spaces, and with characters that Unicode has in two forms."""
    return "".join(unicodedata.normalize("NFKC", text).split())


def _tokens_before(place: int, text: str, scored: Sequence[tuple[range, int]], job: Job) -> int:
    """`scored` has each passage, with the count of its tokens."""
    before = sum(tokens for passage, tokens in scored if passage.stop <= place)
    for passage, tokens in scored:
        if passage.start < place < passage.stop:
            return before + min(job.count_tokens(text[passage.start : place]), tokens)
    return before


def score_text(job: Job, text: str, passages: Sequence[range], on_scored: Callable[[int], None]) -> TokenScores:
    """`on_scored` is told the tokens of each passage."""
    scored, parts, as_read = [], [], ""
    for passage in passages:
        scores = job.score(text[passage.start : passage.stop])
        parts.append(np.frombuffer(scores.data, np.float32))
        scored.append((passage, parts[-1].size))
        as_read += scores.as_read
        on_scored(parts[-1].size)
    log_probabilities = np.concatenate(parts)
    losses = -log_probabilities.astype(np.float64)
    # A back end that gives only zeros would otherwise have the best perplexity that there is.
    if not ((losses >= _LEAST_TOKEN_LOSS) & (losses <= MAX_TOKEN_LOSS)).all() or not (losses > 0).any():
        return TokenScores(log_probabilities, None)
    # A token that spans two stretches may go to either. That leaves their sum as it is.
    ends = list(accumulate((_tokens_before(end, text, scored, job) for end in stretch_ends(text)), max))
    stretches = np.split(np.maximum(losses, 0), ends[:-1])
    record = ScoredText(
        sha256=hashlib.sha256(text.encode()).hexdigest(),
        size_bytes=len(text.encode()),
        tokens=tuple(stretch.size for stretch in stretches),
        losses=tuple(float(stretch.sum()) for stretch in stretches),
        passage_ends=tuple(passage.stop for passage in passages),
        is_read_whole=_letters(as_read) == _letters(text),
    )
    return TokenScores(log_probabilities, record)


def _words(message: str) -> str:
    """A model that thinks aloud first does so in a channel of its own."""
    fields = json.loads(message)
    return "".join(
        [*fields.get("channels", {}).values(), *(part.get("text", "") for part in fields.get("content", ()))]
    )


def begin_reply(job: Job, with_template: bool) -> str | None:
    """None where the engine refuses the prompt. The rounds then say why, unless --prefill cuts it to fit."""
    chunks = job.answer(REPLY_START_TOKENS)
    return None if chunks is None else "".join(map(_words, chunks) if with_template else chunks)
