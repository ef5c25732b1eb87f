"""Benchmark TFLite and LiteRT models on Android devices, Linux boards and this machine.

The public interface is these names, `harness.builder`, the command line and the stored format. All else is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from harness.api.interrupted import Interrupted
from harness.errors import HarnessError
from harness.version import __version__

if TYPE_CHECKING:
    from harness.api.comparing import Compared, compare
    from harness.api.result import Result, load
    from harness.api.running import run

__all__ = ["Compared", "HarnessError", "Interrupted", "Result", "__version__", "compare", "load", "run"]

# These bring NumPy with them, which --help has no use for.
_LAZY = {"run": "running", "load": "result", "Result": "result", "compare": "comparing", "Compared": "comparing"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'harness' has no attribute '{name}'")
        return getattr(import_module(f"harness.api.{_LAZY[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
