"""The flags that say how results are judged, which run, report and compare share."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import click

from harness.errors import HarnessError, suggest

if TYPE_CHECKING:
    from harness.results.records import Judging, Limit

Command = TypeVar("Command", bound=Callable[..., Any])

_NUMBER = r"([0-9]+\.?[0-9]*|\.[0-9]+) ?"
_NANOSECONDS_IN = {"ns": 1, "us": 1e3, "\N{MICRO SIGN}s": 1e3, "ms": 1e6, "s": 1e9}
_BYTES_IN = {"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 2**10, "mib": 2**20, "gib": 2**30}

baseline_option = click.option(
    "--baseline",
    metavar="WHAT",
    multiple=True,
    help="A model, or a configuration as in 'xnnpack x2'. Default: the first.",
)


def judging_options(command: Command) -> Command:
    options = [
        click.option(
            "--metric",
            type=click.Choice(["median", "p90", "first", "startup", "memory"]),
            help="What to compare. Default: median.",
        ),
        click.option("--margin", metavar="2%", help="A difference within this is `same`."),
        click.option(
            "--fail-if-slower", metavar="5%", help="Exit 1 if the new model is surely slower by more than this."
        ),
        click.option("--fail-if-unclear", is_flag=True, help="Exit 1 also when that gate cannot tell."),
        click.option(
            "--limit",
            metavar="p90=16ms",
            multiple=True,
            help="Exit 1 above this. Also median, mean, p99, first, startup, memory=200MB.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def parse_percent(flag: str, text: str) -> float:
    """The sign is required, because 5 and 0.05 are both written for five percent."""
    match = re.fullmatch(_NUMBER + "%", text.strip())
    if not match or float(match[1]) > 1e4:
        raise HarnessError(f"{flag} {text}: expected a percentage with its sign, as in {flag} 5%.")
    return float(match[1]) / 100


def _parse_limit(text: str) -> "Limit":
    from harness.results.records import Limit
    from harness.stats.gates import LIMIT_FIGURES

    figure, amount = (*re.split(r"\s*(?:<=?|=)\s*", text.strip().lower(), maxsplit=1), "")[:2]
    if figure not in LIMIT_FIGURES:
        raise HarnessError(f"--limit {text}: there is no figure '{figure}'. {suggest(figure, LIMIT_FIGURES)}")
    units = _BYTES_IN if figure == "memory" else _NANOSECONDS_IN
    match = re.fullmatch(_NUMBER + r"(\w+)", amount)
    if not match or match[2] not in units or len(match[1]) > 18:
        raise HarnessError(f"--limit {text}: expected a value with its unit, as in p90=16ms or memory=200MB.")
    return Limit(figure, float(match[1]) * units[match[2]])


def parse_judging(flags: Mapping[str, Any], stored: "Judging | None" = None) -> "Judging":
    """Flags that are given replace the stored run's."""
    from harness.results.records import Judging

    changes: dict[str, Any] = {
        "metric": flags["metric"],
        "baselines": flags.get("baseline"),
        "fail_if_unclear": flags["fail_if_unclear"],
        "limits": tuple(map(_parse_limit, flags["limit"])),
    }
    changes = {name: value for name, value in changes.items() if value}
    for name in ("margin", "fail_if_slower"):
        if flags[name] is not None:
            changes[name] = parse_percent(f"--{name.replace('_', '-')}", flags[name])
    judging = replace(stored or Judging(), **changes)
    if judging.fail_if_unclear and judging.fail_if_slower is None:
        raise HarnessError("--fail-if-unclear qualifies a gate. Add --fail-if-slower.")
    return judging
