"""A command whose --help lists its flags by task."""

from collections.abc import Mapping
from typing import Any

import click


class GroupedCommand(click.Command):
    def __init__(self, *arguments: Any, groups: Mapping[str, str], **settings: Any) -> None:
        """`groups` has the names of each heading's flags, with spaces between them. The rest come last."""
        super().__init__(*arguments, **settings)
        self._groups = groups

    def flags_by_heading(self, context: click.Context) -> dict[str, list[tuple[str, str]]]:
        """Each flag as it is written, with its help."""
        records = {}
        for flag in self.get_params(context):
            if isinstance(flag, click.Option) and (record := flag.get_help_record(context)):
                # A switch's opposite only serves to override a suite.
                records[flag.name] = record[0].partition(" / ")[0], record[1]
        sections = {heading: list(map(records.pop, names.split())) for heading, names in self._groups.items()}
        return {**sections, "Other": list(records.values())}

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, flags in self.flags_by_heading(context).items():
            with formatter.section(heading):
                formatter.write_dl(flags)
