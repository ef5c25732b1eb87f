"""How soon a local run answers: python -m benchmarks.answers [TRIALS]

Times are set against a bare script that imports the runtime, loads the model and invokes it once, in turns with it.
"""

import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.command import HARNESS, run, verdict, wall_s
from benchmarks.known_slowdown import chain

_BARE = """
import sys
from ai_edge_litert.interpreter import Interpreter
interpreter = Interpreter(sys.argv[1])
interpreter.allocate_tensors()
interpreter.invoke()
"""
_TARGET_NS = 1_000_000
_ONE_INFERENCE = ("--delegate", "xnnpack", "--rounds", 1, "--runs", 1, "--warmup", 0, "--no-check")
_NO_MEASURING = ("--num_runs=1", "--min_secs=0", "--warmup_runs=1", "--warmup_min_secs=0")


def _millisecond_model(folder: str) -> Path:
    model = Path(folder, "model.tflite")
    model.write_bytes(chain(10))
    block_ns = run(model, "--delegate", "xnnpack", "--rounds", 3).cells[0]["median_ns"] / 10
    model.write_bytes(chain(max(round(_TARGET_NS / block_ns), 1)))
    return model


def _printed_run_s(*arguments: object) -> float:
    """With the summary that people get, whose imports JSON does not need."""
    with tempfile.TemporaryDirectory() as folder:
        return wall_s(*HARNESS, "run", *arguments, "--out", folder)


def _benchmark_model_s(model: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return wall_s(*HARNESS, "benchmark-model", f"--graph={model}", *_NO_MEASURING, f"--out={folder}")


def main(trials: int = 10) -> None:
    with tempfile.TemporaryDirectory() as folder:
        model = _millisecond_model(folder)

        def against_bare(name: str, target: float, measure_s: Callable[[], float]) -> None:
            pairs = [(measure_s(), wall_s(sys.executable, "-c", _BARE, model)) for _ in range(trials)]
            ours_s, bare_s = map(statistics.median, zip(*pairs, strict=True))
            print(f"{name}: {ours_s:.2f} s, {ours_s / bare_s:.1f} times bare: {verdict(ours_s / bare_s <= target)}")

        def share(name: str, target: float, verdicts: tuple[str, ...], *flags: object) -> None:
            runs = [run(model, *flags, "--seed", seed) for seed in range(2 * trials)]
            met = sum(timed.comparisons[0]["verdict"] in verdicts for timed in runs)
            rounds = statistics.median(timed.cells[0]["rounds"] for timed in runs)
            seconds = statistics.median(timed.wall_s for timed in runs)
            warned = sum(any(told["code"] == "disturbed" for told in timed.cells[0]["warnings"]) for timed in runs)
            print(
                f"{name}: {met} of {len(runs)}, in {seconds:.1f} s and {rounds:g} rounds, {warned} of them warned "
                f"`disturbed`: {verdict(met >= target * len(runs))}"
            )

        against_bare("the smallest run", 4, lambda: _printed_run_s(model, *_ONE_INFERENCE))
        against_bare("benchmark-model", 4, lambda: _benchmark_model_s(model))
        against_bare("a default run", 25, lambda: _printed_run_s(model))
        share("a model against itself is the same", 0.9, ("same",), model, "--delegate", "xnnpack")
        share("--budget 3 gives a verdict", 0.75, ("faster",), "--delegate", "builtin,xnnpack", "--budget", 3)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
