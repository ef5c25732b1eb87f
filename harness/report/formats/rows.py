"""A report as flat rows, for CSV and pandas. docs/reports.md lists the columns."""

from dataclasses import asdict, fields
from typing import Any

from harness.analysis.compare.comparisons import Comparison
from harness.analysis.figures.round_figures import Figures
from harness.outputs.scorers.by_task import share_interval_of
from harness.report.contents import Entry, Report
from harness.report.topics.gates import gate_flag
from harness.stats.intervals import ALPHA
from harness.units import format_shape

Row = dict[str, Any]

_SEPARATOR = " | "
# Figures that came after the first release stand last, so that a script which counts columns keeps working.
_FIGURES = [field.name for field in fields(Figures)]
_LAST_COLUMNS = _FIGURES[_FIGURES.index("cold_ns") :]
_LANGUAGE_COLUMNS = (
    *("prefill_tokens", "decode_tokens", "context_tokens"),
    *("prefill_tokens_per_s", "decode_tokens_per_s", "first_token_ns"),
)
RUN_COLUMNS = ("label", "started", "folder")
_AGREEMENT_COLUMNS = ("agreement_task", "agreement_value", "agreement_low", "agreement_high")
_PERPLEXITY_COLUMNS = ("perplexity_ratio", "perplexity_ratio_low", "perplexity_ratio_high", "perplexity_unit")
COMPARISON_COLUMNS = (
    *("kind", "paired", "metric", "baseline", "candidate", "baseline_name", "candidate_name"),
    *("ratio", "interval_low", "interval_high", "verdict", "rounds", "rounds_needed"),
    *("agreement", "top1_agreement", "max_abs_error", "accuracy_drop", "accuracy_drop_low", "accuracy_drop_high"),
    *RUN_COLUMNS,
    *_AGREEMENT_COLUMNS,
    *_PERPLEXITY_COLUMNS,
)


def run_values(entry: Entry) -> tuple[str | None, str, str]:
    return entry.analysis.run.label, entry.analysis.run.started, entry.analysis.stored.name


def _agreement_values(comparison: Comparison | None) -> tuple[str | None, float | None, float | None, float | None]:
    agreement = comparison.rightness.agreement if comparison else None
    if agreement is None or agreement.share is None or not agreement.real_inputs:
        return None, None, None, None
    return agreement.share.task, agreement.share.value, *share_interval_of(agreement.share)


def _perplexity_values(comparison: Comparison | None) -> tuple[float | None, float | None, float | None, str | None]:
    if not (change := comparison.rightness.perplexity if comparison else None):
        return None, None, None, None
    low, high = change.interval(ALPHA) or (None, None)
    return change.ratio, low, high, change.unit


def comparison_row(report: Report, comparison: Comparison) -> Row:
    baseline, candidate = report.entries[comparison.baseline], report.entries[comparison.candidate]
    agreement, drop = comparison.rightness.agreement, comparison.rightness.drop
    values = (
        *(comparison.kind, comparison.paired, candidate.analysis.judging.metric),
        *(baseline.id, candidate.id, baseline.terse_name, candidate.terse_name),
        *(comparison.ratio, *(comparison.interval or (None, None))),
        *(comparison.verdict, comparison.rounds, comparison.rounds_needed),
        *((agreement.result, agreement.top1, agreement.max_abs_error) if agreement else (None, None, None)),
        *((drop.drop, *drop.interval) if drop else (None, None, None)),
        *run_values(candidate),
        *_agreement_values(comparison),
        *_perplexity_values(comparison),
    )
    return dict(zip(COMPARISON_COLUMNS, values, strict=True))


