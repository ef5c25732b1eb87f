"""Several models in one process. One inference is a frame: each of them in order."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterator
from time import perf_counter_ns
from typing import Any

from channel import Events, Job
from model import LoadedModel
from samples import Samples
from timing import Timed


class Pipeline(Timed):
    def __init__(self, module: Any, stages: list[Job], samples: list[Samples], events: Events) -> None:
        super().__init__(stages[0], samples[0], events)
        self._stages = stages
        self._all_samples = samples
        self._stage_ns = array("q")
        self._models = [LoadedModel(module, stages[index], samples[index], events) for index in self._in_turn()]

    def _in_turn(self) -> Iterator[int]:
        """The events that follow each are about that stage."""
        for stage in self._stages:
            self._events.emit("stage", index=stage.index)
            yield stage.index

    def set_order(self, order: list[int]) -> None:
        for samples in self._all_samples:
            samples.set_order(order)

    def _set_inputs(self) -> None:
        # Beforehand, so that reading the files is no part of the frame.
        for samples in self._all_samples:
            samples.advance()
        self._models[0].copy_inputs()

    def invoker(self) -> Callable[[], None]:
        calls = [(stage, model.copy_inputs, model.invoker()) for stage, model in zip(self._stages, self._models)]
        clock, keep = perf_counter_ns, self._stage_ns.append

        def run_frame() -> None:
            for stage, copy_inputs, invoke in calls:
                spent_ns = 0
                for time in range(stage.times):
                    if time or stage.index:
                        copy_inputs()
                    start_ns = clock()
                    invoke()
                    spent_ns += clock() - start_ns
                keep(spent_ns)

        return run_frame

    def _running_stage(self) -> int:
        return len(self._stage_ns) % len(self._stages)

    def _more_of_burst(self) -> dict[str, object]:
        stage_ns = self._stage_ns.tolist()
        del self._stage_ns[:]
        return {"stage_ns": stage_ns}

    def report_outputs(self) -> None:
        for index in self._in_turn():
            self._models[index].report_outputs()

    def report_plan(self, after: str) -> None:
        for index in self._in_turn():
            self._models[index].report_plan(after)
