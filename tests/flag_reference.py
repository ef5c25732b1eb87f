"""Write docs/flags.md from the commands, which get their flags from the table of options.

python -m tests.flag_reference
"""

import re

import click

from harness.cli.grouped_help import GroupedCommand
from harness.cli.main import cli
from tests.support import ROOT

PAGE = ROOT / "docs" / "flags.md"
OPENING = """# Flags

This page lists the flags of every [command](commands.md), as `--help` shows them. It is generated from the table of
options by `python -m tests.flag_reference`. Those of `benchmark-model` have [a page of their own](benchmark-model.md).

A time is in seconds unless it has a unit, as in `500ms` or `10m`. NAME stands for [an input's name](inputs.md). Most
flags of `run` are also keys of a [suite](suites.md#keys) and keywords of the [Python API](python.md#arguments).
"""


def table(flags):
    def row(flag, words):
        # Markdown would take <time> for a tag, and a bar for the end of a column.
        cells = f"`{flag.partition(' / ')[0]}`", re.sub(r"(\S*<\S*>)", r"`\1`", words)
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

    rows = [row(*flag) for flag in flags if flag[0] != "--help"]
    return "\n".join(["| flag | what it does |", "|---|---|", *rows]) + "\n"


def parts():
    yield OPENING
    for name, command in cli.commands.items():
        context = click.Context(command)
        if name == "benchmark-model":
            continue
        yield f"## {name}\n\n{command.get_short_help_str(200)}\n"
        if isinstance(command, GroupedCommand):
            for heading, flags in command.flags_by_heading(context).items():
                if heading != "Other" or len(flags) > 1:
                    yield f"### {heading}\n\n{table(flags)}"
        else:
            yield table(filter(None, (flag.get_help_record(context) for flag in command.params)))


def page():
    return "\n".join(parts())


if __name__ == "__main__":
    PAGE.write_text(page())
