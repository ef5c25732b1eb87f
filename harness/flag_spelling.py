"""Messages name flags as `run` spells them, unless the command that the user typed has its own names for them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

_spellings: ContextVar[Mapping[str, str]] = ContextVar("spellings")


def spelt(flag: str) -> str:
    """Call it as the message is made. The user's own text in that message is then never taken for a flag."""
    return _spellings.get({}).get(flag, flag)


@contextmanager
def spelling_flags(spellings: Mapping[str, str]) -> Iterator[None]:
    token = _spellings.set(spellings)
    try:
        yield
    finally:
        _spellings.reset(token)
