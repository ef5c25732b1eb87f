"""Scheduling, stopping and recovery, on a target whose every latency and fault is known."""

import json
from itertools import groupby

import pytest

import harness
from tests.scripted import SPEEDS_NS
from tests.support import TINY_CNN

FIXED = {"runs": 3, "warmup": 2}


def run(delegate="builtin,xnnpack", **options):
    return harness.run(TINY_CNN, delegate=delegate, no_check=True, **options)


def stored(result):
    return json.loads((result.directory / "run.json").read_text())


def order(script):
    return [key for key, _ in groupby(script.bursts, lambda burst: (burst.delegate, burst.process))]


def test_every_cell_has_one_round_in_each_turn_in_an_order_that_the_seed_settles(script):
    result = run("builtin,xnnpack,reference", rounds=8, **FIXED)
    first = order(script)
    turns = [tuple(delegate for delegate, _ in first[start : start + 3]) for start in range(0, 24, 3)]
    assert all(set(turn) == set(SPEEDS_NS) for turn in turns)
    assert len(set(turns)) > 1
    assert list(result.summary.median_ns) == list(SPEEDS_NS.values())
    assert list(result.comparisons.ratio) == pytest.approx([0.25, 10])
    for seed, is_the_same in ((0, True), (1, False)):
        script.bursts.clear()
        run("builtin,xnnpack,reference", rounds=8, seed=seed, **FIXED)
        assert (order(script) == first) == is_the_same


def test_warm_up_ends_once_latency_has_settled_and_later_rounds_repeat_it(script):
    script.latency_ns = lambda _, __, inference: max(80_000_000 >> inference, 10_000_000)
    result = run("builtin", rounds=3)
    assert [record["warmups"] for record in stored(result)["rounds"]] == [5, 4, 4]
    assert set(result.samples.query("phase == 'timed'").latency_ns) == {10_000_000}


def test_steady_times_stop_at_the_first_look_and_noisy_ones_do_not(script):
    steady = run(precision="1%", rounds=40, **FIXED)
    assert list(steady.summary.rounds) == [10, 10]
    assert stored(steady)["stopped_at_look"] == {"local": 1}
    script.latency_ns = lambda delegate, process, _: 1_000_000 + 200_000 * (process % 2) * int(delegate == "xnnpack")
    noisy = run(precision="1%", rounds=40, **FIXED)
    assert list(noisy.summary.rounds) == [40, 40]
    assert stored(noisy)["stopped_at_look"] == {}


def test_one_noisy_cell_stops_at_the_first_look_if_the_precision_is_loose(script):
    script.latency_ns = lambda _, process, __: 1_000_000 * (1 + process % 3)
    result = run("xnnpack", precision="5000%", rounds=50, **FIXED)
    assert (list(result.summary.rounds), stored(result)["stopped_at_look"]) == ([10], {"local": 1})


@pytest.mark.parametrize(("fault", "status"), [("crash", "crashed"), ("fail", "failed")])
def test_a_cell_that_goes_wrong_keeps_its_rounds_and_the_other_goes_on(script, fault, status):
    script.faults["xnnpack", 2] = fault
    result = run(rounds=5, **FIXED)
    assert list(result.summary.status) == ["ok", status]
    assert list(result.summary.rounds) == [5, 2]


def test_a_round_that_a_drop_cut_is_taken_again_and_not_paired_across_the_gap(script):
    script.faults["builtin", 2] = "drop"
    rounds = stored(run("builtin", rounds=4, **FIXED))["rounds"]
    assert [record["index"] for record in rounds] == [0, 1, 3, 4]


def test_three_drops_at_one_step_end_only_that_cell(script):
    script.faults = {("xnnpack", process): "drop" for process in (1, 2, 3)}
    result = run(rounds=4, **FIXED)
    assert list(result.summary.status) == ["ok", "crashed"]
    assert list(result.summary.rounds) == [4, 1]


