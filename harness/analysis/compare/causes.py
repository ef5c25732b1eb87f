"""Why one version of a model takes another time than the other: the layers whose times explain the change."""

from collections.abc import Iterator

from harness.model.layer_changes import LayerPair, align_layers
from harness.record import Record
from harness.results.records.outcomes import Placement
from harness.results.records.profiles import Layer, OpTime, Profile
from harness.units import first_sentence

# Of the whole change. A layer that changed needs less of it to be listed than one that only ran at another speed.
_LEAST_SHARE_IF_CHANGED = 0.03
_LEAST_SHARE_IF_UNCHANGED = 0.25
# Between two profiles of one model, a layer's share of the time moves by less than this factor.
_NOISE = 1.5
_UNTRACED = "time that no layer can be credited with"


class Cause(Record):
    name: str
    change: str
    old_ns: int | None  # None where the layer ran inside an op that could not be traced
    new_ns: int | None
    share: float  # of the change in the median; below 0 for a layer that works against it
    nodes: tuple[int | None, int | None] = (None, None)  # in the old model, and in the new


class Profiled(Record):
    profile: Profile
    placement: Placement | None
    median_ns: int


class _LayerTimes:
    """A profile ran at another moment and with a profiler's cost, so its shares are scaled to the timed rounds."""

    def __init__(self, side: Profiled, total_ns: float) -> None:
        def spent_ns(op: OpTime) -> int:
            return op.mean_ns if op.median_ns is None else op.median_ns

        ops = side.profile.ops
        scale = total_ns / max(sum(map(spent_ns, ops)), 1)
        self.total_ns = total_ns
        self._on_cpu = {(op.subgraph, op.index) for op in ops if op.partition is None}
        self._ns: dict[tuple[int, int], float] = {}
        for op in ops:
            for node in (op.nodes or ()) if op.name else ():
                self._ns[op.subgraph, node] = scale * spent_ns(op) if op.nodes and node == op.nodes[0] else 0

    def of(self, layer: Layer | None) -> float | None:
        return 0 if layer is None else self._ns.get((layer.subgraph, layer.node))

    def is_on_cpu(self, layer: Layer | None) -> bool:
        return layer is not None and (layer.subgraph, layer.node) in self._on_cpu


def _move(pair: LayerPair, before: _LayerTimes, after: _LayerTimes, placement: Placement | None) -> str | None:
    if placement is None or not placement.delegated or pair.new is None:
        return None
    if before.is_on_cpu(pair.old):
        return None if after.is_on_cpu(pair.new) else "moved onto the delegate"
    if not after.is_on_cpu(pair.new):
        return None
    reason = first_sentence(placement.reason) if placement.reason else "the runtime gave no reason"
    return f"{'fell off the delegate' if pair.old else 'is not taken by the delegate'} ({reason})"


def _candidates(old: Profiled, new: Profiled, before: _LayerTimes, after: _LayerTimes) -> Iterator[tuple[Cause, bool]]:
    """Each with whether anything about it is known to have changed."""
    change_ns = after.total_ns - before.total_ns
    rest_ns = [before.total_ns, after.total_ns]

    def cause(name: str, change: str, old_ns: float | None, new_ns: float | None, pair: LayerPair | None) -> Cause:
        nodes = (pair.old.node if pair.old else None, pair.new.node if pair.new else None) if pair else (None, None)
        before_ns, after_ns = (None if time_ns is None else round(time_ns) for time_ns in (old_ns, new_ns))
        return Cause(name, change, before_ns, after_ns, ((new_ns or 0) - (old_ns or 0)) / change_ns, nodes)

    for pair in align_layers(old.profile.layers, new.profile.layers):
        old_ns, new_ns, move = before.of(pair.old), after.of(pair.new), _move(pair, before, after, new.placement)
        if move or (old_ns is not None and new_ns is not None):
            rest_ns = [rest_ns[0] - (old_ns or 0), rest_ns[1] - (new_ns or 0)]
            change = " and ".join(filter(None, (pair.change, move)))
            yield cause(pair.layer.name, change or "has the same shapes and types", old_ns, new_ns, pair), bool(change)
    yield cause(_UNTRACED, "changed", max(rest_ns[0], 0), max(rest_ns[1], 0), None), False


def _stands_out(cause: Cause, has_changed: bool) -> bool:
    if has_changed:
        return abs(cause.share) >= _LEAST_SHARE_IF_CHANGED
    low_ns, high_ns = sorted((cause.old_ns or 0, cause.new_ns or 0))
    return cause.share >= _LEAST_SHARE_IF_UNCHANGED and high_ns > _NOISE * low_ns


def find_causes(old: Profiled, new: Profiled, ratio: float) -> tuple[Cause, ...]:
    """`ratio` is the comparison's, which is surer than that of the two medians."""
    before, after = _LayerTimes(old, old.median_ns), _LayerTimes(new, old.median_ns * ratio)
    causes = (cause for cause, has_changed in _candidates(old, new, before, after) if _stands_out(cause, has_changed))
    return tuple(sorted(causes, key=lambda cause: -cause.share))
