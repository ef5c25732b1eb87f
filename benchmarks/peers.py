"""How two models are usually compared: one process each, and Welch's t-test on its runs."""

import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from scipy import stats

_ONE_PROCESS = """
import json, sys, time, numpy
from ai_edge_litert.interpreter import Interpreter
interpreter = Interpreter(sys.argv[1], num_threads=1)
interpreter.allocate_tensors()
latencies = []
for _ in range(int(sys.argv[2]) + 5):
    start = time.perf_counter_ns()
    interpreter.invoke()
    latencies.append(time.perf_counter_ns() - start)
print(json.dumps([numpy.mean(latencies[5:]), numpy.std(latencies[5:], ddof=1)]))
"""


@dataclass(frozen=True)
class Answer:
    verdict: str
    ratio: float | None
    interval: tuple[float, float] | None


# Each returns the mean and the standard deviation of that many runs.
Method = Callable[[Path, int], tuple[float, float]]


def one_process(model: Path, runs: int) -> tuple[float, float]:
    done = subprocess.run([sys.executable, "-c", _ONE_PROCESS, model, str(runs)], capture_output=True, check=True)
    mean, deviation = json.loads(done.stdout)
    return mean, deviation


def litert_benchmark(model: Path, runs: int) -> tuple[float, float]:
    with tempfile.NamedTemporaryFile() as result:
        flags = ["--model", str(model), "--num_runs", str(runs), "--num_threads", "1", "--result_json", result.name]
        subprocess.run([Path(sys.executable).with_name("litert-benchmark"), *flags], capture_output=True, check=True)
        latency = json.load(result)["latency"]
    return latency["avg_ms"], latency["std_ms"]


def welch(method: Method, old: Path, new: Path, runs: int) -> Answer:
    (old_mean, old_deviation), (new_mean, new_deviation) = method(old, runs), method(new, runs)
    reach = stats.t.ppf(0.975, 2 * runs - 2) * math.hypot(old_deviation, new_deviation) / math.sqrt(runs)
    low, high = (new_mean - reach) / old_mean, (new_mean + reach) / old_mean
    verdict = "unclear"
    if low > 1:
        verdict = "slower"
    elif high < 1:
        verdict = "faster"
    return Answer(verdict, new_mean / old_mean, (low, high))
