"""Files as git has them at a commit. They are copied into the cache, and the working tree stays as it is."""

import hashlib
import os
import posixpath
import re
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from shlex import join, quote
from typing import IO

from harness.errors import HarnessError, suggest
from harness.record import Record
from harness.storage.cache import cache_entry, making

LFS_POINTER = b"version https://git-lfs"
# Git LFS's own limit.
_LONGEST_POINTER_BYTES = 1024
_SYMBOLIC_LINK = "120000"
_MOST_LINKS = 8
_QUICK_LIMIT_S = 5


class GitError(HarnessError):
    """The message is git's own last line."""


def _git(folder: Path, *arguments: str, given: bytes = b"", into: IO[bytes] | None = None) -> bytes:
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


def _text(folder: Path, *arguments: str) -> str:
    return os.fsdecode(_git(folder, *arguments)).removesuffix("\n")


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


def _find_commit(root: Path, ref: str) -> str | None:
    try:
        return _text(root, "rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}")
    except GitError:
        return None


def _is_shallow(root: Path) -> bool:
    return _text(root, "rev-parse", "--is-shallow-repository") == "true"


def fetched(ref: str) -> str:
    """A name for that ref in the working folder's clone, which fetches it from origin if it lacks it."""
    folder = Path.cwd()
    if _find_commit(folder, ref):
        return ref
    try:
        # A depth would make a whole clone shallow.
        depth = ["--depth=1"] if _is_shallow(folder) else []
        _git(folder, "fetch", "--no-tags", *depth, "--", "origin", ref.removeprefix("origin/"))
    except GitError as error:
        raise HarnessError(
            f"Cannot fetch {ref}: {error}. Check its spelling, and that this clone may fetch from origin."
        ) from error
    return _text(folder, "rev-parse", "FETCH_HEAD^{commit}")


def _how_to_get(root: Path, ref: str) -> str:
    """What mends a ref that this clone lacks."""
    remotes = _text(root, "remote").split()
    if not remotes:
        return suggest(ref, _text(root, "for-each-ref", "--format=%(refname:short)").split())
    remote = next(
        (name for name in remotes if ref.startswith(f"{name}/")), "origin" if "origin" in remotes else remotes[0]
    )
    if not ref.startswith("HEAD") and _find_commit(root, f"{remote}/{ref}"):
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


class _Entry(Record):
    mode: str
    kind: str  # blob, tree, or commit for a submodule
    object_id: str
    size_bytes: int
    path: str  # from the repository's root


class Commit(Record):
    root: Path  # of the working tree
    ref: str
    object_id: str

    @classmethod
    def around(cls, path: Path, ref: str) -> "Commit":
        """In the repository that holds this path, which need not exist."""
        folder = next(place for place in (path.absolute(), *path.absolute().parents) if place.is_dir())
        try:
            root = Path(_text(folder, "rev-parse", "--show-toplevel"))
        except GitError as error:
            raise HarnessError(
                f"it is no stored run, and git cannot look for {path} at that ref: {error}. Name the folder of a "
                "stored run, or give the old file before the new one."
            ) from error
        if not (object_id := _find_commit(root, ref)):
            raise HarnessError(f"it is no stored run, and no commit of {root}. {_how_to_get(root, ref)}")
        return cls(root, ref, object_id)

    def _list(self, *arguments: str) -> Iterator[_Entry]:
        for line in filter(None, _text(self.root, "ls-tree", "-z", "--long", *arguments).split("\0")):
            facts, _, path = line.partition("\t")
            mode, kind, object_id, size = facts.split()
            yield _Entry(mode, kind, object_id, int(size) if size.isdecimal() else 0, path)

    def _entry(self, path: str, links_left: int = _MOST_LINKS) -> _Entry | None:
        """A link is followed to where it led at this commit."""
        if path == ".":
            return _Entry("", "tree", self.object_id, 0, path)
        entry = next(self._list(self.object_id, "--", path), None)
        if entry is None or entry.mode != _SYMBOLIC_LINK:
            return entry
        written = _text(self.root, "cat-file", "blob", entry.object_id)
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), written))
        if target.startswith(("/", "../")) or not links_left:
            raise HarnessError(f"{path} was a link to {written}, which git does not hold. Give the old file itself.")
        return self._entry(target, links_left - 1)

    def _write(self, entry: _Entry, path: Path) -> None:
        """As a checkout would. LFS is known by its pointer, because today's attributes may no longer name it."""
        is_small = entry.size_bytes <= _LONGEST_POINTER_BYTES
        raw = _git(self.root, "cat-file", "blob", entry.object_id) if is_small else b""
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as stream:
            if not raw.startswith(LFS_POINTER):
                _git(self.root, "cat-file", "--filters", f"--path={entry.path}", entry.object_id, into=stream)
                return
            try:
                _git(self.root, "lfs", "smudge", "--", entry.path, given=raw, into=stream)
            except GitError as error:
                raise HarnessError(self._without_lfs_content(entry)) from error
        # LFS passes over a file that its configuration excludes, or that it is told to do without.
        if path.stat().st_size == len(raw) and path.read_bytes() == raw:
            raise HarnessError(self._without_lfs_content(entry))

    def _without_lfs_content(self, entry: _Entry) -> str:
        try:
            _git(self.root, "lfs", "version")
        except GitError:
            return f"{entry.path} is kept in Git LFS, which is not installed. Install it, as with: apt install git-lfs"
        remote = next(iter(_text(self.root, "remote").split()), "origin")
        fetch = f"git lfs fetch {remote} {self.object_id} --include={quote(entry.path)} --exclude="
        return f"{entry.path} is kept in Git LFS, and its content could not be had. Fetch it with: {fetch}"

    def copy(self, path: Path, choose: Callable[[list[str]], list[str]] = list) -> Path | None:
        """A file or folder of the working tree, as it was. None if it was not there.

        `choose` is given the paths of all the files in a folder, from that folder, and returns those to copy.
        """
        # A link to a file is followed at the commit, since it may have led elsewhere then.
        place = path.resolve() if path.is_dir() else path.absolute().parent.resolve() / path.name
        if not place.is_relative_to(self.root.resolve()):
            return None
        inside = place.relative_to(self.root.resolve()).as_posix()
        if (entry := self._entry(inside)) is None:
            return None
        files = {"": entry}
        if entry.kind != "blob":
            names = [found.path for found in self._list("-r", entry.object_id)] if entry.kind == "tree" else []
            # Git itself refuses to check out a name that leads out of its folder.
            chosen = choose([name for name in names if ".." not in PurePosixPath(name).parts])
            found = ((name, self._entry(posixpath.normpath(f"{entry.path}/{name}"))) for name in chosen)
            files = {name: file for name, file in found if file and file.kind == "blob"}
        if not files:
            return None
        contents = ascii([place.name, *((name, file.object_id) for name, file in files.items())])
        copy = cache_entry("versions", hashlib.sha256(contents.encode()).hexdigest()[:32]) / place.name
        with making(copy) as draft:
            for name, file in files.items() if draft else ():
                self._write(file, Path(draft or "", name))
        return copy
