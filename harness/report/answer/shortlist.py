"""The tables that follow the answer: the best for each model and device, or one model's configurations."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from harness.analysis.compare.comparisons import Comparison
from harness.analysis.gates.results import GateResult
from harness.report.answer.answers import Answer
from harness.report.blocks import Table
from harness.report.contents import Entry, Report, Section
from harness.report.labels import (
    describe_accuracy,
    describe_check,
    describe_deadlines,
    describe_placement,
    format_metric,
    ratio_header,
)
from harness.report.topics.details import same_as_reference, share_with_reference
from harness.report.topics.gates import gate_header
from harness.report.topics.versions import agreement_word
from harness.results.metrics import METRICS
from harness.results.records.answers import CLASSIFIER, VALUES
from harness.results.records.outcomes import OWN_REFERENCE
from harness.units import UNKNOWN, count, format_bytes, format_interval_ns, format_ns, format_ratio, format_share

_STATES = {"pass": "pass", "fail": "FAIL", "unclear": "unclear"}
# A first screen holds this many.
_MOST_ROWS = 20
_Columns = dict[str, Callable[[Entry], str]]


def _ratio(comparison: Comparison | None) -> str:
    """A figure stands only beside its verdict."""
    if comparison is None or (comparison.ratio is None and not comparison.disturbed):
        return UNKNOWN
    if comparison.ratio is None or comparison.verdict in ("same", "unclear"):
        return comparison.verdict
    return format_ratio(comparison.ratio)


def _metric_of(metric: str, entry: Entry) -> str:
    return format_metric(metric, entry.summary)


def _has_latency_columns(report: Report) -> bool:
    return any(entry.kind.has_latency_columns for entry in report.entries)


def _figure_columns(report: Report, with_interval: bool) -> _Columns:
    metrics = [analysis.judging.metric for analysis in report.analyses if analysis.judging.metric != "median"]
    columns: _Columns = {METRICS[metric].label: partial(_metric_of, metric) for metric in metrics}
    for entry in report.entries:
        columns |= entry.kind.columns
    if not _has_latency_columns(report):
        columns["start-up"] = partial(_metric_of, "startup")
        columns["memory"] = partial(_metric_of, "memory")
        return columns
    columns["median"] = lambda entry: format_ns(entry.figures.median_ns)
    if with_interval:
        columns["95% interval"] = lambda entry: format_interval_ns(entry.figures.interval_ns)
    columns["p90"] = lambda entry: format_ns(entry.figures.p90_ns)
    if any(entry.figures.missed_deadlines is not None for entry in report.entries):
        columns["deadlines missed"] = lambda entry: describe_deadlines(entry.figures)
    if any(entry.summary.accuracy for entry in report.entries):
        columns[report.measure.name] = lambda entry: describe_accuracy(entry.summary)
    return columns


def _gates_by_name(report: Report) -> dict[str, dict[int | None, GateResult]]:
    gates: dict[str, dict[int | None, GateResult]] = {}
    for gate in report.gates:
        gates.setdefault(gate_header(gate.gate), {})[gate.cell] = gate
    return gates


def _gate_state(gates: Mapping[int | None, GateResult], answers: Sequence[Answer]) -> str:
    """The best configuration's state, and any worse one among the others."""
    entries = (entry for answer in answers for entry in answer.section.entries)
    results = {entry.id: gates[entry.id].result for entry in entries if entry.id in gates}
    of_best = [results.pop(answer.best.id) for answer in answers if answer.best and answer.best.id in results]
    for result in ("fail", "unclear"):
        if result in of_best or (not of_best and result in results.values()):
            return _STATES[result]
        if others := list(results.values()).count(result):
            return f"{'pass; ' if of_best else ''}{count(others, 'other')} {_STATES[result]}"
    return "pass" if of_best or results else UNKNOWN


def _best_label(answer: Answer) -> str:
    if answer.best is None:
        return "no valid result" if answer.standing == "none" else "not ranked"
    notes = ["in part"] if answer.best.partly_delegated else []
    if answer.standing == "open":
        notes.append("or another" if answer.section.ranking and answer.section.ranking.has_no_leader else "so far")
    return ", ".join([answer.best.label, *notes])


def partial_note(answers: Sequence[Answer]) -> list[str]:
    """The key to the table of the best."""
    if any(answer.best and answer.best.partly_delegated for answer in answers):
        return ['"In part" means that the delegate ran only some of the model\'s nodes.']
    return []


