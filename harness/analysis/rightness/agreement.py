"""Whether two versions of a model give the same answers, from what each of their outputs showed."""

import math
from collections.abc import Sequence

from harness.outputs.scorers.by_task import scorer_for
from harness.outputs.versions import OutputPair
from harness.results.records.answers import Agreement, AgreementResult, OutputAgreement, TaskShare
from harness.stats.intervals import ALPHA

# Quantising a sound classifier changes its answer for a few samples in a hundred.
LEAST_SHARE = 0.95
# The samples must be enough to rule out less than this.
_LEAST_SHARE_SHOWN = 0.85
WORST_FIRST: tuple[AgreementResult, ...] = ("differ", "inconclusive", "not_compared", "agree")


def worst(*results: AgreementResult) -> AgreementResult:
    return min(results, key=WORST_FIRST.index)


def by_share(share: TaskShare, samples: int, by_values: AgreementResult) -> AgreementResult:
    """Where the samples are too few for the share to tell, the output's values do."""
    low, high = scorer_for(share.task).agreement_interval(share.value, samples, ALPHA)
    if high < LEAST_SHARE:
        return "differ"
    if share.value < LEAST_SHARE:
        return worst(by_values, "inconclusive")
    return "agree" if low >= _LEAST_SHARE_SHOWN else by_values


def _result(pair: OutputPair, output: OutputAgreement, samples: int, real_inputs: bool) -> AgreementResult:
    by_raw_values = pair.by_values()[0]
    if not real_inputs:
        # On made-up values the answers are nearly tied.
        return by_raw_values
    if output.share:
        return worst(output.by_values, by_share(output.share, samples, by_raw_values))
    is_in_doubt = output.same_largest is not None and output.same_largest < LEAST_SHARE
    return worst(output.by_values, "inconclusive" if is_in_doubt else "agree")


def conclude(pairs: Sequence[OutputPair], counted: Sequence[int], real_inputs: bool) -> Agreement:
    """The worst output decides. `counted` has the places of the samples that count as evidence."""
    outputs = [pair.conclusion(counted) for pair in pairs]
    results = [_result(pair, output, len(counted), real_inputs) for pair, output in zip(pairs, outputs, strict=True)]
    if "agree" in results:
        # An output that is equal and never varies, such as a count, does not hold back the others.
        for position, pair in enumerate(pairs):
            if pair.is_idle:
                outputs[position], results[position] = outputs[position].judged("agree", None), "agree"
    largest_error = max((pair.largest_error for pair in pairs), default=math.inf)
    return Agreement(
        result=worst(*results) if results else "inconclusive",
        max_abs_error=largest_error if math.isfinite(largest_error) else None,
        samples=len(counted),
        real_inputs=real_inputs,
    ).of_outputs(outputs)
