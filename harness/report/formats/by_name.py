"""The formats by name. Each is imported when it is used, because some are slow to import."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from harness.errors import HarnessError, suggest

if TYPE_CHECKING:
    from harness.report.contents import Report
    from harness.report.formats.layout import Screen

Format = Literal[
    "summary", "table", "markdown", "csv", "json", "html", "junit", "github-action-benchmark", "model-explorer"
]
FORMATS: tuple[Format, ...] = get_args(Format)
FOR_A_TERMINAL = ("summary", "table")

_RENDERERS = {
    "summary": ("summary_format", "render_summary"),
    "table": ("table_format", "render_table"),
    "markdown": ("markdown", "render_markdown"),
    "csv": ("csv_format", "render_csv"),
    "json": ("json_format", "render_json"),
    "html": ("page.render", "render_html"),
    "junit": ("junit", "render_junit"),
    "github-action-benchmark": ("github_benchmark", "render_github_benchmark"),
    "model-explorer": ("model_explorer", "render_model_explorer"),
}
_RENDERERS_OF_SIDES = {
    "summary": ("table_format", "render_sides"),
    "table": ("table_format", "render_sides"),
    "markdown": ("markdown", "render_sides"),
    "json": ("json_format", "render_sides"),
    "junit": _RENDERERS["junit"],
}
FOR_COMPARE = tuple(_RENDERERS_OF_SIDES)
_SUFFIXES: dict[str, Format] = {
    ".txt": "table",
    ".md": "markdown",
    ".csv": "csv",
    ".json": "json",
    ".html": "html",
    ".htm": "html",
    ".xml": "junit",
}


def format_of(path: Path) -> Format:
    if path.suffix.lower() not in _SUFFIXES:
        raise HarnessError(f"{path}: its name does not say which format to write. End it in {', '.join(_SUFFIXES)}.")
    return _SUFFIXES[path.suffix.lower()]


def render(report: "Report", name: str, *screen: "Screen") -> str:
    """The formats for a terminal can be given a screen to fit."""
    renderers = _RENDERERS_OF_SIDES if report.compared else _RENDERERS
    if name not in renderers:
        subject = "A comparison has" if report.compared else "There is"
        raise HarnessError(f"{subject} no format '{name}'. {suggest(name, renderers)}")
    module, function = renderers[name]
    return str(getattr(import_module(f"{__package__}.{module}"), function)(report, *screen))


def render_for_stdout(report: "Report", name: str) -> str:
    """A report for a terminal gets its width and colours."""
    if name not in FOR_A_TERMINAL:
        return render(report, name)
    from harness.report.formats.layout import Screen

    return render(report, name, Screen.of_stdout())
