"""What a search found of one delegate, in words."""

from collections.abc import Iterator, Sequence

from harness.model.layer_names import short_name
from harness.outputs.rules import FP16_LARGEST, FP16_SMALLEST
from harness.results.locate_command import spell_delegate
from harness.results.records.located import Finding, Remedy, Reproducer, Search
from harness.results.records.outcomes import describe_kernels
from harness.units import count, describe_node, format_bytes, format_ns, list_names

_PLACES = {"gpu": "the GPU", "npu": "the NPU", "xnnpack": "XNNPACK", "nnapi": "NNAPI", "external": "the plug-in"}
# For one node, and for several.
_VERBS = {
    "wrong_values": ("gives wrong values on", "give wrong values on"),
    "overflow": ("overflows on", "overflow on"),
    "underflow": ("underflows on", "underflow on"),
    "crash": ("crashes on", "crash on"),
    "hang": ("hangs on", "hang on"),
    "refusal": ("is refused by", "are refused by"),
}
_REMEDIES = {
    "fp32": "compute in fp32",
    "fp32_sums": "keep fp16, but sum in fp32",
    "backend": "use the GPU's other back end",
    "cpu_nodes": "leave that part on the CPU",
    "cpu": "run the whole model without this delegate",
}
_MOST_HELPERS_NAMED = 4
_NO_REMEDY = {"wrong": "fails too", "inconclusive": "may or may not be right", "not_run": "did not run"}


def delegate_of(search: Search) -> str:
    return spell_delegate(search.configuration.delegate, search.configuration.options)


def _place(search: Search) -> str:
    return _PLACES.get(search.configuration.delegate, f"the {search.configuration.delegate} kernels")


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"


def headline(finding: Finding, search: Search) -> str:
    fault = finding.cause if finding.cause in ("overflow", "underflow") else str(search.symptom)
    precisions = f", at {' and at '.join(finding.fails_at)}" if finding.fails_at else ""
    precisions += f" but not at {finding.works_at[0]}" if finding.fails_at and finding.works_at else ""
    if len(finding.nodes) - len(finding.helpers) == 1:
        node = describe_node(finding.node, finding.op, short_name(finding.name))
        return f"Node {node} {_VERBS[fault][0]} {_place(search)}{precisions}."
    nodes = _with_ops(finding, [node for node in finding.nodes if node not in finding.helpers])
    return f"Nodes {list_names(nodes)} together {_VERBS[fault][1]} {_place(search)}{precisions}."


def _with_ops(finding: Finding, nodes: Sequence[int]) -> list[str]:
    ops = dict(zip(finding.nodes, finding.ops, strict=True))
    named = {finding.node: f' "{short_name(finding.name)}"'} if finding.name else {}
    return [f"{node} ({ops[node]}{named.get(node, '')})" for node in nodes]


def _beyond_fp16(finding: Finding, unfit: float) -> str:
    if finding.cause == "overflow":
        return f"It works with {number(unfit)}, and fp16 ends at {FP16_LARGEST:,}."
    if finding.cause == "underflow":
        origin = f", from node {finding.lost_in[0]}" if finding.lost_in else ""
        return f"It works with {number(unfit)}{origin}, and fp16 may take anything under {FP16_SMALLEST:.2g} for 0."
    return (
        f"Its operands reach {number(unfit)}, and fp16 rounds those by as much as the error. So that is no fault "
        "of the delegate."
    )


def evidence(finding: Finding, search: Search) -> Iterator[str]:
    if finding.helpers:
        helpers = list_names(_with_ops(finding, finding.helpers), _MOST_HELPERS_NAMED)
        yield f"The fault may also be that of a node which computes a constant for it: {helpers}."
    if finding.unfit is not None:
        yield _beyond_fp16(finding, finding.unfit)
    if value := finding.value:
        reference = describe_kernels(str(search.reference))
        place = f"At [{','.join(map(str, value.place))}] its" if value.place else "Its"
        yield f"{place} result is {number(value.got)}, against {number(value.expected)} with {reference}."
    elif finding.message:
        yield f"The error is: {finding.message}"


