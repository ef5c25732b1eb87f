"""Find the runner programs that ship with this package."""

from pathlib import Path

_PACKAGED = Path(__file__).parents[1] / "_runners"
# An editable install runs the Python runner from the checkout, so that edits to it take effect.
_CHECKOUT = Path(__file__).parents[2] / "device_scripts"


def python_runner() -> Path:
    packaged = _PACKAGED / "python_runner"
    return packaged if packaged.is_dir() else _CHECKOUT / "python_runner"
