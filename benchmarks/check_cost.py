"""What the output check costs: python -m benchmarks.check_cost MODEL [FLAGS OF RUN...]"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks.command import HARNESS, Cost, cost
from harness.units import format_bytes

_REPEATS = 3


def _run(arguments: list[str]) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        briefly = ("--delegate", "xnnpack", "--rounds", 1, "--runs", 1, "--warmup", 0, "--json")
        return cost([*HARNESS, "run", *arguments, *briefly, "--out", Path(folder, "run")])


def main() -> None:
    trials = [[_run([*sys.argv[1:], *flags]) for flags in ([], ["--no-check"])] for _ in range(_REPEATS)]
    checked_s, unchecked_s = (statistics.median(run.wall_s for run in side) for side in zip(*trials, strict=True))
    checked_bytes, unchecked_bytes = (format_bytes(run.peak_rss_bytes) for run in trials[0])
    check = json.loads(trials[0][0].stdout)["cells"][0]["output_check"]
    print(
        f"{check['result']} on {check['samples']} samples; {check['nodes_alone']} nodes alone on "
        f"{check['samples_alone']}"
    )
    print(
        f"{checked_s:.1f} s against {unchecked_s:.1f} s, {checked_s / unchecked_s:.1f} times; {checked_bytes} "
        f"against {unchecked_bytes}"
    )


if __name__ == "__main__":
    main()
