from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from harness.analysis.compare.comparisons import compare_pair, judge
from harness.analysis.figures.round_values import RoundValue, paired_ratios
from harness.analysis.figures.sustained import summarise_timeline
from harness.analysis.run_analysis import analyse
from harness.measure.stopping import StoppingRule
from harness.plan.settings import Effort, Settings
from harness.results.records.devices import Condition
from harness.results.records.rounds import Second
from harness.stats import shapes
from harness.stats.histogram import count_by_bin, percentile_ns
from harness.stats.intervals import ALPHA, alpha_share, least_rounds, median_interval, percentile, unpaired_ratio
from harness.stats.pacing import choose_runs, has_settled
from harness.units import format_bytes, format_ns
from tests.made_up.runs import cell, made_up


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
    assert judge(interval, 0.02) == verdict


def test_units_suit_the_size():
    values = [None, 0, 812, 2490, 999_700, 31_200_000, 1.5e9, 4e12]
    assert list(map(format_ns, values)) == ["-", "0 ns", "812 ns", "2.49 us", "1.00 ms", "31.2 ms", "1.50 s", "4,000 s"]
    assert format_bytes(4_070_174) == "4.07 MB"


@given(st.integers(1, 14), st.integers(1, 14), st.sampled_from([0.05, 0.01]))
def test_the_unpaired_interval_holds_the_ratios_that_scipys_rank_test_accepts(first, second, alpha):
    generator = np.random.default_rng([first, second])
    old, new = generator.lognormal(size=first), generator.lognormal(size=second)
    _, interval = unpaired_ratio(list(old), list(new), alpha)

    def rejects(ratio):
        return stats.mannwhitneyu(new / ratio, old, method="exact").pvalue <= alpha + 1e-12

    if interval is None:
        assert not rejects(1e9)
    else:
        low, high = interval
        assert [rejects(ratio) for ratio in (low * 0.999999, low * 1.000001, high * 0.999999, high * 1.000001)] == [
            1,
            0,
            0,
            1,
        ]


def test_large_unpaired_samples_agree_with_scipy():
    generator = np.random.default_rng(0)
    old, new = generator.lognormal(size=80), generator.lognormal(size=90)
    for end in unpaired_ratio(list(old), list(new), 0.05)[1]:
        assert stats.mannwhitneyu(new / end, old).pvalue == pytest.approx(0.05, abs=0.002)


def test_all_looks_together_spend_no_more_than_the_error_rate():
    assert alpha_share(True, None) + sum(alpha_share(True, look) for look in range(1, 40)) == pytest.approx(1)
    assert [least_rounds(count, alpha_share(True, None)) for count in (1, 11)] == [6, 9]


def noisy_rounds(generator, kind, rounds, cells):
    """Each cell's runs in each round, all from one distribution. Cells take turns in random order."""
    shape = (cells, rounds, 9)
    logs = generator.normal(0, 0.02, shape)
    moment = np.arange(rounds) + generator.random((cells, rounds))
    if kind == "drift":
        logs += 0.05 * moment[..., None]
    elif kind == "heavy tails":
        logs += np.minimum(0.05 * np.abs(generator.standard_cauchy(shape)), 9)
    elif kind == "two humps":
        logs += 0.5 * (generator.random((cells, rounds, 1)) < 0.4)
    elif kind == "processes differ":
        logs += generator.normal(0, 0.1, (cells, rounds, 1))
    return 1e6 * np.exp(logs)


NOISES = ["drift", "heavy tails", "two humps", "processes differ"]


@pytest.mark.parametrize("kind", NOISES)
def test_equal_models_are_seldom_called_different_and_a_true_ratio_is_covered(kind):
    generator = np.random.default_rng(1)
    false = covered = 0
    for _ in range(200):
        old, same, slower = noisy_rounds(generator, kind, 9, 3)
        false += analyse(made_up(cell(old), cell(same, model=1))).comparisons[0].verdict in ("faster", "slower")
        low, high = analyse(made_up(cell(old), cell(slower * 1.05, model=1))).comparisons[0].interval
        covered += low <= 1.05 <= high
    # A true 5% gives up to 15 in 200.
    assert false <= 15
    assert covered >= 185


def test_twelve_equal_cells_seldom_give_any_verdict_or_a_false_best():
    generator = np.random.default_rng(2)
    false_verdicts = false_bests = 0
    for _ in range(100):
        rounds = noisy_rounds(generator, "processes differ", 12, 12)
        analysis = analyse(made_up(*(cell(latencies, threads=at + 1) for at, latencies in enumerate(rounds))))
        false_verdicts += any(entry.verdict in ("faster", "slower") for entry in analysis.comparisons)
        false_bests += any(entry.verdict == "slower" for entry in analysis.rankings[0].others)
    assert max(false_verdicts, false_bests) <= 9


def test_stopping_as_soon_as_it_looks_precise_keeps_the_error_rate():
    generator = np.random.default_rng(3)
    settings = Settings(models=(), effort=Effort(precision=0.04))
    alive = [SimpleNamespace(id=at) for at in range(2)]
    missed = stopped = 0
    for _ in range(200):
        stored = made_up(
            *(cell(latencies, model=at) for at, latencies in enumerate(1e6 * generator.lognormal(0, 0.03, (2, 45))))
        )
        run, records = stored.run, sorted(stored.run.rounds, key=lambda record: record.index)
        run.may_stop_early, run.rounds = True, []
        stopping = StoppingRule(run, settings)
        for record in records:
            run.rounds.append(record)
            stopping.add(record, stored.samples[record.cell, record.index])
            if record.cell and (look := stopping.is_done_at_look(alive)):
                run.stopped_at_look["local"] = look
                break
        low, high = analyse(stored).comparisons[0].interval
        missed += not low <= 1 <= high
        stopped += len(run.rounds) < 90
    assert stopped > 100
    assert missed <= 10


