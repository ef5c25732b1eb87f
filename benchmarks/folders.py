"""A sorted folder's ratio, and a large folder's memory: python -m benchmarks.folders [TRIALS [FLAG...]]"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.command import run, verdict
from harness.model.writer import ModelWriter, Options

TINY_CNN = Path(__file__).parents[1] / "models" / "tiny_cnn.tflite"
WITHIN = 0.05


def countdown(step: float) -> bytes:
    """while x > 0: x -= step"""
    model = ModelWriter()
    main, condition, body = model.graph(), model.graph(None), model.graph(None)
    loop = Options("WhileOptions", {0: np.int32(1), 1: np.int32(2)})
    main.output("y", main.op("WHILE", [main.input("x", [1])], main.tensor([1]), loop))
    for graph, op, number, dtype in ((condition, "GREATER", 0, "bool"), (body, "SUB", step, "float32")):
        operands = [graph.input("x", [1]), graph.constant(np.array([number], np.float32))]
        graph.output("y", graph.op(op, operands, graph.tensor([1], dtype)))
    return model.to_bytes()


def ratios(folder: Path, trials: int, flags: tuple[str, ...]) -> bool:
    """The second model makes twice the passes on every sample, and the samples rise from 100 passes to 2,098."""
    models = [folder / "once.tflite", folder / "twice.tflite"]
    for path, step in zip(models, (1, 0.5), strict=True):
        path.write_bytes(countdown(step))
    samples = folder / "rising"
    samples.mkdir()
    for number in range(1000):
        np.save(samples / f"{number:04}.npy", np.array([100 + 2 * number], np.float32))
    found = [
        run(*models, "--delegate", "builtin", "--input", samples, "--seed", seed, *flags).comparisons[0]["ratio"]
        for seed in range(trials)
    ]
    met = all(abs(ratio / 2 - 1) <= WITHIN for ratio in found)
    print(f"a true ratio of 2 came out as {min(found):.3f} to {max(found):.3f} in {trials} runs: {verdict(met)}")
    return met


def memory(folder: Path, flags: tuple[str, ...]) -> bool:
    samples = folder / "pictures"
    samples.mkdir()
    for number in range(5000):
        np.save(samples / f"{number}.npy", np.full((96, 96, 3), number % 256, np.uint8))
    one, many = (
        run(TINY_CNN, "--delegate", "xnnpack", "--input", given, "--rounds", 3, *flags).cells[0]["peak_rss_bytes"]
        for given in (samples / "0.npy", samples)
    )
    met = bool(abs(many / one - 1) <= WITHIN)
    print(f"peak memory on 5,000 samples is {many / one:.3f} of the {one / 1e6:.1f} MB on one: {verdict(met)}")
    return met


def main(trials: str = "11", *flags: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        return int(not all([ratios(Path(folder), int(trials), flags), memory(Path(folder), flags)]))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
