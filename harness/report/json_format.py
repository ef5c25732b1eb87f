"""The --json document. docs/results.md describes it."""

import json
from dataclasses import asdict
from typing import Any

from harness.report.conclusions import conclude
from harness.results.records import FORMAT
from harness.stats.analysis import Analysis
from harness.stats.summary import CellSummary


def _cell(analysis: Analysis, summary: CellSummary) -> dict[str, Any]:
    cell, outcome = summary.cell, asdict(summary.outcome)
    if profile := summary.outcome.profile:
        outcome["profile"]["op_types"] = [
            dict(zip(("op", "ran_on", "count", "mean_ns"), row, strict=True)) for row in profile.by_type()
        ]
    model = analysis.run.models[cell.model]
    return {
        "id": cell.id,
        "model": model.label,
        "model_bytes": model.size_bytes,
        "model_sha256": model.sha256,
        "signature": cell.signature,
        "shapes": {entry.name: entry.shape for entry in cell.inputs},
        "inputs": [asdict(entry) for entry in cell.inputs],
        "device": cell.device,
        **asdict(cell.configuration),
        "cores_in_force": summary.rounds[-1].cores if summary.rounds else None,
        "runner": cell.runner,
        "status": summary.status,
        "message": summary.message,
        **asdict(summary.figures),
        **{
            key: outcome[key]
            for key in ("placement", "effective", "output_check", "cold_startup", "profile", "evidence")
        },
        "sustained": asdict(summary.sustained) if summary.sustained else None,
        "warnings": [asdict(notice) for notice in summary.notices],
    }


def render_json(analysis: Analysis) -> str:
    document = {
        "format": FORMAT,
        "directory": str(analysis.directory.absolute()),
        "complete": analysis.run.complete,
        "devices": [asdict(device) for device in analysis.run.devices],
        "cells": [_cell(analysis, summary) for summary in analysis.cells],
        "comparisons": [asdict(comparison) for comparison in analysis.comparisons],
        "metric": analysis.judging.metric,
        "margin": analysis.judging.margin,
        "rankings": [{**asdict(ranking), "sentence": conclude(analysis, ranking)} for ranking in analysis.rankings],
        "gates": [asdict(gate) for gate in analysis.gates],
    }
    return json.dumps(document, indent=1, allow_nan=False)
