"""The output of `inspect --nodes`, and of `inspect OLD NEW`."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from harness.model.inspection import Inspection
from harness.model.layer_changes import LayerPair, align_layers
from harness.model.layer_names import group_repeats, short_names
from harness.report.blocks import Block, Lines, Table
from harness.results.records.profiles import Layer
from harness.units import UNKNOWN, count, format_bytes, format_shape

_MOST_CHANGES_LISTED = 10


def _node(layer: Layer | None) -> str:
    if layer is None:
        return UNKNOWN
    return f"{layer.subgraph}:{layer.node}" if layer.subgraph else str(layer.node)


def _macs(layer: Layer | None) -> str:
    return UNKNOWN if layer is None or layer.macs is None else f"{layer.macs:,}"


def node_table(layers: Sequence[Layer]) -> Table:
    names = short_names(layer.name for layer in layers)
    rows = [
        [
            _node(layer),
            layer.op,
            layer.dtype + ("" if layer.output_shape is None else format_shape(layer.output_shape)),
            "" if layer.weights_shape is None else f"{layer.weights_dtype}{format_shape(layer.weights_shape)}",
            _macs(layer),
            names[layer.name],
        ]
        for layer in layers
    ]
    return Table(["node", "op", "output", "weights", "mult-adds", "layer"], rows, 6)


def _macs_added(pair: LayerPair) -> int:
    return ((pair.new and pair.new.macs) or 0) - ((pair.old and pair.old.macs) or 0)


def _changed(old: Inspection, new: Inspection) -> list[LayerPair]:
    """Those that change the work the most come first."""
    changed = [pair for pair in align_layers(old.nodes, new.nodes) if pair.change]
    return sorted(changed, key=lambda pair: -abs(_macs_added(pair)))


def _totals(model: Inspection) -> dict[str, str]:
    exact = all(signature.count_is_exact for signature in model.signatures)
    macs = sum(signature.multiply_accumulates for signature in model.signatures)
    totals = {
        "size": format_bytes(model.size_bytes),
        "nodes": f"{len(model.nodes):,}",
        "parameters": f"{model.parameters:,}",
        "multiply-adds": f"{'' if exact else 'at least '}{macs:,}",
    }
    for signature in model.signatures:
        for role, ports in (("input", signature.inputs), ("output", signature.outputs)):
            for port in ports:
                scales = port.quantisation.scales if port.quantisation else ()
                scale = f", scale {scales[0]:.4g}" if len(scales) == 1 else ""
                name = f"{signature.key}:{port.name}" if len(model.signatures) > 1 else port.name
                totals[f"{role} {name}"] = f"{port.dtype}{format_shape(port.shape)}{scale}"
    return totals


def _every_change(changed: Sequence[LayerPair]) -> Table:
    names = short_names(pair.layer.name for pair in changed)
    rows = [
        [
            names[pair.layer.name],
            pair.change or "",
            *map(_node, (pair.old, pair.new)),
            *map(_macs, (pair.old, pair.new)),
        ]
        for pair in changed
    ]
    return Table(["layer", "what changed", "old node", "new node", "mult-adds before", "after"], rows, 2)


def _total_macs(layers: Sequence[Layer | None]) -> str:
    known = [layer.macs for layer in layers if layer and layer.macs is not None]
    return f"{sum(known):,}" if len(known) == len(layers) else UNKNOWN


def _weight(pairs: Sequence[LayerPair]) -> tuple[int, int]:
    """By the change in their work, and where that is the same, as between float and int8, by their work."""
    return abs(sum(map(_macs_added, pairs))), sum(pair.layer.macs or 0 for pair in pairs)


def _main_changes(changed: Sequence[LayerPair]) -> Iterator[Block]:
    groups = group_repeats(changed, lambda pair: pair.layer.name, lambda pair: (pair.layer.op, pair.change))
    shown = sorted(groups, key=lambda group: _weight(group[1]), reverse=True)[:_MOST_CHANGES_LISTED]
    rows = [
        [
            name,
            f"{pairs[0].layer.op} {pairs[0].change}",
            f"{len(pairs):,}",
            _total_macs([pair.old for pair in pairs]),
            _total_macs([pair.new for pair in pairs]),
        ]
        for name, pairs in shown
    ]
    yield Table(["layer", "what changed", "layers", "mult-adds before", "after"], rows, 2)
    notes = ["A * stands for the numbers of blocks that changed alike."] if any("*" in row[0] for row in rows) else []
    if left_out := len(changed) - sum(len(pairs) for _, pairs in shown):
        notes.append(f"Not shown: {count(left_out, 'more layer')}, which matter less to its work.")
    yield Lines([" ".join([*notes, "--nodes lists each with its node, and --json with its full name."])])


def change_blocks(old: Inspection, new: Inspection, with_every_layer: bool = False) -> Iterator[Block]:
    changed = _changed(old, new)
    found = f"differs in {count(len(changed), 'layer')} from" if changed else "has the same layers, shapes and types as"
    yield Lines(
        [f"{new.model} {found} {old.model}. Their weights' values and ops' options were not compared."], "answer"
    )
    before, after = _totals(old), _totals(new)
    rows = [[name, before.get(name, UNKNOWN), after.get(name, UNKNOWN)] for name in before | after]
    yield Table(["", old.model, new.model], rows)
    is_short = len(changed) <= _MOST_CHANGES_LISTED
    yield from [_every_change(changed)] if with_every_layer or is_short else _main_changes(changed)


def render_changes_json(old: Inspection, new: Inspection) -> str:
    changes = [{"name": pair.layer.name, "change": pair.change, **asdict(pair)} for pair in _changed(old, new)]
    document = {"format": 1, "old": asdict(old), "new": asdict(new), "changes": changes}
    return json.dumps(document, indent=1, allow_nan=False) + "\n"
