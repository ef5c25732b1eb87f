"""Run git, find the commit that a ref names, and say how to get one that a clone lacks."""

import os
import re
import subprocess
from pathlib import Path
from shlex import join, quote
from typing import IO

from harness.errors import HarnessError, suggest

_QUICK_LIMIT_S = 5


class GitError(HarnessError):
    """The message is git's own."""


def run_git(folder: Path, *arguments: str, given: bytes = b"", into: IO[bytes] | None = None) -> bytes:
    # A question for a password would hang a build. A job that skips LFS's downloads still needs these files.
    environment = {**os.environ, "GIT_TERMINAL_PROMPT": "0", "GIT_LFS_SKIP_SMUDGE": "0", "GIT_LITERAL_PATHSPECS": "1"}
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env=environment,
            input=given,
            stdout=into or subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
    except FileNotFoundError as error:
        raise GitError("there is no git on this machine") from error
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().splitlines()
        raise GitError(
            next((line for line in said if line.startswith("fatal: ")), "".join(said[:1])).removeprefix("fatal: ")
        )
    return done.stdout or b""


def git_text(folder: Path, *arguments: str) -> str:
    return os.fsdecode(run_git(folder, *arguments)).removesuffix("\n")


def current_commit() -> tuple[str, str] | tuple[None, None]:
    """Of the working folder: in full, and abbreviated. None outside a repository, or without git."""
    command = ["git", "rev-parse", "HEAD", "--short", "HEAD"]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_QUICK_LIMIT_S, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return None, None
    full, short = done.stdout.decode().split()
    return full, short


def find_commit(root: Path, ref: str) -> str | None:
    try:
        return git_text(root, "rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}")
    except GitError:
        return None


def _is_shallow(root: Path) -> bool:
    return git_text(root, "rev-parse", "--is-shallow-repository") == "true"


def fetched(ref: str) -> str:
    """A name for that ref in the working folder's clone, which fetches it from origin if it lacks it."""
    folder = Path.cwd()
    if find_commit(folder, ref):
        return ref
    try:
        # A depth would make a whole clone shallow.
        depth = ["--depth=1"] if _is_shallow(folder) else []
        run_git(folder, "fetch", "--no-tags", *depth, "--", "origin", ref.removeprefix("origin/"))
    except GitError as error:
        raise HarnessError(
            f"Cannot fetch {ref}: {error}. Check its spelling, and that this clone may fetch from origin."
        ) from error
    return git_text(folder, "rev-parse", "FETCH_HEAD^{commit}")


def how_to_get(root: Path, ref: str) -> str:
    """What mends a ref that this clone lacks."""
    remotes = git_text(root, "remote").split()
    if not remotes:
        return suggest(ref, git_text(root, "for-each-ref", "--format=%(refname:short)").split())
    remote = next(
        (name for name in remotes if ref.startswith(f"{name}/")), "origin" if "origin" in remotes else remotes[0]
    )
    if not ref.startswith("HEAD") and find_commit(root, f"{remote}/{ref}"):
        return f"It has {remote}/{ref}, so give --against {quote(f'{remote}/{ref}')}."
    is_shallow = _is_shallow(root)
    depth = ["--depth=1"] if is_shallow else []
    if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", ref):
        words = [*depth, remote, ref]
    elif re.fullmatch(r"[0-9a-f]{7,}|.*[~^].*", ref):
        # A server gives a commit only by its whole hash or by a name, so this needs the history of every branch.
        words = [*(["--unshallow"] if is_shallow else []), remote, f"+refs/heads/*:refs/remotes/{remote}/*"]
    else:
        # Git finds a name under refs/remotes too. That serves a branch and a tag alike, and makes no local branch.
        words = [*depth, remote, f"{ref.removeprefix(f'{remote}/')}:refs/remotes/{ref}"]
    advice = "It is a shallow clone, so fetch" if is_shallow else "Check the spelling, or fetch"
    return f"{advice} it with: {join(['git', 'fetch', *words])}"
