"""What the inputs are to the graph: masks, what steers its work, and what reaches an op that failed."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.model.flow.domains import Domains
from harness.model.flow.facts import constant_span, moved_operands
from harness.model.flow.forward import Forward
from harness.model.flow.steps import Flow, Step, Value

# BERT multiplies its mask by -10,000, and later models by more.
_LEAST_MASK_FACTOR = 1_000
_SIZE = "the size of a result"
# Op: the operands whose values settle how large its result is.
_SIZED_BY = {
    **dict.fromkeys(("WHERE", "UNIQUE", "FILL", "RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "TRANSPOSE_CONV"), (0,)),
    **dict.fromkeys(("TOPK_V2", "RESHAPE", "TILE", "BROADCAST_TO", "PAD", "PADV2", "MIRROR_PAD", "SPLIT_V"), (1,)),
    **dict.fromkeys(("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "SEGMENT_SUM", "ONE_HOT", "SPARSE_TO_DENSE"), (1,)),
    **dict.fromkeys(("SLICE", "SCATTER_ND", *(f"UNSORTED_SEGMENT_{n}" for n in ("SUM", "PROD", "MAX", "MIN"))), (2,)),
    **dict.fromkeys(("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5"), (2,)),
    "RANGE": (0, 1, 2),
}


def _steering_operands(step: Step) -> tuple[tuple[int, ...], str]:
    if step.name in ("IF", "WHILE"):
        return (0,), "a branch" if step.name == "IF" else "a loop's count"
    if step.name == "STRIDED_SLICE":
        # x[i] has one size wherever it is taken.
        return (1, 2, 3) if any(-1 in result.tensor.shape_signature for result in step.results) else (), _SIZE
    return _SIZED_BY.get(step.name, ()), _SIZE


def find_steering(flow: Flow) -> dict[int, str]:
    """By input position: what its values decide, so that the amount of work depends on them."""
    steered: dict[int, str] = {}
    for step in flow.steps:
        operands, what = _steering_operands(step)
        for operand in filter(None, map(step.operand, operands)):
            for position in operand.inputs:
                # A loop comes first, because it alone may never end.
                if position not in steered or step.name == "WHILE":
                    steered[position] = f"{what} ({step.name})"
    return steered


def _shifted_operands(step: Step) -> list[Value]:
    """Those that the step only moves, casts, or adds something to."""
    return moved_operands(step) or (list(filter(None, step.operands)) if step.name in ("ADD", "SUB", "CAST") else [])


def _sources(value: Value, seen: set[Value]) -> Iterator[Value]:
    pending = [value]
    while pending:
        if (value := pending.pop()) not in seen:
            seen.add(value)
            yield value
            pending += _shifted_operands(value.made_by) if value.made_by else []


def find_masks(flow: Flow) -> set[int]:
    """The positions of inputs that are scaled up hugely and added to a softmax's scores, to shut some of them out."""
    masks = set()
    scores_seen: set[Value] = set()
    masks_seen: set[Value] = set()
    softmaxes = (step.operand(0) for step in flow.steps if step.name in ("SOFTMAX", "LOG_SOFTMAX"))
    for term in (term for scores in softmaxes if scores for term in _sources(scores, scores_seen)):
        factors = list(filter(None, term.made_by.operands)) if term.made_by and term.made_by.name == "MUL" else []
        if any(constant_span(flow, factor).magnitude().low >= _LEAST_MASK_FACTOR for factor in factors):
            sources = [source for factor in factors for source in _sources(factor, masks_seen)]
            masks |= {flow.inputs.index(source) for source in sources if source in flow.inputs}
    return masks


@dataclass(frozen=True)
class Reach:
    """What decides the operands that an op is particular about."""

    inputs: frozenset[int] = frozenset()
    from_state: bool = False


def find_reach(flow: Flow, name: str, node: int) -> Reach:
    """Runtimes name a failed op and its place, but not its subgraph, so this covers every op that fits."""
    domains = Domains(flow, Forward(flow, {}))
    operands = []
    for step in (step for step in flow.steps if (step.name, step.node) == (name, node)):
        operands += [operand for operand, _ in domains.of(step)]
        operands += filter(None, map(step.operand, _steering_operands(step)[0]))
        # Nothing is known of what a custom op accepts.
        operands += filter(None, step.operands) if step.operator.custom else []
    inputs = frozenset().union(*(operand.inputs for operand in operands))
    return Reach(inputs, any(operand.from_state for operand in operands))
