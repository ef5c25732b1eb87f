"""Benchmark TFLite and LiteRT models on Android devices and on this machine.

The command line and the stored format are the public interface. Subpackages are internal.
"""

from harness.errors import HarnessError

__all__ = ["HarnessError", "__version__"]
__version__ = "0.1.0"
