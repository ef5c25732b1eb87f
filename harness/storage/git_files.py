"""Files as git has them at a commit. They are copied into the cache, and the working tree stays as it is."""

import hashlib
import os
import posixpath
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from shlex import quote

from harness.errors import HarnessError
from harness.record import Record
from harness.storage.cache import cache_entry, making
from harness.storage.git_refs import GitError, find_commit, git_text, how_to_get, run_git

LFS_POINTER = b"version https://git-lfs"
# Git LFS's own limit.
_LONGEST_POINTER_BYTES = 1024
_SYMBOLIC_LINK = "120000"
_MOST_LINKS = 8


class _Entry(Record):
    mode: str
    kind: str  # blob, tree, or commit for a submodule
    object_id: str
    size_bytes: int
    path: str  # from the repository's root


class Commit(Record):
    root: Path  # of the working tree
    object_id: str

    @classmethod
    def around(cls, path: Path, ref: str) -> "Commit":
        """In the repository that holds this path, which need not exist."""
        folder = next(place for place in (path.absolute(), *path.absolute().parents) if place.is_dir())
        try:
            root = Path(git_text(folder, "rev-parse", "--show-toplevel"))
        except GitError as error:
            raise HarnessError(
                f"it is no stored run, and git cannot look for {path} at that ref: {error}. Name the folder of a "
                "stored run, or give the old file before the new one."
            ) from error
        if not (object_id := find_commit(root, ref)):
            raise HarnessError(f"it is no stored run, and no commit of {root}. {how_to_get(root, ref)}")
        return cls(root, object_id)

    def _list(self, *arguments: str) -> Iterator[_Entry]:
        for line in filter(None, git_text(self.root, "ls-tree", "-z", "--long", *arguments).split("\0")):
            facts, _, path = line.partition("\t")
            mode, kind, object_id, size = facts.split()
            yield _Entry(mode, kind, object_id, int(size) if size.isdecimal() else 0, path)

    def _entry(self, path: str, links_left: int = _MOST_LINKS) -> _Entry | None:
        """Each link on the way is followed to where it led at this commit."""
        if path in ("", "."):
            return _Entry("", "tree", self.object_id, 0, "")
        folder, name = posixpath.split(path)
        if (parent := self._entry(folder, links_left)) is None:
            return None
        path = posixpath.join(parent.path, name)
        entry = next(self._list(self.object_id, "--", path), None)
        if entry is None or entry.mode != _SYMBOLIC_LINK:
            return entry
        written = git_text(self.root, "cat-file", "blob", entry.object_id)
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), written))
        if f"{target}/".startswith(("/", "../")) or not links_left:
            raise HarnessError(f"{path} was a link to {written}, which git does not hold. Give the old file itself.")
        return self._entry(target, links_left - 1)

    def _write(self, entry: _Entry, path: Path) -> None:
        """As a checkout would. LFS is known by its pointer, because today's attributes may no longer name it."""
        is_small = entry.size_bytes <= _LONGEST_POINTER_BYTES
        raw = run_git(self.root, "cat-file", "blob", entry.object_id) if is_small else b""
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as stream:
            if not raw.startswith(LFS_POINTER):
                run_git(self.root, "cat-file", "--filters", f"--path={entry.path}", entry.object_id, into=stream)
                return
            try:
                run_git(self.root, "lfs", "smudge", "--", entry.path, given=raw, into=stream)
            except GitError as error:
                raise HarnessError(self._without_lfs_content(entry)) from error
        # LFS passes over a file that its configuration excludes, or that it is told to do without.
        if path.stat().st_size == len(raw) and path.read_bytes() == raw:
            raise HarnessError(self._without_lfs_content(entry))

    def _without_lfs_content(self, entry: _Entry) -> str:
        try:
            run_git(self.root, "lfs", "version")
        except GitError:
            return f"{entry.path} is kept in Git LFS, which is not installed. Install it, as with: apt install git-lfs"
        remote = next(iter(git_text(self.root, "remote").split()), "origin")
        fetch = f"git lfs fetch {remote} {self.object_id} --include={quote(entry.path)} --exclude="
        return f"{entry.path} is kept in Git LFS, and its content could not be had. Fetch it with: {fetch}"

    def _from_the_root(self, path: Path) -> Path | None:
        """Links inside the working tree stay in it, since they may have led elsewhere at the commit."""
        root = self.root.resolve()
        for place in (Path(os.path.abspath(path)), path.resolve()):  # noqa: PTH100 - this one follows no link
            for folder in (*reversed(place.parents), place):
                if folder.resolve() == root:
                    return place.relative_to(folder)
        return None

    def copy(self, path: Path, choose: Callable[[list[str]], list[str]] = list) -> Path | None:
        """A file or folder of the working tree, as it was. None if it was not there.

        `choose` is given the paths of all the files in a folder, from that folder, and returns those to copy.
        """
        place = self._from_the_root(path)
        if place is None or (entry := self._entry(place.as_posix())) is None:
            return None
        files = {"": entry}
        if entry.kind != "blob":
            names = [found.path for found in self._list("-r", entry.object_id)] if entry.kind == "tree" else []
            # Git itself refuses to check out a name that leads out of its folder.
            chosen = choose([name for name in names if ".." not in PurePosixPath(name).parts])
            found = ((name, self._entry(posixpath.join(entry.path, name))) for name in chosen)
            files = {name: file for name, file in found if file and file.kind == "blob"}
        if not files:
            return None
        name_of_copy = place.name or self.root.name
        contents = ascii([name_of_copy, *((name, file.object_id) for name, file in files.items())])
        copy = cache_entry("versions", hashlib.sha256(contents.encode()).hexdigest()[:32]) / name_of_copy
        with making(copy) as draft:
            for name, file in files.items() if draft else ():
                self._write(file, Path(draft or "", name))
        return copy
