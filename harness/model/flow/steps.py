"""One signature as a flat list of steps, with its branches, loops and composite ops opened up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from harness.model.graph import Model, Operator, Signature, Tensor

# Steps that no model has as an op. A call's result is what one of its subgraphs gave.
RESULT = "(result)"
# A loop's variable is its first operand to begin with, and its second after each pass.
LOOP_VARIABLE = "(loop variable)"
# Subgraphs that call each other can describe a far larger graph than their file.
_MOST_STEPS = 200_000
_MOST_DEPTH = 50
# These read an operand's shape, and none of its values.
_BLIND = ("SHAPE", "RANK", "ZEROS_LIKE")


@dataclass(eq=False)
class Value:
    """A tensor, at one place where its subgraph is called."""

    tensor: Tensor
    shape: tuple[int, ...]
    made_by: "Step | None" = None
    used_by: list["Step"] = field(default_factory=list)
    inputs: frozenset[int] = frozenset()  # the positions of the signature's inputs that it is computed from
    from_state: bool = False  # it is computed from what earlier inferences left


@dataclass(eq=False)
class Step:
    """The operand of an IF or a WHILE is its condition alone."""

    name: str
    operator: Operator
    node: int  # the op's index in its subgraph
    operands: list[Value | None]  # None is an optional one that is left out
    results: list[Value]

    def operand(self, position: int) -> Value | None:
        return self.operands[position] if position < len(self.operands) else None


class Flow:
    def __init__(self, model: Model, signature: Signature, shapes: Mapping[int, tuple[int, ...]]) -> None:
        """`shapes` has the inputs' shapes by position, where they are not the model's own."""
        self.model = model
        self.steps: list[Step] = []
        self.inputs = [
            Value(port.tensor, shapes.get(port.position, port.tensor.shape), inputs=frozenset([port.position]))
            for port in signature.inputs
        ]
        self._open(signature.subgraph, self.inputs, ())
        self._trace_origins()

    def _add(self, step: Step) -> None:
        self.steps.append(step)
        for operand in filter(None, step.operands):
            operand.used_by.append(step)
        for result in step.results:
            result.made_by = step

    def _open(self, index: int, arguments: Sequence[Value | None], callers: tuple[int, ...]) -> list[Value]:
        """Add a subgraph's steps, and return its outputs."""
        if index in callers or len(callers) > _MOST_DEPTH or len(self.steps) > _MOST_STEPS:
            return []
        subgraph = self.model.subgraphs[index]
        values = {tensor_index: given for tensor_index, given in zip(subgraph.inputs, arguments, strict=False) if given}

        def value(tensor_index: int) -> Value:
            if tensor_index not in values:
                tensor = subgraph.tensors[tensor_index]
                values[tensor_index] = Value(tensor, tensor.shape, from_state=tensor.variable)
            return values[tensor_index]

        for node, operator in enumerate(subgraph.operators):
            operands = [value(tensor) if tensor >= 0 else None for tensor in operator.inputs]
            results = [value(tensor) for tensor in operator.outputs if tensor >= 0]
            step = Step(operator.name, operator, node, operands, results)
            if not operator.calls:
                self._add(step)
            elif operator.name == "WHILE" and len(operator.calls) == 2:
                self._open_loop(step, (*callers, index))
            else:
                self._open_call(step, (*callers, index))
        return list(map(value, subgraph.outputs))

    def _open_call(self, call: Step, callers: tuple[int, ...]) -> None:
        arguments = call.operands
        if call.name == "IF":
            self._add(Step("IF", call.operator, call.node, arguments[:1], []))
            arguments = arguments[1:]
        branches = [self._open(callee, arguments, callers) for callee in call.operator.calls]
        for result, *outputs in zip(call.results, *branches, strict=False):
            self._add(Step(RESULT, call.operator, call.node, list(outputs), [result]))

    def _open_loop(self, loop: Step, callers: tuple[int, ...]) -> None:
        condition, body = loop.operator.calls
        passed = self.model.subgraphs[body]
        variables = list(loop.operands)
        changing = {}
        for position, (first, before, after) in enumerate(
            zip(loop.operands, passed.inputs, passed.outputs, strict=False)
        ):
            if first and before != after:
                variables[position] = variable = Value(first.tensor, first.shape)
                changing[position] = Step(LOOP_VARIABLE, loop.operator, loop.node, [first], [variable])
                self._add(changing[position])
        self._add(Step("WHILE", loop.operator, loop.node, list(self._open(condition, variables, callers)[:1]), []))
        for position, output in enumerate(self._open(body, variables, callers)):
            if position in changing:
                changing[position].operands.append(output)
        for result, last in zip(loop.results, variables, strict=False):
            self._add(Step(RESULT, loop.operator, loop.node, [last], [result]))

    def _trace_origins(self) -> None:
        """Again and again, because a loop hands its results back to its start."""
        changed = True
        while changed:
            changed = False
            for step in self.steps:
                operands = [] if step.name in _BLIND else list(filter(None, step.operands))
                for result in step.results:
                    inputs = result.inputs.union(*(operand.inputs for operand in operands))
                    reads_state = step.name == "READ_VARIABLE" or any(operand.from_state for operand in operands)
                    from_state = result.from_state or reads_state
                    changed |= (inputs, from_state) != (result.inputs, result.from_state)
                    result.inputs, result.from_state = inputs, from_state
