"""Why a culprit fails: at which precisions, and whether fp16's range or its coarseness accounts for it."""

from dataclasses import replace

import numpy as np

from harness.locate.delegate.remedies import at_the_other_precision, with_delegate
from harness.locate.delegate.trials import Trial, Trials
from harness.measure.passes.check.trace import always_has_shape
from harness.outputs.node_rounding import NodeFault, largest_of, with_fp16_cause, worst_value
from harness.outputs.rules import FP16_LAST_BIT, FP16_SMALLEST
from harness.results.records.located import Finding


def note_precisions(finding: Finding, trials: Trials, window: Trial) -> None:
    """It runs the window at the delegate's other precision, where there is one."""
    delegate = trials.kernels.configuration.delegate
    other = at_the_other_precision(delegate)
    if other is None or (kernels := with_delegate(trials.kernels, other)) is None:
        return
    rules = trials.rules.at(half=other.precision == "fp16")
    at_other = replace(trials.thorough(), kernels=kernels, rules=rules, noises={}).run(window.nodes)
    outcomes: dict[str, bool | None] = {}
    for asked, trial in ((other.precision, at_other), (delegate.precision, window)):
        outcomes["fp32" if trial.shows_fp32 else str(asked)] = trial.fails
    finding.fails_at = tuple(sorted(precision for precision, fails in outcomes.items() if fails))
    finding.works_at = tuple(sorted(precision for precision, fails in outcomes.items() if fails is False))


def _has_numbers(trials: Trials, window: Trial, tensor: int) -> bool:
    is_whole = always_has_shape(window.got, tensor, trials.trace.shapes.get(tensor))
    return is_whole and trials.trace.flow.tensors[tensor].dtype != "string"


def _computing_tiny_values(trials: Trials, node: int, unfit: float) -> set[int]:
    """The run of nodes before this one whose results are also too small for fp16. The value is lost in the first."""
    trace, found = trials.trace, [node]
    for reader in found:
        for tensor in trace.flow.operands(reader):
            if tensor in trace.flow.producer and trace.can_feed([tensor]) and trace.flow.producer[tensor] not in found:
                # Most tensors have a few tiny values by chance, so it takes that very value, or nothing larger.
                is_the_operand = reader == node and any(np.any(values == unfit) for values in trace.real(tensor))
                if is_the_operand or 0 < largest_of(trace.real(tensor)) < FP16_SMALLEST:
                    found.append(trace.flow.producer[tensor])
    return set(found) - {node}


def note_cause(finding: Finding, trials: Trials, window: Trial) -> None:
    """After the precisions."""
    if (tensor := next((tensor for tensor in window.wrong if _has_numbers(trials, window, tensor)), None)) is None:
        return
    values = trials.values(tensor, window.got)
    fault = NodeFault(values.node, tensor, value=worst_value(values.expected, values.got))
    finding.value = fault.value
    if not trials.rules.half or "fp32" in finding.fails_at:
        return
    fault = with_fp16_cause(trials.trace.flow, values, fault)
    finding.cause, finding.unfit = fault.cause, fault.unfit
    if fault.cause == "underflow" and fault.unfit:
        finding.lost_in = tuple(sorted(_computing_tiny_values(trials, fault.node, fault.unfit)))
    elif fault.cause == "wrong_result" and fault.value:
        largest = max((largest_of(trials.trace.real(fed)) for fed in window.cut.fed), default=0)
        # Large operands that cancel leave a small result with their rounding.
        if abs(fault.value.got - fault.value.expected) <= FP16_LAST_BIT * largest:
            finding.unfit = largest
