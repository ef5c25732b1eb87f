"""Serve one job, in this process or in a fork of it."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, NoReturn

import system
import threads
from channel import PROTOCOL, Events, Job, RunnerError, number, read_commands, read_job
from runtimes import Runtime, import_runtime

if TYPE_CHECKING:
    from timing import Timed

_CAPABILITIES = ["builtin", "xnnpack", "reference", "external"]
_MOST_RUNS_IN_A_BURST = 100_000


def _import_ahead(events: Events, runtime: str) -> None:
    events.emit("step", name="import")
    import_runtime(runtime)
    import pipeline  # noqa: F401 - once here, and not in every job


def serve_loaded(events: Events, runtime: str) -> NoReturn:
    """Import the runtime while the host is busy with other things. Only a job that has a model ends the process."""
    _import_ahead(events, runtime)
    while True:
        serve_job(events)


def serve_forked(events: Events, runtime: str) -> None:
    """Return in each child. The parent only imports the runtime, and ends as its first failed child does."""
    _import_ahead(events, runtime)
    for child in iter(os.fork, 0):
        status = os.waitpid(child, 0)[1]
        if os.WIFSIGNALED(status):
            if os.WTERMSIG(status) != signal.SIGKILL:
                signal.signal(os.WTERMSIG(status), signal.SIG_DFL)
            os.kill(os.getpid(), os.WTERMSIG(status))
        if status:
            os._exit(os.WEXITSTATUS(status))
    system.die_with_parent()


def serve_job(events: Events) -> None:
    events.emit("hello", protocol=PROTOCOL, runner="python", pid=os.getpid())
    system.hide_stdin()
    stages = read_job()
    job = stages[0]
    threads.pin(job.cores)
    events.emit("step", name="import")
    runtime = import_runtime(job.runtime)
    # A fork copies one thread only, and macOS's frameworks do not survive it.
    forks = sys.platform == "linux" and system.thread_count() == 1
    capabilities = list(_CAPABILITIES)
    if forks:
        capabilities.append("fork")
    if runtime.name == "tensorflow":
        capabilities.append("savedmodel")
    events.emit(
        "runtime", name=runtime.name, version=runtime.version, library=runtime.library, capabilities=capabilities
    )
    if job.model is not None:
        _serve_models(events, stages, runtime, read_commands(job.lifeline))
    events.emit("done")


def _serve_commands(events: Events, timed: Timed, commands: Iterator[list[str]]) -> list[int] | None:
    """Return the cores in force, or those that were before the first move."""
    before_moves = None
    for command, *values in commands:
        if command == "burst" and len(values) == 3:
            warmups, runs, limit_ns = map(number, values)
            if warmups + runs > _MOST_RUNS_IN_A_BURST:
                raise RunnerError("job", f"a burst has {_MOST_RUNS_IN_A_BURST} runs at most")
            timed.burst(warmups, runs, limit_ns)
        elif command == "order":
            timed.set_order(list(map(number, values)))
        elif command == "move":
            before_moves = before_moves or threads.cores_in_force()
            threads.move(list(map(number, values)))
        elif command == "rest" and len(values) == 1:
            events.emit("rested", is_idle=threads.await_idle_workers(number(values[0])))
        elif command == "outputs" and not values:
            timed.report_outputs()
        elif command == "finish" and not values:
            return before_moves or threads.cores_in_force()
        else:
            raise RunnerError("job", f"unknown or incomplete command: {command}")
    raise RunnerError("job", "the commands ended before: finish")


def _serve_models(events: Events, stages: list[Job], runtime: Runtime, commands: Iterator[list[str]]) -> None:
    # Only now is NumPy known to be there.
    from model import LoadedModel
    from pipeline import Pipeline
    from samples import Samples
    from saved_model import LoadedSavedModel, import_tensorflow

    job = stages[0]
    frames = max(stage.samples for stage in stages)
    samples = [Samples(stage, frames) for stage in stages]
    unconverted = job.delegate == "savedmodel" and runtime.name == "tensorflow"
    tensorflow = import_tensorflow() if unconverted else None
    baseline_rss_bytes, baseline_threads = system.peak_rss_bytes(), system.thread_count()
    suspended_ns = system.suspended_ns()
    model: Timed
    if len(stages) > 1 or job.times > 1:
        model = Pipeline(runtime.module, stages, samples, events)
    elif unconverted:
        model = LoadedSavedModel(tensorflow, job, samples[0], events)
    else:
        model = LoadedModel(runtime.module, job, samples[0], events)
    ready_rss_bytes = system.peak_rss_bytes()
    cores = _serve_commands(events, model, commands)
    thread_count = system.thread_count()
    events.emit(
        "usage",
        baseline_rss_bytes=baseline_rss_bytes,
        ready_rss_bytes=ready_rss_bytes,
        peak_rss_bytes=system.peak_rss_bytes(),
        last_rss_bytes=system.memory_bytes("VmRSS"),
        last_anonymous_rss_bytes=system.memory_bytes("RssAnon"),
        threads_started=None if thread_count is None or baseline_threads is None else thread_count - baseline_threads,
        cores=cores,
        slept_ns=system.suspended_ns() - suspended_ns,
    )
    # Last, because observing prepares the graph again, which could change its time or memory.
    model.report_plan("all")
    events.emit("done")
    # Before the model's destructors run.
    os._exit(0)
