"""The C runner's and adb's speed targets: python -m tests.rig python -m benchmarks.android LIBRARY MODEL...

LIBRARY is a Linux runtime with the classic C API. The adb figures are the rig's first device's, whose clock is this
machine's.
"""

import csv
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import ai_edge_litert
import numpy as np

from benchmarks.command import HARNESS, cost, run, verdict
from benchmarks.fidelity import compare_with_bare_loop

_DEVICE = ("--device", "127.0.0.1:5601")
_REPEATS = 5


def _first_inference_s(*arguments: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        started_ns = time.monotonic_ns()
        command = [*HARNESS, "run", *arguments, "--rounds", "1", "--no-check", "--out", folder]
        subprocess.run(command, check=True, capture_output=True)
        with Path(folder, "samples.csv").open() as samples:
            return (int(next(csv.DictReader(samples))["start_ns"]) - started_ns) / 1e9


def _peak_mb(model: str, padding_mb: int, *flags: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        padded = Path(folder, "padded.tflite")
        padded.write_bytes(Path(model).read_bytes() + np.random.default_rng().bytes(padding_mb * 1_000_000))
        return cost([*HARNESS, "run", padded, *flags, "--rounds", 1, "--out", f"{folder}/out"]).peak_rss_bytes / 1e6


def main(library: str, *models: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        bare = str(Path(folder, "bare_loop"))
        subprocess.run(
            ["gcc", "-O2", Path(__file__).with_name("bare_loop.c"), Path(library).absolute(), "-o", bare], check=True
        )
        for model in models:
            compare_with_bare_loop(model, library, [bare, model], slack_ns=200)

    flags = (*_DEVICE, "--runtime", library, "--delegate", "xnnpack")
    short = (models[0], *flags, "--runs", 1, "--warmup", 1, "--rounds")
    run(*short, 1)
    round_ms = statistics.median((run(*short, 25).wall_s - run(*short, 5).wall_s) / 20 * 1e3 for _ in range(_REPEATS))
    print(f"one more round over adb: {round_ms:.1f} ms: {verdict(round_ms <= 100)}")
    # Hashing and reading the runtime are part of it, and a phone's runtime is nearer the size of the second.
    for runtime in (Path(library), Path(ai_edge_litert.__file__).with_name("libLiteRt.so")):
        arguments = (models[0], *_DEVICE, "--runtime", str(runtime), "--delegate", "xnnpack")
        first_s = statistics.median([_first_inference_s(*arguments) for _ in range(_REPEATS + 1)][1:])
        size_mb = runtime.stat().st_size / 1e6
        print(f"a second run's first inference, {size_mb:.0f} MB runtime: {first_s:.2f} s: {verdict(first_s <= 0.8)}")
    small_mb, large_mb = (_peak_mb(models[0], padding_mb, *flags) for padding_mb in (4, 400))
    print(
        f"host memory to push 4 and 400 MB: {small_mb:.0f} and {large_mb:.0f} MB: {verdict(large_mb < 1.1 * small_mb)}"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
