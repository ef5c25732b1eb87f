"""Drive the real command, and find what tests need from outside the checkout."""

import io
import json
import os
import platform
import shutil
import subprocess
import sys
import time
import zipfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from tests.fork_server import LIMIT_S, ForkServer

ROOT = Path(__file__).parents[1]
TINY_CNN = ROOT / "models" / "tiny_cnn.tflite"
ASSETS = ROOT / "build" / "test-assets"
STORED = ROOT / "tests" / "stored" / "format-1"
SHARED = Path(os.environ.get("HARNESS_TEST_SHARED", ROOT.parent / "shared"))
ONE_ROUND = ("--rounds", "1", "--runs", "3", "--warmup", "1")
FORK_SERVER = ForkServer()
# For tests with many shaders, which Mesa takes far longer to optimise than to run.
UNOPTIMISED = {"GALLIVM_PERF": "nopt"}
# Windows has no fork, and macOS's own libraries do not survive one.
MAY_FORK = sys.platform == "linux" and os.environ.get("HARNESS_TEST_AFRESH") != "1"
# Python and the C library read these as a process starts, so a fork would miss a change.
READ_AT_START = ("PYTHON", "LANG", "LC_", "LOCPATH", "LD_", "MALLOC_", "TZ")


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"needs {name} in the folder of public models and samples (HARNESS_TEST_SHARED)")
    return SHARED / name


def asset(name):
    if not (ASSETS / name).exists():
        pytest.skip(f"needs {name}: run tests/get_assets.sh")
    return ASSETS / name


def require_linux_x86_64():
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        pytest.skip("needs Linux on x86_64")


def litert_library():
    """LiteRT 2's C API, from the ai-edge-litert wheel."""
    require_linux_x86_64()
    return Path(pytest.importorskip("ai_edge_litert").__file__).with_name("libLiteRt.so")


@contextmanager
def folder_for_anyone(folder):
    """A device's user is not the one who runs the tests."""
    folder.mkdir()
    folder.chmod(0o777)
    yield
    shutil.rmtree(folder)


def wait_until(condition, limit_s=60):
    deadline = time.monotonic() + limit_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def cpu_seconds(process):
    """A process that was listed a moment ago may have ended since."""
    try:
        return process.cpu_times().user
    except psutil.NoSuchProcess:
        return 0


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.stdout, self.stderr
        return json.loads(self.stdout)

    @property
    def cells(self):
        return self.json["cells"]

    @property
    def statuses(self):
        return [cell["status"] for cell in self.cells]

    @property
    def error(self):
        """The one message of a refusal."""
        assert (self.status, self.stdout) == (2, ""), self.stderr
        errors = [line for line in self.stderr.splitlines() if line.startswith("error: ")]
        assert len(errors) == 1, self.stderr
        return errors[0]


def strict_schema():
    """The schema of --json, under which a field that it does not describe fails."""

    def strict(entry):
        return {**entry, "additionalProperties": False} if "required" in entry else entry

    return json.loads((ROOT / "docs" / "report.schema.json").read_text(), object_hook=strict)


def codes(cell):
    return {warning["code"] for warning in cell["warnings"]}


def _checked(status, stdout, stderr):
    assert "Traceback" not in stderr, stderr
    return Result(status, stdout, stderr)


class Cli:
    """Each test has its own folder, lock and cache, and no way to reach an adb server that is not its own."""

    def __init__(self, folder):
        self.folder = folder
        self.command = [sys.executable, "-m", "harness"]
        self.fork_server = FORK_SERVER
        self.afresh = False
        (folder / "tmp").mkdir()
        self.env = {
            **{key: value for key, value in os.environ.items() if not key.startswith(("ANDROID_", "VK_"))},
            "TMPDIR": str(folder / "tmp"),
            "TFLITE_HARNESS_LOCK": str(folder / "lock"),
            "TFLITE_HARNESS_CACHE": str(folder / "cache"),
            # Whether the machine has a GPU must not change a result.
            "VK_ICD_FILENAMES": str(folder / "no-gpu.json"),
        }

    def start(self, *args, **options):
        """Always a new Python, for tests that signal the command or watch it."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        command = [*self.command, *map(str, args)]
        return subprocess.Popen(command, cwd=self.folder, env=self.env, text=True, stdin=subprocess.DEVNULL, **options)

    def finish(self, process):
        try:
            stdout, stderr = process.communicate(timeout=LIMIT_S)
        finally:
            process.kill()
        return _checked(process.returncode, stdout, stderr)

    def __call__(self, *args, **options):
        """In a fork with the imports done, unless that could differ from a new Python. `options` are Popen's."""
        if options or not self.can_fork():
            return self.finish(self.start(*args, **options))
        return _checked(*self.fork_server.run(list(map(str, args)), self.folder, self.env))

    def can_fork(self):
        if self.afresh or not MAY_FORK or self.command != self.fork_server.stands_for:
            return False
        changed = {name for name, _ in self.env.items() ^ self.fork_server.environment.items()}
        return not any(name.startswith(READ_AT_START) for name in changed)

    def on_a_terminal(self, *args, only_stderr=False):
        """What the terminal shows of a command that succeeds."""
        ours, theirs = pytest.importorskip("pty").openpty()
        process = self.start(*args, stdout=subprocess.DEVNULL if only_stderr else theirs, stderr=theirs)
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while data := os.read(ours, 4096):
                shown += data
        os.close(ours)
        assert process.wait() == 0
        return shown.decode()

    def once(self, *args):
        """One short round, as JSON."""
        return self("run", *ONE_ROUND, "--json", *args)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def await_rounds(self, out, rounds):
        journal = self.folder / out / "journal.jsonl"
        wait_until(lambda: journal.exists() and journal.read_text().count('{"round"') >= rounds)


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()
