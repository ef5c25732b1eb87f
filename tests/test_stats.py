import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from harness.stats.comparisons import judge
from harness.stats.intervals import least_rounds, median_interval
from harness.units import format_bytes, format_ns


@given(st.integers(1, 1500), st.sampled_from([0.05, 0.01, 0.05 / 11]))
def test_the_interval_is_scipys(count, alpha):
    values = np.random.default_rng(count).normal(size=count)
    expected = stats.quantile_test(values).confidence_interval(1 - alpha)
    assert median_interval(list(values), alpha) == (None if np.isnan(expected.low) else tuple(expected))


@pytest.mark.parametrize(("comparisons", "rounds"), [(0, 6), (1, 6), (11, 9)])
def test_the_least_rounds_are_the_first_that_give_an_interval(comparisons, rounds):
    alpha = 0.05 / max(comparisons, 1)
    assert least_rounds(comparisons) == rounds
    assert median_interval(range(rounds), alpha) == (0, rounds - 1)
    assert median_interval(range(rounds - 1), alpha) is None


@pytest.mark.parametrize(
    ("interval", "verdict"),
    [
        ((1.005, 1.015), "same"),
        ((1.005, 1.03), "slower"),
        ((0.9, 0.999), "faster"),
        ((0.97, 1.01), "unclear"),
        (None, "unclear"),
    ],
)
def test_verdicts(interval, verdict):
    assert judge(interval) == verdict


def test_units_suit_the_size():
    values = [None, 0, 812, 2490, 999_700, 31_200_000, 1.5e9, 4e12]
    assert list(map(format_ns, values)) == ["-", "0 ns", "812 ns", "2.49 us", "1.00 ms", "31.2 ms", "1.50 s", "4,000 s"]
    assert format_bytes(4_070_174) == "4.07 MB"
