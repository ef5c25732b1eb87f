"""Where a chart's axis has its ticks."""

import numpy as np
import pytest

from harness.report.html.canvas import Scale


@pytest.mark.parametrize(
    ("scale", "ticks"),
    [
        (Scale(0, 1), [0, 0.2, 0.4, 0.6, 0.8, 1]),
        (Scale(0, 66), [0, 20, 40, 60]),
        (Scale(-0.2, 1.2), [0, 0.5, 1]),
        (Scale(0.946, 0.954), [0.946, 0.948, 0.95, 0.952, 0.954]),
        (Scale(950, 2100, log=True), [1000, 1500, 2000]),
        (Scale(0.4, 12, log=True), [0.5, 1, 2, 5, 10]),
        (Scale(1, 400, log=True), [1, 3, 10, 30, 100, 300]),
        (Scale(1, 1e4, log=True), [1, 10, 100, 1e3, 1e4]),
        (Scale(1, 1e8, log=True), [1, 100, 1e4, 1e6, 1e8]),
    ],
)
def test_known_ranges(scale, ticks):
    assert scale.ticks() == pytest.approx(ticks)


def leading_digits(value):
    return float(f"{value:.5e}".split("e")[0])


def test_a_linear_axis_has_every_multiple_of_a_round_step():
    random = np.random.default_rng(0)
    for _ in range(2000):
        span = 10 ** random.uniform(-3, 10)
        low = span * random.choice([0, random.uniform(-1, 1), random.uniform(1, 1000)])
        ticks = np.array(Scale(low, high := low + span).ticks())
        assert 2 <= ticks.size <= 6
        step = ticks[1] - ticks[0]
        assert leading_digits(step) in (1, 2, 5)
        assert ticks / step == pytest.approx(round(ticks[0] / step) + np.arange(ticks.size))
        assert ticks[0] - step < low <= ticks[0]
        assert ticks[-1] <= high < ticks[-1] + step


def test_a_wide_logarithmic_axis_has_a_few_round_ticks():
    random = np.random.default_rng(0)
    for _ in range(2000):
        low = 10 ** random.uniform(-3, 9)
        high = low * 5 * 10 ** random.uniform(0, random.choice([1, 12]))
        ticks = Scale(low, high, log=True).ticks()
        assert 2 <= len(ticks) <= 6
        assert [low, *ticks, high] == sorted({low, *ticks, high})
        assert {leading_digits(tick) for tick in ticks} <= {1, 2, 3, 5}
