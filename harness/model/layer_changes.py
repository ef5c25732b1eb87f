"""Align the layers of two versions of a model, and say what changed in each."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence

from harness.model.layers import unnamed
from harness.model.subsequence import common_places
from harness.record import Record
from harness.results.records.profiles import Layer
from harness.units import format_shape

_CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV")
# What two layers have in common if they are the same one, from the surest sign to the weakest.
_LIKENESSES: Sequence[Callable[[Layer], Hashable]] = (
    lambda layer: (layer.op, layer.weights_shape, layer.output_shape, layer.weights_dtype, layer.dtype),
    lambda layer: (layer.op, layer.weights_shape, layer.output_shape),
    lambda layer: (layer.op, layer.weights_shape),
    lambda layer: (layer.op, layer.output_shape),
    lambda layer: layer.op,
)


class LayerPair(Record):
    """One of them is None for a layer that was added or removed."""

    old: Layer | None
    new: Layer | None

    @property
    def layer(self) -> Layer:
        layer = self.new or self.old
        assert layer
        return layer

    @property
    def change(self) -> str | None:
        """It follows the layer's name in a sentence."""
        if self.old is None or self.new is None:
            return "was added" if self.new else "was removed"
        changes = [f"from {before} to {after}" for before, after in _changes(self.old, self.new) if before != after]
        return f"went {', and '.join(changes)}" if changes else None


def _changes(old: Layer, new: Layer) -> Iterator[tuple[str, str]]:
    before, after = old.weights_shape, new.weights_shape
    if before and after and new.op in _CONVOLUTIONS and len(before) == len(after) == 4:
        yield f"{before[1]}x{before[2]}", f"{after[1]}x{after[2]}"
        yield f"{before[3]} input channels", f"{after[3]} input channels"
        yield f"{before[0]} filters", f"{after[0]} filters"
    elif before and after:
        yield f"weights {format_shape(before)}", f"weights {format_shape(after)}"
    # Other weights give another last axis, which has been said.
    sizes = slice(None, -1 if before != after else None)
    if old.output_shape and new.output_shape and old.output_shape[sizes] != new.output_shape[sizes]:
        yield f"output {format_shape(old.output_shape)}", f"output {format_shape(new.output_shape)}"
    if old.dtype != new.dtype:
        yield old.dtype, new.dtype
    elif before and after:
        yield f"{old.weights_dtype} weights", f"{new.weights_dtype} weights"


def _by_structure(old: Sequence[Layer], new: Sequence[Layer], level: int = 0) -> Iterator[LayerPair]:
    if level == len(_LIKENESSES) or not old or not new:
        yield from (LayerPair(layer, None) for layer in old)
        yield from (LayerPair(None, layer) for layer in new)
        return
    before, after = (list(map(_LIKENESSES[level], side)) for side in (old, new))
    # Among repeated blocks, the longest match is often a shifted one. The common ends are matched first.
    shorter = min(len(old), len(new))
    start = next((index for index in range(shorter) if before[index] != after[index]), shorter)
    room = shorter - start
    end = next((index for index in range(room) if before[-1 - index] != after[-1 - index]), room)
    yield from map(LayerPair, old[:start], new[:start])
    middles = slice(start, len(old) - end), slice(start, len(new) - end)
    old_middle, new_middle = old[middles[0]], new[middles[1]]
    if [layer.op for layer in old_middle] == [layer.op for layer in new_middle]:
        yield from map(LayerPair, old_middle, new_middle)
    else:
        old_from = new_from = 0
        for old_index, new_index in common_places(before[middles[0]], after[middles[1]]):
            yield from _by_structure(old_middle[old_from:old_index], new_middle[new_from:new_index], level + 1)
            yield LayerPair(old_middle[old_index], new_middle[new_index])
            old_from, new_from = old_index + 1, new_index + 1
        yield from _by_structure(old_middle[old_from:], new_middle[new_from:], level + 1)
    yield from map(LayerPair, old[len(old) - end :], new[len(new) - end :])


def _by_name(old: Sequence[Layer], new: Sequence[Layer]) -> list[LayerPair]:
    def unique(side: Sequence[Layer]) -> dict[tuple[str, str], Layer]:
        uses = Counter(layer.name for layer in side)
        # A name that was made of the node's number says nothing.
        return {
            (layer.name, layer.op): layer
            for layer in side
            if uses[layer.name] == 1 and layer.name != unnamed(layer.op, layer.node)
        }

    before, after = unique(old), unique(new)
    named = before.keys() & after.keys()
    old_rest, new_rest = ([layer for layer in side if (layer.name, layer.op) not in named] for side in (old, new))
    pairs = [*(LayerPair(before[key], after[key]) for key in named), *_by_structure(old_rest, new_rest)]
    return sorted(pairs, key=lambda pair: (pair.layer.subgraph, pair.layer.node, pair.new is not None))


def align_layers(old: Sequence[Layer], new: Sequence[Layer]) -> list[LayerPair]:
    """Frameworks number their layers, so one added layer can rename all after it. Names count unless they do worse."""
    return min(
        _by_name(old, new), list(_by_structure(old, new)), key=lambda pairs: sum(bool(pair.change) for pair in pairs)
    )
