"""Time that other programs took: no verdict or gate may rest on it."""

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.known_slowdown import chain
from benchmarks.load import steady_load
from harness.analysis.run_analysis import analyse
from harness.analysis.separate_runs import compare_runs
from harness.results.records import Judging, Limit
from tests.made_up_runs import cell, made_up
from tests.support import TINY_CNN, codes, litert_library, require_linux_x86_64

MS = 1_000_000


def waited(own_ns, waits_ns, **more):
    return cell([own_ns + wait_ns for wait_ns in waits_ns], waits_ns=waits_ns, **more)


waits = st.lists(st.sampled_from([0, 0, MS, 5 * MS, 40 * MS]), min_size=12, max_size=12)


@given(waits, waits, st.sampled_from([1, 2]))
def test_the_interval_holds_the_true_ratio_whoever_was_kept_waiting(old_waits, new_waits, ratio):
    stored = made_up(waited(MS, old_waits), waited(ratio * MS, new_waits, model=1), fail_if_slower=0.05)
    analysis = analyse(stored)
    low, high = analysis.comparisons[0].interval
    assert low * 0.999 <= ratio <= high * 1.001
    assert analysis.gates[0].result != ("fail" if ratio == 1 else "pass")


def test_equal_models_are_not_called_different_because_one_waited():
    analysis = analyse(made_up(waited(MS, [0] * 9), waited(MS, [8 * MS] * 9, model=1), fail_if_slower=0.05))
    assert analysis.comparisons[0].verdict == "unclear"
    assert [gate.result for gate in analysis.gates] == ["unclear"]
    assert [own.is_warned_of("disturbed") for own in analysis.cells] == [False, True]


def test_separate_runs_allow_for_it_too():
    old, new = (made_up(waited(MS, [wait_ns] * 9)) for wait_ns in (0, 8 * MS))
    assert [gate.result for gate in compare_runs([old], [new], Judging(fail_if_slower=0.05), 0.1).gates] == ["unclear"]


@pytest.mark.parametrize(("limit_ms", "result"), [(0.5, "fail"), (3, "unclear"), (10, "pass")])
def test_a_limit_that_only_the_waiting_breaks_cannot_tell(limit_ms, result):
    stored = made_up(waited(MS, [8 * MS] * 9), limits=(Limit("median", limit_ms * MS),))
    assert [gate.result for gate in analyse(stored).gates] == [result]


@pytest.mark.parametrize("runner", ["python", "c"])
def test_real_busy_programs_are_seen_and_do_not_count_as_processor_time(cli, runner):
    require_linux_x86_64()
    runtime = ["--runtime", litert_library()] if runner == "c" else []
    models = [cli.write(f"{blocks}.tflite", chain(blocks)) for blocks in (20, 40)]
    core = psutil.Process().cpu_affinity()[0]
    flags = ["--delegate", "xnnpack", "--cores", core, "--rounds", 6, "--runs", 10, "--warmup", 1, "--no-check"]
    with steady_load(3) as programs:
        for program in programs:
            psutil.Process(program.pid).cpu_affinity([core])
        report = cli("run", *models, *flags, *runtime, "--json").json
    for own in report["cells"]:
        assert "disturbed" in codes(own)
        assert own["cpu_ns"] < 0.8 * own["mean_ns"]
    low, high = report["comparisons"][0]["interval"]
    assert low < 2 < high


def test_a_runner_that_sleeps_between_runs_is_not_charged_for_it(cli):
    paced = cli("run", TINY_CNN, "--delegate", "builtin", "--rate", 20, "--rounds", 1, "--runs", 8, "--json")
    assert 0 < paced.cells[0]["cpu_ns"] < 25 * MS


@pytest.mark.parametrize("seed", range(3))
def test_the_best_of_many_equal_configurations_seldom_passes_a_limit_that_none_meets(seed):
    random = np.random.default_rng(seed)
    passed = 0
    for _ in range(40):
        cells = [cell(random.lognormal(np.log(MS), 0.1, 9), threads=threads) for threads in range(1, 13)]
        gates = analyse(made_up(*cells, limits=(Limit("median", 0.99 * MS),), limit_scope="best")).gates
        assert len(gates) == 1
        passed += gates[0].result == "pass"
    assert passed <= 2
