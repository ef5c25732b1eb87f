"""The --runtime flag."""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from harness.errors import HarnessError, suggest
from harness.files import HERE, exists, locate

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
    path: Path | None  # None for the wheel of LiteRT-LM, which is fetched for each device


RuntimeSpec = PythonRuntime | NativeRuntime
LITERT_LM = NativeRuntime("litert-lm", None)
DEFAULT_LOCAL = PythonRuntime("the default runtime", sys.executable, "auto")


def find_python(flag: str, where: str, base: Path) -> str:
    path = locate(where, base)
    for candidate in (path, path / "bin" / "python", path / "Scripts" / "python.exe"):
        # Links are not resolved: a virtual environment is known by the link's own place.
        if where and (found := shutil.which(candidate)):
            return str(Path(found).absolute())
    raise HarnessError(f"{flag}: there is no Python at '{where}'. Give an interpreter or an environment.")


def parse_runtime(text: str, base: Path = HERE) -> RuntimeSpec:
    name, colon, where = text.partition(":")
    name = name.lower().replace("_", "-").removeprefix("ai-edge-")
    if colon and name in ("python", *PACKAGES):
        return PythonRuntime(text, find_python(f"--runtime {text}", where, base), "auto" if name == "python" else name)
    if name in PACKAGES:
        return PythonRuntime(text, sys.executable, name)
    if not colon and name in (LITERT_LM.text, "litert-lm-api"):
        return LITERT_LM
    if exists(path := locate(text, base)) and path.is_file():
        return NativeRuntime(text, path.absolute())
    names = (*PACKAGES, LITERT_LM.text, "python:PATH")
    raise HarnessError(f"--runtime: there is no runtime or file '{text}'. {suggest(text, names)}")
