"""Check the text of each option, with the parser that table.py names for it."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from harness.errors import HarnessError, suggest
from harness.inputs.files.sources import blaming
from harness.inputs.files.text import read_text
from harness.inputs.request import parse_file, parse_labels, parse_normalisation, parse_range, parse_resize, parse_shape
from harness.limits import MAX_PROMPT_BYTES, MAX_ROUNDS, MAX_RUNS_PER_ROUND, MAX_TOKENS
from harness.model.saved_model import parse_precisions
from harness.options.quantities import (
    parse_count,
    parse_limit,
    parse_percent,
    parse_rate,
    parse_seconds,
    parse_share,
    parse_threads,
)
from harness.options.spelling import Spelt, as_text, spell
from harness.options.table import ONLY_FLAGS, OPTIONS, flag_of, opposite
from harness.outputs.rules import parse_tolerance
from harness.outputs.scorers.by_task import parse_task
from harness.plan.settings import Against
from harness.results.layout import RUN_FILE
from harness.results.metrics import COMPARABLE
from harness.runtimes.delegates import parse_delegates
from harness.runtimes.specs import find_python, parse_runtime
from harness.storage.files import HERE, exists, locate, readable_name
from harness.targets.addresses import parse_device_folder
from harness.targets.cores import parse_cores_flag
from harness.units import format_bytes

# Checked values by option name. One that is absent was not given.
Checked = dict[str, Any]


def _choice(flag: str, text: str, noun: str, choices: Sequence[str]) -> str:
    if text not in choices:
        raise HarnessError(f"{flag}: there is no {noun} '{text}'. {suggest(text, choices)}")
    return text


def _one_file(flag: str, text: str, base: Path) -> Path:
    path = locate(text, base)
    if not exists(path) or not path.is_file():
        raise HarnessError(f"{flag}: there is no file '{path}'. Check the path.")
    return path


def _text_file(flag: str, text: str, base: Path) -> str:
    with blaming(f"{flag} {text}"):
        path = locate(text, base)
        if path.stat().st_size > MAX_PROMPT_BYTES:
            raise HarnessError(f"it is past the limit of {format_bytes(MAX_PROMPT_BYTES)}. Shorten it.")
        content = "\n".join(read_text(path).splitlines()).strip()
        if not content or "\0" in content or len(content.encode()) > MAX_PROMPT_BYTES:
            raise HarnessError(f"it must be text, of 1 B to {format_bytes(MAX_PROMPT_BYTES)}. Check the file.")
    return content


def _against(flag: str, text: str, base: Path) -> Against:
    if not text or text.startswith("-"):
        raise HarnessError(f"{flag} takes a git ref or the folder of a stored run, and '{text}' is neither.")
    path = locate(text, base)
    directory = path.parent if path.name == RUN_FILE else path
    return Against(readable_name(directory.resolve()), directory) if exists(directory / RUN_FILE) else Against(text)


# A parser gets the flag, the text, and the folder that paths are relative to.
_Parser = Callable[[str, str, Path], Any]


def _anywhere(parse: Callable[[str, str], Any]) -> _Parser:
    return lambda flag, text, _: parse(flag, text)


# The parser of a repeated option gives a list for each text.
PARSERS: dict[str, _Parser] = {
    "seed": _anywhere(partial(parse_count, lowest=0, highest=2**32 - 1)),
    "rounds": _anywhere(partial(parse_count, lowest=1, highest=MAX_ROUNDS)),
    "runs": _anywhere(partial(parse_count, lowest=1, highest=MAX_RUNS_PER_ROUND)),
    "runs_or_none": _anywhere(partial(parse_count, lowest=0, highest=MAX_RUNS_PER_ROUND)),
    "tokens": _anywhere(partial(parse_count, lowest=1, highest=MAX_TOKENS)),
    "token_counts": lambda flag, text, _: [parse_count(flag, part, 1, MAX_TOKENS) for part in text.split(",")],
    "text_file": _text_file,
    "seconds": _anywhere(parse_seconds),
    "wait": _anywhere(partial(parse_seconds, zero_allowed=True)),
    "percent": _anywhere(parse_percent),
    "share": _anywhere(parse_share),
    "labels": parse_labels,
    "text": lambda _, text, __: text,
    "rate": _anywhere(parse_rate),
    "metric": _anywhere(partial(_choice, noun="metric", choices=COMPARABLE)),
    "scope": _anywhere(partial(_choice, noun="scope", choices=("all", "best"))),
    "versions": _anywhere(partial(_choice, noun="kind of version", choices=("models", "runtimes"))),
    "against": _against,
    "device_folder": lambda _, text, __: parse_device_folder(text),
    "tolerance": lambda _, text, __: parse_tolerance(text),
    "library": lambda flag, text, base: str(_one_file(flag, text, base)),
    "python": find_python,
    "path": lambda _, text, base: locate(text, base),
    "name": lambda _, text, __: [text],
    "names": lambda _, text, __: [part.strip() for part in text.split(",")],
    "delegates": lambda _, text, base: parse_delegates(text, base),
    "threads": _anywhere(parse_threads),
    "cores": lambda _, text, __: parse_cores_flag(text),
    "runtime": lambda _, text, base: [parse_runtime(text, base)],
    "shape": lambda _, text, __: [parse_shape(text)],
    "range": lambda _, text, __: [parse_range(text)],
    "normalisation": lambda _, text, __: [parse_normalisation(text)],
    "resize": lambda _, text, __: [parse_resize(text)],
    "one_file": _one_file,
    "task": lambda _, text, __: [parse_task(text)],
    "file": lambda _, text, base: [parse_file(text, base)],
    "limit": lambda flag, text, _: [parse_limit(flag, text)],
    "precisions": _anywhere(parse_precisions),
}


def spell_option(name: str, value: object) -> list[Spelt]:
    if not OPTIONS[name].is_switch:
        return spell(name, value)
    if not isinstance(value, bool):
        raise HarnessError(f"{flag_of(name)} is a switch. Write true or false, with no quotes.")
    return [str(value).lower()]


def parse_option(name: str, items: Sequence[Spelt], base: Path = HERE) -> Any:
    flag, option = flag_of(name), OPTIONS[name]
    if option.repeated:
        parse = PARSERS[option.parser]
        values = [value for item in items for value in (parse(flag, item, base) if isinstance(item, str) else [item])]
        return tuple(dict.fromkeys(values) if option.distinct else values)
    if len(items) != 1:
        raise HarnessError(f"{flag} takes one value, and got {len(items)}. Keep one.")
    if not isinstance(item := items[0], str):
        return item.value
    return item == "true" if option.is_switch else PARSERS[option.parser](flag, item, base)


def spell_options(given: Mapping[str, object], allowed: Collection[str]) -> dict[str, list[Spelt]]:
    """None is not given."""
    for name in given:
        if name in ONLY_FLAGS:
            raise HarnessError(
                f"{flag_of(name)} is for the command line. For a report, use the result's save or report."
            )
        if name not in allowed:
            raise HarnessError(f"There is no option '{name}'. {suggest(name, allowed)}")
    return {name: spell_option(name, value) for name, value in given.items() if value is not None}


def parse_options(spelt: Mapping[str, Sequence[Spelt]], base: Path = HERE) -> Checked:
    return {name: parse_option(name, items, base) for name, items in spelt.items()}


def as_flags(spelt: Mapping[str, Sequence[Spelt]]) -> Iterable[str]:
    for name, items in spelt.items():
        for text in map(as_text, items):
            if not OPTIONS[name].is_switch:
                yield from [f"{flag_of(name)}={text}"] if text.startswith("-") else [flag_of(name), text]
            else:
                yield flag_of(name) if text == "true" else opposite(flag_of(name))
