"""The name that a run has in a history where it is given none."""

import subprocess

_LIMIT_S = 5


def current_commit() -> str | None:
    """Of the working folder. None outside a repository, or without git."""
    command = ["git", "rev-parse", "--short", "--verify", "--quiet", "HEAD"]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_LIMIT_S, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace").strip()
