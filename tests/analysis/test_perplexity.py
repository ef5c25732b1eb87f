import math
from dataclasses import replace

import numpy as np
import pytest

from harness.analysis.rightness.perplexity import NoPerplexity, PerplexityChange, why_no_change
from harness.results.records.outcomes import ScoredText


def scored(stretches):
    tokens, losses = zip(*((len(stretch), float(sum(stretch))) for stretch in stretches), strict=True)
    return ScoredText("text", 4 * sum(tokens), tokens, losses, (100,), is_read_whole=True)


@pytest.mark.parametrize("stretches", [4, 32])
def test_the_interval_covers_the_true_ratio_as_often_as_it_says(stretches):
    """Tokens differ far more from each other than the versions do, and a few rise much more than the rest."""
    random, covered, widths = np.random.default_rng(0), 0, []
    for _ in range(500):
        old = [random.exponential(3, size) for size in random.integers(3, 9, stretches)]
        new = [losses + 0.1 + 0.2 * random.standard_t(4, losses.size) for losses in old]
        low, high = PerplexityChange(scored(old), scored(new)).interval(0.05)
        covered += low <= math.exp(0.1) <= high
        widths.append(math.log(high / low))
    assert 0.92 <= covered / 500 <= 0.98
    assert np.median(widths) < 1.2 / math.sqrt(stretches)


def test_a_finer_tokenizer_is_no_better_for_its_lower_perplexity():
    coarse = scored([[4, 2], [6]])
    fine = replace(scored([[2, 2, 1, 1], [3, 3]]), size_bytes=coarse.size_bytes)
    change = PerplexityChange(coarse, fine)
    assert fine.perplexity() < coarse.perplexity() / 7
    assert (change.unit, change.ratio, change.interval(0.05)) == ("byte", 1, (1, 1))


def test_one_stretch_gives_no_interval():
    assert PerplexityChange(scored([[1]]), scored([[2]])).interval(0.05) is None


def test_what_cannot_be_compared():
    text = scored([[1], [2]])
    assert why_no_change(text, replace(text, tokens=(1, 2))) is None
    assert why_no_change(text, replace(text, passage_ends=(50, 100))) is NoPerplexity.OTHER_PASSAGES
    assert why_no_change(text, replace(text, tokens=(1, 2), is_read_whole=False)) is NoPerplexity.LOST_CHARACTERS
