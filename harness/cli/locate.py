"""tflite-harness locate"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harness import exit_status
from harness.cli import flags
from harness.cli.printing import print_blocks, print_report
from harness.options.table import names_in

if TYPE_CHECKING:
    from harness.results.records.located import Located

_OF_A_RUN = (
    *names_in("targets"),
    "delegate",
    "threads",
    "cores",
    "custom_ops",
    *names_in("signature", "shape", "inputs"),
    "tolerance",
    "timeout",
    "lock_wait",
)


@click.command()
@click.argument("model")
@click.argument("new", required=False)
@flags.options(_OF_A_RUN)
@click.option("--out", metavar="DIR", help="Where to store what it finds. Default: reports/<time>-<model>-locate.")
@click.option("--report", metavar="FILE", type=flags.PATH, help="Also write the HTML page there.")
@flags.as_json
def locate(model: str, new: str | None, report: Path | None, as_json: bool, **options: Any) -> int:
    """Find the layer that is wrong: on a delegate, or in NEW against MODEL.

    \b
    Examples:
      Why are the GPU's answers wrong, or why does it crash?
        tflite-harness locate model.tflite --delegate gpu --device all
      Which layer did quantisation ruin?
        tflite-harness locate float.tflite int8.tflite --input photos

    It exits 1 if something is wrong, and 3 if it could not look.
    """
    from harness.api.console import open_progress
    from harness.api.running import settings_for
    from harness.locate import locating
    from harness.report.commands.located.documents import located_blocks, render_located_json
    from harness.storage.files import require_writable

    if report:
        if report.suffix.lower() not in (".html", ".htm"):
            raise click.UsageError("--report writes a page here, so end its name in .html.")
        require_writable(report)
    settings = settings_for([model, new] if new else [model], flags.given(options))
    with open_progress() as progress:
        located = locating.locate(settings, new is not None, progress)
    try:
        _store(located, report)
    finally:
        if as_json:
            print_report(render_located_json(located), "json")
        else:
            print_blocks(located_blocks(located))
    if located.interrupted:
        return exit_status.INTERRUPTED
    results = [search.result for search in located.searches if not (search.automatic and search.result == "not_run")]
    return exit_status.judged("wrong" in results, "not_run" in results or not results)


def _store(located: "Located", report: Path | None) -> None:
    from harness.report.commands.located import documents
    from harness.report.commands.located.bug_report import bug_report
    from harness.storage.files import write_whole

    directory = Path(located.directory)
    write_whole(directory / documents.JSON_FILE, documents.render_located_json(located).encode())
    for search in located.searches:
        of_findings = [(finding, finding.reproducer_facts) for finding in located.findings_of(search)]
        for finding, reproducer in (*of_findings, (None, search.reproducer)):
            if reproducer:
                text = bug_report(located, search, finding, reproducer)
                write_whole(Path(reproducer.folder, "bug-report.md"), text.encode(errors="replace"))
    page = documents.render_located_page(located).encode(errors="replace")
    for path in filter(None, (directory / documents.PAGE_FILE, report)):
        write_whole(path, page)
