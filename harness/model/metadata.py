"""Read the TFLITE_METADATA that a model may carry. Slot numbers follow metadata_schema.fbs."""

import math
from dataclasses import field

from harness.model.flatbuffer import Buffer, DamagedError, Source, Table
from harness.model.graph import Extent, Normalisation
from harness.record import Record

METADATA_NAME = "TFLITE_METADATA"
_LARGEST_BYTES = 16_000_000
_TEXT_SLOTS = {"name": 0, "description": 1, "version": 2, "author": 4, "license": 5}
_SUBGRAPHS, _INPUTS, _PROCESS_UNITS = 3, 2, 4
_UNIT_KIND, _UNIT_OPTIONS = 0, 1
_NORMALISATION_KIND = 1
_MEANS, _DEVIATIONS = 0, 1


class Metadata(Record):
    description: str = ""
    # By the input's position in the first subgraph, which is the only one that metadata describes.
    normalisations: dict[int, Normalisation] = field(default_factory=dict)


def read_metadata(data: Buffer, extent: Extent | None) -> Metadata:
    """Runtimes ignore metadata, so a model whose metadata is damaged still runs."""
    if extent is None or extent.size_bytes > _LARGEST_BYTES:
        return Metadata()
    source = Source(data[extent.start : extent.start + extent.size_bytes])
    try:
        root = Table(source, source.follow(0))
        description = "; ".join(f"{key}: {text}" for key, slot in _TEXT_SLOTS.items() if (text := root.text(slot)))
        subgraphs = root.tables(_SUBGRAPHS)
        normalisations = map(_normalisation, subgraphs[0].tables(_INPUTS) if subgraphs else ())
        return Metadata(description, {position: found for position, found in enumerate(normalisations) if found})
    except DamagedError:
        return Metadata("damaged")


def _normalisation(tensor: Table) -> Normalisation | None:
    for unit in tensor.tables(_PROCESS_UNITS):
        if unit.integer(_UNIT_KIND, "B") == _NORMALISATION_KIND and (options := unit.table(_UNIT_OPTIONS)):
            means, deviations = options.numbers(_MEANS, "f"), options.numbers(_DEVIATIONS, "f")
            if means and deviations and all(deviations) and all(map(math.isfinite, means + deviations)):
                return Normalisation.of(means, deviations)
    return None
