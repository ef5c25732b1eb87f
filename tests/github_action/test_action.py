"""The action's step in a real shallow clone, with GitHub's API on loopback."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

from harness.github_action.__main__ import _within
from harness.github_action.command import run_arguments
from harness.report.formats.markdown import FOLD
from tests.github_action.github import ACTION, BOT, TOKEN, Api, run_gate_step
from tests.made_up import toy_models
from tests.made_up.repositories import ISOLATED, Repository
from tests.manual import blocks
from tests.support import ROOT, asset

pytestmark = pytest.mark.slow

# Ten thousand times the work, which no noise hides.
OLD, SLOWER = toy_models.convolution(2, 2), toy_models.convolution(32, 32)
HOSTILE = "::error::$(touch pwned) `touch pwned` <img src=x> @someone [a](b).tflite"
BRIEF = "--delegate builtin --rounds 1 --runs 1 --warmup 1 --no-check"


@pytest.fixture
def api():
    with Api() as served:
        yield served
        served.shutdown()


@pytest.fixture
def step(cli, api, tmp_path):
    origin = Repository.new(tmp_path / "origin")
    base = origin.commit({"m.tflite": OLD, HOSTILE: OLD})
    origin.git("switch", "--create", "change")
    # The step must not import a module of the pull request's.
    head = origin.commit({"m.tflite": SLOWER, "secrets.py": "open('pwned', 'w')", "main/README": "a folder"})
    checkout = origin.clone(tmp_path / "checkout", "--depth=1")
    pull_request = {"pull_request": {"number": 7, "base": {"sha": base}, "head": {"sha": head}}}

    def run(event=pull_request, **inputs):
        temporary, before = tmp_path / f"runner-{len(list(tmp_path.glob('runner-*')))}", checkout.state()
        inputs = {"models": "m.tflite", "flags": BRIEF, **inputs}
        done = run_gate_step(checkout.folder, temporary, {**cli.env, **ISOLATED}, api, event, inputs)
        assert (checkout.state(), TOKEN in done.stdout, done.outputs["status"]) == (before, False, str(done.returncode))
        return done

    run.base = base
    return run


def test_a_slower_model_fails_the_step_and_each_run_updates_one_comment(step, api):
    api.add({"login": "someone", "type": "User"}, "<!-- tflite-harness: tflite-harness -->\nMine.")
    api.add(BOT, "Another bot's.")
    api.add(None, "A deleted user's.")
    others = [dict(comment) for comment in api.comments]
    failed = step(flags="--delegate builtin --rounds 12 --runs 5 --warmup 2")
    assert (failed.returncode, "GATE FAILED" in failed.summary) == (1, True)
    assert f"m.tflite@{step.base[:7]}" in (Path(failed.outputs["folder"]) / "report.html").read_text()
    assert (api.comments[:3], len(api.comments)) == (others, 4)
    assert "The step failed" in api.comments[3]["body"]
    assert api.comments[3]["body"].endswith(failed.summary)

    unclear = step()
    assert (unclear.returncode, len(api.comments), "GATE CANNOT TELL" in api.comments[3]["body"]) == (0, 4, True)
    broken = step(models="gone.tflite")
    assert (broken.returncode, len(api.comments), "gone.tflite" in api.comments[3]["body"]) == (2, 4, True)
    step(models="gone.tflite", name="phone")
    assert (api.comments[:3], len(api.comments)) == (others, 5)


def test_users_text_stays_text_in_the_shell_the_log_and_the_comment(step, api):
    api.user = {"login": "a-token-of-its-own", "type": "User"}
    flags = f"{BRIEF} --label '$(touch pwned); `touch pwned`'"
    done = step(models=f"\n {HOSTILE}\r\n", flags=flags, name="--> <img src=x>")
    stored = json.loads((Path(done.outputs["folder"]) / "run/run.json").read_text())
    assert (done.returncode, stored["label"], stored["models"][1]["label"]) == (
        0,
        "$(touch pwned); `touch pwned`",
        HOSTILE,
    )
    stop, *_, resume = done.stdout.splitlines()
    assert resume == f"::{stop.removeprefix('::stop-commands::')}::"
    step(models=f"gone {HOSTILE}", name="--> <img src=x>")
    (comment,) = api.comments
    for text in (done.summary, comment["body"]):
        page = MarkdownIt().enable("table").render(text)
        assert "touch pwned" in page
        assert not any(markup in page for markup in ("<img", "<code", 'href="b"', "@someone"))


def test_without_permission_the_gate_still_decides_and_other_events_name_their_base(step, api):
    api.is_read_only = True
    done = step(flags=f"{BRIEF} --limit size=1B")
    assert (done.returncode, api.comments, "::warning::The comment was not updated (status 403)" in done.stdout) == (
        1,
        [],
        True,
    )
    api.is_read_only = False
    assert (step(comment="false", against="main").returncode, api.comments) == (0, [])
    assert step.base[:7] in step({"before": step.base}).summary
    assert "no base to compare with" in step({"before": "0" * 40}).summary
    assert "Cannot fetch mian" in step({}, against="mian").summary
    assert "has no models" in step({}, models=" ").summary
    assert "Check their quotes" in step({}, flags="--label 'a").summary


@pytest.mark.parametrize(
    ("models", "flags", "given", "gates"),
    [
        ("m.tflite", "", "", ["--fail-if-slower=5%"]),
        ("m.tflite", "--fail-if-slower=1%", "", ["--fail-if-slower=1%"]),
        ("gate.toml", "", "", []),
        ("gate.toml", "", "2%", ["--fail-if-slower=2%"]),
    ],
)
def test_the_default_gate_replaces_none_of_the_users(tmp_path, models, flags, given, gates):
    (tmp_path / "run.json").touch()
    inputs = {"models": models, "flags": flags, "fail_if_slower": given, "device": "", "against": str(tmp_path)}
    assert [word for word in run_arguments(inputs, {}, tmp_path) if word.startswith("--fail-if")] == gates


def test_a_long_report_keeps_its_answer():
    for text in (f"The answer.\n{FOLD}{'é' * 9999}</details>", "The answer.\n" + "é\n" * 9999):
        short = _within(text, 1000)
        assert (short.startswith("The answer."), len(short.encode()) < 1100, FOLD in short) == (True, True, False)


def test_actionlint_accepts_the_action_and_the_manuals_workflow(tmp_path):
    """It reads an action's steps only as those of a workflow, so they are given to it as one too."""
    tools, repository = asset("actionlint") / "bin", Repository.new(tmp_path)
    (recipe,) = blocks(ROOT / "docs/recipes/gate-a-pull-request.md", "yaml")
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"], "outputs": {}}
    job["outputs"] = {name: output["value"] for name, output in ACTION["outputs"].items()}

    def lint(recipe):
        repository.write(
            {
                "action.yml": (ROOT / "action.yml").read_bytes(),
                ".github/workflows/recipe.yml": recipe.replace("OWNER/tflite-harness@main", "./"),
                ".github/workflows/steps.yml": yaml.safe_dump(
                    {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"a": job}}
                ),
            }
        )
        environment = {**os.environ, "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"}
        return subprocess.run([tools / "actionlint"], cwd=tmp_path, env=environment, capture_output=True, text=True)

    done = lint(recipe)
    assert done.returncode == 0, done.stdout + done.stderr
    assert 'input "modles" is not defined' in lint(recipe.replace("  models:", "  modles:")).stdout
