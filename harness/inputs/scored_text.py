"""The text that a language model scores, and how it is cut up."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

# Plain words and no rare characters, so that any English tokenizer can read it. No model has been trained on it.
DEFAULT_TEXT = (
    "The ferry leaves the harbour at seven every morning, and it takes about forty minutes to reach the island. Most "
    "of the passengers are teachers, nurses and builders who live in the town and work on the other side of the "
    "water. In winter the crossing is often rough, so the captain listens to the weather report before she decides "
    "whether to sail. When the wind is too strong, the school stays closed and the children help their parents at "
    "home. There has been talk of a bridge for many years, but nobody can agree on who should pay for it. Some of the "
    "older people say that they would rather keep the boat, because it gives them time to read the news and drink a "
    "cup of coffee with their friends."
)
# The stretches are the units of evidence for an interval. More would narrow it by under 4%.
_MOST_STRETCHES = 32
# A few words, so that a token which two stretches share is a small part of either.
_LEAST_STRETCH_CHARACTERS = 16
_END_OF_A_WORD = re.compile(r"(?<=\S)\s")


def cut_evenly(text: str, parts: int) -> list[int]:
    """Where each part ends. That is after a word, where tokenizers cut too, unless the text has no space nearby."""
    ends = []
    for part in range(1, parts):
        even = len(text) * part // parts
        word_end = _END_OF_A_WORD.search(text, even, even + len(text) // (2 * parts))
        ends.append(word_end.start() if word_end else even)
    return [*ends, len(text)]


def stretch_ends(text: str) -> list[int]:
    """They follow from the text alone, so that any two models can be compared stretch by stretch."""
    return cut_evenly(text, min(max(len(text) // _LEAST_STRETCH_CHARACTERS, 1), _MOST_STRETCHES))


def cut_to_fit(
    text: str, passages: Iterable[range], count_tokens: Callable[[str], int], most_tokens: int
) -> Iterator[range]:
    """A passage is the places of some characters, which are scored by themselves. One that fits stays as it is."""
    for passage in passages:
        if not (words := text[passage.start : passage.stop].lstrip()):
            continue
        start, tokens = passage.stop - len(words), count_tokens(words)
        if tokens <= most_tokens or len(words) == 1:
            yield range(start, passage.stop)
            continue
        ends = cut_evenly(words, min(tokens // most_tokens + 1, len(words)))
        parts = (range(start + begin, start + end) for begin, end in pairwise([0, *ends]))
        yield from cut_to_fit(text, parts, count_tokens, most_tokens)
