"""One or more analysed runs as every format sees them: cells numbered throughout, named, and grouped."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby

from harness.analysis.compare.comparisons import Comparison
from harness.analysis.compare.ranking import Ranking
from harness.analysis.compare.unpaired import DEFAULT_DRIFT
from harness.analysis.figures.summary import CellSummary, Figures
from harness.analysis.gates.results import GateResult
from harness.analysis.run_analysis import Analysis
from harness.analysis.runs.across_runs import Unpaired, compare_across
from harness.analysis.runs.trends import Trend, find_trends
from harness.report.labels import configuration_labels
from harness.results.records.cells import CellRecord, ModelRecord, contest_key
from harness.results.records.devices import DeviceFacts
from harness.results.records.outcomes import Outcome
from harness.results.records.profiles import Profile
from harness.runtimes.delegate_kinds import kind_of
from harness.units import format_shape, list_names


@dataclass(frozen=True)
class Entry:
    id: int  # in the report; the cell's own id is that in its run
    run_index: int
    analysis: Analysis
    summary: CellSummary
    model_name: str  # with the signature and shapes, where those tell it from the others
    device_name: str  # with the run, where there are several
    short_device_name: str  # without the serial, where the device's model tells it from the others
    label: str  # the configuration
    terse_label: str

    @property
    def subject(self) -> str:
        return f"{self.model_name} on {self.device_name}"

    @property
    def terse_name(self) -> str:
        """For programs."""
        return f"{self.subject}, {self.terse_label}"

    @property
    def name(self) -> str:
        return f"{self.subject}, {self.label}"

    @property
    def cell(self) -> CellRecord:
        return self.summary.cell

    @property
    def figures(self) -> Figures:
        return self.summary.figures

    @property
    def outcome(self) -> Outcome:
        return self.summary.outcome

    @property
    def model(self) -> ModelRecord:
        return self.analysis.run.models[self.cell.model]

    @property
    def device(self) -> DeviceFacts:
        return self.analysis.run.device_of(self.cell)

    @property
    def has_other_threads(self) -> bool:
        """Than its label says."""
        return self.summary.is_warned_of("threads_not_applied")

    @property
    def profile(self) -> Profile | None:
        return self.outcome.profile.whole(self.figures.median_ns) if self.outcome.profile else None

    @property
    def delegates(self) -> bool:
        """Or else it only chooses among the runtime's own kernels."""
        return bool(self.outcome.placement) if self.cell.stages else kind_of(self.cell.configuration.delegate).delegates

    @property
    def partly_delegated(self) -> bool:
        placement = self.outcome.placement
        # What XNNPACK leaves of a language model is on the CPU as the rest is, and no one can choose otherwise.
        if self.cell.reply and self.cell.configuration.delegate == "xnnpack":
            return False
        return placement is not None and placement.is_partial


@dataclass
class Section:
    """The configurations of one model, signature and shape on one device, in one run."""

    entries: list[Entry]
    comparisons: list[Comparison] = field(default_factory=list)  # the paired ones whose candidate is here
    ranking: Ranking | None = None

    @property
    def subject(self) -> str:
        return self.entries[0].subject

    @property
    def measured(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.figures.runs]

    @property
    def is_stage(self) -> bool:
        return self.entries[0].model.is_stage

    @property
    def leaders(self) -> set[int]:
        """The best and those that tie with it, once every other is known to be slower."""
        if self.ranking is None or self.ranking.undecided:
            return set()
        return {self.ranking.best} | {other.candidate for other in self.ranking.others if other.verdict == "same"}

    @property
    def contenders(self) -> set[int]:
        """Those that may be the best, where the rounds do not say which."""
        if self.ranking is None or not self.ranking.undecided:
            return set()
        return {self.ranking.best} | {other.candidate for other in self.ranking.others if other.verdict != "slower"}


