"""The manual's examples run, and its links lead somewhere. Those for devices and TensorFlow run with their tests."""

import re

import pytest

from tests import flag_reference
from tests.made_up.language_models import write_litertlm
from tests.manual import PAGES, blocks, brief, commands, furnish, needing, needs
from tests.support import ROOT

pytestmark = pytest.mark.slow


def by_name(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@by_name([page for page in PAGES if not all(map(needs, commands(page)))])
def test_commands(cli, page):
    # What a newcomer types first starts as it does for them.
    cli.afresh = page in (ROOT / "README.md", ROOT / "docs" / "tutorial.md")
    furnish(cli.folder, page)
    for command in commands(page):
        if not needs(command):
            result = cli(*brief(command))
            # A budget in milliseconds can be missed on a busy machine.
            assert result.status == 0 or (result.status == 1 and "GATE FAILED: --limit p90" in result.stderr), command


@by_name([page for page in PAGES if blocks(page, "python")])
def test_python(cli, in_process, capsys, page):
    furnish(cli.folder, page)
    for block in blocks(page, "python"):
        exec(block, {})
    assert "xnnpack" in capsys.readouterr().out


@pytest.mark.parametrize("command", needing("engine"), ids=" ".join)
def test_language_models(cli, native_runtime, command):
    for name in ("model", "smollm2-int8", "smollm2-int4"):
        write_litertlm(cli.folder / f"{name}.litertlm", declared=128)
    cli.write("sample.txt", "The boat crossed the lake, and it was back in the harbour by noon.")
    result = cli(*brief(command), *(["--runtime", native_runtime] if command[0] == "run" else []))
    assert result.status == 0
    assert "tokens" in result.stdout


def test_the_page_of_flags_is_current():
    assert flag_reference.PAGE.read_text() == flag_reference.page(), "Run python -m tests.flag_reference"


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in (ROOT / "docs").rglob("*.md") if page.relative_to(ROOT).as_posix() not in readme] == []


def test_links():
    pages = [*PAGES, ROOT / "benchmarks" / "README.md"]
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([^)]+)\)", page.read_text())]
    assert len(links) > 50
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), (page, link)
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], (page, link)


def test_the_architecture_names_files_that_exist():
    tops = ("harness", "tests", "device_scripts")
    text = "".join((ROOT / "docs" / name).read_text() for name in ("architecture.md", "extending.md"))
    paths = re.findall(r"`([\w/]+/[\w/]*(?:\.py)?)`", text)
    known = [f"{path}/" if path.is_dir() else str(path) for top in tops for path in (ROOT / top).glob("**/*")]
    known += [f"/{top}/" for top in tops]
    assert len(paths) > 50
    assert [path for path in paths if not any(name.endswith(f"/{path}") for name in known)] == []
