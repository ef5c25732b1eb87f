"""The job's input data. One sample is in memory at a time, so that a folder of them is not taken for the model's."""

from __future__ import annotations

import os
import struct
from array import array
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from channel import Job, RunnerError
from tensors import is_laid_out_alike, to_array

if TYPE_CHECKING:
    from numpy.typing import NDArray

_SIZE = struct.Struct("<Q")


class Samples:
    def __init__(self, job: Job, frames: int) -> None:
        """`frames` is the most samples that any stage has. One with fewer starts over."""
        self._job = job
        self._frames = frames
        self._order = array("i")
        self._turn = 0
        self.current = 0
        self.values: list[NDArray[Any]] = []  # of the current sample, for each input
        if not job.inputs:
            return
        try:
            self._stream = Path(job.data or "").open("rb")  # noqa: SIM115 - it is read for as long as the process lives
            self._find_samples()
            self._stream.seek(0)
            self.values = [to_array(self._read_tensor(), tensor) for tensor in job.inputs]
        except (OSError, ValueError, struct.error, MemoryError, OverflowError) as error:
            raise RunnerError("job", f"the input data does not fit the job: {error}") from error

    def _find_samples(self) -> None:
        """Samples have one size unless they hold strings. Only then is each one's place listed."""
        self._sample_bytes = self._end_of_sample(0)
        self._starts = array("q")
        if any(tensor.dtype == "string" for tensor in self._job.inputs):
            end = 0
            for _ in range(self._job.samples):
                self._starts.append(end)
                end = self._end_of_sample(end)
        else:
            end = self._sample_bytes * self._job.samples
        if end > os.fstat(self._stream.fileno()).st_size:
            raise ValueError("the file is too short")

    def _end_of_sample(self, position: int) -> int:
        for _ in self._job.inputs:
            self._stream.seek(position)
            position += _SIZE.size + _SIZE.unpack(self._stream.read(_SIZE.size))[0]
        return position

    def _read_tensor(self) -> memoryview:
        return memoryview(self._stream.read(*_SIZE.unpack(self._stream.read(_SIZE.size))))

    def set_order(self, order: list[int]) -> None:
        if not order or max(order) >= self._frames:
            raise RunnerError("job", f"an order needs samples from 0 to {self._frames - 1}")
        self._order, self._turn = array("i", order), 0

    def advance(self) -> bool:
        """Load the next sample, and say whether it is another than before."""
        order = self._order
        sample = (order[self._turn % len(order)] if order else self._turn % self._frames) % self._job.samples
        self._turn += 1
        if sample == self.current or not self.values:
            return False
        self.current = sample
        self._stream.seek(self._starts[sample] if self._starts else sample * self._sample_bytes)
        for position, tensor in enumerate(self._job.inputs):
            if is_laid_out_alike(tensor):
                # In place, because a second copy of a large input would count towards the peak.
                self._stream.seek(_SIZE.size, os.SEEK_CUR)
                self._stream.readinto(self.values[position].reshape(-1).view(np.uint8).data)
            else:
                self.values[position] = to_array(self._read_tensor(), tensor)
        return True
