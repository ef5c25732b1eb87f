"""The recipes by name. A recipe's settings are its function's parameters."""

import inspect
import re
from collections.abc import Callable

from harness.errors import HarnessError, errors_of, suggest
from harness.record import Record

PREFIX = "synth:"
Setting = int | float | bool | str
_DTYPES = ("float32", "int8")


def recipes() -> dict[str, Callable[..., bytes]]:
    # Every run reads this module, and few need the builder.
    from harness.model.synth import convolutional, single_ops, transformer

    functions: list[Callable[..., bytes]] = [
        *(convolutional.mobilenet_v2, transformer.vit, convolutional.tiny_cnn),
        *(convolutional.conv, convolutional.depthwise_conv, single_ops.matmul, single_ops.fully_connected),
        *(single_ops.add, single_ops.add_n, single_ops.mul, single_ops.square, single_ops.split, single_ops.softmax),
        *(single_ops.average_pool, single_ops.max_pool, single_ops.gather),
    ]
    return {function.__name__: function for function in functions}


def defaults(name: str) -> dict[str, Setting]:
    return {key: parameter.default for key, parameter in inspect.signature(recipes()[name]).parameters.items()}


class Recipe(Record):
    name: str
    settings: tuple[tuple[str, Setting], ...] = ()

    def __str__(self) -> str:
        return PREFIX + ":".join([self.name, *(f"{key}={str(value).lower()}" for key, value in self.settings)])

    def build(self) -> bytes:
        with errors_of(self):
            return recipes()[self.name](**dict(self.settings))


def _parse_setting(key: str, text: str | None, default: Setting) -> Setting:
    if isinstance(default, bool):
        if text not in (None, "true", "false"):
            raise ValueError("Give true or false.")
        return text != "false"
    text = text or ""
    if isinstance(default, str):
        if text not in _DTYPES:
            raise ValueError(f"Give {' or '.join(_DTYPES)}.")
        return text
    if isinstance(default, float):
        if not re.fullmatch(r"[0-9]{0,3}\.?[0-9]{1,6}", text) or not float(text):
            raise ValueError("Give a number above 0.")
        return float(text)
    lowest = int(key != "seed")
    if not re.fullmatch(r"[0-9]{1,9}", text) or int(text) < lowest:
        raise ValueError(f"Give a whole number from {lowest} to 999999999.")
    return int(text)


def parse_recipe(text: str) -> Recipe:
    """[synth:]NAME[:KEY=VALUE...]"""
    name, *parts = (part.strip().lower().replace("-", "_") for part in text.removeprefix(PREFIX).split(":"))
    if name not in recipes():
        raise HarnessError(f"There is no recipe '{name}'. {suggest(name, recipes())} `synth --list` describes them.")
    known = defaults(name)
    settings: dict[str, Setting] = {}
    for part in parts:
        key, equals, value = part.partition("=")
        if key not in known:
            raise HarnessError(f"{text}: {name} has no setting '{key}'. {suggest(key, known)}")
        if key in settings:
            raise HarnessError(f"{text}: {key} is given twice. To compare values, name the recipe once for each.")
        try:
            settings[key] = _parse_setting(key, value if equals else None, known[key])
        except ValueError as error:
            raise HarnessError(f"{text}: that {key} will not do. {error}") from error
    return Recipe(name, tuple(settings.items()))