def test_slices_cancel_a_change_of_speed_that_whole_rounds_would_not():
    # The machine slows by half between the third slice of one cell and that of the other.
    old, new = RoundValue(10, 0, np.array([10.0, 10, 10, 15, 15])), RoundValue(15, 0, np.array([10.0, 10, 15, 15, 15]))
    assert [ratio.measured for ratio in paired_ratios({0: old}, {0: new, 1: new})] == [1]
    assert [ratio.measured for ratio in paired_ratios({0: old}, {0: replace(new, group=1)})] == [1.5]


@pytest.mark.parametrize("turns", [7, 9, 17, 40])
def test_falling_back_on_noisy_whole_rounds_keeps_the_rate_of_false_verdicts(turns):
    generator = np.random.default_rng(turns)

    def rounds():
        slices = [None, *generator.lognormal(0, 0.01, (turns - 1, 4))]
        return {turn: RoundValue(generator.lognormal(0, 0.3), 0, of_turn) for turn, of_turn in enumerate(slices)}

    compared = [compare_pair(("model", 0, 1), [rounds(), rounds()], ALPHA, margin=0) for _ in range(1000)]
    # A true 5% gives up to 65 in 1,000.
    assert sum(comparison.verdict in ("faster", "slower") for comparison in compared) <= 65
    assert sum(not comparison.alternated for comparison in compared) <= 25


def test_the_plan_suits_a_slow_start_and_a_tiny_model():
    assert choose_runs(2_000, 20e6) == 1000
    assert 100 <= choose_runs(10e6, 5e9) <= 500
    assert choose_runs(2e9, 1e9) == 1
    # Where processes differ more than runs do, more runs in each buy nothing.
    assert choose_runs(1e6, 100e6, within=0.01, between=0.1) < choose_runs(1e6, 100e6, within=0.1, between=0.002)


def test_warm_up_ends_when_latency_stops_falling():
    assert [has_settled(windows) for windows in ([[9]], [[90], [60]], [[90], [60], [59]])] == [False, False, True]


def test_shapes_that_deserve_a_warning_and_those_that_do_not():
    generator = np.random.default_rng(4)
    steady = (1e6 * generator.lognormal(0, 0.03, (12, 30))).astype(np.int64)
    long_tail = (steady.ravel() * (1 + generator.exponential(0.3, steady.size))).astype(np.int64)
    assert [shapes.two_humps(values) for values in (steady.ravel(), long_tail)] == [None, None]
    assert shapes.two_humps(steady.ravel() * generator.choice([1, 2], steady.size)) == pytest.approx(
        (1e6, 2e6), rel=0.02
    )
    assert shapes.drift(list(steady[:, 0])) is None
    assert shapes.drift(list(steady[:, 0] * np.linspace(1, 1.6, 12))) == pytest.approx(1.4, rel=0.1)
    assert [shapes.still_falling(list(steady * scale)) for scale in (1, np.linspace(2, 1, 30))] == [False, True]


def test_a_timeline_shows_when_it_slowed_and_ignores_a_blip():
    def second(at):
        median_ns = 150 if at >= 200 or at in (70, 71) else 100
        return Second(at, 10, median_ns, median_ns, 90, 200, Condition(thermal_status=int(at >= 205)))

    sustained = summarise_timeline([second(at) for at in range(600)])
    assert (sustained.window_s, sustained.ratio, sustained.slowed_after_s, sustained.throttled_after_s) == (
        60,
        1.5,
        200,
        205,
    )


def test_a_run_stops_early_only_when_its_ranking_can_be_decided():
    settings = Settings(models=(), effort=Effort())
    stored = made_up(*(cell([150_000 * 4**at] * 30, threads=at + 1) for at in range(5)))
    run, records = stored.run, sorted(stored.run.rounds, key=lambda record: record.index)
    run.may_stop_early, run.rounds = True, []
    stopping, alive = StoppingRule(run, settings), [SimpleNamespace(id=at) for at in range(5)]
    for record in records:
        run.rounds.append(record)
        stopping.add(record, stored.samples[record.cell, record.index])
        if record.cell == 4 and (look := stopping.is_done_at_look(alive)):
            run.stopped_at_look["local"] = look
            break
    assert run.stopped_at_look
    assert [other.verdict for other in analyse(stored).rankings[0].others] == ["slower"] * 4


@given(st.lists(st.integers(1, 10**11), min_size=1, max_size=300), st.sampled_from([90, 99]))
def test_a_histograms_percentile_is_never_low_and_within_a_thousandth(latencies_ns, percent):
    exact_ns = np.percentile(latencies_ns, percent, method="inverted_cdf")
    assert exact_ns <= percentile_ns(count_by_bin(latencies_ns).items(), percent) <= exact_ns * 1.001


@given(st.lists(st.integers(0, 10**12), min_size=1, max_size=300), st.sampled_from([0, 25, 75, 90, 99, 100]))
def test_a_percentile_is_numpys_to_the_last_digit(values, percent):
    assert percentile(np.array(values), percent) == np.percentile(values, percent)
