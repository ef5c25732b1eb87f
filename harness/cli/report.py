"""tflite-harness report"""

from pathlib import Path

import click


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--format", "format_name", type=click.Choice(["table", "json"]), default="table", show_default=True)
def report(directory: Path, format_name: str) -> None:
    """Print a stored run again, with no device and no model."""
    from harness.report.json_format import render_json
    from harness.report.table import render_table
    from harness.results.store import load_run
    from harness.stats.analysis import analyse

    click.echo((render_json if format_name == "json" else render_table)(analyse(load_run(directory))))
