"""One model in one Interpreter: start it, time it, read its outputs."""

from __future__ import annotations

import contextlib
import gc
import os
import warnings
from array import array
from collections.abc import Iterator
from time import perf_counter_ns, sleep
from typing import Any

import numpy as np
from channel import Events, Job, RunnerError
from numpy.typing import NDArray
from observer import Observer
from tensors import to_bytes

_RESOLVERS = {
    "builtin": "BUILTIN_WITHOUT_DEFAULT_DELEGATES",
    "reference": "BUILTIN_REF",
    # This one applies XNNPACK to whatever is left when tensors are first allocated.
    "xnnpack": "BUILTIN",
    "external": "BUILTIN",
}
_NO_SUCH_SUBGRAPH = 1 << 30


class LoadedModel:
    def __init__(self, module: Any, job: Job, samples: list[list[tuple[int, NDArray[Any]]]], events: Events) -> None:
        if job.delegate not in _RESOLVERS or (job.options and job.delegate != "external"):
            raise RunnerError("unavailable", f"the Python runner cannot run {job.delegate} as asked")
        self._module = module
        self._job = job
        self._samples = samples
        self._events = events
        self._observer = Observer()
        self._invocations = 0
        self._due_ns = 0
        self._spent_ns: dict[str, int] = {}
        self._start()

    @property
    def _wrapper(self) -> Any:
        """The public methods reach only the first subgraph, and apply delegates before inputs can be resized.

        It is never kept: the Interpreter refuses to run while anything else refers to it.
        """
        return self._interpreter._interpreter

    @contextlib.contextmanager
    def _step(self, name: str) -> Iterator[None]:
        self._events.emit("step", name=name)
        started_ns = perf_counter_ns()
        try:
            yield
        except (RuntimeError, ValueError, MemoryError) as error:
            raise RunnerError("failed", str(error) or type(error).__name__) from error
        self._spent_ns[name] = self._spent_ns.get(name, 0) + perf_counter_ns() - started_ns

    def _start(self) -> None:
        job = self._job
        # TensorFlow's Interpreter warns that it is deprecated, and the time to print that is not the model's.
        warnings.simplefilter("ignore")
        shapes = [(tensor.index, np.array(tensor.shape, np.int32)) for tensor in job.inputs]
        with self._step("load"):
            self._interpreter = self._module.Interpreter(
                model_path=os.fsencode(job.model or ""),
                num_threads=job.threads,
                experimental_op_resolver_type=getattr(self._module.OpResolverType, _RESOLVERS[job.delegate]),
            )
            for index, shape in shapes:
                self._wrapper.ResizeInputTensor(index, shape, False, job.subgraph)
        if job.delegate == "external":
            self._apply_external()
            self.report_plan("external")
        if _RESOLVERS[job.delegate] == "BUILTIN":
            self._apply_xnnpack()
        with self._step("allocate"):
            self._wrapper.AllocateTensors(job.subgraph)
        self._events.emit(
            "ready", **{f"{name}_ns": self._spent_ns.get(name) for name in ("load", "delegate", "allocate")}
        )

    def _apply_xnnpack(self) -> None:
        nodes = self._wrapper.NumNodes()
        # The binding applies XNNPACK and only then checks the index, which parts delegating from allocating.
        with self._step("delegate"), contextlib.suppress(ValueError):
            self._wrapper.AllocateTensors(_NO_SUCH_SUBGRAPH)
        if self._wrapper.NumNodes() == nodes:
            # Older bindings, such as tflite-runtime's, apply it only when given no index at all.
            # A failure that matters will recur when the signature's own tensors are allocated.
            with self._step("delegate"), contextlib.suppress(RuntimeError):
                self._wrapper.AllocateTensors()

    def _apply_external(self) -> None:
        with self._step("delegate"):
            try:
                self._delegate = self._module.load_delegate(self._job.delegate_library, self._job.options)
            except (OSError, ValueError, AttributeError) as error:
                raise RunnerError("unavailable", str(error)) from error
            try:
                self._wrapper.ModifyGraphWithDelegate(self._delegate._get_native_delegate_pointer())
            except (RuntimeError, ValueError) as error:
                # The runtime has restored the graph, and the plan will show it.
                self._events.emit("log", message=str(error))

    def report_plan(self, after: str) -> None:
        self._events.emit("plan", after=after, subgraphs=self._observer.plans(self._wrapper))

    def _await_slot(self) -> None:
        now_ns = perf_counter_ns()
        sleep(max(self._due_ns - now_ns, 0) / 1e9)
        # A late run starts a new schedule. Catching up would run back to back, which pacing is meant to avoid.
        self._due_ns = max(self._due_ns, now_ns)

    def _end_slot(self, end_ns: int) -> bool:
        """Say whether the run missed its deadline."""
        deadline_ns = self._due_ns + self._job.period_ns
        self._due_ns = max(deadline_ns, end_ns + self._job.delay_ns)
        return self._job.period_ns > 0 and end_ns > deadline_ns

    def burst(self, warmups: int, runs: int, limit_ns: int) -> None:
        interpreter, subgraph, samples = self._interpreter, self._job.subgraph, self._samples

        def invoke() -> None:
            """The steps of Interpreter.invoke, for any subgraph, so that the time is what a Python caller sees."""
            interpreter._ensure_safe()
            interpreter._interpreter.Invoke(subgraph)

        clock = perf_counter_ns
        starts, latencies = array("q"), array("q")
        paced = bool(self._job.period_ns or self._job.delay_ns)
        missed = 0
        gc.disable()
        with self._step("invoke"):
            deadline_ns = clock() + limit_ns
            for turn in range(self._invocations, self._invocations + warmups + runs):
                if paced:
                    self._await_slot()
                # Every time, because the runtime may reuse an input's memory during an inference.
                for index, values in samples[turn % len(samples)]:
                    interpreter._interpreter.SetTensor(index, values, subgraph)
                start_ns = clock()
                invoke()
                end_ns = clock()
                starts.append(start_ns)
                latencies.append(end_ns - start_ns)
                if paced:
                    missed += self._end_slot(end_ns) and len(starts) > warmups
                if end_ns >= deadline_ns:
                    break
        self._invocations += len(starts)
        self._events.emit(
            "samples",
            warmups=min(warmups, len(starts)),
            start_ns=starts.tolist(),
            latency_ns=latencies.tolist(),
            missed=missed,
        )

    def report_outputs(self) -> None:
        subgraph = self._job.subgraph
        with self._step("invoke"):
            self._wrapper.ResetVariableTensors()
            for index, values in self._samples[self._invocations % len(self._samples)]:
                self._wrapper.SetTensor(index, values, subgraph)
            self._wrapper.Invoke(subgraph)
        self._invocations += 1
        for position, tensor in enumerate(self._job.outputs):
            shape, data = [], b""
            # The binding refuses tensors that are empty, unallocated or opaque.
            with contextlib.suppress(ValueError):
                shape = self._wrapper.TensorSize(tensor.index, subgraph).tolist()
                data = to_bytes(self._wrapper.GetTensor(tensor.index, subgraph), tensor.dtype)
            self._events.emit("output", data, position=position, shape=shape, size_bytes=len(data))
