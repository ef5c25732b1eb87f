"""tflite-harness synth"""

from pathlib import Path

import click

from harness.cli import flags
from harness.cli.printing import print_blocks


@click.command()
@click.argument("recipe", metavar="NAME[:KEY=VALUE...]", required=False)
@click.option("-o", "--output", metavar="FILE", type=flags.PATH, help="Default: NAME.tflite, unless that exists.")
@click.option("--list", "listing", is_flag=True, help="List the recipes and their settings.")
def synth(recipe: str | None, output: Path | None, listing: bool) -> None:
    """Build a model with seeded random weights.

    Other commands take synth:NAME[:KEY=VALUE...] in place of a file.
    """
    from harness.model.synth.recipes import defaults, parse_recipe, recipes
    from harness.report.blocks import Table
    from harness.report.text import printable
    from harness.storage.files import new_file, require_writable, write_whole
    from harness.units import format_bytes

    if listing or recipe is None:
        rows = [
            [
                name,
                build.__doc__ or "",
                " ".join(f"{key}={str(value).lower()}" for key, value in defaults(name).items()),
            ]
            for name, build in recipes().items()
        ]
        print_blocks([Table(["recipe", "builds", "settings, with their defaults"], rows, 3)])
        return
    parsed = parse_recipe(recipe)
    require_writable(output := output or new_file(f"{parsed.name}.tflite"))
    write_whole(output, content := parsed.build())
    click.echo(printable(f"Wrote {output} ({format_bytes(len(content))}). Any weights are random."), err=True)
