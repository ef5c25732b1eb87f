"""Causes that are only noise, and a long history: python -m benchmarks.versions [TRIALS]"""

import json
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks.command import HARNESS, run, verdict, wall_s
from benchmarks.made_up_run import write_run

_MODEL = "synth:mobilenet_v2:size=96"
_HISTORY_RUNS, _MOST_S = 1000, 10
_READ = "import json, pathlib, sys; [json.load(file.open()) for file in pathlib.Path(sys.argv[1]).glob('*/*.json')]"


def causes_of_noise(trials: int) -> None:
    flags = ("--delegate", "xnnpack", "--profile", "--budget", 2)
    quiet = sum(not run(_MODEL, _MODEL, *flags, "--seed", seed).comparisons[0]["causes"] for seed in range(trials))
    print(f"a model against itself lists no cause in {quiet} of {trials} runs: {verdict(quiet >= 0.95 * trials)}")


def long_history() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        first = write_run(folder / "first", cells=2, rounds=12, runs=50, settings=2)
        stored, samples = json.loads((first / "run.json").read_bytes()), (first / "samples.csv").read_bytes()
        for number in range(_HISTORY_RUNS):
            started = datetime.fromisoformat(stored["started"]) + timedelta(hours=number)
            copy = folder / "history" / str(number)
            copy.mkdir(parents=True)
            (copy / "run.json").write_text(json.dumps({**stored, "started": started.isoformat()}))
            (copy / "samples.csv").write_bytes(samples)
        for format_name in ("summary", "html", "json"):
            ours_s = wall_s(*HARNESS, "report", folder / "history", "--format", format_name)
            read_s = wall_s(sys.executable, "-c", _READ, folder / "history")
            print(
                f"{_HISTORY_RUNS:,} runs as {format_name}: {ours_s:.1f} s, {ours_s / read_s:.0f} times reading their "
                f"JSON: {verdict(ours_s <= _MOST_S)}"
            )


def main(trials: str = "20") -> None:
    long_history()
    causes_of_noise(int(trials))


if __name__ == "__main__":
    main(*sys.argv[1:])
