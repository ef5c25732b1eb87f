"""The output of `run --dry-run`."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from harness.report.blocks import Block, Lines, Table
from harness.report.kinds import KIND_TEXT
from harness.report.labels import configuration_labels
from harness.results.records.run import FORMAT, Run
from harness.stats.forecast import INFERENCE_S, Forecast
from harness.units import count, format_duration, format_ns


def _span(texts: Sequence[str]) -> str:
    return " to ".join(dict.fromkeys(texts))


def _total_s(forecasts: Sequence[Forecast]) -> list[float]:
    """Devices work in parallel."""
    return [max(forecast.seconds[end] for forecast in forecasts) for end in (0, 1)]


def dry_run_blocks(run: Run, forecasts: Sequence[Forecast]) -> Iterator[Block]:
    labels: dict[int, str] = {}
    for device in run.devices:
        labels |= configuration_labels([cell for cell in run.cells if cell.device == device.name])
    rows = [
        [
            run.models[cell.model].label,
            cell.signature or "",
            KIND_TEXT[cell.kind].inputs(cell),
            cell.device,
            labels[cell.id] + ("" if outcome.status == "ok" else f": {outcome.status.upper()}"),
        ]
        for cell, outcome in zip(run.cells, run.outcomes, strict=True)
    ]
    yield Table(["model", "signature", "inputs", "device", "configuration"], rows, 5)
    yield Lines(list(dict.fromkeys(f"{entry.status}: {entry.message}" for entry in run.outcomes if entry.message)))
    yield Table(
        ["device", "configurations to measure", "rounds of each", "time"],
        [
            [
                forecast.device,
                f"{forecast.cells:,}",
                _span([f"{n:,}" for n in forecast.rounds]),
                _span(list(map(format_duration, forecast.seconds))),
            ]
            for forecast in forecasts
        ],
    )
    inference = _span([format_ns(seconds * 1e9) for seconds in INFERENCE_S])
    total = _span(list(map(format_duration, _total_s(forecasts))))
    yield Lines(
        [
            f"{count(len(run.cells), 'configuration')}: about {total}, if an "
            f"inference takes {inference}. No model was run. Slower models, building or pushing them, GPU start-up and "
            "cooling add to it, and intervals that narrow early take from it."
        ]
    )


def render_dry_run_json(run: Run, forecasts: Sequence[Forecast]) -> str:
    cells = [
        {
            "id": cell.id,
            "model": run.models[cell.model].label,
            "signature": cell.signature,
            "shapes": {entry.name: entry.shape for entry in cell.inputs},
            "device": cell.device,
            **asdict(cell.configuration),
            "status": "planned" if outcome.status == "ok" else outcome.status,
            "message": outcome.message,
        }
        for cell, outcome in zip(run.cells, run.outcomes, strict=True)
    ]
    document = {
        "format": FORMAT,
        "cells": cells,
        "devices": list(map(asdict, forecasts)),
        "seconds": _total_s(forecasts),
    }
    return json.dumps(document, indent=1) + "\n"
