"""Decide which nodes to blame. A cut can make a fault of its own, so each suspect must matter to the whole model."""

from collections.abc import Iterator, Sequence

from harness.locate.delegate.narrowing import core_of, rests_on_luck, shortest_prefix, smallest_window
from harness.locate.delegate.trials import Trial, Trials
from harness.measure.passes.check.kernels import Kernels
from harness.outputs.node_rounding import largest_of
from harness.outputs.rules import FP16_LARGEST
from harness.record import Record
from harness.results.records.located import Search

# A fusion joins a few nodes. A longer window is a place, and no culprit.
_MOST_NODES_TO_BLAME = 4
MOST_CULPRITS = 3
_MOST_CLEARED = 4


class Culprit(Record):
    nodes: tuple[int, ...]
    window: Trial  # the smallest model that shows their fault
    unfit_readers: tuple[int, ...] = ()  # later nodes that read values which fp16 cannot hold


class Blame:
    """It notes in the search how far it has got."""

    def __init__(self, trials: Trials, reference: Kernels, search: Search, hints: Sequence[int]) -> None:
        self._trials, self._search, self._hints = trials, search, hints
        self._flow, self._reference = trials.trace.flow, reference
        self._unsound: set[int] = set()  # the culprits so far, and the nodes that read what they spoil
        self.unnarrowed: Trial | None = None  # the fewest nodes that show a fault which has no culprit

    def _note(self, first: int, last: int) -> None:
        self._search.narrowed_to = min(first, last), max(first, last)

    def _give_up(self, trial: Trial, why: str) -> None:
        self.unnarrowed, self._search.why_not_narrower = trial, why

    def _overflows(self, tensor: int) -> bool:
        trace = self._trials.trace
        return self._trials.rules.half and trace.can_feed([tensor]) and largest_of(trace.real(tensor)) > FP16_LARGEST

    def _without_unfit_readers(self, nodes: Sequence[int]) -> list[int]:
        """A node fails if it is fed a value that fp16 cannot hold, though the blame is that of the node before it."""
        kept: list[int] = []
        for node in nodes:
            fed = (tensor for tensor in self._flow.operands(node) if self._flow.producer.get(tensor) not in kept)
            if not any(map(self._overflows, fed)):
                kept.append(node)
        return kept

    def _fails_when_read(self, nodes: Sequence[int], prefix: Trial) -> bool:
        """Whether it still fails once the last node's result is read, as it is in the model."""
        results = self._flow.results(nodes[len(prefix.nodes) - 1])
        readers = [reader for tensor in results for reader in self._flow.readers[tensor] if reader in nodes]
        length = min((nodes.index(reader) + 1 for reader in readers), default=len(prefix.nodes))
        return length == len(nodes) or bool(self._trials.thorough().of(nodes[:length]).fails)

    def _is_like(self, whole: Trial, rest: Trial | None) -> bool:
        """Whether the later nodes give the whole's wrong values."""
        tensors = [tensor for tensor in whole.wrong if rest and rest.got and tensor in rest.cut.returned]
        return bool(rest and tensors) and not any(
            self._trials.differs(tensor, whole.got, rest.got) for tensor in tensors if rest
        )

    def _matters(self, whole: Trial, nodes: Sequence[int], prefix: Trial, rest: Trial | None) -> bool:
        """Whether the prefix's fault is also the whole's. `rest` is the later nodes, on the right values."""
        later = nodes[len(prefix.nodes) :]
        is_cured = rest and rest.fails is False and set(whole.wrong) <= set(rest.cut.returned)
        if not later or is_cured or set(whole.wrong) & set(prefix.wrong):
            return True
        if not whole.wrong:
            return self._fails_when_read(nodes, prefix)
        on_reference = self._trials.after(prefix, self._reference).run(later)
        if on_reference.fails is False or (on_reference.wrong and not set(on_reference.wrong) & set(whole.wrong)):
            return False
        if rest and rest.got and not self._is_like(whole, rest):
            return True
        # A later fault can wipe this one out, as NaN does. Its wrong values must then lead to the same outputs too.
        on_delegate = self._trials.after(prefix, self._trials.kernels).run(later)
        return self._is_like(whole, on_delegate) and self._fails_when_read(nodes, prefix)

    def _with_overflow_before(self, window: Trial) -> Trial:
        """An overflow that would do no harm on the CPU has been cleared, but the delegate's next node may mind it."""
        producers = (self._flow.producer.get(tensor) for tensor in window.cut.fed if self._overflows(tensor))
        sources = [node for node in producers if node in self._search.cleared and node is not None]
        if not sources or not (joined := self._trials.of([*sources, *window.nodes])).fails:
            return window
        self._search.cleared = [node for node in self._search.cleared if node not in sources]
        return joined

    def _may_be_the_cuts_own(self, window: Trial, nodes: Sequence[int]) -> bool:
        """If it reads from before `nodes`, it must also fail when it is joined to sound nodes there."""
        producers = {self._flow.producer.get(tensor) for node in window.nodes for tensor in self._flow.operands(node)}
        if not (outside := {node for node in producers if node is not None and node not in nodes}):
            return False
        return bool(outside & self._unsound) or not self._trials.of([*outside, *window.nodes]).fails

    def _fails_whatever_it_runs(self, window: Trial, nodes: Sequence[int]) -> bool:
        """As a delegate does that cannot reach its hardware. The first node then seems to be at fault."""
        op = self._flow.operators[nodes[0]].name
        other = next((node for node in reversed(nodes) if self._flow.operators[node].name != op), None)
        is_first = window.nodes == (self._flow.nodes[0],) and not window.wrong
        return is_first and other is not None and bool(self._trials.of([other]).fails)

    def culprits(self, whole: Trial, nodes: Sequence[int]) -> Iterator[Culprit]:
        """`whole` is the failing trial of these nodes. After a culprit, it goes on in the nodes that follow."""
        found = settled = 0
        while True:
            hints = [node for node in self._hints if node in nodes[settled:]]
            passing, prefix = shortest_prefix(self._trials, whole, nodes, settled, hints, self._note)
            later = nodes[len(prefix.nodes) :]
            fed_right = self._without_unfit_readers(later)
            rest = self._trials.of(fed_right) if fed_right else None
            if not self._matters(whole, nodes, prefix, rest):
                self._search.cleared.append(nodes[len(prefix.nodes) - 1])
                self._trials.overlook(prefix.wrong)
                settled = len(prefix.nodes)
                if len(self._search.cleared) < _MOST_CLEARED:
                    continue
                self._note(nodes[settled], nodes[-1])
                return self._give_up(whole, "cut models keep failing in ways that the whole model does not")
            window = smallest_window(self._trials, prefix, nodes[passing : len(prefix.nodes)])
            if window is whole and not self._trials.thorough().of(window.nodes).fails:
                self._note(nodes[0], nodes[-1])
                return self._give_up(whole, "it does not show in any cut of the model")
            if rests_on_luck(self._trials, window):
                self._search.tries, self._hints = self._trials.tries, window.nodes
                continue
            window = self._with_overflow_before(window)
            self._note(window.nodes[0], window.nodes[-1])
            if len(window.nodes) > _MOST_NODES_TO_BLAME:
                return self._give_up(window, "it goes away when fewer nodes run")
            if self._fails_whatever_it_runs(window, nodes):
                self._note(nodes[0], nodes[-1])
                return self._give_up(whole, "unlike nodes fail alike, so the delegate may fail on any model")
            if self._may_be_the_cuts_own(window, nodes):
                self._search.why_not_narrower = "it reads from where the model was cut, so the cut may have made it"
                return None
            self._search.narrowed_to = None
            unfit_readers = tuple(node for node in later if node not in fed_right)
            self._unsound |= {*window.nodes, *unfit_readers}
            yield Culprit(core_of(self._trials, window), window, unfit_readers)
            if rest is None or not rest.fails:
                return None
            found, settled, whole, nodes = found + 1, 0, rest, fed_right
            if found == MOST_CULPRITS:
                self._note(nodes[0], nodes[-1])
                self._search.why_not_narrower = f"the search stops after {MOST_CULPRITS} faults"
                return None
