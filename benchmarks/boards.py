"""What SSH costs: python -m tests.rig --board python -m benchmarks.boards LIBRARY

LIBRARY is a Linux runtime for the C runner. The board is the rig's, on loopback.
"""

import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.command import run, verdict, wall_s

_BOARD = "ssh://pi@127.0.0.1:2201"
_SSH = (shutil.which("ssh") or "ssh", "-p", "2201", "pi@127.0.0.1")
_MODEL = Path(__file__).parents[1] / "models" / "tiny_cnn.tflite"
_REPEATS = 3
_FEW, _MANY = 5, 45


def _inodes() -> str:
    """A file that is pushed again is a new one."""
    listing = "ls -i .cache/tflite-harness-device/files/*/*"
    return subprocess.run([*_SSH, listing], capture_output=True, text=True, check=True).stdout


def main(library: str) -> None:
    login_ms = 1e3 * statistics.median(wall_s(*_SSH, "true") for _ in range(_REPEATS))
    for runner, runtime in (("Python", ()), ("C", ("--runtime", library))):
        flags = (_MODEL, "--device", _BOARD, *runtime, "--delegate", "xnnpack", "--runs", 1, "--warmup", 1, "--rounds")
        run(*flags, 1)
        before = _inodes()
        extra_s = [run(*flags, _MANY).wall_s - run(*flags, _FEW).wall_s for _ in range(_REPEATS)]
        round_ms = 1e3 * statistics.median(extra_s) / (_MANY - _FEW)
        print(
            f"one more round, {runner} runner: {round_ms:.0f} ms, {round_ms / login_ms:.2f} of a login: "
            f"{verdict(round_ms <= 100)}"
        )
        print(f"later runs push nothing: {verdict(_inodes() == before)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
