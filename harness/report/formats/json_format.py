"""The --json document. docs/report.schema.json describes it."""

import json
from dataclasses import fields
from typing import Any

from harness.analysis.compare.comparisons import Comparison
from harness.analysis.gates.results import GateResult
from harness.analysis.rightness.view import Floor
from harness.analysis.run_analysis import Analysis
from harness.analysis.runs.trends import Trend
from harness.outputs.scorers.by_task import share_interval_of
from harness.outputs.scorers.interface import Accuracy
from harness.report.answer.answers import answer_for
from harness.report.contents import Entry, Report
from harness.report.decision.deciding import Decision, decide
from harness.report.topics.gates import gate_flag, gate_message
from harness.results.records.answers import Agreement, TaskShare
from harness.results.records.run import FORMAT
from harness.stats.intervals import ALPHA


def _fields(record: Any) -> dict[str, Any]:
    """Not asdict, whose deep copies are slow for a long history."""
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _accuracy(accuracy: Accuracy | None) -> dict[str, Any] | None:
    if accuracy is None:
        return None
    scores = {accuracy.measure.key: accuracy.value} | {score.measure.key: score.value for score in accuracy.further}
    named = {"task": accuracy.task, "measure": accuracy.measure.key, "value": accuracy.value}
    return {"samples": accuracy.samples, "top1": None, "top5": None, **scores, "interval": accuracy.interval, **named}


def _cell(entry: Entry) -> dict[str, Any]:
    summary, cell, model, outcome = entry.summary, entry.cell, entry.model, _fields(entry.outcome)
    if profile := summary.outcome.profile:
        outcome["profile"] = _fields(profile)
        del outcome["profile"]["layers"]
        outcome["profile"]["unattributed_ns"] = profile.unattributed_ns(summary.figures.median_ns)
        outcome["profile"]["op_types"] = [
            dict(zip(("op", "ran_on", "count", "mean_ns"), row, strict=True)) for row in profile.by_type()
        ]
    if check := summary.outcome.output_check:
        outcome["output_check"] = {**_fields(check), "agreement": _share(check.agreement)}
    return {
        "id": entry.id,
        "run": entry.run_index,
        "model": model.label,
        "model_bytes": model.size_bytes,
        "model_sha256": model.sha256,
        "precision": model.precision,
        "signature": cell.signature,
        "shapes": {fed.name: fed.shape for fed in cell.inputs},
        "inputs": cell.inputs,
        "tasks": cell.tasks,
        "device": cell.device,
        **_fields(cell.configuration),
        "cores_in_force": summary.rounds[-1].cores if summary.rounds else None,
        "runner": cell.runner,
        "status": summary.status,
        "message": summary.message,
        **_fields(summary.figures),
        "accuracy": _accuracy(summary.accuracy),
        "labels": cell.labels and {"source": cell.labels.source, "column": cell.labels.column},
        "stages": [
            {**_fields(stage), "cell": entry.id - cell.id + alone}
            for stage, alone in zip(summary.parts.stages, summary.outcome.stage_cells, strict=False)
        ]
        or None,
        "llm": summary.parts.language,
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
        "directory": str(analysis.stored.directory),
        **{key: getattr(run, key) for key in ("label", "started", "complete", "harness_version", "command")},
        "against": run.against,
        "versions": analysis.judging.versions,
        "metric": analysis.judging.metric,
        "margin": analysis.judging.margin,
        "devices": run.devices,
        "runtimes": run.runtimes,
    }


def _share(share: TaskShare | None) -> dict[str, Any] | None:
    if share is None:
        return None
    figures = {name: getattr(share, name) for name in ("task", "value", "inputs", "counts", "worst_inputs")}
    return {**figures, "interval": share_interval_of(share)}


