"""The errors that users see, and the wording that their messages share."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.api.result import Result

_MOST_CHOICES_LISTED = 12


class HarnessError(Exception):
    """Bad usage or input. The message says what is wrong, where, and what to do next."""

    # What had been measured and stored, if the error came after that.
    result: "Result | None" = None


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a run. Its finished rounds are stored."""

    def __init__(self, result: "Result") -> None:
        super().__init__(f"the finished rounds are in {result.directory}")
        self.result = result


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
