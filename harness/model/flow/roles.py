"""What the inputs are to the graph: masks, what steers its work, and what reaches an op that failed."""

from collections.abc import Collection, Iterable

from harness.model.flow.backward import direct_needs
from harness.model.flow.domains import Domains
from harness.model.flow.facts import constant_span, moved_operands
from harness.model.flow.forward import Forward
from harness.model.flow.steps import Flow, Step, Value
from harness.record import Record

# BERT multiplies its mask by -10,000, and later models by more.
_LEAST_MASK_FACTOR = 1_000
_SHIFTS = ("ADD", "SUB", "CAST")
# Op: the operands whose values settle what it runs, or how large its result is.
_STEERED_BY = {
    **dict.fromkeys(("IF", "WHILE"), (0,)),
    **dict.fromkeys(("WHERE", "UNIQUE", "FILL", "RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "TRANSPOSE_CONV"), (0,)),
    **dict.fromkeys(("TOPK_V2", "RESHAPE", "TILE", "BROADCAST_TO", "PAD", "PADV2", "MIRROR_PAD", "SPLIT_V"), (1,)),
    **dict.fromkeys(("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "SEGMENT_SUM", "ONE_HOT", "SPARSE_TO_DENSE"), (1,)),
    **dict.fromkeys(("SLICE", "SCATTER_ND", *(f"UNSORTED_SEGMENT_{n}" for n in ("SUM", "PROD", "MAX", "MIN"))), (2,)),
    **dict.fromkeys(("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5"), (2,)),
    "RANGE": (0, 1, 2),
    "STRIDED_SLICE": (1, 2, 3),
}


def _varies_in_size(strided_slice: Step) -> bool:
    """x[i] and x[i : i + 4] have one size wherever they are taken, though a converter does not see it of the second."""

    def origins(position: int) -> set[Value]:
        behind = _behind([strided_slice.operand(position)], ("ADD", "CAST"))
        return {value for value in behind if value.inputs and not (value.made_by and _only_offsets(value.made_by))}

    is_dynamic = any(-1 in result.tensor.shape_signature for result in strided_slice.results)
    return is_dynamic and origins(1) != origins(2)


def _only_offsets(step: Step) -> bool:
    return step.name in ("ADD", "CAST") or bool(moved_operands(step))


def _steering_operands(step: Step) -> list[Value]:
    if step.name == "STRIDED_SLICE" and not _varies_in_size(step):
        return []
    return list(filter(None, map(step.operand, _STEERED_BY.get(step.name, ()))))


def find_steering(flow: Flow) -> dict[int, str]:
    """By input position: the name of an op whose amount of work depends on its values."""
    steered: dict[int, str] = {}
    for step in flow.steps:
        for operand in _steering_operands(step):
            for position in operand.inputs:
                # A loop comes first, because it alone may never end.
                if position not in steered or step.name == "WHILE":
                    steered[position] = step.name
    return steered


def describe_steering(op: str) -> str:
    what = {"IF": "a branch", "WHILE": "a loop's count"}.get(op, "the size of a result")
    return f"{what} ({op})"


def _behind(values: Iterable[Value | None], through: Collection[str]) -> set[Value]:
    """These values and all that they come from by being moved, or by those ops."""
    found: set[Value] = set()
    pending = list(filter(None, values))
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            if step := value.made_by:
                pending += filter(None, step.operands) if step.name in through else moved_operands(step)
    return found


def _has_huge_constant(flow: Flow, operands: Iterable[Value | None]) -> bool:
    constants = (operand for operand in operands if operand and not operand.inputs)
    return any(constant_span(flow, constant).magnitude().low >= _LEAST_MASK_FACTOR for constant in constants)


def _mixes_inputs(step: Step) -> bool:
    return len({operand.inputs for operand in step.operands if operand and operand.inputs}) > 1


def find_masks(flow: Flow) -> set[int]:
    """The positions of the inputs that switch other values on and off."""
    mixing = list(filter(_mixes_inputs, flow.steps))
    # Scaled up hugely, and added to scores.
    terms = _behind((operand for step in mixing if step.name in ("ADD", "SUB") for operand in step.operands), _SHIFTS)
    products = [term.made_by for term in terms if term.made_by and term.made_by.name == "MUL"]
    factors = [operand for step in products if _has_huge_constant(flow, step.operands) for operand in step.operands]
    masks = _behind(factors, (*_SHIFTS, "MUL"))
    # Choosing between a score and a huge number.
    selections = (step for step in flow.steps if step.name in ("SELECT", "SELECT_V2"))
    conditions = [step.operand(0) for step in selections if _has_huge_constant(flow, step.operands[1:])]
    masks |= _behind(conditions, (*_SHIFTS, "MUL", "EQUAL", "NOT_EQUAL", "LOGICAL_NOT"))
    # Whole numbers that floats are multiplied by, as when tokens are averaged.
    multiplied = [operand for step in mixing if step.name == "MUL" for operand in step.operands]
    weights = [operand for operand in multiplied if operand and "float" in operand.tensor.dtype]
    masks |= {
        value
        for value in _behind(weights, ("CAST",))
        if value.tensor.dtype in ("int32", "int64") and len(value.shape) < 3
    }
    # Token ids are compared with the padding's id to make a mask, and are none themselves.
    indices = {position for position, span in direct_needs(flow).items() if span.is_bounded}
    return {position for position, value in enumerate(flow.inputs) if value in masks} - indices


class Reach(Record):
    """What decides the operands that an op is particular about."""

    inputs: frozenset[int] = frozenset()
    from_state: bool = False


def find_reach(flow: Flow, name: str, node: int) -> Reach:
    """Runtimes name a failed op and its place, but not its subgraph, so this covers every op that fits."""
    domains = Domains(flow, Forward(flow, {}))
    operands = []
    for step in (step for step in flow.steps if (step.name, step.node) == (name, node)):
        operands += [operand for operand, _ in domains.of(step)]
        operands += _steering_operands(step)
        # Nothing is known of what a custom op accepts.
        operands += filter(None, step.operands) if step.operator.custom else []
    inputs = frozenset().union(*(operand.inputs for operand in operands))
    return Reach(inputs, any(operand.from_state for operand in operands))