def _by_device(report: Report, answers: Sequence[Answer]) -> Table:
    """A row for each model, where one for each model and device would be too many."""
    devices = list(dict.fromkeys(answer.section.entries[0].short_device_name for answer in answers))
    models: dict[str, list[Answer]] = {}
    for answer in answers:
        models.setdefault(answer.section.entries[0].model_name, []).append(answer)
    gates = _gates_by_name(report)
    metric = report.analyses[0].judging.metric
    rows = []
    for name, of_model in models.items():
        texts = {
            answer.section.entries[0].short_device_name: _best_label(answer)
            + (f": {format_metric(metric, answer.best.summary)}" if answer.best else "")
            for answer in of_model
        }
        size = format_bytes(of_model[0].section.entries[0].model.size_bytes)
        states = [_gate_state(by_cell, of_model) for by_cell in gates.values()]
        rows.append([name, *(texts.get(device, "") for device in devices), size, *states])
    headers = ["model", *(f"best {METRICS[metric].label} on {device}" for device in devices), "size", *gates]
    return Table(headers, rows, 1 + len(devices))


def best_table(report: Report, answers: Sequence[Answer]) -> Table:
    if len(answers) > _MOST_ROWS and len(report.analyses) == 1 and len(report.analyses[0].run.devices) > 1:
        return _by_device(report, answers)
    columns = _figure_columns(report, with_interval=False)
    changes = {comparison.candidate: comparison for comparison in report.comparisons if comparison.kind == "model"}
    # The opening gives a single comparison in full.
    if sum(answer.best is not None and answer.best.id in changes for answer in answers) > 1:
        columns[ratio_header(report.analyses[0].judging.metric)] = lambda entry: _ratio(changes.get(entry.id))
    if len({report.entries[new].version for new in changes if not report.entries[new].cell.reply}) > 1:
        agreements = {new: comparison.rightness.agreement for new, comparison in changes.items()}
        columns["answers"] = lambda entry: agreement_word(agreements.get(entry.id))
    gates = _gates_by_name(report)
    # A kind that has columns of its own in place of those leaves no room for it.
    size = ["size"] if _has_latency_columns(report) else []
    # The opening names the device, unless it is the reader's own computer.
    has_devices = len({answer.section.entries[0].short_device_name for answer in answers}) > 1
    rows = [
        [
            answer.section.entries[0].model_name,
            *([answer.section.entries[0].short_device_name] if has_devices else []),
            _best_label(answer),
            *(text_of(answer.best) if answer.best else UNKNOWN for text_of in columns.values()),
            *(format_bytes(answer.section.entries[0].model.size_bytes) for _ in size),
            *(_gate_state(by_cell, [answer]) for by_cell in gates.values()),
        ]
        for answer in answers
    ]
    is_ranked = any(answer.section.ranking for answer in answers)
    labels = ["model", *(["device"] if has_devices else []), "best configuration" if is_ranked else "configuration"]
    return Table([*labels, *columns, *size, *gates], rows, len(labels))


def configuration_table(report: Report, section: Section) -> Table:
    """Those that are ok, best first."""
    entries = [entry for entry in section.entries if entry.summary.status == "ok"]
    columns = _figure_columns(report, with_interval=True)
    if ranking := section.ranking:
        entries = [report.entries[cell] for cell in (ranking.best, *(other.candidate for other in ranking.others))]
        texts = {other.candidate: _ratio(other) for other in ranking.others}
        lead = "leads" if ranking.undecided else "best"
        texts[ranking.best] = "unclear" if ranking.has_no_leader else lead
        columns[ratio_header(section.entries[0].analysis.judging.metric)] = lambda entry: texts[entry.id]
    # A language model's two counts leave no room for its rates, so they are told below the table.
    if not section.entries[0].cell.reply:
        columns["delegated"] = lambda entry: describe_placement(entry.outcome.placement) if entry.delegates else UNKNOWN
    if not all(entry.outcome.output_check == OWN_REFERENCE for entry in entries):
        columns["outputs"] = lambda entry: describe_check(entry.outcome.output_check)
    shares = {entry.id: check.agreement for entry in entries if (check := entry.outcome.output_check)}
    # For these tasks the check is often inconclusive, and this says what the configuration costs.
    if any(share and share.task not in (CLASSIFIER, VALUES) for share in shares.values()):
        columns[same_as_reference(entries)] = lambda entry: format_share(share_with_reference(entry))
    gates = _gates_by_name(report)
    rows = [
        [
            entry.label,
            *(text_of(entry) for text_of in columns.values()),
            *(_STATES[by_cell[entry.id].result] if entry.id in by_cell else UNKNOWN for by_cell in gates.values()),
        ]
        for entry in entries
    ]
    best_rows = [row for row, entry in enumerate(entries) if entry.id in section.leaders]
    return Table(["configuration", *columns, *gates], rows, best_rows=best_rows)