def holdings(reproducer: Reproducer, whose_weights: str = "your", whose_inputs: str = "yours") -> str:
    weights = (
        f"{format_bytes(reproducer.weight_bytes)} of {whose_weights} weights"
        if reproducer.weight_bytes
        else f"none of {whose_weights} weights"
    )
    inputs = (
        f"Its input is one of {whose_inputs}, or was computed from one."
        if reproducer.holds_inputs
        else "Its input comes from made-up values."
    )
    return f"It holds {weights}. It has the names of those nodes. {inputs}"


def _reproducer(reproducer: Reproducer | None, search: Search) -> Iterator[str]:
    if reproducer:
        outputs = "both outputs" if search.symptom == "wrong_values" else "the right output"
        yield (
            f"A {format_bytes(reproducer.model_bytes)} model that shows it, with its input and {outputs}, is in "
            f"{reproducer.folder}."
        )
        yield holdings(reproducer)
        if not reproducer.is_steady:
            yield "It may take several tries to fail."


def _cost(remedy: Remedy, search: Search) -> str:
    if remedy.median_ns is None:
        return "It was not timed."
    if search.median_ns is None:
        return f"It takes about {format_ns(remedy.median_ns)}."
    return f"It takes about {format_ns(remedy.median_ns)}, against {format_ns(search.median_ns)} with the fault."


def remedy_lines(search: Search) -> Iterator[str]:
    working = [remedy for remedy in search.remedies if remedy.result == "right"]
    for place, remedy in enumerate(working):
        yield (
            f"{'Or' if place else 'Remedy:'} {_REMEDIES[remedy.kind]}, with --delegate {remedy.delegate}. The "
            f"outputs then match. {_cost(remedy, search)}"
        )
    if any(remedy.kind == "cpu_nodes" for remedy in working):
        yield (
            "An app does that with LITERT_GPU_DEBUG_EXCLUDE_NODES in its environment, which LiteRT offers for "
            "debugging."
        )
    if any(remedy.median_ns for remedy in working):
        yield "Each of those times is from one process, and so is rough. The run command gives an interval."
    if failed := [
        f"{remedy.delegate} {_NO_REMEDY[remedy.result]}" for remedy in search.remedies if remedy.result != "right"
    ]:
        yield f"{'Also tried' if working else 'No remedy was found'}: {list_names(failed)}."


def _not_narrowed(search: Search, has_findings: bool) -> Iterator[str]:
    why = search.why_not_narrower or "the search was interrupted"
    if search.narrowed_to is None:
        return
    first, last = search.narrowed_to
    where = f"at node {first}" if first == last else f"among nodes {first} to {last}"
    yield (
        f"{'Something else is wrong' if has_findings else 'The fault lies'} {where}, of "
        f"{count(search.nodes, 'node')}. No node is blamed for it, because {why}."
    )


def _without_a_fault(search: Search) -> Iterator[str]:
    if search.result == "right":
        inputs = f"{count(search.samples, 'sample')}{'' if search.real_inputs else ' of made-up values'}"
        yield (
            f"Nothing is wrong with {delegate_of(search)}: its outputs match those of "
            f"{describe_kernels(str(search.reference))}, on {inputs}. {search.message or ''}"
        ).strip()
    elif search.result == "inconclusive":
        yield f"No fault of {delegate_of(search)} shows, but it is not shown to be right: {search.message}"
    elif search.result == "not_run":
        yield f"{delegate_of(search)} was not checked: {search.message}"
    else:
        yield f"{delegate_of(search)} was not checked before the interruption."


def delegate_passages(search: Search, findings: Sequence[Finding]) -> Iterator[list[str]]:
    """Each is a few lines."""
    if search.result != "wrong":
        yield list(_without_a_fault(search))
        return
    for finding in findings:
        yield list(
            filter(
                None,
                [
                    headline(finding, search),
                    " ".join(evidence(finding, search)),
                    " ".join(_reproducer(finding.reproducer_facts, search)),
                ],
            )
        )
    rest = [] if findings else [f"The model fails on {_place(search)}: {search.message}"]
    rest += _not_narrowed(search, bool(findings))
    rest += filter(None, [" ".join(_reproducer(search.reproducer, search))])
    if search.tries > 1:
        rest.append(
            f"The crash does not come every time, so a cut model counted as sound only after "
            f"{search.tries} runs without it."
        )
    if search.cleared:
        rest.append(
            f"Models that were cut after node {list_names(list(map(str, search.cleared)))} fail too, but that "
            "makes no difference to the whole model."
        )
    yield rest
    yield list(remedy_lines(search))
