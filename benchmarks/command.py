"""Run the command as a user would, and time it."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HARNESS = (sys.executable, "-m", "harness")


@dataclass(frozen=True)
class Timed:
    wall_s: float
    cells: list[dict[str, Any]]
    rounds: list[dict[str, Any]]
    stored_bytes: int
    comparisons: list[dict[str, Any]]


def run(*arguments: object) -> Timed:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        command = [*HARNESS, "run", *map(str, arguments), "--json", "--out", folder]
        done = subprocess.run(command, capture_output=True, text=True)
        wall_s = time.perf_counter() - started
        if not done.stdout:
            sys.exit(done.stderr)
        rounds = json.loads(Path(folder, "run.json").read_bytes())["rounds"]
        stored_bytes = sum(path.stat().st_size for path in Path(folder).iterdir())
    report = json.loads(done.stdout)
    return Timed(wall_s, report["cells"], rounds, stored_bytes, report["comparisons"])


@dataclass(frozen=True)
class Cost:
    wall_s: float
    peak_rss_bytes: int  # of that process alone
    stdout: str


# getrusage would count the runners, and what this process held when it forked.
_WITH_PEAK = """
import atexit, runpy, sys
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0], file=sys.stderr))
how, what = sys.argv[1:3]
del sys.argv[1:3]
runpy.run_module(what, run_name="__main__") if how == "-m" else exec(what)
"""


def cost(command: Sequence[object]) -> Cost:
    """Of `python -m MODULE ...` or `python -c CODE ...`."""
    python, *arguments = map(str, command)
    started = time.perf_counter()
    done = subprocess.run([python, "-c", _WITH_PEAK, *arguments], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return Cost(time.perf_counter() - started, 1024 * int(done.stderr.split()[-1]), done.stdout)


def wall_s(*command: object) -> float:
    started = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return time.perf_counter() - started


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"
