"""python -m harness.github_action, with the variables that GitHub and action.yml set."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import requests

from harness import exit_status
from harness.errors import HarnessError
from harness.github_action.command import run_arguments
from harness.github_action.comment import update_comment
from harness.report.formats.markdown import FOLD, escape
from harness.report.text import printable

_INPUTS = ("models", "against", "fail_if_slower", "device", "flags", "name", "comment", "token")
# GitHub takes 1 MiB and 65,536 characters. The rest is room for a mark and a last line.
_LONGEST_SUMMARY_BYTES = 1_000_000
_LONGEST_COMMENT_BYTES = 64_000
_ERROR = "error: "


def _measure(arguments: Sequence[str]) -> tuple[int, list[str]]:
    """The exit status, and the errors that were printed."""
    command, errors = [sys.executable, "-I", "-m", "harness", *arguments], []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, errors="replace") as process:
        assert process.stderr
        for line in process.stderr:
            print(line, end="", flush=True)
            errors += [line.removeprefix(_ERROR)] if line.startswith(_ERROR) else []
    return process.returncode, errors


def _gate(inputs: Mapping[str, str], event: Mapping[str, Any], folder: Path) -> tuple[int, str]:
    """The exit status, and what to show. A failure to measure is shown too, or an earlier pass would still stand."""
    try:
        status, errors = _measure(run_arguments(inputs, event, folder))
    except HarnessError as error:
        print(f"{_ERROR}{printable(str(error))}", flush=True)
        status, errors = exit_status.BAD_USAGE, [str(error)]
    summary = folder / "summary.md"
    text = summary.read_text(encoding="utf-8") if summary.exists() else ""
    if errors or not text:
        text = f"**tflite-harness ended with status {status}.** {escape(' '.join(errors))}\n\n{text}"
        summary.write_text(text, encoding="utf-8")
    return status, text


def _within(text: str, most_bytes: int) -> str:
    """The folded details go first, and then whole lines from the end."""
    if len(text.encode()) <= most_bytes:
        return text
    opening = text.partition(FOLD)[0].encode()[:most_bytes].rpartition(b"\n")[0].decode()
    return f"{opening}\n\nThe rest is too long to show here. It is in the report among this run's artifacts.\n"


def _append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as stream:
        stream.write(text)


def _comment(inputs: Mapping[str, str], pull_request: Mapping[str, Any], status: int, text: str) -> None:
    repository = os.environ["GITHUB_REPOSITORY"]
    run = f"{os.environ['GITHUB_SERVER_URL']}/{repository}/actions/runs/{os.environ['GITHUB_RUN_ID']}"
    outcome = f"The step {'failed' if status else 'passed'} for {pull_request['head']['sha'][:7]}."
    body = f"{outcome} [Its run]({run}) has the full report.\n\n{_within(text, _LONGEST_COMMENT_BYTES)}"
    try:
        update_comment(
            os.environ["GITHUB_API_URL"], repository, pull_request["number"], inputs["token"], inputs["name"], body
        )
    except requests.RequestException as error:
        cause = type(error).__name__ if error.response is None else f"status {error.response.status_code}"
        print(
            f"::warning::The comment was not updated ({cause}), so see the job's summary. It needs the permission "
            "`pull-requests: write`, which a pull request from a fork does not get."
        )


def main() -> int:
    # Taken out of the environment, so that no program that the run starts gets the token.
    inputs = {name: os.environ.pop(f"INPUT_{name.upper()}", "") for name in _INPUTS}
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    folder = Path(tempfile.mkdtemp(prefix="tflite-harness-", dir=os.environ["RUNNER_TEMP"]))
    _append("GITHUB_OUTPUT", f"folder={folder}\n")
    # GitHub obeys a line of the log that starts with ::, and a model's name could make one.
    resume = secrets.token_hex(16)
    print(f"::stop-commands::{resume}", flush=True)
    status, text = _gate(inputs, event, folder)
    print(f"::{resume}::", flush=True)
    _append("GITHUB_OUTPUT", f"status={status}\n")
    _append("GITHUB_STEP_SUMMARY", _within(text, _LONGEST_SUMMARY_BYTES))
    if inputs["comment"].strip().lower() == "true" and "pull_request" in event:
        _comment(inputs, event["pull_request"], status, text)
    return status


if __name__ == "__main__":
    sys.exit(main())
