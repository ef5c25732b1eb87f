"""How far a converted model's outputs lie from those of its float32 conversion, on the run's own inputs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.inputs.data_file import write_data
from harness.inputs.dtypes import Array
from harness.inputs.even_order import even_order
from harness.measure.session import DeviceSession
from harness.outputs.comparison import compare_output
from harness.outputs.rules import Rules
from harness.outputs.traits import Traits
from harness.outputs.values import real_values, stored_values
from harness.plan.cells import Cell, describe_job
from harness.results.records import Deviation
from harness.runner.description import JobDescription
from harness.runner.job import JobOptions, start_job
from harness.runner.launcher import Launcher
from harness.runtimes.delegates import Delegate

_MOST_SAMPLES = 100


def _outputs(
    launcher: Launcher, description: JobDescription, options: JobOptions, samples: Sequence[int]
) -> dict[str, list[Array]]:
    by_name: dict[str, list[Array]] = {}
    with start_job(launcher, description, replace(options, fork=True, samples=max(samples) + 1)) as job:
        for sample in samples:
            for port, output in zip(description.signature.outputs, job.outputs(sample), strict=True):
                if (stored := stored_values(port, output.shape, output.data)) is not None:
                    by_name.setdefault(port.name, []).append(real_values(port, stored))
        job.finish()
    return by_name


def measure_deviation(session: DeviceSession, cell: Cell) -> None:
    """The reference is the builtin kernels, so a cell's figure includes what its delegate loses."""
    inputs, original = cell.workload.inputs, cell.workload.original
    assert inputs
    assert original
    samples = even_order(inputs.samples, session.settings.seed)[:_MOST_SAMPLES].tolist()
    # By name, because two conversions need not list their inputs and outputs in one order.
    feeds = {feed.port.name: feed for feed in inputs.feeds}
    data = write_data(
        [feeds[port.name] for port in original.signature.inputs], samples, session.folder / "original.bin"
    )
    kernels = replace(cell.configuration, delegate=Delegate("builtin"))
    reference = describe_job(replace(original, data=data), kernels)
    expected = _outputs(session.launcher, reference, JobOptions(), range(len(samples)))
    got = _outputs(session.launcher, cell.job, session.job_options(cell), samples)
    differences = [compare_output(Rules(name, Traits()), expected[name], got[name]) for name in got.keys() & expected]

    def figures(name: str) -> Iterator[float]:
        # An output with NaN or another shape has no error, and the others' must not speak for it.
        if all(entry.max_abs_error is not None for entry in differences):
            yield from (value for entry in differences if (value := getattr(entry, name)) is not None)

    deviation = Deviation(
        len(samples),
        max(figures("max_abs_error"), default=None),
        max(figures("max_rel_error"), default=None),
        min(figures("cosine_similarity"), default=None),
        min(figures("top1_agreement"), default=None),
    )
    session.outcomes.update(cell, deviation=deviation)
