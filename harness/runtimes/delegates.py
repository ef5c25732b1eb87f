"""The --delegate flag: names, their options, and what a runner must be able to do for each."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from harness.errors import HarnessError, suggest
from harness.files import HERE, locate
from harness.results.records import SAVED_MODEL

AUTO = "auto"
ENVIRONMENT_PREFIX = "env."
LEFTOVERS = "leftovers"
# For a plug-in's own option that is named as one of ours.
PLUGIN_PREFIX = "opt."


@dataclass(frozen=True)
class Delegate:
    name: str
    options: dict[str, str] = field(default_factory=dict)

    @property
    def capabilities(self) -> set[str]:
        """Runners declare these by the same names."""
        if self.name in ("external", SAVED_MODEL):
            return {self.name}
        options = (f"{key}={value}" if key == "backend" else key for key, value in self.options.items())
        return {self.name, *(f"{self.name}:{option}" for option in options if option != LEFTOVERS)}

    def __str__(self) -> str:
        return ":".join([self.name, *(f"{key}={value}" for key, value in self.options.items())])


# A parser returns the value in its one spelling, or None for the default, so that equal requests are one cell.
_Parser = Callable[[str], str | None]


def _flag(value: str) -> str | None:
    if value.lower() not in ("true", "false", "1", "0", "yes", "no", "on", "off"):
        raise ValueError("Give true or false.")
    return "true" if value.lower() in ("true", "1", "yes", "on") else None


def _choice(*choices: str) -> _Parser:
    def parse(value: str) -> str | None:
        if value.lower() not in choices:
            raise ValueError(suggest(value, choices))
        return None if value.lower() == AUTO else value.lower()

    return parse


def _off(value: str) -> str | None:
    """For a switch that is on by default."""
    return None if _flag(value) else "false"


def _count(value: str) -> str:
    if not re.fullmatch(r"[0-9]{1,4}", value):
        raise ValueError("Give a whole number.")
    return str(int(value))


def _leftovers(value: str) -> str | None:
    return None if (kernels := _choice("xnnpack", "builtin")(value)) == "xnnpack" else kernels


def _text(value: str) -> str:
    if not value:
        raise ValueError("Give a value.")
    return value


def _folder(value: str) -> str:
    if not value or not Path(value).is_dir():
        raise ValueError("There is no such folder. Check the path.")
    return value


def _library(value: str) -> str:
    if not Path(value).is_file():
        raise ValueError("There is no such file. Give the library's path on this machine.")
    return value


_OPTIONS: dict[str, dict[str, _Parser]] = {
    AUTO: {},
    "builtin": {},
    "reference": {},
    "xnnpack": {"fp16": _flag, "cache": _flag},
    "gpu": {
        "precision": _choice("fp32", "fp16"),
        "backend": _choice(AUTO, "opencl", "opengl", "webgpu"),
        "sustained": _flag,
        "cache": _flag,
        "partitions": _count,
        LEFTOVERS: _leftovers,
    },
    "nnapi": {
        "accelerator": _text,
        "preference": _choice(AUTO, "low_power", "fast_single_answer", "sustained_speed"),
        "fp16": _flag,
        "partitions": _count,
        LEFTOVERS: _leftovers,
    },
    "npu": {"libs": _folder},
    "external": {"path": _library, "libs": _folder, LEFTOVERS: _leftovers},
    SAVED_MODEL: {"optimizer": _off, "jit": _flag},
}
DELEGATE_NAMES = [name for name in _OPTIONS if name != AUTO]
_REQUIRED = {"external": "path=libfoo.so", "npu": "libs=FOLDER"}
# Always stated, because other tools' defaults differ.
_DEFAULTS = {"gpu": {"precision": "fp32"}}


def _split(text: str) -> list[list[str]]:
    """Split at commas and then colons, except inside a value that is quoted."""
    entries = [[""]]
    quote = None
    for character in text:
        if character == quote:
            quote = None
        elif quote is None and character in "'\"" and entries[-1][-1].endswith("="):
            quote = character
        elif quote is None and character == ",":
            entries.append([""])
        elif quote is None and character == ":":
            entries[-1].append("")
        else:
            entries[-1][-1] += character
    if quote:
        raise HarnessError(f"--delegate {text}: a {quote} is never closed. Close it.")
    return entries


def make_delegate(name: str, parts: list[str], base: Path = HERE) -> Delegate:
    """Each part is KEY=VALUE, or the name of a switch."""
    if name not in _OPTIONS:
        raise HarnessError(f"--delegate: there is no delegate '{name}'. {suggest(name, _OPTIONS)}")
    known = _OPTIONS[name]
    given: dict[str, str | None] = {}
    for part in parts:
        key, equals, value = part.partition("=")
        where = f"--delegate {name}:{part}"
        if key in given:
            raise HarnessError(f"{where}: {key} is given twice. To compare values, list {name} once for each.")
        if key in known:
            value = str(locate(value, base)) if value and known[key] in (_folder, _library) else value
            try:
                given[key] = known[key](value if equals or known[key] not in (_flag, _off) else "true")
            except (ValueError, OSError) as error:
                raise HarnessError(f"{where}: '{value}' will not do. {error}") from error
        elif name != "external":
            raise HarnessError(f"{where}: {name} has no option '{key}'. {suggest(key, known)}")
        elif equals and key.removeprefix(ENVIRONMENT_PREFIX).removeprefix(PLUGIN_PREFIX):
            given[key] = value
        else:
            raise HarnessError(f"{where}: expected KEY=VALUE. Quote a value that holds a colon or a comma.")
    if name in _REQUIRED and _REQUIRED[name].partition("=")[0] not in given:
        raise HarnessError(f"--delegate {name} lacks an option. Write {name}:{_REQUIRED[name]}.")
    merged = {**_DEFAULTS.get(name, {}), **given}
    keys = [*known, *(key for key in given if key not in known)]
    return Delegate(name, {key: setting for key in keys if (setting := merged.get(key)) is not None})


def parse_delegates(text: str, base: Path = HERE) -> list[Delegate]:
    return [make_delegate(name.strip().lower(), parts, base) for name, *parts in _split(text)]
