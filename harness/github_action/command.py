"""From the action's inputs and GitHub's event to the arguments of `tflite-harness run`."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from harness.errors import HarnessError
from harness.results.layout import RUN_FILE
from harness.storage.git_refs import fetched

_DEFAULT_SLOWDOWN = "5%"


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def _base(against: str, event: Mapping[str, Any]) -> str:
    """A push that makes a branch has only zeros for the commit before it."""
    of_event = event.get("pull_request", {}).get("base", {}).get("sha") or event.get("merge_group", {}).get("base_sha")
    base: str = against or of_event or event.get("before", "")
    if not base.strip("0"):
        raise HarnessError("This event has no base to compare with. Give the action `against`, such as main.")
    # A checkout has one commit, unless it was told to fetch more.
    return base if Path(base, RUN_FILE).is_file() else fetched(base)


def run_arguments(inputs: Mapping[str, str], event: Mapping[str, Any], folder: Path) -> list[str]:
    if not (models := _lines(inputs["models"])):
        raise HarnessError("The action has no models. Give it `models`, with one path on each line.")
    try:
        flags = shlex.split(inputs["flags"])
    except ValueError as error:
        raise HarnessError(f"The action's `flags` cannot be read: {error}. Check their quotes.") from error
    given = {flag.partition("=")[0] for flag in flags}
    has_own_gate = "--fail-if-slower" in given or any(model.lower().endswith(".toml") for model in models)
    if slowdown := inputs["fail_if_slower"].strip() or (None if has_own_gate else _DEFAULT_SLOWDOWN):
        flags.append(f"--fail-if-slower={slowdown}")
    flags += [f"--device={device}" for device in _lines(inputs["device"])]
    flags.append(f"--against={_base(inputs['against'].strip(), event)}")
    flags += [f"--out={folder / 'run'}", f"--report={folder / 'report.html'}", f"--report={folder / 'summary.md'}"]
    return ["run", *flags, "--", *models]
