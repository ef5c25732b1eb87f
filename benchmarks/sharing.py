"""Whether alternating bends a ratio: python -m benchmarks.sharing TRIALS OLD NEW [FLAG...]

Each trial runs the two models by default, and then with a fixed warm-up, which keeps every process alone.
"""

import statistics
import sys
from typing import Any

from benchmarks.command import Timed, run

_ALONE = ("--warmup", 10, "--rounds", 12)


def _middle(values: list[float]) -> str:
    return f"{statistics.median(values):.4g} ({min(values):.4g} to {max(values):.4g})"


def _comparison(timed: Timed) -> dict[str, Any]:
    return timed.comparisons[0]


def main(trials: str, *arguments: str) -> None:
    together, alone = [], []
    for seed in range(int(trials)):
        together.append(run(*arguments, "--no-check", "--seed", seed))
        alone.append(run(*arguments, "--no-check", "--seed", seed, *_ALONE))
    print(f"alternated in {sum(_comparison(timed)['alternated'] for timed in together)} of {trials} trials")
    for name, runs in (("by default", together), ("alone", alone)):
        ratios = [ratio for timed in runs if (ratio := _comparison(timed)["ratio"])]
        old_ms, new_ms = (_middle([timed.cells[cell]["median_ns"] / 1e6 for timed in runs]) for cell in (0, 1))
        print(f"{name}: ratio {_middle(ratios)}; the old model's own time {old_ms} ms, and the new one's {new_ms} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
