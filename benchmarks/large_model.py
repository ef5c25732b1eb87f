"""ViT-B/32: building, inspecting and running it. python -m benchmarks.large_model [FLAGS OF RUN...]"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.command import HARNESS, cost, verdict
from harness.units import format_bytes, format_ns

_REPEATS = 5


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        large, tiny = Path(folder, "vit.tflite"), Path(folder, "tiny.tflite")
        built = cost([*HARNESS, "synth", "vit", "-o", large])
        cost([*HARNESS, "synth", "tiny_cnn", "-o", tiny])
        size, peak = format_bytes(large.stat().st_size), format_bytes(built.peak_rss_bytes)
        print(f"synth: {size} in {built.wall_s:.1f} s and {peak}")
        trials = [[cost([*HARNESS, "inspect", model]) for model in (large, tiny)] for _ in range(_REPEATS)]
        large_s, tiny_s = (statistics.median(trial.wall_s for trial in side) for side in zip(*trials, strict=True))
        print(
            f"inspect: {large_s:.2f} s, {large_s / tiny_s:.2f} times a 61 kB model's, in "
            f"{format_bytes(trials[0][0].peak_rss_bytes)}: {verdict(large_s < 1)}"
        )
        flags = [
            "--delegate",
            "builtin,xnnpack",
            "--rounds",
            "6",
            "--json",
            "--out",
            Path(folder, "run"),
            *sys.argv[1:],
        ]
        ran = cost([*HARNESS, "run", large, *flags])
        for cell in json.loads(ran.stdout)["cells"]:
            times = ", ".join(f"{name} {format_ns(cell[f'{name}_ns'])}" for name in ("init", "first", "median"))
            check, peak = (cell["output_check"] or {}).get("result"), format_bytes(cell["peak_rss_bytes"])
            print(f"{cell['device']}, {cell['delegate']}: {cell['status']}, {check}, {times}, {peak}")
        print(f"run: {ran.wall_s:.0f} s, with the host at {format_bytes(ran.peak_rss_bytes)}")


if __name__ == "__main__":
    main()
