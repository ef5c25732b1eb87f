"""The flags that several commands share. harness/options checks their values."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

from harness.options.flag_names import opposite
from harness.report.formats import FORMATS

Decorator = Callable[[Any], Any]

PATH = click.Path(path_type=Path)


def one(name: str, metavar: str, text: str) -> Decorator:
    return click.option(name, metavar=metavar, help=text)


def many(name: str, metavar: str, text: str) -> Decorator:
    return click.option(name, metavar=metavar, multiple=True, help=text)


def switch(name: str, text: str) -> Decorator:
    """Its opposite overrides a suite."""
    return click.option(f"{name}/{opposite(name)}", default=None, help=text)


def _together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def given(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Flags have no defaults of their own, so that a suite's values stand where they are silent."""
    return {name: value for name, value in flags.items() if value not in (None, ())}


targets = _together(
    many("--device", "local|all|SERIAL", "Repeatable. all is every adb device. Default: local."),
    many(
        "--runtime",
        "SPEC",
        "Repeatable: litert, tflite-runtime, tensorflow, python:PATH, or a .so, .aar, .apk or .whl.",
    ),
)
signature = many("--signature", "KEY", "Default: every signature.")
shapes = _together(signature, many("--shape", "NAME=1,224,224,3", "Resize an input. Repeat it to sweep shapes."))
inputs = _together(
    many(
        "--input", "[NAME=]FILE", ".npy, .npz, raw bytes, text, JSON, a picture, a sound, or a folder. Default: random."
    ),
    many("--range", "NAME=LOW,HIGH", "Bounds for an input's random values."),
    many("--normalize", "[NAME=]HOW", "For pictures: 0..1, -1..1, 0..255, imagenet or MEAN,DEVIATION."),
    one("--seed", "N", "For random inputs and the order of cells. Default: 0."),
)
conversion = _together(
    many("--tag", "TAG", "A SavedModel's tags. Default: its only set, or serve."),
    one("--converter", "PYTHON", "The interpreter or environment whose TensorFlow converts. Default: this one."),
)
baseline = many("--baseline", "WHAT", "A model, or a configuration as in 'xnnpack x2'. Default: the first.")
drift = one("--drift", "10%", "Allowance for drift between separate runs.")
judging = _together(
    one("--metric", "NAME", "What to compare: median (the default), p90, first, startup, cold or memory."),
    one("--margin", "2%", "A difference within this is `same`."),
    one("--fail-if-slower", "5%", "Exit 1 if the new model is surely slower by more than this."),
    switch("--fail-if-unclear", "Exit 1 also when that gate cannot tell."),
    many("--limit", "p90=16ms", "Exit 1 above this. Also median, mean, p99, first, startup, cold, memory=200MB."),
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def formats(names: tuple[str, ...] = FORMATS) -> Decorator:
    return _together(click.option("--format", "format_name", type=click.Choice(names), help="Default: table."), as_json)


def chosen_format(format_name: Any, json: bool) -> Any:
    if json and format_name not in (None, "json"):
        raise click.UsageError("--json and --format contradict each other. Give one.")
    return "json" if json else format_name