def _cell_row(entry: Entry) -> Row:
    cell, setting, outcome = entry.cell, entry.cell.configuration, entry.outcome
    placement, check, deviation = outcome.placement, outcome.output_check, outcome.deviation
    figures: Row = {}
    for name, value in asdict(entry.figures).items():
        if name == "interval_ns":
            figures["interval_low_ns"], figures["interval_high_ns"] = value or (None, None)
        elif name not in _LAST_COLUMNS:
            figures[name] = value
    left = placement.left_on_cpu if placement and placement.delegated else None
    return {
        "id": entry.id,
        "run": entry.run_index,
        "model": entry.model.label,
        "signature": cell.signature,
        "shapes": " ".join(f"{fed.name}{format_shape(fed.shape)}" for fed in cell.inputs),
        "device": cell.device,
        "runtime": setting.runtime,
        "delegate": setting.delegate,
        "options": ":".join(f"{key}={value}" for key, value in setting.options.items()),
        "threads": setting.threads,
        "cores": setting.cores,
        "status": entry.summary.status,
        **figures,
        "nodes": placement and placement.nodes,
        "delegated": placement and placement.delegated,
        "partitions": placement and placement.partitions,
        "left_on_cpu": " ".join(f"{op}={number}" for op, number in (left or {}).items()),
        "output_check": check and check.result,
        "max_abs_error": check and check.max_abs_error,
        "conversion_error": deviation and deviation.max_abs_error,
        "model_bytes": entry.model.size_bytes,
        "model_sha256": entry.model.sha256,
        "complete": entry.analysis.run.complete,
        "message": entry.summary.message,
        "warning_codes": " ".join(notice.code for notice in entry.summary.notices),
        "warnings": _SEPARATOR.join(notice.message for notice in entry.summary.notices),
    }


def _accuracy_columns(entry: Entry, with_old_model: Comparison | None) -> Row:
    """Those that name a classifier's measures are empty for any other task."""
    accuracy, agreement = entry.summary.accuracy, with_old_model.rightness.agreement if with_old_model else None
    top1 = accuracy if accuracy and accuracy.measure.key == "top1" else None
    return {
        "accuracy_samples": accuracy and accuracy.samples,
        "top1": top1 and top1.value,
        "top1_low": top1 and top1.interval[0],
        "top1_high": top1 and top1.interval[1],
        "top5": top1 and top1.further[0].value,
        "agreement": agreement and agreement.result,
        "top1_agreement": agreement and agreement.top1,
    }


def summary_rows(report: Report) -> list[Row]:
    """One for each cell, with the comparisons in which it is the candidate, and its gates."""
    rows = [_cell_row(entry) for entry in report.entries]
    compared: dict[tuple[str, int], Comparison] = {
        (comparison.kind, comparison.candidate): comparison for comparison in report.comparisons
    }
    gates: dict[tuple[int, int | None], list[str]] = {}
    for run_index, analysis in enumerate(report.analyses):
        for gate in analysis.gates:
            gates.setdefault((run_index, gate.cell), []).append(f"{gate.result}: {gate_flag(gate.gate)}")
    for row, entry in zip(rows, report.entries, strict=True):
        row["metric"] = entry.analysis.judging.metric
        for kind, prefix in (("configuration", "configuration"), ("model", "model"), ("run", "unpaired")):
            values = comparison_row(report, compared[kind, entry.id]) if (kind, entry.id) in compared else {}
            row |= {
                f"{prefix}_{name}": values.get(name)
                for name in ("baseline", "ratio", "interval_low", "interval_high", "verdict")
            }
        row["gates"] = _SEPARATOR.join(
            text for cell in (entry.cell.id, None) for text in gates.get((entry.run_index, cell), ())
        )
        row |= {name: getattr(entry.figures, name) for name in _LAST_COLUMNS}
        row |= _accuracy_columns(entry, compared.get(("model", entry.id)))
        row |= zip(RUN_COLUMNS, run_values(entry), strict=True)
        row["stages"] = _SEPARATOR.join(f"{stage.name}={stage.median_ns}" for stage in entry.summary.parts.stages)
        row |= {name: getattr(entry.summary.parts.language, name, None) for name in _LANGUAGE_COLUMNS}
        accuracy = entry.summary.accuracy
        figures = (accuracy.measure.key, accuracy.value, *accuracy.interval) if accuracy else (None,) * 4
        row |= zip(("accuracy_measure", "accuracy_value", "accuracy_low", "accuracy_high"), figures, strict=True)
        row |= zip(_AGREEMENT_COLUMNS, _agreement_values(compared.get(("model", entry.id))), strict=True)
        row |= {name: getattr(entry.summary.parts.language, name, None) for name in ("perplexity", "scored_tokens")}
        row |= zip(_PERPLEXITY_COLUMNS, _perplexity_values(compared.get(("model", entry.id))), strict=True)
    return rows
