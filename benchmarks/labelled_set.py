"""What a large labelled set costs: python -m benchmarks.labelled_set [PICTURES [FLAG...]]

The unavoidable work is timed beside it: decoding each picture, staging its bytes on the target, and its inference.
"""

import json
import os
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from benchmarks.command import HARNESS, cost, verdict
from harness.model.synth.recipes import parse_recipe
from harness.progress import Progress
from harness.storage.files import HashedFile
from harness.targets.discovery import open_targets

_SIDE, _CLASSES, _BATCH = 224, 10, 100
_LABELLED = ("--labels", "folders", "--normalize", "0..1")
_MOST_OVERHEAD, _MOST_GROWTH = 0.2, 0.1


def _write_pictures(folder: Path, pictures: int) -> Path:
    random = np.random.default_rng(0)
    for number in range(pictures):
        path = folder / str(number % _CLASSES) / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 256, (14, 14, 3), np.uint8)).resize((_SIDE, _SIDE)).save(path)
    return folder


def _decode_and_push_s(pictures: Path, scratch: Path, device: str) -> float:
    files = sorted(pictures.glob("*/*.jpg"))
    with ExitStack() as stack:
        (target,) = open_targets([device], Progress(), stack)
        started = time.perf_counter()
        for start in range(0, len(files), _BATCH):
            with scratch.open("wb") as batch:
                for file in files[start : start + _BATCH]:
                    batch.write((np.asarray(Image.open(file), np.float32) / 255).tobytes())
            # Random digits stand in for a hash, since hashing is a cost of ours.
            status = scratch.stat()
            staged = [HashedFile(scratch, scratch.name, os.urandom(32).hex(), status.st_size, status.st_mtime_ns)]
            target.stage(staged)
            target.unstage(staged)
        return time.perf_counter() - started


@contextmanager
def _runner_peaks() -> Iterator[list[int]]:
    """Resident bytes of the C runners. The rig's devices are processes of this machine, so theirs show too."""
    seen, ended = [0], threading.Event()

    def watch() -> None:
        while not ended.wait(1):
            processes = (process.info for process in psutil.process_iter(["name", "memory_info"]))
            seen.extend(
                info["memory_info"].rss for info in processes if "runner" in info["name"] and info["memory_info"]
            )

    watcher = threading.Thread(target=watch)
    watcher.start()
    yield seen
    ended.set()
    watcher.join()


def main(pictures: str = "10000", *flags: str) -> None:
    device = flags[flags.index("--device") + 1] if "--device" in flags else "local"
    with tempfile.TemporaryDirectory() as name:
        folder, sizes = Path(name), (int(pictures) // 10, int(pictures))
        model = folder / "model.tflite"
        model.write_bytes(parse_recipe("mobilenet_v2").build())
        costs, runner_bytes = [], []
        for size in sizes:
            inputs = ["--input", _write_pictures(folder / str(size), size), *_LABELLED]
            command = [*HARNESS, "run", model, *inputs, "--delegate", "xnnpack", "--no-check", "--rounds", 3, *flags]
            with _runner_peaks() as seen:
                costs.append(cost([*command, "--json", "--out", folder / f"run{size}"]))
            runner_bytes.append(max(seen))
        (cell,) = json.loads(costs[1].stdout)["cells"]
        assert cell["accuracy"]["samples"] == sizes[1]
        bare_s = _decode_and_push_s(folder / str(sizes[1]), folder / "batch", device) + sizes[1] * cell["mean_ns"] / 1e9
    # The whole command counts, with its start and its timed rounds.
    overhead = costs[1].wall_s / bare_s - 1
    print(f"{costs[1].wall_s:.0f} s, {overhead:+.0%} on {bare_s:.0f} s: {verdict(overhead <= _MOST_OVERHEAD)}")
    for side, (few, many) in {"host": [spent.peak_rss_bytes for spent in costs], "runner": runner_bytes}.items():
        is_flat = 0 < many <= few * (1 + _MOST_GROWTH)
        print(f"{side}: {few / 1e6:.0f} MB for a tenth, {many / 1e6:.0f} MB for all: {verdict(is_flat)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
