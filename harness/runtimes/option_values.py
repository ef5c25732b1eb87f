"""Check the value of a delegate's option. Each parser raises ValueError with what to do."""

import re
from collections.abc import Callable
from pathlib import Path

from harness.errors import suggest

AUTO = "auto"
# A parser returns the value in its one spelling, or None for the default, so that equal requests are one cell.
Parser = Callable[[str], str | None]


def switch(value: str) -> str | None:
    if value.lower() not in ("true", "false", "1", "0", "yes", "no", "on", "off"):
        raise ValueError("Give true or false.")
    return "true" if value.lower() in ("true", "1", "yes", "on") else None


def choice(*choices: str) -> Parser:
    def parse(value: str) -> str | None:
        if value.lower() not in choices:
            raise ValueError(suggest(value, choices))
        return None if value.lower() == AUTO else value.lower()

    return parse


def switch_on_by_default(value: str) -> str | None:
    return None if switch(value) else "false"


def count(value: str) -> str:
    if not re.fullmatch(r"[0-9]{1,4}", value):
        raise ValueError("Give a whole number.")
    return str(int(value))


def nodes(value: str) -> str:
    if not re.fullmatch(r"[0-9]{1,7}(\+[0-9]{1,7})*", value):
        raise ValueError("Give the numbers of nodes, joined by +, as in 14+15.")
    return "+".join(map(str, sorted(set(map(int, value.split("+"))))))


def leftovers(value: str) -> str | None:
    return None if (kernels := choice("xnnpack", "builtin")(value)) == "xnnpack" else kernels


def text(value: str) -> str:
    if not value:
        raise ValueError("Give a value.")
    return value


def folder(value: str) -> str:
    if not value or not Path(value).is_dir():
        raise ValueError("There is no such folder. Check the path.")
    return value


def library(value: str) -> str:
    """One that this machine lacks may be on a board, so the planner refuses that."""
    if not value or Path(value).is_dir():
        raise ValueError("Give the library's path.")
    return value
