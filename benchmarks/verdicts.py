"""Measure the verdicts' error rates: python -m benchmarks.verdicts PART [MODEL...]

Each part runs alone, first on an idle machine and then beside a bursty load. docs/error-rates.md has the figures.
"""

import argparse
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from scipy import stats

import harness
from benchmarks import peers
from benchmarks.known_slowdown import chain
from benchmarks.load import bursty_load, steady_load
from harness.analysis.compare.unpaired import DEFAULT_DRIFT
from harness.analysis.run_analysis import analyse
from harness.analysis.runs.separate_runs import compare_runs
from harness.notices import DISTURBED
from harness.results.layout import StoredRun
from harness.results.reader import load_run
from harness.results.records.judging import Judging

_FALSE = ("faster", "slower")
_RUNS_A_SIDE = 4
_AS_FOR_RUN = ("runtime", "budget", "device", "delegate", "threads", "margin")
_BUSY_PROGRAMS = 6


@dataclass
class Bench:
    arguments: argparse.Namespace
    folder: Path
    rates: defaultdict[str, list[bool]] = field(default_factory=lambda: defaultdict(list))
    values: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def run(self, models: Sequence[Path], seed: int) -> StoredRun:
        options: dict[str, Any] = {name: getattr(self.arguments, name) or None for name in _AS_FOR_RUN}
        result = harness.run(*models, seed=seed, out=tempfile.mkdtemp(dir=self.folder), **options)
        return load_run(result.directory)

    def built(self, blocks: int) -> Path:
        path = self.folder / f"chain{blocks}.tflite"
        path.write_bytes(chain(blocks))
        return path

    def pair(self, old: Path, new: Path, truth: float, trial: int) -> None:
        started = time.monotonic()
        analysis = analyse(self.run([old, new], trial))
        wall_s = time.monotonic() - started
        self.values["seconds a trial"].append(wall_s)
        (ours,) = analysis.comparisons
        self.rates["warned `disturbed`"].append(any(cell.is_warned_of(DISTURBED) for cell in analysis.cells))
        self.rates["fell back to separate rounds"].append(not ours.alternated)
        answers = {"tflite-harness": peers.Answer(ours.verdict, ours.ratio, ours.interval)}
        if self.arguments.peers_every and trial % self.arguments.peers_every == 0:
            # Their runs alone take as long as our whole trial.
            runs = max(round(wall_s / 2 / ((analysis.cells[0].figures.mean_ns or 1) / 1e9)), 3)
            answers["one process"] = peers.welch(peers.one_process, old, new, runs)
            answers["litert-benchmark"] = peers.welch(peers.litert_benchmark, old, new, runs)
        for name, answer in answers.items():
            called = answer.verdict in _FALSE if truth == 1 else answer.verdict == "slower"
            self.rates[f"{name}: {'false verdict' if truth == 1 else 'found'}"].append(called)
            # A trial too short for an interval counts against it.
            self.rates[f"{name}: covers"].append(
                answer.interval is not None and answer.interval[0] <= truth <= answer.interval[1]
            )
            self.rates[f"{name}: gave a ratio"].append(answer.ratio is not None)
            if answer.ratio is not None:
                self.values[f"{name}: error in %"].append(100 * abs(answer.ratio / truth - 1))


def itself(bench: Bench) -> None:
    models = bench.arguments.models
    for trial in range(bench.arguments.trials):
        bench.pair(models[trial % len(models)], models[trial % len(models)], 1, trial)


def slowdown(bench: Bench) -> None:
    blocks = bench.arguments.blocks
    for trial in range(bench.arguments.trials):
        bench.pair(bench.built(blocks), bench.built(blocks + 1), (blocks + 1) / blocks, trial)


def crowded(bench: Bench) -> None:
    """Twice the work, beside programs that never rest. Only the longer inference is sure to be pre-empted."""
    with steady_load(_BUSY_PROGRAMS):
        for trial in range(bench.arguments.trials):
            bench.pair(bench.built(6), bench.built(12), 2, trial)


def twelve(bench: Bench) -> None:
    for trial in range(bench.arguments.trials):
        comparisons = analyse(bench.run(bench.arguments.models[:1] * 12, trial)).comparisons
        bench.rates["any false verdict"].append(any(comparison.verdict in _FALSE for comparison in comparisons))
        bench.rates["every comparison had an interval"].append(all(comparison.interval for comparison in comparisons))


def separate(bench: Bench) -> None:
    runs = [[bench.run([bench.built(blocks)], trial) for blocks in (20, 25)] for trial in range(bench.arguments.trials)]
    for size in (1, _RUNS_A_SIDE):
        groups = [runs[start : start + size] for start in range(0, len(runs) - size + 1, size)]
        old = [[pair[0] for pair in group] for group in groups]
        slower = [[pair[1] for pair in group] for group in groups]
        for name, pairs, verdicts in (
            ("false verdict", [*pairwise(old), *pairwise(slower)], _FALSE),
            ("25% found", list(zip(old, slower, strict=True)), ("slower",)),
        ):
            for first, second in pairs:
                comparison = compare_runs(first, second, Judging(), DEFAULT_DRIFT).twins[0].comparison
                bench.rates[f"{size} a side: {name}"].append(comparison is not None and comparison.verdict in verdicts)


def main() -> None:
    parts: dict[str, Callable[[Bench], None]] = {
        part.__name__: part for part in (itself, slowdown, crowded, twelve, separate)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("models", nargs="*", type=Path, help="for itself and twelve")
    parser.add_argument("--trials", type=int, default=100, help="under each load")
    parser.add_argument("--budget", type=float, help="as for run")
    parser.add_argument("--runtime", action="append", default=[], help="as for run")
    parser.add_argument("--delegate", default="xnnpack", help="as for run")
    for flag in ("--device", "--threads", "--margin"):
        parser.add_argument(flag, help="as for run")
    parser.add_argument("--blocks", type=int, default=20, help="of the old model in slowdown; the new has one more")
    parser.add_argument("--load", choices=("idle", "bursty"), help="only this one")
    parser.add_argument(
        "--peers-every", type=int, default=1, help="run the other methods in every Nth trial; 0 is never"
    )
    arguments = parser.parse_args()
    loads: dict[str, AbstractContextManager[object]] = {"idle": nullcontext(), "bursty": bursty_load()}
    if arguments.load:
        loads = {arguments.load: loads[arguments.load]}
    for name, load in ({"steady": nullcontext()} if arguments.part == "crowded" else loads).items():
        with tempfile.TemporaryDirectory() as folder, load:
            bench = Bench(arguments, Path(folder))
            parts[arguments.part](bench)
        for label, outcomes in bench.rates.items():
            low, high = stats.binomtest(sum(outcomes), len(outcomes)).proportion_ci()
            print(f"{name}: {label}: {sum(outcomes)} of {len(outcomes)} (95%: {low:.0%} to {high:.0%})", flush=True)
        for label, values in bench.values.items():
            print(f"{name}: {label}: median {statistics.median(values):.2g}, largest {max(values):.3g}", flush=True)


if __name__ == "__main__":
    main()
