"""The output of `inspect`."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from harness.model.inspection import Inspection, PortFacts, SignatureFacts
from harness.report.blocks import Block, Heading, Lines, Table
from harness.report.labels import configuration_labels, describe_leftovers, describe_placement
from harness.report.topics.tasks import task_sentences
from harness.results.records.run import Run
from harness.units import UNKNOWN, count, format_bytes, format_shape

_ADVICE = {
    "flex": "Flex ops need TensorFlow's Flex delegate",
    "custom": "Custom ops need a runtime, delegate or --custom-ops library that has them",
    "unknown": "These ops are newer than this release's catalogue, and need a recent runtime",
}


def _quantisation(port: PortFacts) -> str:
    if (quantisation := port.quantisation) is None:
        return ""
    if len(quantisation.scales) > 1:
        return f"{len(quantisation.scales):,} scales along axis {quantisation.axis}"
    return f"scale {quantisation.scales[0]:.6g}, zero point {quantisation.zero_points[0]}"


def _signature(signature: SignatureFacts) -> Iterator[Block]:
    work = f"{signature.multiply_accumulates:,} multiply-accumulates"
    if signature.uncounted_ops:
        work = f"at least {work}, not counting {', '.join(signature.uncounted_ops)}"
    elif not signature.count_is_exact:
        work = f"at least {work} (the file lacks some sizes, which are worked out as it runs)"
    if signature.multiply_accumulates and any(-1 in port.shape for port in signature.inputs):
        work += ", with each ? at its stored size, usually 1"
    yield Lines([f"{'no signature' if signature.key is None else f'signature {signature.key}'}: {work}"])
    rows = [
        [role, port.dtype, format_shape(port.shape), _quantisation(port), port.name]
        for role, ports in (("input", signature.inputs), ("output", signature.outputs))
        for port in ports
    ]
    yield Table(["tensor", "type", "shape", "quantisation", "name"], rows, 5)
    yield Lines(
        [
            f"By the metadata's mean and deviation, a picture for '{port.name}' is fed as {port.normalisation.name}."
            for port in signature.inputs
            if port.normalisation
        ]
        + list(task_sentences(signature.tasks))
    )


def _facts(model: Inspection) -> Iterator[tuple[str, str]]:
    if model.description:
        yield "about", model.description
    yield "graph", f"{count(sum(op.count for op in model.ops), 'op')} in {count(model.subgraphs, 'subgraph')}"
    stored = ", ".join(f"{format_bytes(size)} of {dtype}" for dtype, size in model.weight_bytes.items())
    # Compiled code, as for an Edge TPU, keeps its weights inside a custom op.
    outside = " outside its custom ops" if any(op.kind == "custom" for op in model.ops) else ""
    yield "weights", count(model.parameters, "parameter") + outside + (f"; constants take {stored}" if stored else "")
    state = [count(number, name.replace("_", " ")[:-1]) for name, number in asdict(model.state).items() if number]
    yield "state", ", ".join(state) or "none"
    for name, attachments in (("metadata", model.metadata), ("packed", model.packed_files)):
        for entry in attachments:
            yield name, f"{entry.name} ({format_bytes(entry.size_bytes)})" + (f": {entry.text}" if entry.text else "")


def _placements(run: Run) -> Iterator[Block]:
    labels = configuration_labels(run.cells, "bare")
    several = len({cell.signature for cell in run.cells}) > 1
    rows, notes = [], []
    for cell, outcome in zip(run.cells, run.outcomes, strict=True):
        placement = outcome.placement
        name = f"{labels[cell.id]} on {cell.device}" + (f" ({cell.signature})" if several else "")
        partitions = UNKNOWN if placement is None or placement.partitions is None else str(placement.partitions)
        rows.append([name, outcome.status, describe_placement(placement), partitions])
        notes += [f"{name}: {text}" for text in (outcome.message, *(n.message for n in outcome.notices)) if text]
        if placement and placement.is_partial:
            notes.append(f"{name}: {describe_leftovers(cell.configuration.delegate, placement)}")
    yield Table(["placement", "status", "nodes delegated", "partitions"], rows, 2)
    yield Lines(notes)


def inspection_blocks(model: Inspection, placed: Run | None) -> Iterator[Block]:
    yield Heading(f"{model.model} ({format_bytes(model.size_bytes)})", list(_facts(model)))
    for signature in model.signatures:
        yield from _signature(signature)
    rows = [[op.name, op.kind, f"{op.count:,}", ", ".join(map(str, op.versions))] for op in model.ops]
    yield Table(["op", "kind", "count", "versions"], rows, 2)
    special = {kind: [op.name for op in model.ops if op.kind == kind] for kind in _ADVICE}
    yield Lines([f"{_ADVICE[kind]}: {', '.join(names)}." for kind, names in special.items() if names])
    if placed:
        yield from _placements(placed)


def _placement_entries(run: Run) -> Sequence[dict[str, Any]]:
    return [
        {
            "signature": cell.signature,
            "device": cell.device,
            **{key: getattr(cell.configuration, key) for key in ("runtime", "delegate", "options")},
            **{key: asdict(outcome)[key] for key in ("status", "message", "placement")},
            "warnings": list(map(asdict, outcome.notices)),
        }
        for cell, outcome in zip(run.cells, run.outcomes, strict=True)
    ]


def render_inspection_json(model: Inspection, placed: Run | None) -> str:
    document = {"format": 1, **asdict(model), "placements": _placement_entries(placed) if placed else []}
    return json.dumps(document, indent=1, allow_nan=False) + "\n"
