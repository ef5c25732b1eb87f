"""Import one of the packages that have an Interpreter."""

from __future__ import annotations

import importlib
import importlib.util
import os
import shlex
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from channel import RunnerError

# Name: (package, the module that has the Interpreter, how to install it), in order of preference.
_PACKAGES = {
    "litert": ("ai_edge_litert", "ai_edge_litert.interpreter", "ai-edge-litert"),
    "tflite-runtime": ("tflite_runtime", "tflite_runtime.interpreter", "tflite-runtime 'numpy<2'"),
    "tensorflow": ("tensorflow", "tensorflow.lite.python.interpreter", "tensorflow"),
}


@dataclass(frozen=True)
class Runtime:
    name: str
    version: str
    module: Any

    @property
    def library(self) -> str:
        """The native code behind the Interpreter. The module can be a stub, with the runtime in a library beside it."""
        module = Path(self.module._interpreter_wrapper.__file__).absolute()
        return str(min(module.parent.glob("*pywrap_litert_common.*"), default=module))


def _how_to_install(requirement: str) -> str:
    is_the_systems = sys.prefix == sys.base_prefix
    # Raspberry Pi OS and Debian have this file from Bookworm on, and their pip then refuses to install (PEP 668).
    if is_the_systems and Path(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED").exists():
        folder = shlex.quote(str(Path.home() / "litert-venv"))
        return (
            f"Its pip installs only into a virtual environment. Run `{shlex.quote(sys.executable)} -m venv {folder} && "
            f"{folder}/bin/pip install {requirement}` there, and add --runtime python:{folder}"
        )
    return f"Run: {shlex.quote(sys.executable)} -m pip install {requirement}"


def import_runtime(wanted: str) -> Runtime:
    if wanted != "auto" and wanted not in _PACKAGES:
        raise RunnerError("unavailable", f"there is no runtime named {wanted}.")
    names = list(_PACKAGES) if wanted == "auto" else [wanted]
    name = next((name for name in names if importlib.util.find_spec(_PACKAGES[name][0])), None)
    if name is None:
        cause = "no runtime is installed" if wanted == "auto" else f"{wanted} is not installed"
        # LiteRT has no 32-bit wheels.
        advised = "tflite-runtime" if wanted == "auto" and sys.maxsize < 2**32 else names[0]
        raise RunnerError("unavailable", f"{cause} for this Python. {_how_to_install(_PACKAGES[advised][2])}")
    package, module, requirement = _PACKAGES[name]
    if name == "tensorflow" and importlib.util.find_spec("tf_keras"):
        # Only Keras 2 can restore the optimiser of a SavedModel that Keras 2 saved.
        os.environ["TF_USE_LEGACY_KERAS"] = "1"
    try:
        return Runtime(name, importlib.import_module(package).__version__, importlib.import_module(module))
    except ImportError as error:
        cause = str(error).strip().splitlines()[0]
        raise RunnerError("unavailable", f"{name} fails to import: {cause}. {_how_to_install(requirement)}") from error


def numpy_misfit() -> RunnerError | None:
    """Why an Interpreter may have raised SystemError. PyPI's tflite-runtime does under NumPy 2, and NXP's does not."""
    version = importlib.import_module("numpy").__version__
    if version.startswith("1."):
        return None
    advice = _how_to_install(_PACKAGES["tflite-runtime"][2])
    return RunnerError("unavailable", f"this build of the runtime does not work with NumPy {version}. {advice}")
