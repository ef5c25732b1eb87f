"""Make click's flags from the table of options. harness/options checks their values."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import click

from harness.options.table import OPTIONS, Option, flag_of, names_in, opposite
from harness.report.formats.by_name import FORMATS

Decorator = Callable[[Any], Any]

PATH = click.Path(path_type=Path)


def many(name: str, metavar: str, text: str) -> Decorator:
    """A repeatable flag whose meaning is one command's own."""
    return click.option(name, metavar=metavar, multiple=True, help=text)


def _flag(option: Option) -> Decorator:
    flag = flag_of(option.name)
    if option.is_switch:
        # Its opposite overrides a suite.
        return click.option(f"{flag}/{opposite(flag)}", default=None, help=option.help)
    return click.option(flag, metavar=option.metavar, multiple=option.repeated, help=option.help)


def _together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def given(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Flags have no defaults of their own, so that a suite's values stand where they are silent."""
    return {name: value for name, value in flags.items() if value not in (None, ())}


def options(names: Iterable[str]) -> Decorator:
    return _together(*(_flag(OPTIONS[name]) for name in names))


def groups(*names: str) -> Decorator:
    return options(names_in(*names))


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def formats(names: tuple[str, ...] = FORMATS) -> Decorator:
    return _together(
        click.option(
            "--format",
            "format_name",
            type=click.Choice(names),
            metavar="NAME",
            help=f"{', '.join(names)}. Default: summary.",
        ),
        click.option("-v", "--verbose", is_flag=True, help="Print everything. The same as --format table."),
        as_json,
    )


def take_format(flags: dict[str, Any]) -> Any:
    """Remove the flags of `formats`, and return the format that they name, if any."""
    named = {
        "--format": flags.pop("format_name"),
        "-v": "table" if flags.pop("verbose") else None,
        "--json": "json" if flags.pop("as_json") else None,
    }
    chosen = given(named)
    if len(set(chosen.values())) > 1:
        raise click.UsageError(f"{' and '.join(reversed(chosen))} contradict each other. Give one.")
    return next(iter(chosen.values()), None)


# For the commands that only look at devices, or tidy them.
device_flag = click.option(
    "--device",
    metavar="DEVICE",
    multiple=True,
    default=["all"],
    show_default=True,
    help="Repeatable: all, a serial, ssh://[USER@]HOST[:PORT] or adb://HOST:PORT[/SERIAL].",
)
