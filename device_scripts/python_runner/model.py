"""One model in one Interpreter: start it, time it, read its outputs."""

from __future__ import annotations

import contextlib
import os
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from channel import Events, Job, RunnerError
from observer import Observer
from runtimes import numpy_misfit
from samples import Samples
from tensors import to_bytes
from timing import Timed

# The outputs whose largest values can be sent as their places, in a byte each.
_RANKED, _MOST_PLACES = ("float32", "int8", "uint8"), 256
_RESOLVERS = {
    "builtin": "BUILTIN_WITHOUT_DEFAULT_DELEGATES",
    "reference": "BUILTIN_REF",
    # This one applies XNNPACK to whatever is left when tensors are first allocated.
    "xnnpack": "BUILTIN",
    "external": "BUILTIN",
}
_NO_SUCH_SUBGRAPH = _NO_SUCH_TENSOR = 1 << 30


class LoadedModel(Timed):
    def __init__(self, module: Any, job: Job, samples: Samples, events: Events) -> None:
        if job.delegate not in _RESOLVERS or (job.options and job.delegate != "external"):
            raise RunnerError("unavailable", f"the Python runner cannot run {job.delegate} as asked")
        super().__init__(job, samples, events)
        self._module = module
        self._observer = Observer()
        self._start()

    @property
    def _wrapper(self) -> Any:
        """The public methods reach only the first subgraph, and apply delegates before inputs can be resized.

        It is never kept: the Interpreter refuses to run while anything else refers to it.
        """
        return self._interpreter._interpreter

    def _start(self) -> None:
        job = self._job
        # TensorFlow's Interpreter warns that it is deprecated, and the time to print that is not the model's.
        warnings.simplefilter("ignore")
        resolver = _RESOLVERS["builtin" if job.plain_leftovers and job.delegate == "external" else job.delegate]
        shapes = [(tensor.index, np.array(tensor.shape, np.int32)) for tensor in job.inputs]
        with self._step("load"):
            try:
                self._interpreter = self._module.Interpreter(
                    model_path=os.fsencode(job.model or ""),
                    num_threads=job.threads,
                    experimental_op_resolver_type=getattr(self._module.OpResolverType, resolver),
                )
            except SystemError as error:
                raise numpy_misfit() or RunnerError("failed", str(error)) from error
        self._subgraph = self._subgraph_arguments()
        with self._step("load"):
            for index, shape in shapes:
                self._wrapper.ResizeInputTensor(index, shape, False, *self._subgraph)
        if job.delegate == "external":
            self._apply_external()
            self.report_plan("external")
        if resolver == "BUILTIN":
            self._apply_xnnpack()
        with self._step("allocate"):
            self._wrapper.AllocateTensors(*self._subgraph)
        self._report_ready()

    def _subgraph_arguments(self) -> tuple[int, ...]:
        """What ends each call to the binding. Coral's, which is of release 2.5, takes no subgraph."""
        try:
            with contextlib.suppress(ValueError):
                self._wrapper.GetTensor(_NO_SUCH_TENSOR, 0)
        except TypeError:
            if self._job.subgraph:
                raise RunnerError("unavailable", "this runtime runs only a model's first signature.") from None
            return ()
        return (self._job.subgraph,)

    def _apply_xnnpack(self) -> None:
        nodes = self._wrapper.NumNodes()
        # The binding applies XNNPACK and only then checks the index, which parts delegating from allocating.
        with self._step("delegate"), contextlib.suppress(ValueError, TypeError):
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

    def _set_inputs(self) -> None:
        self._samples.advance()
        self.copy_inputs()

    def copy_inputs(self) -> None:
        for tensor, values in zip(self._job.inputs, self._samples.values):
            if tensor.dtype == "string" and not tensor.shape:
                # The binding takes a scalar's memory for the string, and that of an object is a pointer.
                values = np.array(values.item())
            self._interpreter._interpreter.SetTensor(tensor.index, values, *self._subgraph)

    def invoker(self) -> Callable[[], None]:
        interpreter, subgraph = self._interpreter, self._subgraph

        def invoke() -> None:
            """The steps of Interpreter.invoke, for any subgraph, so that the time is what a Python caller sees."""
            interpreter._ensure_safe()
            interpreter._interpreter.Invoke(*subgraph)

        return invoke

    def _shape_of(self, tensor_index: int) -> list[int]:
        subgraph = self._job.subgraph
        try:
            return list(self._wrapper.TensorSize(tensor_index, subgraph).tolist())
        except TypeError:
            # Up to tflite-runtime 2.11 it takes no subgraph, and knows only the first.
            if subgraph:
                return list(self._wrapper.GetTensor(tensor_index, subgraph).shape)
            return list(self._wrapper.TensorSize(tensor_index).tolist())

    def report_outputs(self) -> None:
        subgraph = self._subgraph
        with self._step("invoke"):
            self._wrapper.ResetVariableTensors()
            self._set_inputs()
            self._wrapper.Invoke(*subgraph)
        self._finished_inferences += 1
        for position, tensor in enumerate(self._job.outputs):
            shape: list[int] = []
            data, more = b"", {}
            # The binding refuses tensors that are empty, unallocated or opaque.
            with contextlib.suppress(ValueError):
                shape = self._shape_of(tensor.index)
                values, axis = self._wrapper.GetTensor(tensor.index, *subgraph), self._job.largest_axes.get(position)
                if axis and axis < values.ndim and values.shape[axis] <= _MOST_PLACES and tensor.dtype in _RANKED:
                    data, more = values.argmax(axis).astype(np.uint8).tobytes(), {"are_places": True}
                else:
                    data = to_bytes(values, tensor.dtype)
            self._events.emit("output", data, position=position, shape=shape, size_bytes=len(data), **more)
