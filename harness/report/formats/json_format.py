"""The --json document. docs/report.schema.json describes it."""

import json
from dataclasses import asdict, fields
from typing import Any

from harness.analysis.compare.comparisons import Comparison
from harness.analysis.run_analysis import Analysis
from harness.report.answer.answers import answer_for
from harness.report.contents import Entry, Report
from harness.results.records.run import FORMAT


def _fields(record: Any) -> dict[str, Any]:
    """Not asdict, whose deep copies are slow for a long history."""
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _cell(entry: Entry) -> dict[str, Any]:
    summary, cell, model, outcome = entry.summary, entry.cell, entry.model, _fields(entry.outcome)
    if profile := summary.outcome.profile:
        outcome["profile"] = _fields(profile)
        del outcome["profile"]["layers"]
        outcome["profile"]["unattributed_ns"] = profile.unattributed_ns(summary.figures.median_ns)
        outcome["profile"]["op_types"] = [
            dict(zip(("op", "ran_on", "count", "mean_ns"), row, strict=True)) for row in profile.by_type()
        ]
    return {
        "id": entry.id,
        "run": entry.run_index,
        "model": model.label,
        "model_bytes": model.size_bytes,
        "model_sha256": model.sha256,
        "precision": model.precision,
        "signature": cell.signature,
        "shapes": {own.name: own.shape for own in cell.inputs},
        "inputs": cell.inputs,
        "device": cell.device,
        **_fields(cell.configuration),
        "cores_in_force": summary.rounds[-1].cores if summary.rounds else None,
        "runner": cell.runner,
        "status": summary.status,
        "message": summary.message,
        **_fields(summary.figures),
        "accuracy": summary.accuracy,
        "labels": cell.labels and {"source": cell.labels.source, "column": cell.labels.column},
        "stages": [
            {**_fields(stage), "cell": entry.id - cell.id + alone}
            for stage, alone in zip(summary.stages, summary.outcome.stage_cells, strict=False)
        ]
        or None,
        "llm": summary.language,
        **{
            key: outcome[key]
            for key in ("placement", "effective", "output_check", "deviation", "cold_startup", "profile", "evidence")
        },
        "sustained": summary.sustained,
        "warnings": summary.notices,
    }


def _run(analysis: Analysis) -> dict[str, Any]:
    run = analysis.run
    return {
        "directory": str(analysis.directory),
        **{key: getattr(run, key) for key in ("label", "started", "complete", "harness_version", "command")},
        "metric": analysis.judging.metric,
        "margin": analysis.judging.margin,
        "devices": run.devices,
        "runtimes": run.runtimes,
    }


def comparison_entry(comparison: Comparison) -> dict[str, Any]:
    return {**asdict(comparison), "paired": comparison.paired}


def render_json(report: Report) -> str:
    runs = list(map(_run, report.analyses))
    document = {
        "format": FORMAT,
        **{key: runs[0][key] for key in ("directory", "metric", "margin")},
        "complete": all(run["complete"] for run in runs),
        "runs": runs,
        "devices": list(map(asdict, dict.fromkeys(entry for own in report.analyses for entry in own.run.devices))),
        "cells": list(map(_cell, report.entries)),
        "comparisons": list(map(comparison_entry, report.comparisons)),
        "drift": report.drift,
        "differences": list(dict.fromkeys(text for entry in report.unpaired for text in entry.differences)),
        "rankings": [
            {
                "best": own.best,
                "others": list(map(comparison_entry, own.others)),
                "sentence": answer_for(report, section).text,
            }
            for section in report.sections
            if (own := section.ranking)
        ],
        "gates": list(map(asdict, report.gates)),
        "trends": [
            {"cells": [point.id for point in trend.points], "steps": list(map(asdict, trend.steps))}
            for trend in report.trends
        ],
    }
    return json.dumps(document, indent=1, allow_nan=False, default=_fields) + "\n"
