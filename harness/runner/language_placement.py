"""Count what a delegate took of a language model. LiteRT-LM's engine tells that only in the runtime's log."""

import re
from collections.abc import Sequence

from harness.model.language_model import ReplyGraph
from harness.results.records.outcomes import GraphPlacement, Placement

# The log has a line for every signature, used or not, so all of it is needed.
MOST_LOG_BYTES = 8_000_000
_REPLACED = re.compile(
    r"Replacing (?P<taken>\d{1,9}) out of (?P<nodes>\d{1,9}) node\(s\) with delegate \((?P<delegate>[^)]*)\)"
    r".* for subgraph (?P<subgraph>\d{1,9})(?: \((?P<name>.*)\))?"
)
_LOGGED_AS = {"xnnpack": "xnnpack", "gpu": "litert_(cl|gl|webgpu|metal|vulkan|opengl)|gpu", "npu": "dispatch"}


def _is_about(line: re.Match[str], graph: ReplyGraph) -> bool:
    """The file's other models, such as an embedder, number their subgraphs from 0 too."""
    return int(line["subgraph"]) == graph.subgraph and (line["name"] or "") == graph.name


def _is_by(line: re.Match[str], pattern: str) -> bool:
    return re.search(pattern, line["delegate"], re.IGNORECASE) is not None


def _of_graph(graph: ReplyGraph, delegate: str, lines: Sequence[re.Match[str]]) -> GraphPlacement:
    """A delegate that takes nothing of a graph logs nothing."""
    for line in lines:
        if _is_about(line, graph) and _is_by(line, _LOGGED_AS[delegate]):
            return GraphPlacement(graph.signature, int(line["nodes"]), int(line["taken"]))
    return GraphPlacement(graph.signature, graph.nodes, 0)


def placement_from_log(graphs: Sequence[ReplyGraph], delegate: str, log: str) -> Placement | None:
    """Over the graphs that a reply runs. None where the log does not show enough."""
    lines = [line for line in _REPLACED.finditer(log) if any(_is_about(line, graph) for graph in graphs)]
    if not lines or len(log.encode()) >= MOST_LOG_BYTES:
        return None
    placed = tuple(_of_graph(graph, delegate, lines) for graph in graphs)
    nodes, taken = sum(graph.nodes for graph in placed), sum(graph.delegated for graph in placed)
    # A delegate with a name that is not known here may be the one that was asked for.
    if not taken and not all(_is_by(line, "|".join(_LOGGED_AS.values())) for line in lines):
        return None
    return Placement(nodes, taken, None, {} if taken == nodes else None, graphs=placed)
