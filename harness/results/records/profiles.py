"""The time of each op, and the layers that the ops compute."""

from dataclasses import replace

from harness.record import Record

# As the index of a profile's op.
UNKNOWN_NODE = -1


class OpTime(Record):
    subgraph: int
    partition: int | None  # the delegates' partitions, in the order in which they ran; None for the CPU's ops
    index: int  # the model's node, or the op's place in its partition
    op: str
    ran_on: str
    mean_ns: int  # in one inference
    first_ns: int | None = None  # of its first call in the profile
    calls: int | None = None  # in one inference; an op in a loop has several
    median_ns: int | None = None  # over the profiled inferences
    # Of the layer that it computes. All are None where that cannot be known.
    name: str | None = None
    nodes: tuple[int, ...] | None = None  # of its subgraph, with any that were fused into it; the layer's own is first
    output_shape: tuple[int, ...] | None = None
    macs: int | None = None


class Layer(Record):
    """A node of a model, as much as tells it from another version's."""

    subgraph: int
    graph: str  # the name of its subgraph
    node: int
    op: str
    name: str  # that of its output tensor, or else its op and node
    dtype: str  # of its output
    output_shape: tuple[int, ...] | None
    weights_shape: tuple[int, ...] | None
    weights_dtype: str | None
    macs: int | None


class Profile(Record):
    runner: str
    runs: int
    inference_ns: int  # the mean, with the profiler's own cost
    ops: tuple[OpTime, ...]
    totals_ns: tuple[int, ...] = ()  # the sum of the ops in each run
    layers: tuple[Layer, ...] = ()  # all that the signature can run

    @property
    def ops_ns(self) -> int:
        return sum(op.mean_ns for op in self.ops)

    def unattributed_ns(self, median_ns: int | None) -> int:
        """The part of an inference that is in no op. A profiler can slow one many times over, so the median caps it."""
        return max(min(self.inference_ns, median_ns or self.inference_ns) - self.ops_ns, 0)

    def whole(self, median_ns: int | None) -> "Profile":
        """With a row for that part, so that shares are of the whole inference."""
        rest = OpTime(0, None, UNKNOWN_NODE, "(in no op)", "unknown", self.unattributed_ns(median_ns))
        return replace(self, ops=(*self.ops, rest)) if rest.mean_ns else self

    def by_type(self) -> list[tuple[str, str, int, int]]:
        """(op, where it ran, how many there are, their time in ns), slowest first."""
        groups: dict[tuple[str, str], list[int]] = {}
        for op in self.ops:
            groups.setdefault((op.op, op.ran_on), []).append(op.mean_ns)
        return sorted(((*key, len(times), sum(times)) for key, times in groups.items()), key=lambda row: -row[3])