@dataclass(frozen=True)
class Report:
    analyses: Sequence[Analysis]
    entries: list[Entry]  # by id
    sections: list[Section]
    drift: float
    gates: list[GateResult]

    @cached_property
    def unpaired(self) -> list[Unpaired]:
        return compare_across(self.analyses, self.drift)

    @cached_property
    def trends(self) -> list[Trend]:
        return find_trends(self.analyses, self.drift)

    @property
    def comparisons(self) -> list[Comparison]:
        paired = [comparison for section in self.sections for comparison in section.comparisons]
        return sorted(paired, key=lambda entry: entry.kind) + [entry.comparison for entry in self.unpaired]

    def stage_entries(self, pipeline: Entry) -> list[Entry]:
        """For each stage, its model alone in the configuration that it has there."""
        first_id = pipeline.id - pipeline.cell.id
        return [self.entries[first_id + at] for at in pipeline.outcome.stage_cells]

    @property
    def names(self) -> dict[int, str]:
        return {entry.id: entry.name for entry in self.entries}


def _mix_labels(analysis: Analysis, pipelines: Sequence[CellSummary]) -> dict[int, str]:
    """By cell id. A pipeline is named by what its stages ran on, and not by what was asked for."""
    cells = analysis.run.cells
    alone = configuration_labels([cells[at] for own in pipelines for at in own.outcome.stage_cells])
    labels: dict[int, str] = {}
    for own in (own for own in pipelines if own.outcome.stage_cells):
        used = [alone[at] for at in own.outcome.stage_cells]
        usual = max(used, key=used.count)
        stages = zip(own.cell.stages, used, strict=True)
        others = [f"{stage.name} on {label}" for stage, label in stages if label != usual]
        label = f"{usual} with {list_names(others)}" if others else usual
        labels[own.cell.id] = f"{label}, again" if label in labels.values() else label
    return labels


def _sections(analysis: Analysis, run_index: int, first_id: int, suffix: str) -> Iterator[Section]:
    signatures = defaultdict(set)
    for cell in analysis.run.cells:
        signatures[cell.model].add(cell.signature)
    devices = {own.name: f"{own.model} ({own.name})" if own.model else own.name for own in analysis.run.devices}
    models = Counter(own.model for own in analysis.run.devices)
    short = {own.name: own.model for own in analysis.run.devices if own.model and models[own.model] == 1}
    swept = {cell.model for cell in analysis.run.cells if cell.sweep_step}
    for _, grouped in groupby(analysis.cells, lambda summary: contest_key(summary.cell)):
        group = list(grouped)
        cell = group[0].cell
        words = [analysis.run.models[cell.model].label]
        words += [f"({cell.signature})"] if len(signatures[cell.model]) > 1 else []
        words += [format_shape(entry.shape) for entry in cell.inputs] if cell.model in swept else []
        words += [f"({cell.reply.prefill_tokens}-token prompt)"] if cell.reply and cell.model in swept else []
        names = " ".join(words), devices[cell.device] + suffix, (devices | short)[cell.device] + suffix
        plain, terse = (configuration_labels([summary.cell for summary in group], form) for form in (False, True))
        plain |= _mix_labels(analysis, group) if cell.stages else {}
        yield Section(
            [
                Entry(first_id + own.cell.id, run_index, analysis, own, *names, plain[own.cell.id], terse[own.cell.id])
                for own in group
            ]
        )


def _shifted(comparison: Comparison, first_id: int) -> Comparison:
    return replace(comparison, baseline=comparison.baseline + first_id, candidate=comparison.candidate + first_id)


def make_report(analyses: Sequence[Analysis], drift: float = DEFAULT_DRIFT) -> Report:
    """Each run keeps the figures and verdicts that it has alone."""
    entries: list[Entry] = []
    sections: list[Section] = []
    gates = []
    for index, analysis in enumerate(analyses):
        first_id = len(entries)
        suffix = f" (run {index + 1})" if len(analyses) > 1 else ""
        pace = f", {analysis.run.pacing}" if suffix and analysis.run.pacing else ""
        own = list(_sections(analysis, index, first_id, suffix + pace))
        section_of = {entry.cell.id: section for section in own for entry in section.entries}
        for comparison in analysis.comparisons:
            section_of[comparison.candidate].comparisons.append(_shifted(comparison, first_id))
        for ranking in analysis.rankings:
            others = tuple(_shifted(other, first_id) for other in ranking.others)
            section_of[ranking.best].ranking = Ranking(ranking.best + first_id, others)
        gates += [
            replace(gate, message=gate.message + suffix)
            if gate.cell is None
            else replace(gate, cell=gate.cell + first_id)
            for gate in analysis.gates
        ]
        entries += [entry for section in own for entry in section.entries]
        sections += own
    return Report(analyses, entries, sections, drift, gates)
