"""Users' text, with nothing in it that a terminal or a spreadsheet would obey."""

import re

# Where the list separator is a semicolon, a spreadsheet starts a new cell after one, whatever the quotes.
_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def printable(text: str) -> str:
    """Names come from files and devices, and must not carry escape sequences to a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def as_text(value: object) -> object:
    return _FORMULA.sub(r"\1'", printable(value)) if isinstance(value, str) else value
