"""What a report has that could be shipped, each with the evidence about it."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from harness.analysis.gates.results import GateResult
from harness.record import Record
from harness.report.contents import Entry, Report, Section
from harness.results.records.cells import SAVED_MODEL


class Case(Record):
    """One version on one device, with one signature and shape."""

    section: Section
    entries: Sequence[Entry]
    best: Entry | None  # the configuration that one would ship; None if none is ok
    parts: Sequence[Entry]  # what computes its answers: that configuration, or each stage of a pipeline
    twins: Sequence[tuple[Entry, Entry]]  # the old version's configurations, best first, each with its new one
    old_entries: Sequence[Entry]  # all of the old version's that are ok, best first

    @property
    def lost(self) -> list[Entry]:
        """The old version's configurations in which the new one was not measured, or has no result."""
        kept = {old.id for old, new in self.twins if new.summary.status == "ok"}
        return [old for old in self.old_entries if old.id not in kept]


@dataclass
class Candidate:
    """A new version, or a model that has no old one."""

    name: str
    old_name: str | None = None
    cases: list[Case] = field(default_factory=list)
    gates: list[GateResult] = field(default_factory=list)
    # The old version's results that it has no counterpart of, such as those of a signature that it has lost.
    unmatched: list[Entry] = field(default_factory=list)

    @property
    def bests(self) -> list[Entry]:
        return [case.best for case in self.cases if case.best]

    @property
    def parts(self) -> list[Entry]:
        return [part for case in self.cases for part in case.parts]

    @property
    def entries(self) -> list[Entry]:
        return [entry for case in self.cases for entry in case.entries]


def _version_key(entry: Entry) -> Hashable:
    """One file that several runs measured, as on a lab's devices, is one candidate."""
    is_a_runtime = entry.analysis.judging.versions == "runtimes"
    return entry.version_name, None if is_a_runtime else entry.model.sha256


def _best_first(report: Report, section: Section) -> list[Entry]:
    ranking = section.ranking
    ranked = [ranking.best, *(other.candidate for other in ranking.others)] if ranking else []
    ids = dict.fromkeys([*ranked, *(entry.id for entry in section.entries)])
    # TensorFlow's own row is there to be compared with.
    return [entry for cell in ids if (entry := report.entries[cell]).cell.configuration.delegate != SAVED_MODEL]


def _old_twins(report: Report) -> dict[int, Entry]:
    """By the new entry's id, whatever the status of either."""
    twins = {new: report.entries[comparison.baseline] for new, comparison in report.version_comparisons.items()}
    first_id = 0
    for analysis in report.analyses:
        for old, new in analysis.versions.shown_pairs(analysis.run):
            twins[first_id + new] = report.entries[first_id + old]
        first_id += len(analysis.cells)
    return twins


def _by_version(report: Report) -> Iterator[tuple[Section, list[Entry]]]:
    for section in report.sections:
        every = _best_first(report, section)
        for version in dict.fromkeys(entry.version for entry in every):
            yield section, [entry for entry in every if entry.version == version]


def _cases(report: Report, old_twins: dict[int, Entry]) -> Iterator[Case]:
    groups = list(_by_version(report))
    places = {entry.id: place for _, entries in groups for place, entry in enumerate(entries)}
    group_of = {entry.id: entries for _, entries in groups for entry in entries}
    for section, entries in groups:
        if section.is_stage:
            continue
        best = next((entry for entry in entries if entry.summary.status == "ok"), None)
        parts = (report.stage_entries(best) or [best]) if best else []
        twins = [(old_twins[entry.id], entry) for entry in entries if entry.id in old_twins]
        twins.sort(key=lambda pair: (pair[0].summary.status != "ok", places.get(pair[0].id, 0)))
        old_entries = group_of.get(twins[0][0].id, []) if twins else []
        yield Case(section, entries, best, parts, twins, [old for old in old_entries if old.summary.status == "ok"])


def _is_lost(entry: Entry) -> bool:
    """As a bundle's old member is, where the new bundle has none of its name."""
    return entry.version in entry.analysis.versions.lost and not entry.analysis.judging.unrelated


def _old_name(entry: Entry, twins: Sequence[tuple[Entry, Entry]]) -> str | None:
    versions = entry.analysis.versions
    if entry.version in versions.shown:
        return versions.name_of(versions.shown[entry.version])
    return f"{twins[0][0].version_name} of run {twins[0][0].run_index + 1}" if twins else None


def _add_what_is_unmatched(candidate: Candidate, by_version: dict[Hashable, list[Case]], lost: Sequence[Entry]) -> None:
    matched = {old.id for case in candidate.cases for old, _ in case.twins}
    for first in {case.entries[0].run_index: case.entries[0] for case in candidate.cases}.values():
        for old in by_version.get((first.run_index, first.analysis.versions.shown.get(first.version)), ()):
            if old.best and matched.isdisjoint(entry.id for entry in old.entries):
                candidate.unmatched.append(old.best)
        candidate.unmatched += [entry for entry in lost if entry.run_index == first.run_index]


def _is_the_old_versions_own(gate: GateResult, olds: Sequence[Entry], candidates: Sequence[Candidate]) -> bool:
    """As its size over a limit is, or what one of its delegates loses. A new version may be there to mend that."""
    kept = (old for one in candidates for case in one.cases for old, new in case.twins if new.summary.status == "ok")
    return any(old.id == gate.cell for old in (olds if gate.gate.kind == "limit" else kept))


def _add_gates(report: Report, candidates: Sequence[Candidate], olds: Sequence[Entry]) -> None:
    """One that is on no candidate's own configuration is about something that is missing, or about a whole run."""
    owners = {entry.id: candidate for candidate in candidates for entry in candidate.entries}
    for gate in report.gates:
        if gate.cell in owners:
            owners[gate.cell].gates.append(gate)
        elif gate.result != "pass" and not _is_the_old_versions_own(gate, olds, candidates):
            entry = None if gate.cell is None else report.entries[gate.cell]
            run_index = entry.run_index if entry else gate.run_index or 0
            in_the_run = [one for one in candidates if any(own.run_index == run_index for own in one.entries)]
            missing_it = [
                one for one in in_the_run if entry and any(old.subject == entry.subject for old in one.unmatched)
            ]
            for candidate in missing_it or in_the_run or candidates:
                candidate.gates.append(gate)


def find_candidates(report: Report) -> list[Candidate]:
    old_twins = _old_twins(report)
    olds = {(old.run_index, old.version) for old in old_twins.values()}
    olds |= {(at, old) for at, analysis in enumerate(report.analyses) for old in analysis.versions.shown.values()}
    by_version: dict[Hashable, list[Case]] = {}
    candidates: dict[Hashable, Candidate] = {}
    lost: list[Entry] = []
    for case in _cases(report, old_twins):
        first = case.entries[0]
        by_version.setdefault((first.run_index, first.version), []).append(case)
        if _is_lost(first):
            lost.append(first)
        elif (first.run_index, first.version) not in olds:
            candidate = candidates.setdefault(_version_key(first), Candidate(first.version_name))
            candidate.old_name = candidate.old_name or _old_name(first, case.twins)
            candidate.cases.append(case)
    for candidate in candidates.values():
        _add_what_is_unmatched(candidate, by_version, lost)
    old_entries = [entry for entry in report.entries if (entry.run_index, entry.version) in olds]
    _add_gates(report, list(candidates.values()), [entry for entry in old_entries if not entry.model.is_stage])
    return list(candidates.values())