def _agreement(agreement: Agreement, floor: Floor | None) -> dict[str, Any]:
    """The figures at its top are those of the worst output. Made-up inputs give none."""
    share = agreement.share if agreement.real_inputs else None
    outputs = [
        {**_fields(output), "task_share": _share(output.share), "share_if_so": _share(output.share_if_so)}
        for output in agreement.outputs
    ]
    return {
        **{name: value for name, value in _fields(agreement).items() if name != "examples"},
        "outputs": outputs,
        "task": agreement.task,
        "value": share and share.value,
        "interval": share and share_interval_of(share),
        "counts": share.counts if share else {},
        "worst_inputs": share.worst_inputs if share else [],
        "floor": floor and floor.share.value,
    }


def _comparison(comparison: Comparison) -> dict[str, Any]:
    speed = ("kind", "baseline", "candidate", "ratio", "interval", "verdict", "rounds", "rounds_needed")
    agreement, change = comparison.rightness.agreement, comparison.rightness.perplexity
    return {
        **{name: getattr(comparison, name) for name in speed},
        "agreement": _agreement(agreement, comparison.rightness.floor) if agreement else None,
        "accuracy_drop": comparison.rightness.drop,
        **{name: getattr(comparison, name) for name in ("causes", "disturbed", "paired", "alternated")},
        "perplexity_ratio": change and change.ratio,
        "perplexity_interval": change and change.interval(ALPHA),
        "perplexity_unit": change and change.unit,
    }


def _gate(result: GateResult) -> dict[str, Any]:
    words = {"message": gate_message(result), "advice": result.finding.advice}
    return {"gate": gate_flag(result.gate), "cell": result.cell, "result": result.result, **words}


def _decision(decision: Decision) -> dict[str, Any]:
    return {
        "name": decision.candidate.name,
        "outcome": decision.outcome,
        "cells": [best.id for best in decision.candidate.bests],
        "sentence": decision.sentence,
        "not_checked": decision.not_checked,
    }


def _trend(trend: Trend) -> dict[str, Any]:
    names = ("figure", "cell", "before", "after")
    steps = [
        {**{name: getattr(step, name) for name in names}, "differences": step.twins.differences} for step in trend.steps
    ]
    return {"cells": [point.id for point in trend.points], "steps": steps}


def _dump(document: dict[str, Any]) -> str:
    return json.dumps({"format": FORMAT, **document}, indent=1, allow_nan=False, default=_fields) + "\n"


def render_json(report: Report) -> str:
    runs = list(map(_run, report.analyses))
    document = {
        **{key: runs[0][key] for key in ("directory", "metric", "margin")},
        "complete": all(run["complete"] for run in runs),
        "runs": runs,
        "devices": list(dict.fromkeys(device for analysis in report.analyses for device in analysis.run.devices)),
        "cells": list(map(_cell, report.entries)),
        "comparisons": list(map(_comparison, report.comparisons)),
        "drift": report.drift,
        "differences": report.differences,
        "rankings": [
            {
                "best": section.ranking.best,
                "others": list(map(_comparison, section.ranking.others)),
                "sentence": answer_for(report, section).text,
            }
            for section in report.sections
            if section.ranking
        ],
        "gates": list(map(_gate, report.gates)),
        "decisions": [] if report.trends else list(map(_decision, decide(report))),
        "trends": list(map(_trend, report.trends)),
    }
    return _dump(document)


def _side(entry: Entry) -> dict[str, Any]:
    return {
        "id": entry.id,
        "side": entry.side,
        "model": entry.model_name,
        "signature": entry.cell.signature,
        "device": entry.cell.device,
        **_fields(entry.cell.configuration),
        "status": entry.summary.status,
        "message": entry.summary.message,
        **_fields(entry.figures),
        "accuracy": _accuracy(entry.summary.accuracy),
        "warnings": entry.summary.notices,
    }


def render_sides(report: Report) -> str:
    document = {
        "metric": report.analyses[0].judging.metric,
        "drift": report.drift,
        "complete": all(analysis.run.complete for analysis in report.analyses),
        "differences": report.differences,
        "cells": list(map(_side, report.entries)),
        "comparisons": [
            {**_comparison(twins.comparison), "drift_measured": twins.drift_measured}
            for twins in report.unpaired
            if twins.comparison
        ],
        "gates": list(map(_gate, report.gates)),
    }
    return _dump(document)
