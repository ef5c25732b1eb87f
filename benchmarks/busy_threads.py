"""Do busy programs reverse a verdict on threads? python -m benchmarks.busy_threads TRIALS MODEL [FLAG...]

One, two and four threads are measured on the quiet machine, and then in each trial beside six programs that never rest.
"""

import json
import sys
import tempfile
from collections import Counter
from typing import Any

from benchmarks.command import HARNESS, cost, verdict
from benchmarks.load import steady_load

_BUSY_PROGRAMS = 6
_QUIET_BUDGET_S = 30
_OPPOSITE = {"faster": "slower", "slower": "faster"}
Pair = tuple[int, int]  # the baseline's threads, and the candidate's


def _comparisons(model: str, *flags: object) -> list[tuple[Pair, dict[str, Any]]]:
    """Those with one thread, and those with the best."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*HARNESS, "run", model, "--delegate", "xnnpack", "--threads", "1,2,4", "--no-check", *flags]
        report = json.loads(cost([*command, "--out", folder, "--json"]).stdout)
    threads = [cell["threads"] for cell in report["cells"]]
    every = [*report["comparisons"], *(other for ranking in report["rankings"] for other in ranking["others"])]
    return [((threads[comparison["baseline"]], threads[comparison["candidate"]]), comparison) for comparison in every]


def main(trials: str, model: str, *flags: str) -> None:
    quiet: dict[Pair, str] = {}
    for (baseline, candidate), comparison in _comparisons(model, "--budget", _QUIET_BUDGET_S, *flags):
        print(f"quiet: {candidate} against {baseline}: {comparison['ratio']}, {comparison['verdict']}", flush=True)
        if comparison["verdict"] in _OPPOSITE:
            quiet[baseline, candidate] = comparison["verdict"]
            quiet[candidate, baseline] = _OPPOSITE[comparison["verdict"]]
    verdicts: Counter[str] = Counter()
    reversed_trials = impossible_ratios = 0
    with steady_load(_BUSY_PROGRAMS):
        for seed in range(int(trials)):
            comparisons = _comparisons(model, "--seed", seed, *flags)
            verdicts.update(comparison["verdict"] for _, comparison in comparisons)
            reversed_trials += any(
                pair in quiet and comparison["verdict"] == _OPPOSITE[quiet[pair]] for pair, comparison in comparisons
            )
            for (baseline, candidate), comparison in comparisons:
                # N times the threads can be N times as fast at most.
                speed_up = (comparison["ratio"] or 1) ** (-1 if candidate > baseline else 1)
                impossible_ratios += speed_up > max(candidate / baseline, baseline / candidate)
    print(f"busy: {dict(verdicts)}")
    print(f"busy: a reversed verdict in {reversed_trials} of {trials} trials: {verdict(not reversed_trials)}")
    print(f"busy: {impossible_ratios} ratios beyond the number of threads: {verdict(not impossible_ratios)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
