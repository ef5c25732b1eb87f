"""How many planted faults the output check catches: python -m benchmarks.planted_faults SEEDS MODEL...

XNNPACK runs each model on the check's own inputs. One fault at a time is planted in one of its outputs, as a broken
delegate would leave it, and the product's judge compares the result with the builtin kernels.
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial

import numpy as np

from benchmarks.command import verdict
from harness.api.running import settings_for
from harness.inputs.dtypes import Array
from harness.measure.passes.check.check_inputs import choose_check_inputs
from harness.measure.passes.check.judging_outputs import Judge, output_rules
from harness.measure.passes.check.references import Reference, find_reference
from harness.model.graph import Quantisation
from harness.plan.cells import ModelCell
from harness.plan.planner import make_plan
from harness.progress import Progress

TARGET = 0.95
# All samples of one output, as floats of its stored values less its zero point.
Fault = Callable[[Array, np.random.Generator], Array | None]


def _live_channels(values: Array) -> Array:
    """Along the last axis. A fault in a channel that is always 0 changes nothing."""
    return np.flatnonzero(values.reshape(-1, values.shape[-1]).any(axis=0))


def scaled_channel(values: Array, random: np.random.Generator) -> Array:
    values[..., random.choice(_live_channels(values))] *= 0.5
    return values


def swapped_channels(values: Array, random: np.random.Generator) -> Array | None:
    if (live := _live_channels(values)).size < 2:
        return None
    pair = random.choice(live, 2, replace=False)
    values[..., pair] = values[..., pair[::-1]]
    return values


def shifted_row(values: Array, random: np.random.Generator) -> Array:
    """One row is read one value too late, as with a wrong stride. A vector is one row."""
    long_axes = [size for size in values.shape[1:] if size > 1]
    rows = values.reshape(len(values), long_axes[0] if len(long_axes) > 1 else 1, -1)
    row = random.integers(rows.shape[1])
    rows[:, row] = np.roll(rows[:, row], 1, axis=-1)
    return values


def stale_output(values: Array, _: np.random.Generator) -> Array:
    """Each inference returns the answer of the one before."""
    return np.concatenate([values[:1], values[:-1]])


def wrong_zero_point(values: Array, random: np.random.Generator, step: float = 1) -> Array:
    """It is off by 8 to 128 of the 256 steps."""
    return values + step * random.integers(8, 129)


FAULTS: list[Fault] = [scaled_channel, swapped_channels, shifted_row, stale_output, wrong_zero_point]


def plant(fault: Fault, samples: Sequence[Array], quantisation: Quantisation | None, seed: int) -> list[Array] | None:
    """None where the fault has no place in this output, or leaves it as it is."""
    stored, zero_point = np.stack(samples), quantisation.zero_points[0] if quantisation else 0
    values, random = stored.astype(np.float64) - zero_point, np.random.default_rng(seed)
    if stored.ndim < 2 or not values.any():
        return None
    if fault is wrong_zero_point and stored.dtype.itemsize > 1:
        fault = partial(wrong_zero_point, step=np.ptp(values) / 255)
    if (faulty := fault(values, random)) is None:
        return None
    faulty = faulty + zero_point
    if stored.dtype.kind in "iu":
        faulty = np.clip(np.round(faulty), np.iinfo(stored.dtype).min, np.iinfo(stored.dtype).max)
    return None if np.array_equal(faulty.astype(stored.dtype), stored) else list(faulty.astype(stored.dtype))


def trials(models: Sequence[str], seed: int) -> Iterator[tuple[str, str, str]]:
    """The model, the fault, and the check's result."""
    with ExitStack() as stack:
        plan = make_plan(settings_for(models, {"delegate": "xnnpack", "seed": seed}), [], Progress(), stack)
        (launcher,) = plan.launchers
        cells = [cell for cell in plan.cells if isinstance(cell, ModelCell)]
        for cell in cells:
            checked, ports = choose_check_inputs(cell.workload, seed, plan.folder), cell.workload.signature.outputs
            first = find_reference(launcher, cell, cells, checked)
            right = Reference("xnnpack", launcher, cell.workload, cell.configuration).answers(checked)
            position = seed % len(ports)
            rules = output_rules(cell, position, None, checked.own_samples, golden=False)
            judge = Judge(cell, {position: rules}, checked, plan.folder)
            samples = [values for answer in right if (values := answer[position]) is not None]
            for fault in FAULTS:
                if faulty := plant(fault, samples, ports[position].tensor.quantisation, seed):
                    got = [
                        [*answer[:position], values, *answer[position + 1 :]]
                        for answer, values in zip(right, faulty, strict=True)
                    ]
                    result = judge.compare(first.answers, got, first.reference)[position].result
                    yield cell.workload.model.name, fault.__name__.replace("_", " "), result


def main(seeds: str, *models: str) -> int:
    results = [trial for seed in range(int(seeds)) for trial in trials(models, seed)]
    for column in (0, 1):
        for name in dict.fromkeys(trial[column] for trial in results):
            counted = Counter(trial[2] for trial in results if trial[column] == name)
            print(f"{name:<64} {counted['mismatch']} of {counted.total()} caught, {counted['match']} passed as a match")
        print()
    caught = sum(trial[2] == "mismatch" for trial in results)
    print(f"all: {caught} of {len(results)}, {caught / len(results):.1%}: {verdict(caught >= TARGET * len(results))}")
    return int(caught < TARGET * len(results))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
