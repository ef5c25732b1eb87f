"""Shorten the names that converters give to layers, and find the layers that repeat in each block of a model."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")

# litert-torch writes each part of a layer's path as package.Class_attribute.
_TORCH_CLASS = re.compile(r"(?<![^/])(?:\w+\.)+[A-Z][A-Za-z0-9]*_(?=\w)")
# It leaves a terminal room for a layer's other columns.
_USUAL_LENGTH = 22
_LEFT_OUT = "..."
_NUMBER = re.compile(r"([0-9]+)")


def own_name(tensor_name: str) -> str:
    """A converter joins the names of all that it has fused with semicolons.

    TensorFlow puts the layer's own first. litert-torch starts with the module around it, and ends with its own.
    """
    names = [name for name in tensor_name.split(";") if name] or [tensor_name]
    if _TORCH_CLASS.search(tensor_name):
        inner = [name for name in names if name.startswith(f"{names[0]}/")]
        return inner[-1] if inner else names[0]
    return names[0]


def _path(tensor_name: str) -> tuple[str, ...]:
    return tuple(_TORCH_CLASS.sub("", own_name(tensor_name)).split("/"))


def _shortened(path: tuple[str, ...], paths_by_ending: Counter[tuple[str, ...]]) -> str:
    """Its ending, with at least the number of its block and as much as tells it from the other paths."""
    block = max((at for at, part in enumerate(path) if part.isdecimal() or part == "*"), default=len(path) - 1)
    telling = max((at for at in range(len(path)) if paths_by_ending[path[at:]] == 1), default=0)
    fitting = min((at for at in range(len(path)) if len("/".join(path[at:])) <= _USUAL_LENGTH), default=len(path) - 1)
    start = min(block, telling, fitting)
    return "/".join([_LEFT_OUT, *path[start:]] if start else path)


def short_names(tensor_names: Iterable[str]) -> dict[str, str]:
    """For names that are shown together."""
    paths = {name: _path(name) for name in tensor_names}
    paths_by_ending = Counter(path[at:] for path in set(paths.values()) for at in range(len(path)))
    return {name: _shortened(path, paths_by_ending) for name, path in paths.items()}


def short_name(tensor_name: str) -> str:
    return short_names([tensor_name])[tensor_name]


def _common_name(tensor_names: Sequence[str]) -> str:
    """For names that differ only in their numbers. It has a * for each of those that differs."""
    pieces = zip(*(_NUMBER.split("/".join(_path(name))) for name in tensor_names), strict=True)
    return "".join(same[0] if len(set(same)) == 1 else "*" for same in pieces)


def group_repeats(
    items: Iterable[T], name_of: Callable[[T], str], likeness: Callable[[T], Hashable]
) -> list[tuple[str, list[T]]]:
    """Items repeat if they are alike and their names differ only in numbers. Each group gets one short name."""
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        around_numbers = tuple(_NUMBER.split("/".join(_path(name_of(item))))[::2])
        groups.setdefault((around_numbers, likeness(item)), []).append(item)
    names = [_common_name(list(map(name_of, group))) for group in groups.values()]
    short = short_names(names)
    return [(short[name], group) for name, group in zip(names, groups.values(), strict=True)]
