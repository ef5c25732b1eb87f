"""Compare a runner's median with a bare loop's.

The two processes take turns in short bursts on one core, because this finds a 1% difference on a noisy machine
and separate runs do not. The runner is started and driven by the code that `run` uses.
"""

import os
import statistics
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from benchmarks.command import verdict
from harness.api.running import settings_for
from harness.plan.planner import make_plan
from harness.progress import Progress
from harness.runner.job import start_job
from harness.units import format_ns

_PROCESSES = 11
_BURSTS = 15
_BURST_NS = 3_000_000


def compare_with_bare_loop(model: str, runtime: str | None, bare_command: Sequence[str], slack_ns: int) -> None:
    settings = settings_for([model], {"delegate": "xnnpack", "runtime": runtime})
    ratios, bare_medians_ns = [], []
    with ExitStack() as stack:
        stack.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
        plan = make_plan(settings, [], Progress(), stack)
        for _ in range(_PROCESSES):
            pipes = subprocess.PIPE
            with (
                start_job(plan.launchers[0], plan.cells[0].job) as job,
                subprocess.Popen(bare_command, stdin=pipes, stdout=pipes, stderr=subprocess.DEVNULL, text=True) as bare,
            ):
                assert bare.stdin
                assert bare.stdout
                runs = min(max(_BURST_NS // min(job.burst(5, 0).latency_ns), 2), 2000)
                pairs = []
                for _ in range(_BURSTS):
                    print(runs, file=bare.stdin, flush=True)
                    pairs.append((float(bare.stdout.readline()), statistics.median(job.burst(1, runs).latency_ns[1:])))
                job.finish()
            ratios.append(statistics.median(ours_ns / bare_ns for bare_ns, ours_ns in pairs))
            bare_medians_ns.append(statistics.median(bare_ns for bare_ns, _ in pairs))
    ratio, bare_ns = statistics.median(ratios), statistics.median(bare_medians_ns)
    met = abs(ratio - 1) <= 0.01 or abs(ratio - 1) * bare_ns <= slack_ns
    print(f"{Path(model).name}: {ratio:.4f} of a bare loop's {format_ns(bare_ns)}: {verdict(met)}")
