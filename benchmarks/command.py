"""Run the command as a user would, and time it."""

import json
import subprocess
import sys
import tempfile
import time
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
    return Timed(wall_s, json.loads(done.stdout)["cells"], rounds, stored_bytes)


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"
