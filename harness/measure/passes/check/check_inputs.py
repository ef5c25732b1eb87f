"""The samples that the output check runs."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.inputs.dtypes import Array, UnsupportedTypeError, dtype_named
from harness.inputs.even_order import even_order
from harness.inputs.feeding.data_file import write_data
from harness.inputs.feeding.feeds import Feed
from harness.inputs.feeding.patterns import check_feed
from harness.plan.workloads import Workload
from harness.record import Record
from harness.storage.files import HashedFile

# Fewer than this are filled up with made-up ones, because only varied answers can expose a stale delegate.
LEAST_SAMPLES = 6
MOST_SAMPLES = 1_000
# Of the outputs that are kept to be compared, and of any inputs that have to be written for the check.
MOST_BYTES = 256_000_000


class CheckInputs(Record):
    feeds: Sequence[Feed]
    data: HashedFile
    samples: list[int]  # of that file, in the order in which they run
    own_samples: int  # the first this many are samples that the cell times
    unread: Collection[int] = ()  # the positions of outputs that are not compared, and so not kept

    def first(self, count: int) -> "CheckInputs":
        return replace(self, samples=self.samples[:count], own_samples=min(self.own_samples, count))

    def tensors(self, place: int) -> dict[int, Array]:
        """The inputs of the sample at that place, by their numbers in the model."""
        return {feed.port.tensor_index: feed.sample(self.samples[place] % feed.samples) for feed in self.feeds}


def output_bytes(workload: Workload, without: Collection[int] = ()) -> int:
    size_bytes = 0
    for port in (port for port in workload.signature.outputs if port.position not in without):
        with suppress(UnsupportedTypeError):
            # A narrow value is widened to be compared.
            size_bytes += max(
                dtype_named(name).size_bytes(port.tensor.shape) for name in (port.tensor.dtype, "float32")
            )
    return size_bytes


def choose_check_inputs(workload: Workload, seed: int, folder: Path, unread: Collection[int] = ()) -> CheckInputs:
    assert workload.inputs
    assert workload.data
    feeds = workload.inputs.feeds
    if workload.samples >= LEAST_SAMPLES:
        most = min(max(MOST_BYTES // max(output_bytes(workload, unread), 1), 2), MOST_SAMPLES)
        # In this order, what is left out for want of room or time is spread over the folder.
        samples = even_order(workload.samples, seed)[:most].tolist()
        return CheckInputs(feeds, workload.data, samples, len(samples), unread)
    size_bytes = output_bytes(workload, unread) + workload.inputs.sample_bytes
    count = min(max(MOST_BYTES // max(size_bytes, 1), 2), LEAST_SAMPLES)
    varied = [check_feed(feed, count) for feed in feeds]
    data = write_data(varied, range(count), folder / "check.bin")
    return CheckInputs(varied, data, list(range(count)), min(workload.samples, count), unread)
