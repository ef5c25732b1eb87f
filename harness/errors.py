"""The errors that users see, and the wording that their messages share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

_MOST_CHOICES_LISTED = 12


class HarnessError(Exception):
    """Bad usage or input. The message says what is wrong, where, and what to do next."""

    # The harness.Result of what had been measured and stored, if the error came after that. Every module imports this
    # one, so it cannot name that type.
    result: Any = None


class CannotCutError(HarnessError):
    """A part of this model cannot be made a model of its own. The message is a clause that says why."""


@contextmanager
def errors_of(subject: object) -> Iterator[None]:
    """Start the message of an error in this block with the file, device or run that it is about."""
    try:
        yield
    except HarnessError as error:
        raise HarnessError(f"{subject}: {error}") from error


def suggest(given: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the nearest choice, followed by one that lists them."""
    names = list(dict.fromkeys(choices))
    if not names:
        return "There are none to choose from."
    nearest = get_close_matches(given.lower(), names, n=1, cutoff=0.5)
    listed = ", ".join(names[:_MOST_CHOICES_LISTED]) + (", ..." if len(names) > _MOST_CHOICES_LISTED else "")
    return (f"Did you mean '{nearest[0]}'? " if nearest else "") + f"Choose from: {listed}."


def reason(error: BaseException) -> str:
    """Return an exception's own words, without the number and path that OSError adds."""
    return getattr(error, "strerror", None) or str(error).rstrip(". ") or type(error).__name__
