"""Is it still right? Each cell's accuracy on labelled samples, and its agreement with the old version of its model."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from harness.analysis.compare.model_versions import conversions
from harness.analysis.compare.pairs import find_versions
from harness.inputs.even_order import even_order
from harness.inputs.feeding.feeds import Feed
from harness.inputs.feeding.pairing import Pairing, pair_ports
from harness.inputs.feeding.same_values import CommonFeeds, common_feeds
from harness.measure.passes.check.answer_log import AnswerLog
from harness.measure.passes.check.check_inputs import LEAST_SAMPLES, MOST_SAMPLES
from harness.measure.passes.check.predictions import PredictionLog
from harness.measure.passes.versions.streaming import FedCells, Stream
from harness.measure.passes.versions.version_pairs import VersionPair
from harness.measure.session import DeviceSession
from harness.notices import LABELS_OFF_BY_ONE, Notice
from harness.plan.cells import ModelCell
from harness.plan.workloads import Workload
from harness.results.records.answers import Agreement
from harness.units import list_names

_PAIRED_BY_ORDER = "Tensors of one shape have other names in the two models, so they were paired in order."


@dataclass
class _Work:
    """What one stream of samples is for."""

    samples: int
    pairs: list[VersionPair] = field(default_factory=list)
    logs: dict[int, PredictionLog] = field(default_factory=dict)  # by cell id
    answer_logs: dict[int, AnswerLog] = field(default_factory=dict)  # for the same cells
    cells: dict[int, ModelCell] = field(default_factory=dict)
    groups: dict[int, FedCells] = field(default_factory=dict)  # by the id() of a workload

    def feed(self, cell: ModelCell, feeds: Sequence[Feed]) -> None:
        if cell.id not in self.cells:
            self.cells[cell.id] = cell
            self.groups.setdefault(id(cell.workload), FedCells([], feeds)).cells.append(cell)


def _pairings(old: Workload, new: Workload) -> tuple[Pairing | None, Pairing | None]:
    """Of the inputs, and of the outputs."""
    assert old.inputs
    assert new.inputs
    inputs = ([(feed.port, feed.need.shape) for feed in side.feeds] for side in (old.inputs, new.inputs))
    outputs = ([(port, port.tensor.shape) for port in side.signature.outputs] for side in (old, new))
    return pair_ports(*inputs), pair_ports(*outputs)


def _unlike_inputs(names: Sequence[str], old: ModelCell) -> Notice:
    return Notice(
        "inputs_differ",
        f"Its own files give input {list_names([repr(name) for name in names])} other real values than "
        f"{old.workload.model.name} gets. Agreement is on that model's values, and accuracy on each one's own. For "
        "pictures, say how both scale them with --normalize; save other data as floats.",
    )


class _WorkList:
    """Pairs that get their own samples share a stream with the labels, so that each sample is decoded once."""

    def __init__(self, session: DeviceSession) -> None:
        self._session = session
        self.streams: dict[Hashable, _Work] = {}  # shared ones by their count of samples, and others by their pair
        self._common: dict[tuple[int, int], CommonFeeds] = {}

    def add_labelled(self, cell: ModelCell) -> None:
        inputs = cell.workload.every_sample
        assert inputs
        work = self.streams.setdefault(inputs.samples, _Work(inputs.samples))
        work.feed(cell, inputs.feeds)
        work.logs[cell.id] = PredictionLog(cell.workload, self._session.settings.seed)
        work.answer_logs[cell.id] = AnswerLog(cell, self._session.settings.seed)

    def add_pair(self, old: ModelCell, new: ModelCell) -> None:
        inputs, outputs = _pairings(old.workload, new.workload)
        if inputs is None or outputs is None:
            message = f"their {'outputs' if inputs else 'inputs'} differ in number or shape"
            _store(self._session, old, new, Agreement("not_compared", message=message))
            return
        before, after, key = old.workload.every_sample, new.workload.every_sample, (id(old.workload), id(new.workload))
        assert before
        assert after
        if key not in self._common:
            self._common[key] = common_feeds(before, after, inputs, LEAST_SAMPLES)
        common, samples = self._common[key], max(before.samples, LEAST_SAMPLES)
        if common.unlike:
            self._session.outcomes.warn(new, _unlike_inputs(common.unlike, old))
        work = self.streams.setdefault(samples if common.are_own else key, _Work(samples))
        work.feed(old, common.old)
        work.feed(new, common.new)
        remark = _PAIRED_BY_ORDER if inputs.is_guess or outputs.is_guess else None
        work.pairs.append(VersionPair(old, new, outputs.old_positions, remark))


def _store(session: DeviceSession, old: ModelCell, new: ModelCell, agreement: Agreement) -> None:
    session.outcomes.update(new, agreements=(*session.outcomes.of(new).agreements, (old.id, agreement)))


def _was_measured(agreement: Agreement | None) -> bool:
    """A resumed run tries again where the pass had failed."""
    return agreement is not None and agreement.result != "not_compared"


def _pairs_to_compare(session: DeviceSession, alive: Sequence[ModelCell]) -> Iterator[tuple[ModelCell, ModelCell]]:
    run, by_id = session.writer.run, {cell.id: cell for cell in alive}
    # Those that are versions even among unrelated models, as a SavedModel's conversions are, are always compared.
    pairs = find_versions(run, replace(run.judging, unrelated=True)).shown_pairs(run)
    if session.settings.check or run.judging.min_agreement is not None:
        pairs += find_versions(run, run.judging).shown_pairs(run)
    for old, new in dict.fromkeys(pairs):
        if old in by_id and new in by_id and not _was_measured(dict(run.outcomes[new].agreements).get(old)):
            yield by_id[old], by_id[new]


def _count_samples(session: DeviceSession, work: _Work) -> int:
    """Labels and gates get them all. Otherwise it is as many as the output check had time for."""
    if work.logs or session.writer.run.judging.min_agreement is not None:
        return work.samples
    checks = (session.outcomes.of(cell).output_check for cell in work.cells.values())
    checked = min((check.samples for check in checks if check and check.samples), default=MOST_SAMPLES)
    return min(max(checked, LEAST_SAMPLES), work.samples)


def _uses_text_order(session: DeviceSession, work: _Work, cell: ModelCell) -> bool:
    """The old version's answers decide for all. If each took the order that suits it, a changed one would not show."""
    run = session.writer.run
    versions = find_versions(run, run.judging)
    version = versions.version_of(run.cells[cell.id])
    on_this_device = [other for other in run.cells if other.device == cell.device.name]
    for deciding in (versions.shown.get(version, version), version):
        for other in (other.id for other in on_this_device if versions.version_of(other) == deciding):
            if other in work.logs:
                return work.logs[other].fits_text_order()
            if (predictions := run.outcomes[other].predictions) and predictions.marks:
                return predictions.in_text_order
    return False


