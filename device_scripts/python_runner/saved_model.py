"""A SavedModel in TensorFlow itself, on the CPU, called by its signature's names."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from channel import Events, Job
from samples import Samples
from tensors import to_bytes
from timing import Timed


def import_tensorflow() -> Any:
    """Before the baseline of memory is read, and outside any timed step."""
    if os.environ.get("TF_USE_LEGACY_KERAS") == "1":
        importlib.import_module("tf_keras")
    return importlib.import_module("tensorflow")


class LoadedSavedModel(Timed):
    # TensorFlow's errors share no class.
    _failures = (Exception,)

    def __init__(self, tf: Any, job: Job, samples: Samples, events: Events) -> None:
        super().__init__(job, samples, events)
        self._tf = tf
        tf.config.set_visible_devices([], "GPU")
        tf.config.threading.set_intra_op_parallelism_threads(job.threads)
        # Independent ops would otherwise run side by side, on more threads than the row says.
        tf.config.threading.set_inter_op_parallelism_threads(1)
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": "optimizer" in job.options})
        with self._step("load"):
            tags = job.options.get("tags")
            # The signature does not keep the model's variables alive.
            self._loaded = tf.saved_model.load(job.model, tags.split(",") if tags else None)
            signature = self._function = self._loaded.signatures[job.signature]
        with self._step("allocate"):
            self._inputs = self._tensors()
            if "jit" in job.options:
                # This only traces. XLA compiles in the first inference, and fails where it cannot.
                compiled = tf.function(lambda **inputs: signature(**inputs), jit_compile=True, autograph=False)
                self._function = compiled.get_concrete_function(**self._inputs)
        self._report_ready()

    def _tensors(self) -> dict[str, Any]:
        inputs = zip(self._job.inputs, self._samples.values)
        return {tensor.name: self._tf.constant(values) for tensor, values in inputs}

    def _set_inputs(self) -> None:
        if self._samples.advance():
            # The old tensors go first, so that two samples are never in memory together.
            self._inputs.clear()
            self._inputs = self._tensors()

    def invoker(self) -> Callable[[], None]:
        def invoke() -> None:
            self._function(**self._inputs)

        return invoke

    def report_outputs(self) -> None:
        with self._step("invoke"):
            self._set_inputs()
            results = self._function(**self._inputs)
        self._finished_inferences += 1
        for position, tensor in enumerate(self._job.outputs):
            values = np.asarray(results[tensor.name].numpy(), object if tensor.dtype == "string" else None)
            data = to_bytes(values, tensor.dtype)
            self._events.emit("output", data, position=position, shape=values.shape, size_bytes=len(data))

    def report_plan(self, after: str) -> None:
        """No delegate is involved."""
