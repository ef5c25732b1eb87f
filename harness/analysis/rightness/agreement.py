"""Whether two versions of a model give the same answers, from what each of their outputs showed."""

import math
from collections.abc import Sequence

from harness.outputs.scorers.by_task import share_interval_of
from harness.outputs.versions import OutputPair
from harness.results.records.answers import VALUES, Agreement, AgreementResult, OutputAgreement, TaskShare
from harness.stats.shares import share_interval

# Quantising a sound model changes a few answers in a hundred.
LEAST_SHARE = 0.95
# The samples must be enough to rule out less than this.
_LEAST_SHARE_SHOWN = 0.85
WORST_FIRST: tuple[AgreementResult, ...] = ("differ", "inconclusive", "not_compared", "agree")


def worst(*results: AgreementResult) -> AgreementResult:
    return min(results, key=WORST_FIRST.index)


def by_share(share: TaskShare, by_values: AgreementResult) -> AgreementResult:
    """Where the samples are too few for the share to tell, the output's values do."""
    low, high = share_interval_of(share)
    if high < LEAST_SHARE:
        return "differ"
    if share.value < LEAST_SHARE:
        return worst(by_values, "inconclusive")
    return "agree" if low >= _LEAST_SHARE_SHOWN else by_values


def has_enough_inputs(agreement: Agreement) -> bool:
    """To speak for other inputs too. On fewer, outputs can agree by their raw values, but only on those."""
    by_count = share_interval(agreement.samples, max(agreement.samples, 1))[0]
    lows = [share_interval_of(output.share)[0] if output.share else by_count for output in agreement.outputs]
    return min(lows, default=by_count) >= _LEAST_SHARE_SHOWN


def differs_for_want_of_inputs(agreement: Agreement) -> bool:
    """Its raw values differ, and they decided only because the inputs were too few for its answers to."""
    shares = [output.share for output in agreement.outputs if output.share]
    return (
        (agreement.result, agreement.real_inputs, agreement.class_names_changed) == ("differ", True, False)
        and bool(shares)
        and all(output.by_values != "differ" for output in agreement.outputs)
        and all(by_share(share, "agree") != "differ" for share in shares)
    )


def _result(pair: OutputPair, output: OutputAgreement) -> AgreementResult:
    by_raw_values = pair.by_values()[0]
    if not pair.evidence.are_real:
        # On made-up values the answers are nearly tied.
        return by_raw_values
    if output.task == VALUES:
        by_raw_values = output.by_values
    is_in_doubt = output.agreement_if_so is not None and output.agreement_if_so < LEAST_SHARE
    of_share = by_share(output.share, by_raw_values) if output.share else "agree"
    return worst(output.by_values, of_share, "inconclusive" if is_in_doubt else "agree")


def conclude(every: Sequence[OutputPair]) -> Agreement:
    """The worst output decides."""
    pairs = [pair for pair in every if not (pair.new.part and pair.by_answers_alone)]
    outputs = [pair.conclusion() for pair in pairs]
    results = [_result(pair, output) for pair, output in zip(pairs, outputs, strict=True)]
    if "agree" in results:
        # An output that is equal and never varies, such as a count, does not hold back the others.
        for position, pair in enumerate(pairs):
            if pair.is_idle:
                outputs[position], results[position] = outputs[position].judged("agree", None), "agree"
    largest_error = max((pair.largest_error for pair in every), default=math.inf)
    return Agreement(
        result=worst(*results) if results else "inconclusive",
        max_abs_error=largest_error if math.isfinite(largest_error) else None,
        samples=len(every[0].evidence.names) if every else 0,
        real_inputs=all(pair.evidence.are_real for pair in every),
    ).of_outputs(outputs)
