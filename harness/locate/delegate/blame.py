"""Decide which nodes to blame. A cut can make a fault of its own, so each suspect must matter to the whole model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.locate.delegate.narrowing import core_of, shortest_prefix, smallest_window
from harness.locate.delegate.trials import Trial, Trials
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

    def __init__(self, trials: Trials, search: Search, hints: Sequence[int]) -> None:
        self._trials, self._search, self._hints = trials, search, hints
        self._flow = trials.trace.flow
        self.unnarrowed: Trial | None = None  # the fewest nodes that show a fault which has no culprit

    def _note(self, first: int, last: int) -> None:
        self._search.narrowed_to = min(first, last), max(first, last)

    def _give_up(self, trial: Trial, why: str) -> None:
        self.unnarrowed, self._search.why_not_narrower = trial, why

    def _without_unfit_readers(self, nodes: Sequence[int]) -> list[int]:
        """A node fails if it is fed a value that fp16 cannot hold, though the blame is that of the node before it."""
        trace, kept = self._trials.trace, []
        for node in nodes:
            fed = [tensor for tensor in self._flow.operands(node) if self._flow.producer.get(tensor) not in kept]
            if not (
                self._trials.rules.half
                and trace.can_feed(fed)
                and any(largest_of(trace.real(tensor)) > FP16_LARGEST for tensor in fed)
            ):
                kept.append(node)
        return kept

    def _matters(self, whole: Trial, nodes: Sequence[int], prefix: Trial, rest: Trial | None) -> bool:
        """Whether the prefix's fault is also the whole's, and does not come of ending the model there."""
        if len(prefix.nodes) == len(nodes) or (
            rest and rest.fails is False and set(whole.wrong) <= set(rest.cut.returned)
        ):
            return True
        if whole.wrong:
            # The nodes after it, on the right values, no longer give the same wrong outputs.
            changed = (
                self._trials.differs(tensor, whole.got, rest.got) or tensor not in rest.wrong
                for tensor in whole.wrong
                if rest and rest.got and tensor in rest.cut.returned
            )
            if set(whole.wrong) & set(prefix.wrong) or any(changed):
                return True
            if rest and rest.fails is not None:
                return False
        # It still fails when its result is read as it is in the model.
        readers = [
            reader
            for tensor in self._flow.results(nodes[len(prefix.nodes) - 1])
            for reader in self._flow.readers[tensor]
            if reader in nodes
        ]
        length = min((nodes.index(reader) + 1 for reader in readers), default=len(prefix.nodes))
        return length == len(nodes) or bool(self._trials.of(nodes[:length]).fails)

    def _reads_a_cut_edge(self, window: Trial, nodes: Sequence[int]) -> bool:
        """Its fault may then come of where `nodes` begin, and not show in the whole model."""
        producers = (self._flow.producer.get(tensor) for node in window.nodes for tensor in self._flow.operands(node))
        return any(producer is not None and producer not in nodes for producer in producers)

    def culprits(self, whole: Trial, nodes: Sequence[int]) -> Iterator[Culprit]:
        """`whole` is the failing trial of these nodes. After a culprit, it goes on in the nodes that follow."""
        found = passing = 0
        while True:
            hints = [node for node in self._hints if node in nodes[passing:]]
            passing, prefix = shortest_prefix(self._trials, whole, nodes, passing, hints, self._note)
            later = nodes[len(prefix.nodes) :]
            fed_right = self._without_unfit_readers(later)
            rest = self._trials.of(fed_right) if fed_right else None
            if not self._matters(whole, nodes, prefix, rest):
                self._search.cleared.append(nodes[len(prefix.nodes) - 1])
                passing = len(prefix.nodes)
                if len(self._search.cleared) < _MOST_CLEARED:
                    continue
                self._note(nodes[passing], nodes[-1])
                return self._give_up(whole, "cut models keep failing in ways that the whole model does not")
            window = smallest_window(self._trials, prefix, nodes[passing : len(prefix.nodes)])
            self._note(window.nodes[0], window.nodes[-1])
            if len(window.nodes) > _MOST_NODES_TO_BLAME:
                return self._give_up(window, "it goes away when fewer nodes run")
            if self._reads_a_cut_edge(window, nodes):
                return self._give_up(
                    replace(window, got=()), "it lies where the model was cut, so the cut may have made it"
                )
            self._search.narrowed_to = None
            yield Culprit(core_of(self._trials, window), window, tuple(node for node in later if node not in fed_right))
            if rest is None or not rest.fails:
                return None
            found, passing, whole, nodes = found + 1, 0, rest, fed_right
            if found == MOST_CULPRITS:
                self._note(nodes[0], nodes[-1])
                self._search.why_not_narrower = f"the search stops after {MOST_CULPRITS} faults"
                return None
