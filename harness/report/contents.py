"""One or more analysed runs as every format sees them: cells numbered throughout, named, and grouped."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Literal

from harness import exit_status
from harness.analysis.compare.comparisons import Comparison
from harness.analysis.compare.ranking import Ranking
from harness.analysis.compare.twins import Twins
from harness.analysis.figures.round_figures import Figures
from harness.analysis.figures.summary import CellSummary
from harness.analysis.figures.sustained import Sustained
from harness.analysis.gates.results import GateResult
from harness.analysis.run_analysis import Analysis, lacking_a_result
from harness.analysis.runs.across_runs import compare_across
from harness.analysis.runs.separate_runs import RunComparison
from harness.analysis.runs.trends import Trend, find_trends
from harness.limits import MAX_ROUNDS
from harness.outputs.scorers.classifier import Classifier
from harness.outputs.scorers.interface import Measure
from harness.record import Record
from harness.report.labels import agreed_on
from harness.results.records.cells import CellRecord, ModelRecord
from harness.results.records.devices import DeviceFacts
from harness.results.records.outcomes import Outcome
from harness.results.records.profiles import Profile


class KindText(Record):
    """How a report speaks of one kind of cell. kinds.py has one for each."""

    inputs: Callable[[CellRecord], str]  # in a dry run
    sweep_step: Callable[[CellRecord], list[str]]  # the words that tell it from its model's other steps
    relabel: Callable[[Sequence[CellSummary]], dict[int, str]]  # by id, where what was asked for is not what ran
    delegates: Callable[[CellSummary], bool]  # or else it only chooses among the runtime's own kernels
    leaves_nodes: Callable[[CellSummary], bool]  # whether those that its delegate leaves are worth telling
    alone: Callable[["Entry"], str | None]  # what to say, where it has no rival, in place of "only ..."
    figure: Callable[["Entry"], str]
    over_time: Callable[["Entry", Sustained], str]
    one_run: str = "it"  # what a ratio of times is about
    caveat: tuple[str, ...] = ()  # sentences that no figure of it stands without
    columns: Mapping[str, Callable[["Entry"], str]] = field(default_factory=dict)  # its own, in the shortlist
    has_latency_columns: bool = True
    needs_sentences: bool = False  # a row of a table cannot give its answer
    allocates_apart: bool = True  # from loading
    has_builtin_reference: bool = False  # so that any other is worth a remark


class Entry(Record):
    id: int  # in the report; the cell's own id is that in its run
    run_index: int
    analysis: Analysis
    summary: CellSummary
    model_name: str  # with the signature and shapes, where those tell it from the others
    device_name: str  # with the run, where there are several
    short_device_name: str  # without the serial, where the device's model tells it from the others
    label: str  # the configuration
    terse_label: str
    kind: KindText
    side: Literal["old", "new"] | None = None  # in `compare`, whose labels hold all that tells its cells apart

    @property
    def subject(self) -> str:
        return f"{self.model_name} on {self.device_name}"

    @property
    def terse_name(self) -> str:
        """For programs."""
        return self.terse_label if self.side else f"{self.subject}, {self.terse_label}"

    @property
    def name(self) -> str:
        return self.label if self.side else f"{self.subject}, {self.label}"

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
        return self.summary.model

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
    def version(self) -> Hashable:
        return self.analysis.versions.version_of(self.cell)

    @property
    def version_name(self) -> str:
        return self.analysis.versions.name_of(self.version)

    @property
    def delegates(self) -> bool:
        return self.kind.delegates(self.summary)

    @property
    def partly_delegated(self) -> bool:
        placement = self.outcome.placement
        return placement is not None and placement.is_partial and self.kind.leaves_nodes(self.summary)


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


class Report(Record):
    analyses: Sequence[Analysis]
    entries: list[Entry]  # by id
    sections: list[Section]
    drift: float
    gates: list[GateResult]
    compared: RunComparison | None = None  # for `compare`, which has sides in place of sections
    with_pictures: bool = True

    @cached_property
    def unpaired(self) -> list[Twins]:
        return self.compared.twins if self.compared else compare_across(self.analyses, self.drift)

    @cached_property
    def unpaired_comparisons(self) -> list[Comparison]:
        return [twins.comparison for twins in self.unpaired if twins.comparison]

    @property
    def differences(self) -> list[str]:
        return list(dict.fromkeys(text for twins in self.unpaired for text in twins.differences))

    @cached_property
    def trends(self) -> list[Trend]:
        return find_trends(self.analyses, self.drift)

    @property
    def comparisons(self) -> list[Comparison]:
        paired = [comparison for section in self.sections for comparison in section.comparisons]
        return sorted(paired, key=lambda comparison: comparison.kind) + self.unpaired_comparisons

    @cached_property
    def version_comparisons(self) -> dict[int, Comparison]:
        """By the new entry's id. Between runs, a version is another file in the same configuration and place."""

        def is_of_versions(comparison: Comparison) -> bool:
            old, new = self.entries[comparison.baseline], self.entries[comparison.candidate]
            if comparison.paired:
                return comparison.kind == "model"
            return old.model.sha256 != new.model.sha256 and not old.model.is_stage

        # One within the entry's own run is the better evidence, and comes last.
        return {pair.candidate: pair for pair in reversed(self.comparisons) if is_of_versions(pair)}

    @cached_property
    def rounds_to_settle(self) -> int | None:
        """One count for all that is open and could be settled, so that a report never advises two."""
        rankings = [section.ranking for section in self.sections if section.ranking and not section.is_stage]
        behind = {other.candidate for ranking in rankings for other in ranking.others if other.verdict == "slower"}
        unclear = [other for ranking in rankings for other in ranking.undecided]
        unclear += [pair for pair in self.version_comparisons.values() if not {pair.baseline, pair.candidate} <= behind]
        needed = (comparison.rounds_needed for comparison in unclear)
        return max((rounds for rounds in needed if rounds and rounds <= MAX_ROUNDS), default=None)

    @cached_property
    def measure(self) -> Measure:
        """For a heading over its accuracies. It names each of their measures."""
        found = [entry.summary.accuracy.measure for entry in self.entries if entry.summary.accuracy]
        first, *others = dict.fromkeys(found or [Classifier.measure])
        rest = "".join(f" or {other.name}" for other in others)
        return Measure(first.key, first.name + rest, first.title + rest, "" if others else first.ending)

    @cached_property
    def agreed_on(self) -> str:
        """For a heading over its agreements, as in "same objects"."""
        agreements = (pair.rightness.agreement for section in self.sections for pair in section.comparisons)
        return agreed_on(agreement.share for agreement in agreements if agreement)

    @cached_property
    def further_measures(self) -> list[Measure]:
        accuracies = filter(None, (entry.summary.accuracy for entry in self.entries))
        return list(dict.fromkeys(score.measure for accuracy in accuracies for score in accuracy.further))

    @property
    def lacking_a_result(self) -> list[bool]:
        """By id."""
        lacking = []
        for _, group in groupby(self.entries, lambda entry: entry.side or entry.run_index):
            lacking += lacking_a_result([entry.summary for entry in group])
        return lacking

    @property
    def exit_status(self) -> int:
        is_unfinished = not all(analysis.run.complete for analysis in self.analyses)
        failed_a_gate = any(gate.result == "fail" for gate in self.gates)
        return exit_status.judged(failed_a_gate, is_unfinished or any(self.lacking_a_result))

    def stage_entries(self, pipeline: Entry) -> list[Entry]:
        """For each stage, its model alone in the configuration that it has there."""
        first_id = pipeline.id - pipeline.cell.id
        return [self.entries[first_id + alone] for alone in pipeline.outcome.stage_cells]

    @property
    def names(self) -> dict[int, str]:
        return {entry.id: entry.name for entry in self.entries}