def test_a_device_that_stays_away_is_resumed_where_it_stopped(script):
    script.faults["builtin", 3] = "gone"
    first = run("builtin", rounds=5, device_wait=0, **FIXED)
    assert first.exit_status == 3
    assert list(first.summary.rounds) == [3]
    script.faults.clear()
    second = harness.run(resume=first.directory)
    assert second.exit_status == 0
    assert [record["index"] for record in stored(second)["rounds"]] == [0, 1, 2, 3, 4]


def test_rounds_on_a_device_that_stays_hot_are_marked(script):
    script.thermal_statuses = [2]
    result = run("builtin", rounds=2, cool_wait=0, **FIXED)
    assert [record["hot"] for record in stored(result)["rounds"]] == [True, True]


def test_the_wait_for_a_hot_device_is_limited_in_all(script, capfd):
    script.thermal_statuses = [2]
    run("builtin", rounds=3, cool_wait=0.2, progress=True, **FIXED)
    assert capfd.readouterr().err.count("for its thermal status to fall from 2 to 0") == 1


def jittered(delegate, process, _):
    return round(SPEEDS_NS[delegate] * (1 + 0.03 * (process * (3 if delegate == "xnnpack" else 7) % 5 - 2)))


def test_a_run_stops_once_its_questions_are_answered_unless_exactness_was_asked_for(script):
    script.latency_ns = jittered
    answered = run()
    # The first look needs ten turns that alternated.
    assert list(answered.summary.rounds) == [11, 11]
    assert list(answered.comparisons.verdict) == ["faster"]
    for exact in ({"precision": "1%"}, {"budget": 1000}, {"limit": "median=1s"}):
        assert run(**exact).summary.rounds.min() > 11


def test_a_close_race_does_not_stop_at_the_first_look(script):
    script.latency_ns = lambda delegate, *rest: jittered(delegate, *rest) // (4 if delegate == "builtin" else 1)
    assert run().summary.rounds.min() > 11


def test_processor_time_is_that_of_one_timed_inference(script):
    script.waiting = lambda *_: 0.02
    assert list(run(rounds=2, **FIXED).summary.cpu_ns) == [3_920_000, 980_000]


def test_disturbed_rounds_are_marked_and_others_are_taken_in_their_place(script):
    def is_hit(delegate, process):
        return delegate == "builtin" and process in (1, 2, 4)

    script.latency_ns = lambda delegate, process, _: SPEEDS_NS[delegate] * (5 if is_hit(delegate, process) else 1)
    script.waiting = lambda *process: 0.8 if is_hit(*process) else 0
    result = run(**FIXED)
    assert list(result.summary.rounds) == [13, 13]
    assert list(result.summary.disturbed_rounds) == [3, 0]
    assert [record["index"] for record in stored(result)["rounds"] if record["disturbed"]] == [1, 2, 4]
    assert list(result.summary.mean_ns) == [4_000_000, 1_000_000]
    assert not result.summary.warning_codes.str.contains("disturbed").any()
    assert (result.comparisons.interval_low[0], result.comparisons.interval_high[0]) == (0.25, 0.25)


@pytest.mark.parametrize(("threads_started", "waiting", "is_blamed"), [(1, 0.5, True), (3, 0.5, False), (3, 0.8, True)])
def test_other_programs_are_blamed_for_the_waiting_that_a_runtimes_own_pools_cannot_cause(
    script, threads_started, waiting, is_blamed
):
    script.waiting, script.threads_started, script.cores = lambda *_: waiting, threads_started, (0, 1)
    result = run(**FIXED, threads=2)
    assert list(result.summary.disturbed_rounds > 0) == [is_blamed] * 2


def test_a_machine_that_stays_busy_gets_a_warning_and_an_end(script):
    script.waiting = lambda *_: 0.5
    result = run(**FIXED)
    assert result.summary.warning_codes.str.contains("disturbed").all()
    assert result.summary.rounds.max() <= 110
