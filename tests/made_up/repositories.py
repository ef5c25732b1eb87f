"""Real git repositories, apart from the configuration of whoever runs the tests."""

import os
import shutil
import subprocess

import pytest

ISOLATED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")},
}


class Repository:
    def __init__(self, folder):
        if not shutil.which("git"):
            pytest.skip("needs git")
        self.folder = folder

    @classmethod
    def new(cls, folder):
        folder.mkdir(exist_ok=True)
        repository = cls(folder)
        repository.git("init", "--initial-branch=main")
        return repository

    def git(self, *arguments):
        command, environment = ["git", *map(str, arguments)], {**os.environ, **ISOLATED}
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        """None removes a file."""
        for name, content in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if content is not None:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=change")
        return self.git("rev-parse", "HEAD")

    def clone(self, folder, *flags):
        self.git("clone", *flags, self.folder.as_uri(), folder)
        return Repository(folder)

    def state(self):
        """All of it that a user would see change."""
        paths = (path for path in self.folder.rglob("*") if path.is_file() and ".git" not in path.parts)
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}, self.git("ls-files", "--stage")
