"""Whether two versions of a model give the same answers, from what each of their outputs showed."""

import math
from collections.abc import Sequence
from dataclasses import replace

from harness.outputs.versions import OutputPair
from harness.results.records.answers import Agreement, AgreementResult, OutputAgreement
from harness.stats.shares import share_interval

# Quantising a sound classifier changes its top-1 answer for a few samples in a hundred.
LEAST_TOP1 = 0.95
# The samples must be enough to rule out less than this.
_LEAST_TOP1_SHOWN = 0.85
WORST_FIRST: tuple[AgreementResult, ...] = ("differ", "inconclusive", "not_compared", "agree")


def worst(*results: AgreementResult) -> AgreementResult:
    return min(results, key=WORST_FIRST.index)


def by_top1(top1: float, samples: int, by_values: AgreementResult) -> AgreementResult:
    """Where the samples are too few for top-1 to tell, the scores' values do."""
    low, high = share_interval(round(top1 * samples), samples)
    if high < LEAST_TOP1:
        return "differ"
    if top1 < LEAST_TOP1:
        return worst(by_values, "inconclusive")
    return "agree" if low >= _LEAST_TOP1_SHOWN else by_values


def _result(pair: OutputPair, output: OutputAgreement, samples: int, real_inputs: bool) -> AgreementResult:
    by_values = pair.by_values()[0]
    if not real_inputs:
        # On made-up values the classes are nearly tied.
        return by_values
    if output.top1 is not None:
        return worst(output.apart_from_top1, by_top1(output.top1, samples, by_values))
    is_in_doubt = output.same_largest is not None and output.same_largest < LEAST_TOP1
    return worst(output.apart_from_top1, "inconclusive" if is_in_doubt else "agree")


def conclude(pairs: Sequence[OutputPair], counted: Sequence[int], real_inputs: bool) -> Agreement:
    """The worst output decides. `counted` has the places of the samples that count as evidence."""
    outputs = [pair.conclusion(counted) for pair in pairs]
    results = [_result(pair, output, len(counted), real_inputs) for pair, output in zip(pairs, outputs, strict=True)]
    if "agree" in results:
        # An output that is equal and never varies, such as a count, does not hold back the others.
        for position in (position for position, pair in enumerate(pairs) if pair.is_idle):
            outputs[position], results[position] = (
                replace(outputs[position], apart_from_top1="agree", message=None),
                "agree",
            )
    largest_error = max((pair.largest_error for pair in pairs), default=math.inf)
    return Agreement(
        result=worst(*results) if results else "inconclusive",
        top1=min((output.top1 for output in outputs if output.top1 is not None), default=None),
        max_abs_error=largest_error if math.isfinite(largest_error) else None,
        samples=len(counted),
        real_inputs=real_inputs,
        outputs=tuple(outputs),
    )