def _store_accuracy(session: DeviceSession, work: _Work, cell: ModelCell) -> None:
    log, outcomes = work.logs[cell.id], session.outcomes
    predictions = log.predictions(_uses_text_order(session, work, cell))
    if predictions.in_text_order:
        # Folders that count from 1 seemed off by one, and are not in this order.
        outcomes.withdraw(cell, LABELS_OFF_BY_ONE)
    outcomes.warn(cell, *log.notices(predictions.in_text_order))
    outcomes.update(cell, predictions=predictions, answers=work.answer_logs[cell.id].store(session.writer.directory))


def _carry_out(session: DeviceSession, work: _Work) -> None:
    # The user's own samples come first where made-up ones fill them up.
    is_filled_up = any(pair.users_samples < work.samples for pair in work.pairs)
    order = list(range(work.samples)) if is_filled_up else even_order(work.samples, session.settings.seed).tolist()
    stream = Stream(session, list(work.groups.values()))
    for samples, answers in stream.batches(order[: _count_samples(session, work)]):
        for cell_id in work.logs.keys() & answers.keys():
            work.logs[cell_id].add(samples, answers[cell_id])
            work.answer_logs[cell_id].add(samples, answers[cell_id])
        for pair in work.pairs:
            if pair.old.id in answers and pair.new.id in answers:
                pair.add(samples, answers[pair.old.id], answers[pair.new.id])
    work.logs = {cell_id: log for cell_id, log in work.logs.items() if cell_id not in stream.failed}
    for cell_id in work.logs:
        _store_accuracy(session, work, work.cells[cell_id])
    originals = conversions(session.writer.run.models)
    for pair in work.pairs:
        if not stream.failed.isdisjoint((pair.old.id, pair.new.id)):
            # Or else the few answers that each has stored would speak for all.
            _store(session, pair.old, pair.new, Agreement("not_compared", message="one of them failed on some samples"))
            continue
        _store(session, pair.old, pair.new, pair.agreement())
        if identity := pair.old.workload.sample_identity:
            session.outcomes.warn(pair.new, *identity.notices())
        if originals.get(pair.new.workload.model_index) == pair.old.workload.model_index:
            session.outcomes.update(pair.new, deviation=pair.deviation())


def measure_accuracy(session: DeviceSession, cells: Sequence[ModelCell]) -> None:
    alive, listed = list(filter(session.outcomes.is_alive, cells)), _WorkList(session)
    for cell in alive:
        if cell.workload.labels and session.outcomes.of(cell).predictions is None:
            listed.add_labelled(cell)
    for old, new in _pairs_to_compare(session, alive):
        listed.add_pair(old, new)
    for work in listed.streams.values():
        _carry_out(session, work)
