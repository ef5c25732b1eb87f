"""The --runtime flag."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from harness.errors import HarnessError, suggest

PACKAGES = ("litert", "tflite-runtime", "tensorflow")


@dataclass(frozen=True)
class PythonRuntime:
    text: str
    python: str
    package: str  # one of PACKAGES, or auto for the first that is installed


@dataclass(frozen=True)
class NativeRuntime:
    """A .so, .aar, .apk or .whl file."""

    text: str
    path: Path


RuntimeSpec = PythonRuntime | NativeRuntime
DEFAULT_LOCAL = PythonRuntime("the default runtime", sys.executable, "auto")


def _find_python(text: str, where: str) -> str:
    path = Path(os.path.expanduser(where))  # noqa: PTH111 - pathlib's raises on an unknown user
    for candidate in (path, path / "bin" / "python", path / "Scripts" / "python.exe"):
        # Links are not resolved: a virtual environment is known by the link's own place.
        if where and (found := shutil.which(candidate)):
            return str(Path(found).absolute())
    raise HarnessError(f"--runtime {text}: there is no Python at '{where}'. Give an interpreter or an environment.")


def parse_runtime(text: str) -> RuntimeSpec:
    name, colon, where = text.partition(":")
    name = name.lower().replace("_", "-").removeprefix("ai-edge-")
    if colon and name in ("python", *PACKAGES):
        return PythonRuntime(text, _find_python(text, where), "auto" if name == "python" else name)
    if name in PACKAGES:
        return PythonRuntime(text, sys.executable, name)
    if os.path.isfile(text):  # noqa: PTH113 - pathlib's raises on a name that is too long
        return NativeRuntime(text, Path(text).absolute())
    raise HarnessError(f"--runtime: there is no runtime or file '{text}'. {suggest(text, (*PACKAGES, 'python:PATH'))}")
