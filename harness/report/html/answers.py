"""What the page opens on: for each model and device, what to ship, how much faster, how sure, and what failed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from harness.analysis.comparisons import Comparison
from harness.analysis.summary import SAMPLES_CHANGED
from harness.report.blocks import Table
from harness.report.conclusions import qualifications, rivals
from harness.report.contents import Entry, Report, Section
from harness.report.details import remarks
from harness.report.html.charts import speed_up
from harness.report.labels import format_metric, format_ratio
from harness.results.metrics import METRICS
from harness.units import UNKNOWN, count, format_interval_ns


@dataclass(frozen=True)
class Answer:
    subject: str
    standing: str  # decided, open, alone or none; also its class in report.css
    headline: str
    figure: str = ""
    sentences: list[str] = field(default_factory=list)
    failures: list[tuple[str, str]] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    best: Entry | None = None
    gain: Comparison | None = None  # over the baseline configuration


def _gain(comparison: Comparison, against: str, metric: str) -> str:
    if comparison.ratio is None or comparison.interval is None:
        return f"There are too few rounds to compare it with {against}."
    if comparison.verdict in ("same", "unclear"):
        lead = "The same as" if comparison.verdict == "same" else "Not told from"
        return "{} {} (ratio {} to {}).".format(lead, against, *map(format_ratio, comparison.interval))
    inverted = comparison.verdict == "faster" and METRICS[metric].is_time
    middle, *ends = (1 / value if inverted else value for value in (comparison.ratio, *comparison.interval))
    how = "as fast as" if inverted else "as long as" if METRICS[metric].is_time else "as much as"
    return "{}{} times {} {} (95% interval {} to {}).".format(
        "" if inverted else "Takes ", format_ratio(middle), how, against, *map(format_ratio, sorted(ends))
    )


def _gains(report: Report, comparisons: Sequence[Comparison], metric: str) -> Iterator[str]:
    for comparison in comparisons:
        baseline = report.entries[comparison.baseline]
        names = {"configuration": baseline.label, "model": baseline.model.label, "run": f"{baseline.name}, not paired"}
        yield _gain(comparison, names[comparison.kind], metric)


def _figure(best: Entry) -> str:
    metric = best.analysis.judging.metric
    figure = f"{METRICS[metric].label} {format_metric(metric, best.summary)}"
    if metric == "median" and best.figures.interval_ns:
        figure += f" ({format_interval_ns(best.figures.interval_ns)})"
    return f"{figure}, {count(len(best.summary.values), 'round')}{qualifications(best)}"


def _failures(section: Section) -> list[tuple[str, str]]:
    return [
        (f"{entry.label}: {entry.summary.status}", entry.summary.message or "")
        for entry in section.entries
        if entry.summary.status != "ok"
    ]


def _cautions(best: Entry) -> list[str]:
    return [f"{kind}: {text}" if kind != "warning" else text for kind, text in remarks(best) if kind != "in effect"]


def _standing(section: Section, best: Entry, fails_a_gate: bool) -> tuple[str, str]:
    """How far the answer is settled, and its headline."""
    if any(entry.summary.status == "ok" and SAMPLES_CHANGED in entry.summary.notices for entry in section.entries):
        return "none", "No answer: the samples were changed"
    if section.ranking is None:
        return "alone", f"Only {best.label} {'gave a result' if _failures(section) else 'was measured'}"
    if section.ranking.undecided:
        return "open", f"{best.label} leads so far"
    return "decided", f"{best.label} is best" if fails_a_gate else f"Ship {best.label}"


def _answer(report: Report, section: Section, compared: Mapping[int, list[Comparison]]) -> Answer:
    failures = _failures(section)
    ok = [entry for entry in section.entries if entry.summary.status == "ok"]
    if not ok:
        return Answer(section.subject, "none", "No valid result", failures=failures)
    ranking = section.ranking
    if ranking is None and ok[1:]:
        sentences = [f"Too few runs gave the {ok[0].analysis.judging.metric}. Measure for longer."]
        return Answer(section.subject, "open", "Not ranked", sentences=sentences, failures=failures)
    best = report.entries[ranking.best] if ranking else ok[0]
    barred = [gate.gate for gate in report.gates if gate.cell == best.id and gate.result == "fail"]
    gain = next((own for own in compared.get(best.id, []) if own.kind == "configuration"), None)
    sentences = list(_gains(report, compared.get(best.id, []), best.analysis.judging.metric))
    if ranking:
        sentences += rivals(report, ranking, gain.baseline if gain else None)
    standing, headline = _standing(section, best, bool(barred))
    return Answer(
        section.subject,
        "none" if barred else standing,
        f"{headline}, but fails a gate" if barred else headline,
        _figure(best),
        sentences,
        [*((f"{best.label}: failed", gate) for gate in barred), *failures],
        _cautions(best),
        best,
        gain,
    )


def all_answers(report: Report) -> Iterator[Answer]:
    compared: dict[int, list[Comparison]] = {}
    for comparison in report.comparisons:
        compared.setdefault(comparison.candidate, []).append(comparison)
    return (_answer(report, section, compared) for section in report.sections)


def shortlist(answers: Sequence[Answer]) -> Table:
    """A line for each, where there are too many to read in full."""
    rows = [
        [
            own.subject,
            f"{own.headline} (partly delegated)" if own.best and own.best.partly_delegated else own.headline,
            "; ".join(what for what, _ in own.failures),
            format_metric(own.best.analysis.judging.metric, own.best.summary) if own.best else UNKNOWN,
            speed_up(own.gain) if own.gain else UNKNOWN,
            str(len(own.cautions) or ""),
        ]
        for own in answers
    ]
    return Table(["model and device", "answer", "failed", "result", "over the baseline (95%)", "notes"], rows, 3)
