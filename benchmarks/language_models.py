"""SmolLM2 beside Google's command and NumPy: python -m benchmarks.language_models LITERT_LM TRIALS [FLAG...]

LITERT_LM is the path of the `litert-lm` command in its virtual environment. Each trial is a default run of ours, with
the flags, and then that command in both of our configurations on the CPU.
"""

import re
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.command import cost, run, verdict
from benchmarks.smollm2 import checkpoint, reference
from benchmarks.smollm2.graphs import CONTEXT_TOKENS
from benchmarks.smollm2.packing import write_model
from harness.inputs.scored_text import DEFAULT_TEXT
from harness.stats.intervals import median_interval

# By our thread count. Without flags, Google's command has the engine's default.
_THEIR_FLAGS = {1: ["--cpu-thread-count=1", "--cache=no"], 4: []}
_THEIR_LINES = {"prefill": "Prefill speed", "decode": "Decode speed", "first token": "Time to first token"}
_MOST_TIMES_AS_LONG = 4
Figures = dict[str, float]


def _theirs(command: str, model: Path, threads: int) -> tuple[Figures, float]:
    """With the time that it took."""
    tokens = ["--prefill-tokens=256", "--decode-tokens=64", f"--max-num-tokens={CONTEXT_TOKENS}"]
    python = Path(command).with_name("python")
    done = cost([python, "-m", "litert_lm_cli.main", "benchmark", model, *tokens, *_THEIR_FLAGS[threads]])
    printed = dict(re.findall(r"^(.+): +([0-9.]+) ", done.stdout, re.MULTILINE))
    figures = {name: float(printed[line]) for name, line in _THEIR_LINES.items()}
    return figures | {"memory": done.peak_rss_bytes / 1e6}, done.wall_s


def _ours(cell: dict[str, Any]) -> Figures:
    llm = cell["llm"]
    return {
        "prefill": llm["prefill_tokens_per_s"],
        "decode": llm["decode_tokens_per_s"],
        "first token": llm["first_token_ns"] / 1e9,
        "memory": cell["peak_rss_bytes"] / 1e6,
    }


def _compared(pairs: Sequence[tuple[float, float]]) -> str:
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    ratios = [first / second for first, second in pairs]
    interval = " ({:.2f} to {:.2f})".format(*bounds) if (bounds := median_interval(ratios)) else ""
    return f"{ours:.3g} against {theirs:.3g}, a ratio of {statistics.median(ratios):.2f}{interval}"


def _measure(command: str, model: Path, trials: int, flags: Sequence[str]) -> float:
    """Print the speeds, and return our perplexity."""
    # Google's command then finds its cache filled, as it does on every use but the first.
    _theirs(command, model, 4)
    pairs: dict[tuple[int, str], list[tuple[float, float]]] = {}
    walls_s = []
    for _ in range(trials):
        timed, their_wall_s = run(model, *flags), 0.0
        cells = [cell for cell in timed.cells if cell["delegate"] == "xnnpack"]
        for cell in cells:
            theirs, wall_s = _theirs(command, model, cell["threads"])
            their_wall_s += wall_s
            for name, figure in _ours(cell).items():
                pairs.setdefault((cell["threads"], name), []).append((figure, theirs[name]))
        walls_s.append((timed.wall_s, their_wall_s))
    for (threads, name), both in pairs.items():
        print(f"  {threads} threads, {name}: {_compared(both)}")
    is_quick = statistics.median(ours / theirs for ours, theirs in walls_s) <= _MOST_TIMES_AS_LONG
    print(f"  seconds for both configurations: {_compared(walls_s)}: {verdict(is_quick)}")
    return float(cells[0]["llm"]["perplexity"])


def main(command: str, trials: str, *flags: str) -> None:
    for bits in (8, 4):
        with tempfile.TemporaryDirectory() as folder:
            weights = checkpoint.load(bits)
            model, independent = write_model(weights, Path(folder)), reference.perplexity(weights, DEFAULT_TEXT)
            print(f"int{bits}, in tokens a second, seconds and MB:")
            ours = _measure(command, model, int(trials), flags)
        # NumPy has the same weights, but does not round each layer's input to 8 bits, as XNNPACK does.
        print(f"  perplexity: {ours:.2f} against NumPy's {independent:.2f}: {ours / independent - 1:+.1%}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
