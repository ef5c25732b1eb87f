"""The op profile in benchmark_model's two layouts, which scripts parse by column and by counting blocks."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from harness.benchmark_model.timings import Stat
from harness.model.graph import Contents
from harness.record import Record
from harness.report.text import as_text, printable
from harness.results.records.profiles import OpTime, Profile
from harness.results.records.rounds import Startup

_TOP_OPS = 10
_NODE_HEADERS = {
    True: ["node type", "first", "avg_ms", "%", "cdf%", "mem KB", "times called", "name"],
    False: ["[node type]", "[first]", "[avg ms]", "[%]", "[cdf%]", "[mem KB]", "[times called]", "[Name]"],
}
_TYPE_HEADERS = {
    True: ["node type", "count", "avg_ms", "avg %", "cdf %", "mem KB", "times called"],
    False: ["[Node type]", "[count]", "[avg ms]", "[avg %]", "[cdf %]", "[mem KB]", "[times called]"],
}
# Of the columns in the text layout. A name, which comes after these, is not padded.
_NODE_WIDTHS = (40, 9, 9, 8, 8, 10, 9)
_TYPE_WIDTHS = (40, 9, 10, 11, 11, 10, 9)


class _Node(Record):
    type: str
    name: str
    first_ns: int
    mean_ns: int  # of all its calls in one inference
    calls: int = 1


def _op_node(op: OpTime, contents: Contents) -> _Node:
    name = f"Delegate/{op.op}:{op.index}"
    if op.partition is None:
        subgraph = contents.subgraphs[op.subgraph]
        outputs = (subgraph.tensors[index].name for index in subgraph.operators[op.index].outputs)
        name = f"[{', '.join(outputs)}]:{op.index}"
    return _Node(op.op, name, op.first_ns or 0, op.mean_ns, op.calls or 1)


def _startup_nodes(startup: Startup) -> list[_Node]:
    steps = {"ModifyGraphWithDelegate": startup.delegate_ns, "AllocateTensors": startup.allocate_ns}
    return [_Node(name, f"{name}/0", spent_ns, spent_ns) for name, spent_ns in steps.items() if spent_ns is not None]


class _Layout:
    def __init__(self, as_csv: bool) -> None:
        self._as_csv = as_csv

    def _number(self, value: float) -> str:
        return f"{value:g}" if self._as_csv else f"{value:.3f}"

    def _row(self, cells: Sequence[str], widths: Sequence[int]) -> str:
        if self._as_csv:
            # As in the original, which quotes nothing.
            return ", ".join(str(as_text(cell)).replace(",", "\t") for cell in cells)
        return "".join(f"\t{printable(cell):>{width}}" for cell, width in zip(cells, (*widths, 0), strict=False))

    def _shares(self, nodes: Sequence[_Node], total_ns: int) -> Iterator[list[str]]:
        """For each: its share, the share so far, its memory and its calls. The original gives every op 0 KB."""
        for node, sum_ns in zip(nodes, accumulate(node.mean_ns for node in nodes), strict=True):
            shares = (f"{self._number(100 * spent_ns / total_ns)}%" for spent_ns in (node.mean_ns, sum_ns))
            yield [*shares, self._number(0), str(node.calls)]

    def _node_table(self, title: str, nodes: Sequence[_Node], total_ns: int) -> Iterator[str]:
        yield _rule(title)
        yield self._row(_NODE_HEADERS[self._as_csv], _NODE_WIDTHS)
        for node, shares in zip(nodes, self._shares(nodes, total_ns), strict=True):
            times = (self._number(spent_ns / 1e6) for spent_ns in (node.first_ns, node.mean_ns / node.calls))
            yield self._row([node.type, *times, *shares, node.name], _NODE_WIDTHS)
        yield ""

    def _type_table(self, nodes: Sequence[_Node], total_ns: int) -> Iterator[str]:
        by_type: dict[str, list[_Node]] = {}
        for node in nodes:
            by_type.setdefault(node.type, []).append(node)
        totals = [
            _Node(name, "", 0, sum(node.mean_ns for node in alike), sum(node.calls for node in alike))
            for name, alike in by_type.items()
        ]
        totals.sort(key=lambda total: -total.mean_ns)
        yield _rule("Summary by node type")
        yield self._row(_TYPE_HEADERS[self._as_csv], _TYPE_WIDTHS)
        for total, shares in zip(totals, self._shares(totals, total_ns), strict=True):
            number = str(len(by_type[total.type]))
            yield self._row([total.type, number, self._number(total.mean_ns / 1e6), *shares], _TYPE_WIDTHS)
        yield ""

    def block(self, title: str, nodes: Sequence[_Node], totals_ns: Sequence[int]) -> str:
        total_ns = sum(node.mean_ns for node in nodes) or 1
        slowest = sorted(nodes, key=lambda node: -node.mean_ns)[:_TOP_OPS]
        lines = [
            title,
            *self._node_table("Run Order", nodes, total_ns),
            *self._node_table("Top by Computation Time", slowest, total_ns),
            f"Number of nodes executed: {len(nodes)}",
            *self._type_table(nodes, total_ns),
            f"Timings (microseconds): {Stat(np.array(totals_ns) / 1000).line()}",
            "Memory (bytes): count=0",
            f"{len(nodes)} nodes observed",
        ]
        return "\n".join(lines) + "\n\n\n"


def _rule(title: str) -> str:
    return f"{'=' * 30} {title} {'=' * 30}"


def profile_blocks(profile: Profile, startup: Startup, contents: Contents, as_csv: bool) -> tuple[str, str]:
    """That of the initialisation, and that of the runs."""
    layout, started = _Layout(as_csv), _startup_nodes(startup)
    ops = [_op_node(op, contents) for op in profile.ops]
    return (
        layout.block("Profiling Info for Benchmark Initialization:", started, [sum(node.mean_ns for node in started)]),
        layout.block("Operator-wise Profiling Info for Regular Benchmark Runs:", ops, profile.totals_ns),
    )
