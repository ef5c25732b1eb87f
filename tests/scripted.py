"""A target whose runners are scripts: latencies and faults are chosen by the test, and no time passes."""

import json
from collections import Counter
from dataclasses import dataclass, field
from urllib.parse import unquote

from harness.results.records.devices import Cluster, Condition, DeviceFacts
from harness.targets.base import DeviceLostError, Target, Traits
from harness.targets.process import Exit, Process

SPEEDS_NS = {"builtin": 4_000_000, "xnnpack": 1_000_000, "reference": 40_000_000}


@dataclass
class Burst:
    """One that the target was asked for."""

    delegate: str
    process: int  # how many of this delegate's came before
    warmups: int
    runs: int
    cores: tuple | None  # that it had been moved to; only a slice has them


@dataclass
class Script:
    # From the delegate, the number of its process and of the inference in that, to nanoseconds.
    latency_ns: object = lambda delegate, process, inference: SPEEDS_NS[delegate]
    # From the delegate and the number of its process, to the share of its time in which it waited for a core.
    waiting: object = lambda delegate, process: 0
    threads_started: int = 0
    cores: tuple = (0,)
    clusters: tuple = (Cluster((0,), None),)
    # By delegate and the number of its process: crash, fail, drop or gone.
    faults: dict = field(default_factory=dict)
    thermal_statuses: list = field(default_factory=list)  # one for each reading; the last stays
    bursts: list = field(default_factory=list)
    alternating: set = field(default_factory=set)  # the delegate and number of each process that has begun its slices
    restless: tuple = ()  # the delegates whose workers never stop
    available_memory_bytes: int | None = None  # each process takes 10 MB


class ScriptedProcess(Process):
    def __init__(self, target):
        super().__init__()
        self._target, self._script = target, target.script
        self._job, self._inferences, self._cores = {}, 0, None
        self._emit("hello", protocol=1, runner="scripted", pid=1)

    def _emit(self, event, **fields):
        self._on_stdout(json.dumps({"event": event, **fields}).encode() + b"\n")

    def send(self, data):
        for key, *words in (map(unquote, line.split(" ")) for line in data.decode().splitlines()):
            if self.exit is None:
                getattr(self, f"_on_{key}", lambda *words, key=key: self._job.update({key: words}))(*words)

    def _on_start(self):
        self._emit(
            "runtime", name="scripted", version="1", library=__file__, capabilities=["builtin", "xnnpack", "reference"]
        )
        if "model" not in self._job:
            self._emit("done")
            return self._emit("hello", protocol=1, runner="scripted", pid=1)
        (self._delegate,) = self._job["delegate"]
        self._number = self._target.started[self._delegate]
        self._target.started[self._delegate] += 1
        self._emit("ready", load_ns=1000, delegate_ns=None, allocate_ns=1000)

    def _on_burst(self, warmups, runs, limit_ns):
        if fault := self._script.faults.get((self._delegate, self._number)):
            return self._go_wrong(fault)
        starts_ns, latencies_ns = [], []
        while len(latencies_ns) < int(warmups) + int(runs) and (not latencies_ns or sum(latencies_ns) < int(limit_ns)):
            starts_ns.append(self._target.clock_ns)
            latencies_ns.append(self._script.latency_ns(self._delegate, self._number, self._inferences))
            self._target.clock_ns += latencies_ns[-1]
            self._inferences += 1
        warmups = min(int(warmups), len(latencies_ns))
        span_ns = sum(latencies_ns)
        wait_ns = round(span_ns * self._script.waiting(self._delegate, self._number))
        self._script.bursts.append(Burst(self._delegate, self._number, warmups, len(starts_ns) - warmups, self._cores))
        spent = {"span_ns": span_ns, "cpu_ns": span_ns - wait_ns, "wait_ns": wait_ns}
        self._emit("samples", warmups=warmups, start_ns=starts_ns, latency_ns=latencies_ns, missed=0, **spent)

    def _on_move(self, *cores):
        self._cores = tuple(map(int, cores))
        self._script.alternating.add((self._delegate, self._number))

    def _on_rest(self, limit_ns):
        self._emit("rested", is_idle=self._delegate not in self._script.restless)

    def _go_wrong(self, fault):
        self._emit("step", name="invoke")
        if fault == "fail":
            self._emit("error", kind="failed", message="the script gave up")
        self._target.is_gone = fault == "gone"
        self._end({"crash": Exit(signal="SIGSEGV"), "fail": Exit(1)}.get(fault, Exit()))

    def _on_finish(self):
        memory = ("baseline", "ready", "peak", "last", "last_anonymous")
        threads = {"threads_started": self._script.threads_started, "cores": self._script.cores}
        self._emit("usage", **{f"{name}_rss_bytes": 10**7 for name in memory}, **threads, slept_ns=0)
        self._finish()

    def _finish(self):
        self._emit("done")
        self._end(Exit(0))

    def close(self):
        pass


class ScriptedTarget(Target):
    """It passes for this machine, so that its runner needs no files."""

    traits = Traits(is_host=True)

    def __init__(self, progress, script):
        super().__init__(progress)
        self.script = script
        self.facts = DeviceFacts("local", "scripted", ("none",), clusters=script.clusters)
        self.started = Counter()
        self.clock_ns = 0
        self.is_gone = False

    def try_lock(self):
        return True

    def stage(self, files):
        return [file.name for file in files]

    def find_python(self, where):
        return where

    def python_runner(self):
        return "runner"

    def sha256_of(self, path):
        return "0" * 64

    def scratch_folder(self):
        return "scratch"

    def is_empty(self, folder):
        return False

    def start(self, command, environment):
        return ScriptedProcess(self)

    def condition(self):
        statuses = self.script.thermal_statuses
        if not statuses:
            return None
        return Condition(statuses.pop(0) if len(statuses) > 1 else statuses[0])

    def available_memory_bytes(self):
        return self.script.available_memory_bytes

    def reconnect(self):
        if self.is_gone:
            raise DeviceLostError("the script keeps it away")

    def close(self):
        pass
