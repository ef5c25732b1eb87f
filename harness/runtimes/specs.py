"""The --runtime flag."""

import sys
from pathlib import Path

from harness.errors import HarnessError, suggest
from harness.record import Record
from harness.storage.files import HERE, exists, locate
from harness.targets.local import python_at

PACKAGES = ("litert", "tflite-runtime", "tensorflow")


class PythonRuntime(Record):
    text: str
    python: str  # on this machine
    package: str  # one of PACKAGES, or auto for the first that is installed

    @property
    def python_on_a_board(self) -> str:
        return self.text.partition(":")[2] or "python3"


class NativeRuntime(Record):
    """A .so, .aar, .apk or .whl file."""

    text: str
    path: Path | None  # None for the wheel of LiteRT-LM, which is fetched for each device


RuntimeSpec = PythonRuntime | NativeRuntime
LITERT_LM = NativeRuntime("litert-lm", None)
DEFAULT_PYTHON = PythonRuntime("the default runtime", sys.executable, "auto")


def no_python_at(where: str) -> str:
    return f"there is no Python at '{where}'. Give an interpreter or an environment."


def find_python(flag: str, where: str, base: Path) -> str:
    if found := where and python_at(locate(where, base)):
        return found
    raise HarnessError(f"{flag}: {no_python_at(where)}")


def parse_runtime(text: str, base: Path = HERE) -> RuntimeSpec:
    name, colon, where = text.partition(":")
    name = name.lower().replace("_", "-").removeprefix("ai-edge-")
    if colon and name in ("python", *PACKAGES):
        if not where:
            raise HarnessError(f"--runtime {text}: {no_python_at(where)}")
        # One that this machine lacks may be on a board.
        path = locate(where, base)
        return PythonRuntime(text, python_at(path) or str(path), "auto" if name == "python" else name)
    if name in PACKAGES:
        return PythonRuntime(text, sys.executable, name)
    if not colon and name in (LITERT_LM.text, "litert-lm-api"):
        return LITERT_LM
    if exists(path := locate(text, base)) and path.is_file():
        return NativeRuntime(text, path.absolute())
    names = (*PACKAGES, LITERT_LM.text, "python:PATH")
    raise HarnessError(f"--runtime: there is no runtime or file '{text}'. {suggest(text, names)}")
