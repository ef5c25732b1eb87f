"""Count multiply-accumulates from the shapes that a model stores. Pure functions."""

import math
from collections.abc import Callable

from harness.model.catalogue import KINDS
from harness.model.graph import Contents, Operator, Subgraph
from harness.record import Record

Shape = tuple[int, ...]

# More than any real tensor holds.
_MOST_VALUES = 2**62


def count_values(shape: Shape) -> int | None:
    size = math.prod(shape)
    return size if min(shape, default=0) >= 0 and size <= _MOST_VALUES else None


def _each_result(weights: int, rank: int, taps: slice) -> Callable[[list[Shape], Shape], Shape | None]:
    """Each value of the result sums over these axes of the weights."""
    return lambda inputs, output: output + inputs[weights][taps] if output and len(inputs[weights]) == rank else None


def _transposed(rank: int, taps: slice) -> Callable[[list[Shape], Shape], Shape | None]:
    """Each value of the input is spread over these axes of the weights."""
    return lambda inputs, _: inputs[2] + inputs[1][taps] if len(inputs[1]) == len(inputs[2]) == rank else None


def _recurrent(inputs: list[Shape], _: Shape) -> Shape | None:
    """Each step of each sequence goes once through every matrix. The state has two axes too, and is passed as ()."""
    return (*inputs[0][:-1], sum(math.prod(shape) for shape in inputs[1:] if len(shape) == 2)) if inputs[0] else None


# Each gives the factors of its op's count, or None where the stored shapes are not enough.
_FACTORS: dict[str, Callable[[list[Shape], Shape], Shape | None]] = {
    "CONV_2D": _each_result(1, 4, slice(1, 4)),
    "DEPTHWISE_CONV_2D": _each_result(1, 4, slice(1, 3)),
    "CONV_3D": _each_result(1, 5, slice(0, 4)),
    "FULLY_CONNECTED": _each_result(1, 2, slice(1, 2)),
    "TRANSPOSE_CONV": _transposed(4, slice(0, 3)),
    "CONV_3D_TRANSPOSE": _transposed(5, slice(0, 4)),
    **{name: _recurrent for name in KINDS if name.endswith(("LSTM", "RNN", "SVDF"))},
}
# These multiply and accumulate too, by rules that are not worked out here.
_UNCOUNTED = ("STABLEHLO_CONVOLUTION", "STABLEHLO_DOT_GENERAL", "STABLEHLO_WHILE", "STABLEHLO_CUSTOM_CALL")

# Where these leave the other axes as they were, it is the first that they have lengthened.
_GROWING = ("CONCATENATION", "TILE", "PAD", "PADV2", "GATHER", "BROADCAST_TO")


class Arithmetic(Record):
    multiply_accumulates: int
    uncounted: tuple[str, ...]  # ops whose share is unknown, which makes the count a lower bound
    exact: bool


def count_macs(subgraph: Subgraph, operator: Operator) -> int | None:
    if operator.custom or operator.name not in KINDS or operator.name in _UNCOUNTED:
        return None
    if operator.name not in _FACTORS and operator.name != "BATCH_MATMUL":
        return 0

    def shape_of(index: int) -> Shape:
        return () if index < 0 or subgraph.tensors[index].variable else subgraph.tensors[index].shape

    inputs, outputs = list(map(shape_of, operator.inputs)), list(map(shape_of, operator.outputs))
    try:
        if operator.name == "BATCH_MATMUL":
            factors = (*outputs[0], inputs[0][operator.axis]) if outputs[0] else None
        else:
            factors = _FACTORS[operator.name](inputs, outputs[0])
    except IndexError:
        return None
    return None if factors is None else count_values(factors)


def understated_tensors(subgraph: Subgraph) -> set[int]:
    """The tensors whose stored shapes may be too small.

    A file stores 1 for each dynamic size. That is right for a batch of one, but not for a dynamic size that is anything
    else, such as the rows that a RESHAPE makes of a batch of sequences.
    """
    tensors, found = subgraph.tensors, set[int]()
    for operator in subgraph.operators:
        dynamic_inputs = [index for index in operator.inputs if index >= 0 and -1 in tensors[index].shape_signature]
        for index in operator.outputs:
            if index < 0 or -1 not in tensors[index].shape_signature:
                continue
            result = tensors[index]
            if not dynamic_inputs or -1 in result.shape_signature[1:]:
                found.add(index)
                continue
            operand = tensors[dynamic_inputs[0]]
            regrouped = operator.name == "RESHAPE" and count_values(result.shape) != count_values(operand.shape)
            grown = operator.name in _GROWING and result.shape[1:] == operand.shape[1:]
            if regrouped or grown or not found.isdisjoint(dynamic_inputs):
                found.add(index)
    return found


def count_arithmetic(contents: Contents) -> list[Arithmetic]:
    """For one inference of each signature. Loops and branches are left out: the data decides how often they run."""
    known: dict[int, Arithmetic] = {}

    def of_subgraph(index: int, nested: bool) -> Arithmetic:
        subgraph, total = contents.subgraphs[index], 0
        uncounted: list[str] = []
        understated, exact = understated_tensors(subgraph), True
        for operator in subgraph.operators:
            if operator.name == "STABLEHLO_COMPOSITE" and operator.calls and not nested:
                callee = operator.calls[0]
                known[callee] = inner = known.get(callee) or of_subgraph(callee, nested=True)
                total += inner.multiply_accumulates
                uncounted += inner.uncounted
                exact &= inner.exact
            elif operator.calls or (macs := count_macs(subgraph, operator)) is None:
                uncounted.append(operator.name)
            else:
                total += macs
                exact &= not macs or understated.isdisjoint((*operator.inputs, *operator.outputs))
        return Arithmetic(total, tuple(dict.fromkeys(uncounted)), exact and not uncounted)

    return [of_subgraph(signature.subgraph, nested=False) for signature in contents.signatures]
