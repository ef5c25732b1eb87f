"""Faults as a broken delegate leaves them in one tensor, and kernels that have one."""

from collections.abc import Callable, Sequence
from dataclasses import field, replace
from pathlib import Path

import numpy as np

from harness.inputs.dtypes import Array
from harness.measure.passes.check.kernels import CutRequest, CutResult, Kernels
from harness.model.dataflow import Dataflow
from harness.model.graph import Tensor

# It takes all samples of one tensor, as floats of its stored values less its zero point, and changes them.
Spoil = Callable[[Array], Array]
# Given the right values, it settles where the fault is. None where it has no place in this tensor.
Fault = Callable[[Array, np.random.Generator], Spoil | None]


def _live_channels(values: Array) -> Array:
    """Along the last axis. A fault in a channel that is always 0 changes nothing."""
    return np.flatnonzero(values.reshape(-1, values.shape[-1]).any(axis=0))


def scaled_channel(right: Array, random: np.random.Generator) -> Spoil:
    factors = np.ones(right.shape[-1])
    factors[random.choice(_live_channels(right))] = 0.5
    return lambda values: values * factors


def swapped_channels(right: Array, random: np.random.Generator) -> Spoil | None:
    if (live := _live_channels(right)).size < 2:
        return None
    order, pair = np.arange(right.shape[-1]), random.choice(live, 2, replace=False)
    order[pair] = order[pair[::-1]]
    return lambda values: values[..., order]


def shifted_row(right: Array, random: np.random.Generator) -> Spoil:
    """One row is read one value too late, as with a wrong stride. A vector is one row."""
    long_axes = [size for size in right.shape[1:] if size > 1]
    count = long_axes[0] if len(long_axes) > 1 else 1
    row = random.integers(count)

    def spoil(values: Array) -> Array:
        rows = values.reshape(len(values), count, -1).copy()
        rows[:, row] = np.roll(rows[:, row], 1, axis=-1)
        return rows.reshape(values.shape)

    return spoil


def stale_result(_: Array, __: np.random.Generator) -> Spoil:
    """Each inference gets the result of the one before."""
    return lambda values: np.concatenate([values[:1], values[:-1]])


def wrong_zero_point(right: Array, random: np.random.Generator) -> Spoil:
    """It is off by 8 to 128 of 256 steps."""
    is_8_bit = np.array_equal(right, right.round()) and np.ptp(right) < 256
    offset = random.integers(8, 129) * (1 if is_8_bit else np.ptp(right) / 255)
    return lambda values: values + offset


FAULTS: list[Fault] = [scaled_channel, swapped_channels, shifted_row, stale_result, wrong_zero_point]


def without_zero_point(tensor: Tensor, samples: Sequence[Array]) -> Array:
    return np.stack(samples).astype(np.float64) - (tensor.quantisation.zero_points[0] if tensor.quantisation else 0)


def spoilt(tensor: Tensor, samples: Sequence[Array], spoil: Spoil) -> list[Array]:
    values, dtype = spoil(without_zero_point(tensor, samples)), samples[0].dtype
    values = values + (tensor.quantisation.zero_points[0] if tensor.quantisation else 0)
    if dtype.kind in "iu":
        values = np.clip(np.round(values), np.iinfo(dtype).min, np.iinfo(dtype).max)
    return list(values.astype(dtype))


class RememberingKernels(Kernels):
    """Many faults are tried on one model, and most of their jobs are the same."""

    results: dict[object, CutResult] = field(default_factory=dict)

    def run_cut(self, request: CutRequest, folder: Path) -> CutResult:
        if request.cut.disturbed:
            return super().run_cut(request, folder)
        key = (
            request.cut,
            hash(b"".join(sample[tensor].tobytes() for sample in request.samples for tensor in request.cut.fed)),
        )
        if key not in self.results:
            if len(self.results) > 12:
                self.results.clear()
            self.results[key] = super().run_cut(request, folder)
        return self.results[key]


class FaultyKernels(RememberingKernels, kw_only=True):
    """The node that computes `tensor` is wrong, and the nodes after it compute on that."""

    flow: Dataflow
    tensor: int
    spoil: Spoil
    shows_alone: bool = True  # or else it needs the node's neighbours, as a wrong fusion does

    def run_cut(self, request: CutRequest, folder: Path) -> CutResult:
        cut, tensor, run = request.cut, self.tensor, super().run_cut
        node = self.flow.producer[tensor]
        is_alone = not set(cut.fed).isdisjoint(cut.returned)
        if node not in cut.nodes or (is_alone and not self.shows_alone):
            return run(request, folder)
        result = run(
            request if tensor in cut.returned else replace(request, cut=replace(cut, returned=(tensor,))), folder
        )
        wrong = spoilt(self.flow.tensors[tensor], [sample[tensor] for sample in result.samples], self.spoil)
        if tensor not in cut.fed and set(self.flow.readers[tensor]) & set(cut.nodes):
            samples = [{**sample, tensor: values} for sample, values in zip(request.samples, wrong, strict=True)]
            result = run(replace(request, cut=replace(cut, fed=(*cut.fed, tensor)), samples=samples), folder)
        if tensor not in cut.returned:
            return result
        return replace(
            result, samples=[{**sample, tensor: values} for sample, values in zip(result.samples, wrong, strict=True)]
        )
