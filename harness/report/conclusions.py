"""The sentences that a report ends in."""

from collections.abc import Sequence

from harness.report.labels import configuration_labels, format_metric
from harness.stats.analysis import Analysis
from harness.stats.comparisons import Comparison, contest_key
from harness.stats.ranking import Ranking
from harness.units import format_shape

_BEST = {"memory": "uses the least memory", "startup": "starts fastest", "first": "has the fastest first run"}


def cell_subject(analysis: Analysis, cell_id: int) -> str:
    """The model and device, with the signature and shapes where the run has several."""
    cell = analysis.run.cells[cell_id]
    siblings = [other for other in analysis.run.cells if other.model == cell.model]
    words = [analysis.run.models[cell.model].label]
    words += [f"({cell.signature})"] if any(other.signature != cell.signature for other in siblings) else []
    words += [format_shape(entry.shape) for entry in cell.inputs] if any(other.sweep_step for other in siblings) else []
    return f"{' '.join(words)} on {cell.device}"


def contest_labels(analysis: Analysis, cell_id: int) -> dict[int, str]:
    key = contest_key(analysis.run.cells[cell_id])
    return configuration_labels([cell for cell in analysis.run.cells if contest_key(cell) == key])


def gate_names(analysis: Analysis) -> dict[int, str]:
    ids = {gate.cell for gate in analysis.gates if gate.cell is not None}
    return {
        cell_id: f"{cell_subject(analysis, cell_id)}, {contest_labels(analysis, cell_id)[cell_id]}" for cell_id in ids
    }


def _listed(comparisons: Sequence[Comparison], labels: dict[int, str]) -> str:
    return ", ".join(labels[comparison.candidate] for comparison in comparisons)


def conclude(analysis: Analysis, ranking: Ranking) -> str:
    labels, best, metric = contest_labels(analysis, ranking.best), analysis.cells[ranking.best], analysis.judging.metric
    behind, tied = ([other for other in ranking.others if other.verdict == verdict] for verdict in ("slower", "same"))
    open_ = [other for other in ranking.others if other.verdict not in ("slower", "same")]
    placement = best.outcome.placement
    figure = format_metric(metric, best)
    if placement and 0 < placement.delegated < placement.nodes:
        figure += f", with {placement.delegated} of {placement.nodes} nodes delegated"
    claim = "leads so far" if open_ else _BEST.get(metric, "is fastest")
    sentences = [f"{cell_subject(analysis, ranking.best)}: {labels[ranking.best]} {claim} ({figure})."]
    if tied:
        sentences.append(f"Tied with it, within {100 * analysis.judging.margin:g}%: {_listed(tied, labels)}.")
    if open_:
        needed = max(other.rounds_needed or 0 for other in open_)
        sentences.append(f"Not yet told from it: {_listed(open_, labels)} (try --rounds {needed}).")
    if behind and (nearest := behind[0]).ratio and nearest.interval:
        low, high = nearest.interval
        amount = "much" if metric == "memory" else "long"
        sentences.append(
            f"{labels[nearest.candidate]} takes {nearest.ratio:.2f} times as {amount} "
            f"({low:.2f} to {high:.2f}){', and the rest more' if behind[1:] else ''}."
        )
    return " ".join(sentences)
