"""Time that other programs took: no verdict or gate may rest on it."""

from dataclasses import replace

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from benchmarks.known_slowdown import chain
from benchmarks.load import steady_load
from harness.analysis.run_analysis import analyse
from harness.analysis.runs.separate_runs import compare_runs
from harness.report.assembly import make_report
from harness.report.formats.by_name import render
from harness.results.records.judging import Judging, Limit
from harness.results.records.outcomes import OutputCheck
from tests.made_up.runs import cell, made_up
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


@given(waits, waits)
def test_a_ratio_is_of_rounds_that_nobody_disturbed_or_is_not_given(old_waits, new_waits):
    old, new = waited(MS, old_waits), waited(2 * MS, new_waits)
    (paired,) = analyse(made_up(old, {**new, "model": 1})).comparisons
    has_a_clean_turn = (0, 0) in zip(old_waits, new_waits, strict=True)
    assert paired.ratio == (pytest.approx(2) if has_a_clean_turn else None)
    assert compare_runs([made_up(old)], [made_up(new)], Judging(), 0.1).twins[0].comparison.ratio in (
        None,
        pytest.approx(2),
    )


def test_threads_that_waited_are_not_credited_with_a_speed_that_nobody_measured(tmp_path):
    checked = {"output_check": OutputCheck("match", against="builtin")}
    cells = cell([3 * MS] * 8, outcome=checked), cell([7 * MS] * 8, threads=2, outcome=checked)
    stored = made_up(*cells, folder=tmp_path)
    spent_ms = [(2.7, 0.6), (4, 8)]
    for at, record in enumerate(stored.run.rounds):
        cpu_ns, wait_ns = (round(MS * time_ms) for time_ms in spent_ms[record.cell])
        stored.run.rounds[at] = replace(
            record, cpu_ns=cpu_ns, wait_ns=wait_ns, disturbed=True, threads_started=record.cell
        )
    analysis = analyse(stored)
    assert [(entry.ratio, entry.verdict) for entry in analysis.comparisons] == [(None, "unclear")]
    text = " ".join(render(make_report([analysis]), "summary").split())
    assert "ship m0.tflite: other programs took too much time to tell which configuration is best" in text
    assert "leads" not in text
    # Two threads cannot beat half of the time that one needs, and may well do better than all of it.
    limits = (Judging(limits=(Limit("median", limit_ms * MS),), limit_scope="best") for limit_ms in (1, 2))
    assert [analyse(stored, judging).gates[0].result for judging in limits] == ["fail", "unclear"]


@pytest.mark.parametrize("name", ["summary", "table", "markdown", "html", "junit", "csv"])
def test_a_verdict_that_only_bounds_give_is_told_with_those(tmp_path, name):
    made_up(waited(MS, [MS // 2] * 9), waited(9 * MS, [MS] * 9, model=1), folder=tmp_path)
    result = harness.load(tmp_path)
    assert list(result.comparisons.verdict) == ["slower"]
    assert ("slower" if name in ("junit", "csv") else "takes 5.70 to 10.5 times as long") in " ".join(
        result.report(name).split()
    )


def test_equal_models_are_not_called_different_because_one_waited():
    analysis = analyse(made_up(waited(MS, [0] * 9), waited(MS, [8 * MS] * 9, model=1), fail_if_slower=0.05))
    assert analysis.comparisons[0].verdict == "unclear"
    assert [gate.result for gate in analysis.gates] == ["unclear"]
    assert [summary.is_warned_of("disturbed") for summary in analysis.cells] == [False, True]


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
    for measured in report["cells"]:
        assert "disturbed" in codes(measured)
        assert measured["cpu_ns"] < 0.8 * measured["mean_ns"]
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
