"""Narrow a fault from many nodes to the fewest that show it. A prefix is the first so many of the nodes."""

from collections.abc import Callable, Sequence

from harness.locate.delegate.trials import Trial, Trials
from harness.locate.delegate.whole_model import tries_to_rule_out
from harness.model.dataflow import Dataflow

# After this many prefixes in a row that say nothing, the rest are unlikely to say more.
_MOST_UNKNOWN = 4
# From a window up to this size, each node is left out in turn.
_MOST_TO_THIN = 8


def shortest_prefix(
    trials: Trials,
    failing: Trial,
    nodes: Sequence[int],
    passing: int,
    hints: Sequence[int],
    note: Callable[[int, int], None],
) -> tuple[int, Trial]:
    """Return how many nodes pass, and the shortest prefix that fails. Any prefix between the two said nothing.

    `failing` is the trial of all the nodes, and the first `passing` are known to pass. `hints` are nodes to try first.
    `note` is told the first and last node that are still under suspicion.
    """
    hinted = [nodes.index(node) + more for node in hints[:1] if node in nodes for more in (1, 0)]
    unknown: set[int] = set()
    while True:
        note(nodes[passing], nodes[len(failing.nodes) - 1])
        lengths = [length for length in range(passing + 1, len(failing.nodes)) if length not in unknown]
        if not lengths or len(unknown) == _MOST_UNKNOWN:
            return passing, failing
        length = next((length for length in hinted if length in lengths), lengths[len(lengths) // 2])
        trial = trials.of(nodes[:length])
        if trial.fails is None:
            unknown.add(length)
            continue
        unknown.clear()
        passing, failing = (passing, trial) if trial.fails else (length, failing)


def _nearest_first(flow: Dataflow, nodes: Sequence[int], last: Sequence[int]) -> list[int]:
    """By their distance from the last ones along the graph, since the nodes that are fused are neighbours there."""
    order, rest = list(last), set(nodes) - set(last)
    for node in order:
        producers = sorted({flow.producer.get(tensor, -1) for tensor in flow.operands(node)} & rest, reverse=True)
        order += producers
        rest -= set(producers)
    return order + sorted(rest, reverse=True)


def _without(window: Trial, node: int) -> list[int]:
    return [other for other in window.nodes if other != node]


def smallest_window(trials: Trials, prefix: Trial, last: Sequence[int]) -> Trial:
    """The fewest of a failing prefix's nodes that fail in the same way. `last` are those that made the prefix fail."""

    def failing(nodes: Sequence[int]) -> Trial | None:
        trial = prefix if len(nodes) == len(prefix.nodes) else trials.of(nodes)
        is_alike = not prefix.wrong or set(trial.wrong) & set(prefix.wrong)
        return trial if trial.fails and is_alike else None

    order = _nearest_first(trials.trace.flow, prefix.nodes, last)
    too_few, enough = len(last) - 1, len(last)
    while not (window := failing(order[:enough])):
        too_few, enough = enough, min(2 * enough, len(order))
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if smaller := failing(order[:middle]):
            enough, window = middle, smaller
        else:
            too_few = middle
    for node in order[:enough] if enough <= _MOST_TO_THIN else ():
        if len(window.nodes) > 1:
            window = failing(_without(window, node)) or window
    return window


def rests_on_luck(trials: Trials, window: Trial) -> bool:
    """A crash's window is the right one only if it crashes every time, and never does without one of its nodes."""
    # None are left for another symptom, or once every cut gets all its tries anyway.
    repeats = tries_to_rule_out(trials.symptom) - trials.tries
    thinned = window.nodes if 1 < len(window.nodes) <= _MOST_TO_THIN else ()
    cuts = [window.nodes, *(_without(window, node) for node in thinned)]
    return not all(trials.ends_as_before(cut) for _ in range(repeats) for cut in cuts)


def core_of(trials: Trials, window: Trial) -> tuple[int, ...]:
    """Its nodes, without any that only makes their fault larger. Each smaller window has been tried already."""
    for node in window.nodes if len(window.nodes) > 2 else ():
        fewer = trials.of(_without(window, node))
        if set(fewer.faintly_wrong) & set(window.wrong):
            return fewer.nodes
    return window.nodes
