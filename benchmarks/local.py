"""The local speed targets: python -m benchmarks.local TINY_MODEL MOBILENET [MORE_MODELS...]"""

import resource
import statistics
import sys

from benchmarks.command import HARNESS, run, verdict, wall_s
from benchmarks.fidelity import compare_with_bare_loop

# Its own process, as a runner has. It times as many runs as each line on stdin asks for.
_BARE_LOOP = """
import statistics, sys, time, numpy
from ai_edge_litert.interpreter import Interpreter
interpreter = Interpreter(sys.argv[1], num_threads=1)
interpreter.allocate_tensors()
for entry in interpreter.get_input_details():
    interpreter.set_tensor(entry["index"], (numpy.random.rand(*entry["shape"]) * 100).astype(entry["dtype"]))
for line in sys.stdin:
    latencies = []
    for _ in range(int(line) + 1):
        start = time.perf_counter_ns()
        interpreter.invoke()
        latencies.append(time.perf_counter_ns() - start)
    print(statistics.median(latencies[1:]), flush=True)
"""
_REPEATS = 5


def main(tiny: str, mobilenet: str, *others: str) -> None:
    for model in (tiny, *others, mobilenet):
        compare_with_bare_loop(model, None, [sys.executable, "-c", _BARE_LOOP, model], slack_ns=300)

    short = (tiny, "--delegate", "xnnpack", "--runs", 1, "--warmup", 1, "--rounds")
    round_ms = statistics.median((run(*short, 65).wall_s - run(*short, 5).wall_s) / 60 * 1e3 for _ in range(_REPEATS))
    python_ms = 1e3 * min(wall_s(sys.executable, "-c", "import ai_edge_litert.interpreter") for _ in range(_REPEATS))
    print(f"one more round: {round_ms:.1f} ms, {round_ms / python_ms:.2f} of a new Python: {verdict(round_ms <= 30)}")

    pairs = [(wall_s(*HARNESS, "--help"), wall_s(sys.executable, "-c", "")) for _ in range(3 * _REPEATS)]
    help_s, empty_s = map(statistics.median, zip(*pairs, strict=True))
    print(f"--help: {help_s:.3f} s, {help_s / empty_s:.1f} times an empty Python: {verdict(help_s <= 0.2)}")

    default_s = run(mobilenet, "--delegate", "builtin,xnnpack", "--threads", "1,2").wall_s
    print(f"four cells by default: {default_s:.1f} s: {verdict(default_s <= 15)}")

    for budget_s in (2, 20):
        timed = run(tiny, "--delegate", "xnnpack", "--budget", budget_s)
        # The largest of all children so far, so it is an upper bound.
        peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3
        runs = timed.cells[0]["runs"]
        print(f"--budget {budget_s}: {runs:,} runs, {timed.stored_bytes / 1e6:.1f} MB stored, {peak_mb:.0f} MB peak")


if __name__ == "__main__":
    main(*sys.argv[1:])
