"""Read the graph for how closely an output can be expected to repeat."""

from harness.model.graph import Contents, Operator, Port, Signature, Subgraph
from harness.record import Record

# A rounding error in a computed operand can change these ops' results by any amount.
_DISCONTINUOUS = {
    *("ARG_MAX", "ARG_MIN", "TOPK_V2", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "UNIQUE", "WHERE"),
    *("TFLite_Detection_PostProcess", "FLOOR", "CEIL", "ROUND", "SIGN", "FLOOR_DIV", "FLOOR_MOD"),
    *("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"),
}
_RANDOM = {"RANDOM_UNIFORM", "RANDOM_UNIFORM_INT", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL"}
# Each result of these is one of their operands' values.
MOVING = {
    *("QUANTIZE", "DEQUANTIZE", "CAST", "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "REVERSE_V2", "TILE"),
    *("SLICE", "STRIDED_SLICE", "SPLIT", "SPLIT_V", "UNPACK", "GATHER", "GATHER_ND", "CONCATENATION", "PACK"),
    *("PAD", "PADV2", "MIRROR_PAD", "BROADCAST_TO", "DEPTH_TO_SPACE", "SPACE_TO_DEPTH", "RELU", "RELU6"),
    *("REDUCE_MAX", "REDUCE_MIN", "MAX_POOL_2D", "RESIZE_NEAREST_NEIGHBOR"),
}
# Or a mean of some. So an error of one step stays one step.
_KEEPING_THE_STEP = {*MOVING, "MEAN", "AVERAGE_POOL_2D", "RESIZE_BILINEAR"}
PASSING_ON = ("QUANTIZE", "DEQUANTIZE", "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "CAST")
_HALF_FLOATS = ("float16", "bfloat16")


class Traits(Record):
    quantised: bool = False  # integer arithmetic, whose rounding differs between kernels, lies before it
    half_precision: bool = False
    behind: str | None = None  # a discontinuous op that lies before it
    random: bool = False

    def __or__(self, other: "Traits") -> "Traits":
        return Traits(
            self.quantised or other.quantised,
            self.half_precision or other.half_precision,
            self.behind or other.behind,
            self.random or other.random,
        )


def _operator_traits(subgraph: Subgraph, operator: Operator, computed: set[int]) -> Traits:
    inputs = [subgraph.tensors[index] for index in operator.inputs if index >= 0]
    outputs = [subgraph.tensors[index] for index in operator.outputs if index >= 0]
    computed_inputs = [subgraph.tensors[index] for index in operator.inputs if index in computed]
    inexact = any("float" in tensor.dtype or tensor.quantisation for tensor in computed_inputs)
    truncates = operator.name == "CAST" and any("float" not in tensor.dtype for tensor in outputs)
    return Traits(
        # Dequantising is exact, which leaves a model with 8-bit or 16-bit weights and float kernels a float model.
        quantised=operator.name != "DEQUANTIZE" and any(tensor.quantisation for tensor in inputs + outputs),
        half_precision=any(tensor.dtype in _HALF_FLOATS for tensor in outputs),
        behind=operator.name if inexact and (operator.name in _DISCONTINUOUS or truncates) else None,
        random=operator.name in _RANDOM,
    )


def _of_nodes(subgraph: Subgraph, called: Traits, computed: set[int]) -> list[Traits]:
    traits = []
    for operator in subgraph.operators:
        traits.append(_operator_traits(subgraph, operator, computed) | (called if operator.calls else Traits()))
        computed.update(operator.outputs)
    return traits


def node_traits(model: Contents, signature: Signature) -> list[Traits]:
    """What each node does itself, with the subgraphs that it may call."""
    called = Traits()
    for index in model.subgraphs_run_by(signature)[1:]:
        subgraph = model.subgraphs[index]
        for traits in _of_nodes(subgraph, Traits(), set(subgraph.inputs)):
            called |= traits
    return _of_nodes(model.subgraphs[signature.subgraph], called, set())


def tensor_traits(model: Contents, signature: Signature) -> dict[int, Traits]:
    """For each tensor that a node computes: those of all the nodes that lead to it."""
    traits: dict[int, Traits] = {}
    for operator, merged in zip(
        model.subgraphs[signature.subgraph].operators, node_traits(model, signature), strict=True
    ):
        for index in operator.inputs:
            merged |= traits.get(index, Traits())
        traits.update(dict.fromkeys(operator.outputs, merged))
    return traits


def output_traits(model: Contents, signature: Signature, port: Port) -> Traits:
    return tensor_traits(model, signature).get(port.tensor_index, Traits())


def output_step(model: Contents, signature: Signature, port: Port) -> float:
    """The gap between the values that an output can take. A float one has that of the integers which it came from."""
    if port.tensor.quantisation:
        return max(port.tensor.quantisation.scales)
    return tensor_steps(model, signature).get(port.tensor_index, 0) if "float" in port.tensor.dtype else 0


def tensor_steps(model: Contents, signature: Signature) -> dict[int, float]:
    subgraph = model.subgraphs[signature.subgraph]
    steps: dict[int, float] = {}
    for operator in subgraph.operators:
        # The finest, so that boxes which are joined to scores do not lend them their coarse step.
        carried = min((steps[index] for index in operator.inputs if steps.get(index)), default=0)
        for index in operator.outputs:
            if index < 0:
                continue
            if quantisation := subgraph.tensors[index].quantisation:
                steps[index] = max(quantisation.scales)
            elif operator.name in _KEEPING_THE_STEP:
                steps[index] = carried
    return steps


def widened_weights(model: Contents, signature: Signature) -> str | None:
    """The narrowest type in which weights are stored, if the model widens them and computes in floats."""
    dtypes = set()
    for index in model.subgraphs_run_by(signature):
        subgraph = model.subgraphs[index]
        for operator in subgraph.operators:
            if operator.name == "DEQUANTIZE" and operator.inputs:
                widened = subgraph.tensors[operator.inputs[0]]
                if widened.weights:
                    dtypes.add(widened.dtype)
    return min(dtypes, key=lambda dtype: (dtype in _HALF_FLOATS, dtype), default=None)


def made_by(model: Contents, signature: Signature, port: Port) -> str:
    """The last op that computes anything of an output."""
    tensor = port.tensor_index
    for operator in reversed(model.subgraphs[signature.subgraph].operators):
        if tensor in operator.outputs:
            if operator.name not in PASSING_ON or not operator.inputs:
                return operator.name
            tensor = operator.inputs[0]
    return "no op"
